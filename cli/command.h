/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The command language of configuration files, -e, the prompt and weirctl. One
 * table (command_table.c) gives each command its parsing, completion, help,
 * reference text and handlers. Parsing needs no state, and yields the command's
 * row with typed arguments.
 *
 * Every mistake in a command or a configuration is -EINVAL.
 */
#pragma once

#include "config/config.h"
#include "config/text.h"

#include <jansson.h>

#define WEIR_LINE_MAX 16384 /* bytes in a command */
#define WEIR_WORDS_MAX (WEIR_STAGES_MAX + 8)
#define WEIR_ARGS_MAX 9

/* How a result is laid out for people (render.h). */
enum weir_layout {
	WEIR_LAYOUT_GENERIC,
	WEIR_LAYOUT_STATS,
	WEIR_LAYOUT_FLOODS,
	WEIR_LAYOUT_CLASSES,
};

/* Where a command runs. */
enum weir_command_class {
	WEIR_CLASS_EDIT,  /* edits the configuration */
	WEIR_CLASS_MAPS,  /* works on the maps */
	WEIR_CLASS_LIVE,  /* needs the running weir */
	WEIR_CLASS_LOCAL, /* runs in the program where it was typed; so does a blank line */
	WEIR_CLASS_TOOL,  /* only weirctl has it */
	WEIR_CLASS_TABLE, /* edits a list or the classes, in the running weir */
};

/* What code other than its handler needs to know about a command. */
enum weir_command_flag {
	WEIR_READ_ONLY = 1 << 0,     /* it only shows something, so a loaded file leaves it out */
	WEIR_NAMES_PORT = 1 << 1,    /* `port` must exist */
	WEIR_NOT_IN_REPLAY = 1 << 2, /* it needs live ports */
	WEIR_NEEDS_FLEET = 1 << 3,   /* it needs --fleet */
	WEIR_MAY_CUT = 1 << 4,       /* it can leave a working stage without its output */
	WEIR_STAGE_OPTIONS_FOLLOW = 1 << 5, /* the options of the stage in `name` follow it */
	WEIR_INCLUDES_FILE = 1 << 6,        /* in a script, the lines of `file` take its place */
	WEIR_ENDS_PROMPT = 1 << 7,
	WEIR_WRITES_VARIABLE =
		1 << 8,             /* it sets `variable`, and so retires a timer or a controller */
	WEIR_NAMES_STAGES = 1 << 9, /* its answer says which stages its variables control */
	WEIR_CAPTURES = 1 << 10,    /* weir answers it with a stream of packets */
	WEIR_READS_LIST = 1 << 11,  /* whoever reads the command reads `file` into `prefixes` */
};

struct weir_command;

/* One run of a command. A handler returns 0, or a negative errno with the reason in err. */
struct weir_call {
	const struct weir_command *command;
	const struct weir_notes *notes;
	struct weir_err *err;
	json_t *result;           /* starts as NULL; the caller releases it */
	struct weir_later *later; /* in its place, if the result takes time; only in weir */
};

/* Makes a new reference the call's result. NULL stands for a lack of memory, and fails. */
int weir_call_return(struct weir_call *call, json_t *result);

/* The kinds of handler. Each works on something that only its own part of the tree knows. */
struct fleet_request;
struct weir_app;
struct weir_dry_run;
struct weir_edit;
struct weir_maps;
struct weirctl;

typedef int weir_edit_fn(const struct weir_edit *edit);
typedef int weir_maps_fn(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call);
typedef int weir_app_fn(struct weir_app *app, struct weir_call *call);
typedef int weir_dry_run_fn(const struct weir_dry_run *dry_run, struct weir_call *call);
typedef int weir_fleet_fn(struct fleet_request *request, struct weir_call *call);

/* Prints its own output. -EINVAL ends weirctl with status 2, and any other failure with 1. */
typedef int weirctl_tool_fn(struct weirctl *ctl, const struct weir_command *command,
			    struct weir_err *err);

/*
 * A row of the table. In a syntax, a lower-case word is a keyword. Any other word takes the next of
 * args: "X..." one word or more, "[X]" one or none, and "[X...]" any number. Options follow the
 * last of them.
 */
