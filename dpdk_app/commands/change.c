/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Changes of configuration. Each one edits a draft, makes a dry run of the rest
 * of its script, and hands the draft to the engine. Up to there any failure
 * leaves everything as it was; only then are the maps written.
 */
#include "bpf/shed_vars.h"
#include "cli/log.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/match/match.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/workers/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct change {
	struct weir_app *app;
	struct weir_config *draft;
	bool begun; /* some lines of its script have been committed */
};

/* A weir_expr_check_fn has no context. A process has one wire, and so one link type. */
static int expr_link_type;

static int check_expr(const char *expr, bool on_ip, struct weir_err *err)
{
	struct weir_match *match = NULL;
	const int status = on_ip ? weir_match_compile_ip(expr, &match, err)
				 : weir_match_compile(expr, expr_link_type, &match, err);

	weir_match_free(match);
	return status;
}

/* The engine would refuse such a port too, but could not say on which line. */
static int check_ports(const struct change *change, struct weir_err *err)
{
	for (unsigned i = 0; i < change->draft->n_stages; i++) {
		const int port = weir_stage_port(&change->draft->stages[i]);

		if (port != WEIR_NONE && weir_app_check_port(change->app, port, err))
			return -EINVAL;
	}
	return 0;
}

static int edit_draft(void *ctx, const struct weir_command *command, const struct weir_notes *notes,
		      struct weir_err *err)
{
	const struct change *change = ctx;
	int status;

	if (command->form->class != WEIR_CLASS_EDIT)
		return 0;
	expr_link_type = change->app->wire->link_type;
	status = weir_config_edit(change->draft, command, check_expr, notes, err);
	change->app->default_untouched &= status != 0;
	return status ? status : check_ports(change, err);
}

static int apply_draft(const struct change *change, const struct weir_notes *notes,
		       struct weir_err *err)
{
	struct weir_app *app = change->app;
	int status;

	/* What XDP has shed so far belongs to the stages as they are. */
	if (app->started)
		weir_app_snapshot(app);
	status = weir_engine_apply(app->engine, change->draft, notes, err);
	if (app->in_file)
		weir_lists_end_file(app->lists, !status);
	if (!status)
		weir_app_configure_ports(app);
	if (!status && app->workers)
		weir_workers_configure(app->workers, &change->draft->balancer);
	return status;
}

static void announce_inherited(struct weir_app *app, const struct weir_notes *notes)
{
	const struct weir_config *config = weir_engine_config(app->engine);

	for (unsigned i = 0; i < config->n_stages; i++) {
		const char *variable = weir_stage_variable(&config->stages[i]);
		const int slot = variable ? weir_shed_find(app->maps, variable) : -1;
		uint32_t ppm;

		if (slot < 0 || !app->inherited[slot])
			continue;
		app->inherited[slot] = false;
		ppm = weir_shed_read_ppm(weir_shed_word(app->maps, slot));
		if (ppm)
			weir_note(notes,
				  "shedding %s, inherited from an earlier run; `set shed %s 0` "
				  "ends it",
				  weir_fraction_format(ppm).text, variable);
	}
}

/* Copies the name of a stage that has just lost an output that it needs, if there is one. */
static void find_cut(const struct weir_config *old, const struct weir_config *new,
		     char name[WEIR_NAME_SIZE])
{
	for (unsigned i = 0; i < new->n_stages; i++) {
		const struct weir_stage_config *stage = &new->stages[i];
		const int was = weir_config_find_stage(old, stage->name);

		if (was != WEIR_NONE && weir_stage_n_connected(stage) < stage->type->outputs.min &&
		    weir_stage_n_connected(stage) < weir_stage_n_connected(&old->stages[was]))
			memcpy(name, stage->name, WEIR_NAME_SIZE);
	}
}

static void warn_of_cut(const struct weir_config *config, const char *cut,
			const struct weir_notes *notes)
{
	struct weir_err loose;

	if (*cut)
		weir_note(
			notes,
			"warning: the wire is cut: packets wait at the loose end of '%s' until you connect it. "
			"`stage del NAME reconnect` and `stage add ... after STAGE` keep the wire whole",
			cut);
	else if (weir_config_check_ends(config, &loose))
		weir_note(notes, "%s", loose.text);
}

int weir_app_edit(struct weir_app *app, const struct weir_command *command,
		  const struct weir_notes *notes, struct weir_err *err)
{
	const bool was_untouched = app->default_untouched;
	const bool afresh = was_untouched && weir_command_declares_stage(command);
	struct change change = { app, afresh ? weir_config_new()
					     : weir_config_clone(weir_engine_config(app->engine)) };
	char cut[WEIR_NAME_SIZE] = "";
	int status = change.draft ? edit_draft(&change, command, notes, err)
				  : weir_fail(err, -ENOMEM, "out of memory");

	if (!status && weir_command_is(command, WEIR_MAY_CUT))
		find_cut(weir_engine_config(app->engine), change.draft, cut);
	if (!status)
		status = apply_draft(&change, notes, err);
	free(change.draft);
	if (status) {
		app->default_untouched = was_untouched;
		return status;
	}
	if (afresh)
		weir_note(notes, "the default pipeline is gone, now that a stage is declared");
	if (weir_command_is(command, WEIR_MAY_CUT) && app->started)
		warn_of_cut(weir_engine_config(app->engine), cut, notes);
	announce_inherited(app, notes);
	return 0;
}

