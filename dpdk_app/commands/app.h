/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One weir, as commands see it. The file, -e, the prompt and the socket all end
 * up here. Everything is for the control thread.
 */
#pragma once

#include "bpf/maps.h"
#include "cli/script.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/options/args.h"
#include "dpdk_app/views/meter.h"

#include <jansson.h>

/* A result that takes time. */
struct weir_later {
	json_t *(*finish)(struct weir_later *later); /* must be called, and frees this */
	enum weir_layout layout;
	uint64_t wait_ns; /* before that, on live ports */
	struct weir_later *next;
};

struct weir_app {
	const struct weir_args *args;
	FILE *out; /* for results */
	struct weir_maps *maps;
	struct weir_wire *wire;
	struct weir_engine *engine;
	struct weir_ports *ports;     /* NULL in replay, and in --check without ports */
	struct weir_workers *workers; /* NULL in replay */
	struct weir_lists *lists;
	struct weir_classes *class_draft; /* while a file is loaded */
	struct weir_meter meter;
	struct weir_later *at_end; /* the results that wait for the end of a replay, in order */
	unsigned n_watching;       /* captures that want the packets that a driver may shed */

	bool in_file;           /* commands for lists go to drafts */
	bool started;           /* at least once */
	bool start_failed;      /* the engine or a port refused the last attempt */
	bool stopped;           /* by the stop command, so it must not start by itself */
	bool default_untouched; /* the default pipeline is there only because nothing else is yet */
	bool inherited[WEIR_SHED_SLOTS]; /* nonzero since an earlier run, and not yet announced */
};

/* What a script returns when it ends in `quit`. */
#define WEIR_QUIT 1

/* run.c */

/* Only calls the handler of a command that is known to be usable. */
int weir_app_dispatch(struct weir_app *app, struct weir_call *call);

/* Checks a command and runs it. May return WEIR_QUIT. */
int weir_app_run(struct weir_app *app, struct weir_call *call);

/* Runs a command that was given to weir itself, and prints its result. A weir_script_fn. */
int weir_app_run_local(void *app, const struct weir_command *command,
		       const struct weir_notes *notes, struct weir_err *err);

int weir_app_start(struct weir_app *app, struct weir_err *err);

/* Tells the ports, if there are any, what the engine is doing now. */
void weir_app_configure_ports(const struct weir_app *app);

/* A fresh snapshot, with the ports' own counters. Valid until the next one, or the next change. */
const struct weir_stats *weir_app_snapshot(struct weir_app *app);

/* The result of `show stats`. */
json_t *weir_app_stats(struct weir_app *app);

void weir_app_print(const struct weir_app *app, enum weir_layout layout, const json_t *result);

/* For completion: a weir_names_fn. */
json_t *weir_app_names(void *app);

/* Finishes the results that waited for the end of a replay, and prints them if asked to. */
void weir_app_finish_waiting(struct weir_app *app, bool print);

/* cmd_show.c */

/* A replay's commands run before its first packet, when there are no figures to show. */
bool weir_app_is_before_replay(const struct weir_app *app);

/* Its index in the running configuration. No name gives WEIR_NONE. */
int weir_app_find_stage(const struct weir_app *app, const char *name, int *stage,
			struct weir_err *err);

/* cmd_classes.c */

/* Warns if the classes are too many for a reliever's budget, or if nothing uses them. */
void weir_app_warn_of_classes(struct weir_app *app, const struct weir_notes *notes);

/* change.c */

/* Runs one command of class EDIT. */
int weir_app_edit(struct weir_app *app, const struct weir_command *command,
		  const struct weir_notes *notes, struct weir_err *err);

/* Makes a script the whole configuration, map writes included, or changes nothing. */
int weir_app_load(struct weir_app *app, const struct weir_script *script,
		  const struct weir_notes *notes, struct weir_err *err);

/*
 * Runs the start-up script. Edits and map writes gather in a draft, which is
 * applied before any other command and at the end. May return WEIR_QUIT.
 */
int weir_app_configure(struct weir_app *app, const struct weir_script *script,
		       struct weir_err *err);

/* startup.c */

/*
 * Reads -c and then -e. The first time, --shed comes between them as a command. Shortcuts are
 * refused beside declared stages, unless those are the default pipeline's own in the file, which
 * then wins.
 */
int weir_startup_read(const struct weir_args *args, bool first_time, struct weir_script *script,
		      struct weir_err *err);

/* What a script starts from: nothing, or the default pipeline. The caller frees it in any case. */
int weir_startup_config(const struct weir_app *app, const struct weir_script *script,
			struct weir_config **config, struct weir_err *err);

bool weir_startup_has_shortcuts(const struct weir_args *args);

/* Fails if --shed would change nothing in what the start-up script makes. */
int weir_startup_check_shed(const struct weir_args *args, const struct weir_config *config,
			    struct weir_err *err);

/* Warns if the running configuration, as a file, would be refused under this command line. */
void weir_startup_warn_of_clash(const struct weir_app *app, const struct weir_notes *notes);

/* Reads -c and -e again, and loads them. */
int weir_app_reload(struct weir_app *app, struct weir_err *err);

/* dry_run.c */

/* What a weir_dry_run_fn checks its command against. */
struct weir_dry_run {
	const struct weir_app *app;
	const struct weir_config *draft;
	struct weir_maps *maps; /* a scratch copy of the names in the real ones */
};

/*
 * Fails if a command of the script, other than an edit, would be refused once
 * draft is applied. Changes nothing.
 */
int weir_app_dry_run(const struct weir_app *app, const struct weir_config *draft,
		     const struct weir_script *script, struct weir_err *err);

/* Fails unless the port exists, or is WEIR_PORT_ALL. */
int weir_app_check_port(const struct weir_app *app, int port, struct weir_err *err);

/* Fails on a command that has no meaning in this kind of run. */
int weir_app_check_usable(const struct weir_app *app, const struct weir_command *command,
			  struct weir_err *err);

/* script_writes.c */

/*
 * Runs the commands of a script that are not edits, once its configuration is in place. A timer
 * keeps running if the script asks for the very fraction that it will restore.
 */
void weir_app_run_writes(struct weir_app *app, const struct weir_script *script,
			 const struct weir_notes *notes);

/* config_text.c */

/* What `show config` prints and `save` writes, for the caller to free. NULL without memory. */
char *weir_app_config_text(const struct weir_app *app);