struct weir_command_form {
	const char *syntax;
	/*
	 * NULL for another spelling of the row before, whose class, flags and handlers it shares.
	 */
	const char *help;
	const struct weir_field *args[WEIR_ARGS_MAX];
	const struct weir_options *options; /* those with defaults are kept in the list, unparsed */
	const struct weir_stage_type *stage_type;

	enum weir_command_class class;
	unsigned flags;
	enum weir_layout layout;

	/* A handler is NULL in the programs that cannot run it. */
	weir_edit_fn *edit;       /* on a configuration */
	weir_maps_fn *on_maps;    /* in weir and weirctl alike */
	weir_app_fn *in_weir;     /* weir prefers it to on_maps */
	weir_dry_run_fn *dry_run; /* checks a line of a file for in_weir, if on_maps cannot */
	weirctl_tool_fn *in_weirctl;
	weir_fleet_fn *on_fleet; /* with --fleet */
};

/* The fields of struct rte_eth_fc_conf. Those that the command leaves out are -1. */
struct weir_flow_ctrl {
	int64_t rx, tx, autoneg, mac_ctrl_frame_fwd; /* 0 or 1 */
	int64_t high_water, low_water, pause_time, send_xon;
};

/* The options of a class, in the order of their bits in `given`. */
struct weir_class_options {
	const char *parent;
	struct weir_rate rate[2], min[2];
	uint32_t weight;
	const char *nets;
};

/* Its strings point into itself, so it must not be copied. Names are valid (weir_name_check). */
struct weir_command {
	const struct weir_command_form *form; /* never NULL: a blank line has a row that is empty */
	const char *syntax;                   /* of the spelling that was used, for messages */

	const char *name; /* a stage, region, list or class */
	const char *variable, *worker, *metric, *file;
	uint32_t ppm;
	int32_t hundredths;   /* 0 to 10000, or -100 for a failed reading */
	uint64_t duration_ns; /* 0 without `for` */
	uint32_t number, set;
	int port;
	bool on;
	uint8_t point; /* of a capture: 0 for received, 1 for dropped, 2 for sent */
	struct weir_flow_ctrl flow_ctrl;
	struct weir_key_spec key;
	const char *expr;
	const char *endpoint; /* [ADDR:]PORT, unchecked */
	struct weir_rate rate;
	struct weir_class_options class;
	uint32_t given;          /* a bit for each of the row's options */
	const char *prefixes;    /* separated by spaces; see WEIR_READS_LIST */
	const char *const *list; /* the words that fill a trailing "..." */
	unsigned n_list;

	size_t length; /* of the line, up to the end of its last word */
	unsigned n_words;
	const char *words[WEIR_WORDS_MAX];
	char text[WEIR_LINE_MAX + 1];
};

/* Whether the command's row has this flag. */
static inline bool weir_command_is(const struct weir_command *command, enum weir_command_flag flag)
{
	return command->form->flags & flag;
}

/* The option of `stage add` that belongs to the command, and not to the type of stage. */
#define WEIR_AFTER "after"

/* The STAGE of a `stage add ... after STAGE`, or NULL. */
const char *weir_command_after(const struct weir_command *command);

/* Whether it starts a pipeline of the user's own. A stage added with `after` extends one. */
static inline bool weir_command_declares_stage(const struct weir_command *command)
{
	return command->form->stage_type && !weir_command_after(command);
}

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
typedef int weir_expr_check_fn(const char *expr, bool on_ip, struct weir_err *err);

/* Runs a command of WEIR_CLASS_EDIT. A refused one changes nothing. check_expr may be NULL. */
int weir_config_edit(struct weir_config *config, const struct weir_command *command,
		     weir_expr_check_fn *check_expr, const struct weir_notes *notes,
		     struct weir_err *err);

/* Parses a line and runs it as above. Any other class of command is an error. */
int weir_config_edit_line(struct weir_config *config, const char *line,
			  weir_expr_check_fn *check_expr, const struct weir_notes *notes,
			  struct weir_err *err);