static int edit_table(void *app, const struct weir_command *command, const struct weir_notes *notes,
		      struct weir_err *err)
{
	return weir_app_dispatch(app, &(struct weir_call){ command, notes, err });
}

/* Applies the draft together with the script's lists and classes, or none of them. */
static int apply_with_tables(struct change *change, const struct weir_script *script,
			     const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_app *app = change->app;
	struct weir_class_set *classes = weir_engine_classes(app->engine);
	int status;

	app->in_file = true;
	weir_lists_begin_file(app->lists, change->begun);
	change->begun = true;
	status = weir_script_run_tables(script, edit_table, app, notes, err);
	if (!status)
		status = weir_lists_prepare(app->lists, change->draft, err);
	if (!status && app->class_draft)
		status = weir_class_set_prepare(classes, app->class_draft, err);
	if (status)
		weir_lists_end_file(app->lists, false);
	else
		status = apply_draft(change, notes, err);
	if (!status && app->class_draft) {
		weir_class_set_replace(classes, app->class_draft);
		app->class_draft = NULL;
	}
	app->in_file = false;
	return status;
}

/* whole says that nothing more will be added to the draft. */
static int commit(struct change *change, const struct weir_script *script, bool whole,
		  const struct weir_notes *notes, struct weir_err *err)
{
	int status = weir_script_run(script, edit_draft, change, notes, err);

	if (!status && whole)
		status = weir_config_check_ends(change->draft, err);
	if (!status)
		status = weir_app_dry_run(change->app, change->draft, script, err);
	if (!status)
		status = apply_with_tables(change, script, notes, err);
	if (status)
		return status;
	weir_app_run_writes(change->app, script, notes);
	announce_inherited(change->app, notes);
	if (whole) {
		weir_config_warn(change->draft, notes);
		weir_app_warn_of_classes(change->app, notes);
	}
	return 0;
}

int weir_app_load(struct weir_app *app, const struct weir_script *script,
		  const struct weir_notes *notes, struct weir_err *err)
{
	const bool was_untouched = app->default_untouched;
	struct change change = { .app = app };
	int status = weir_startup_config(app, script, &change.draft, err);

	if (!status && !(app->class_draft = weir_class_set_draft(weir_engine_classes(app->engine))))
		status = weir_fail(err, -ENOMEM, "out of memory");
	if (!status)
		status = commit(&change, script, true, notes, err);
	weir_classes_destroy(app->class_draft);
	app->class_draft = NULL;
	if (!status && !script->declares_stages)
		weir_note(notes, "the file %s, so weir runs the default pipeline",
			  script->n_lines ? "declares no stages" : "has no commands");
	app->default_untouched = status && was_untouched;
	free(change.draft);
	return status;
}

static struct weir_script slice(const struct weir_script *script, unsigned from, unsigned to)
{
	return (struct weir_script){ .lines = to > from ? script->lines + from : NULL,
				     .n_lines = to - from };
}

static bool joins_draft(const struct weir_script_line *line)
{
	struct weir_command command;
	struct weir_err unused; /* the line was parsed when it was read */

	if (line->edits_table)
		return true;
	return !weir_command_parse(line->text, &command, &unused) &&
	       (command.form->class == WEIR_CLASS_EDIT ||
		(command.form->class == WEIR_CLASS_MAPS &&
		 !weir_command_is(&command, WEIR_READ_ONLY)));
}

/* The end of the run of lines that starts at `from`, and that do or do not join the draft. */
static unsigned end_of_run(const struct weir_script *script, unsigned from, bool joining)
{
	while (from < script->n_lines && joins_draft(&script->lines[from]) == joining)
		from++;
	return from;
}

static int run_in_batches(struct change *change, const struct weir_script *script,
			  struct weir_err *err)
{
	unsigned from = 0;
	int status;

	do {
		const unsigned middle = end_of_run(script, from, true);
		const unsigned to = end_of_run(script, middle, false);
		const struct weir_script drafted = slice(script, from, middle);
		const struct weir_script others = slice(script, middle, to);

		status = commit(change, &drafted, to == script->n_lines, &weir_log_notes, err);
		if (!status)
			status = weir_script_run(&others, weir_app_run_local, change->app,
						 &weir_log_notes, err);
		from = to;
	} while (!status && from < script->n_lines);
	return status;
}

/* Tries the edits by themselves, so that a bad one ends the script before any of it has run. */
static int try_edits(struct weir_app *app, const struct weir_script *script, struct weir_err *err)
{
	struct change trial = { .app = app };
	int status = weir_startup_config(app, script, &trial.draft, err);

	if (!status)
		status = weir_script_run(script, edit_draft, &trial, NULL, err);
	if (!status)
		status = weir_startup_check_shed(app->args, trial.draft, err);
	free(trial.draft);
	return status;
}

int weir_app_configure(struct weir_app *app, const struct weir_script *script, struct weir_err *err)
{
	struct change change = { .app = app };
	int status;

	app->default_untouched = !weir_startup_has_shortcuts(app->args);
	status = try_edits(app, script, err);
	if (!status)
		status = weir_startup_config(app, script, &change.draft, err);
	if (!status)
		status = run_in_batches(&change, script, err);
	if (!status && app->args->way & WEIR_WAYS_KERNEL && !weir_ports_have_wires(app->ports) &&
	    !weir_config_has_limit(change.draft))
		weir_log(
			"warning: with no rate and no reply valve nothing will queue in weir, since "
			"these drivers rarely push back; give --rate");
	free(change.draft);
	return status;
}
