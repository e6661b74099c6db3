/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command language of configuration files, -e, the prompt and weirctl. One
 * table (command_table.c) gives each command its parsing, completion, help and
 * reference text. Parsing needs no state, and yields an id with typed arguments.
 *
 * Every mistake in a command or a configuration is -EINVAL.
 */
#pragma once

#include "config/config.h"
#include "config/text.h"

#define WEIR_LINE_MAX 16384 /* bytes in a command */
#define WEIR_WORDS_MAX (WEIR_STAGES_MAX + 8)

/* Beside each id are the members of struct weir_command that it sets. */
enum weir_command_id {
	WEIR_CMD_NONE, /* a blank line or a comment */

	/* WEIR_CLASS_EDIT: give these to weir_config_edit. */
	WEIR_CMD_STAGE_ADD,
	WEIR_CMD_STAGE_DEL,
	WEIR_CMD_SET_STAGE,
	WEIR_CMD_CONNECT,
	WEIR_CMD_DISCONNECT,
	WEIR_CMD_SET_PROTECT,
	WEIR_CMD_SET_BALANCER,
	WEIR_CMD_COLOCATE,
	WEIR_CMD_ISOLATE,
	WEIR_CMD_TAG,
	WEIR_CMD_SET_LCORE,
	WEIR_CMD_PARALLEL,
	WEIR_CMD_CLEAR_RULES,
	WEIR_CMD_CLEAR_TAGS,
	WEIR_CMD_CLEAR_LCORE,
	WEIR_CMD_CLEAR_PARALLEL,

	/* WEIR_CLASS_MAPS */
	WEIR_CMD_SET_SHED,      /* variable, ppm, duration_ns (0 without `for`) */
	WEIR_CMD_SET_SHED_AUTO, /* variable, worker, metric, ppm (the maximum; 0.9 by default) */
	WEIR_CMD_SHOW_SHED,     /* variable (NULL for all) */
	WEIR_CMD_SET_METRIC,    /* worker, metric, hundredths (0 to 10000, or -100: failed) */
	WEIR_CMD_SET_RANGE,     /* worker, metric, number (0 to 100) */
	WEIR_CMD_SHOW_WORKERS,

	/* WEIR_CLASS_LIVE */
	WEIR_CMD_SHOW_STATS, /* also `show fwd stats all` */
	WEIR_CMD_SHOW_CONFIG,
	WEIR_CMD_SHOW_PLACEMENT,
	WEIR_CMD_SHOW_FLOWS,
	WEIR_CMD_SHOW_GRAPH,
	WEIR_CMD_CLEAR_STATS, /* also `clear fwd stats all` */
	WEIR_CMD_START,
	WEIR_CMD_STOP,
	WEIR_CMD_SHOW_PORT_INFO,    /* port */
	WEIR_CMD_SHOW_PORT_SUMMARY, /* port */
	WEIR_CMD_SHOW_PORT_STATS,   /* port */
	WEIR_CMD_SHOW_PORT_XSTATS,  /* port */
	WEIR_CMD_CLEAR_PORT_STATS,  /* port; also `clear port xstats` */
	WEIR_CMD_SET_PROMISC,       /* port, on */
	WEIR_CMD_SET_FLOW_CTRL,     /* port, flow_ctrl */

	/* WEIR_CLASS_LOCAL */
	WEIR_CMD_LOAD, /* file */
	WEIR_CMD_SAVE, /* file */
	WEIR_CMD_HELP, /* give it to weir_help (help.h) */
	WEIR_CMD_QUIT,

	/* WEIR_CLASS_TOOL */
	WEIR_CMD_TOP,
	WEIR_CMD_REPORT, /* worker, number (the process id) */
	WEIR_CMD_DOCTOR, /* list (interfaces or PCI addresses; may be empty) */
	WEIR_CMD_BYPASS, /* on */
	WEIR_CMD_DETACH,
	WEIR_CMD_JOIN,
	WEIR_CMD_SHOW_FLEET,
};

enum weir_command_class {
	WEIR_CLASS_EDIT,  /* edits the configuration */
	WEIR_CLASS_MAPS,  /* works on the maps */
	WEIR_CLASS_LIVE,  /* needs the running weir */
	WEIR_CLASS_LOCAL, /* runs in the program where it was typed; so does WEIR_CMD_NONE */
	WEIR_CLASS_TOOL,  /* only weirctl has it */
};

/* The fields of struct rte_eth_fc_conf. Those that the command leaves out are -1. */
struct weir_flow_ctrl {
	int64_t rx, tx, autoneg, mac_ctrl_frame_fwd; /* 0 or 1 */
	int64_t high_water, low_water, pause_time, send_xon;
};

/* Its strings point into itself, so it must not be copied. Names are valid (weir_name_check). */
struct weir_command {
	enum weir_command_id id;
	enum weir_command_class class;
	const char *syntax; /* of its entry in the table, for messages */

	const char *name; /* a stage or region */
	const char *variable, *worker, *metric, *file;
	uint32_t ppm;
	int32_t hundredths;
	uint64_t duration_ns;
	uint32_t number;
	int port;
	bool on;
	struct weir_flow_ctrl flow_ctrl;
	const struct weir_stage_type *stage_type;
	struct weir_key_spec key;
	const char *expr;
	struct weir_rate rate;
	const char *const *list; /* the words that fill a trailing "..." */
	unsigned n_list;

	size_t length; /* of the line, up to the end of its last word */
	unsigned n_words;
	const char *words[WEIR_WORDS_MAX];
	char text[WEIR_LINE_MAX + 1];
};

/* Parses one line. The message names the bad word, and the nearest keyword if there is one. */
int weir_command_parse(const char *line, struct weir_command *command, struct weir_err *err);

/*
 * Joins a program's arguments into a line, putting back the quotes that the shell took off. A
 * single argument is taken as a whole line. The caller frees the result; NULL when out of memory.
 */
char *weir_command_join(int argc, char *const *argv);

/*
 * Fills the command's words, and its length: that of the line without its comment. A word may be
 * in single or double quotes; in the latter, \" and \\ stand for " and \. Any other backslash is
 * itself, as tcpdump's `proto \tcp` needs.
 */
int weir_words_split(const char *line, struct weir_command *command, struct weir_err *err);

/* Checks an EXPR when its command is run, so that a bad one is reported with its file and line. */
typedef int weir_expr_check_fn(const char *expr, struct weir_err *err);

/* Runs a command of WEIR_CLASS_EDIT. A refused one changes nothing. check_expr may be NULL. */
int weir_config_edit(struct weir_config *config, const struct weir_command *command,
		     weir_expr_check_fn *check_expr, const struct weir_notes *notes,
		     struct weir_err *err);

/* Parses a line and runs it as above. Any other class of command is an error. */
int weir_config_edit_line(struct weir_config *config, const char *line,
			  weir_expr_check_fn *check_expr, const struct weir_notes *notes,
			  struct weir_err *err);
