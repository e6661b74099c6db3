/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a loaded file does besides its edits. Its fractions meet whatever is in charge of each
 * variable now: a timer, a controller or the fleet. None of those is ended without a note.
 */
#include "bpf/shed_vars.h"
#include "cli/clock.h"
#include "dpdk_app/commands/app.h"

#include <inttypes.h>

/* The last write of a script to one variable, which is the one that lasts. */
struct last_write {
	bool exists;
	bool automatic, timed;
	uint32_t ppm;
	bool skipped; /* the script leaves this variable alone, so that its timer can run out */
};

struct writes {
	struct weir_app *app;
	struct last_write last[WEIR_SHED_SLOTS];
};

/* NULL if the command writes no variable. */
static struct last_write *last_write_of(struct writes *writes, const struct weir_command *command)
{
	const int slot = weir_command_is(command, WEIR_WRITES_VARIABLE)
				 ? weir_shed_find(writes->app->maps, command->variable)
				 : -1;

	return slot < 0 ? NULL : &writes->last[slot];
}

static int record_write(void *writes, const struct weir_command *command,
			const struct weir_notes *notes, struct weir_err *err)
{
	struct last_write *last = last_write_of(writes, command);

	if (last)
		*last = (struct last_write){ true, command->worker, command->duration_ns,
					     command->ppm };
	return 0;
}

/*
 * Says what becomes of the variable's present owner. Returns whether the script must leave it
 * alone.
 */
static bool yields_to_owner(const struct weir_maps *maps, unsigned slot,
			    const struct last_write *last, const struct weir_notes *notes)
{
	const struct weir_shed_word word = weir_shed_load(maps, slot);
	const uint32_t ppm = weir_shed_clamp(word.ppm);
	const uint64_t now_ns = weir_clock_ns();
	char name[WEIR_MAP_NAME_SIZE];
	struct weir_shed_timer timer;

	weir_shed_name(maps, slot, name);
	if (weir_shed_timer(maps, slot, &timer) && timer.deadline_ns > now_ns) {
		const uint64_t left_s = (timer.deadline_ns - now_ns - 1) / WEIR_NS_PER_S + 1;
		const bool keep = !last->automatic && !last->timed &&
				  last->ppm == weir_shed_clamp(timer.restore_ppm);

		if (keep)
			weir_note(notes,
				  "'%s' keeps its timer: it sheds %s for another %" PRIu64
				  "s, and then %s as configured",
				  name, weir_fraction_format(ppm).text, left_s,
				  weir_fraction_format(last->ppm).text);
		else
			weir_note(
				notes,
				"the configuration sets '%s', which cancels its timer: %s had %" PRIu64
				"s left",
				name, weir_fraction_format(ppm).text, left_s);
		return keep;
	}
	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_AUTO && !last->automatic)
		weir_note(notes, "the configuration sets '%s', which ends its automatic shedding",
			  name);
	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_FLEET &&
	    (last->automatic || last->ppm != ppm))
		weir_note(notes, "the configuration sets '%s', which overrides the fleet's %s",
			  name, weir_fraction_format(ppm).text);
	return false;
}

/* The configuration is in place by now, so what a device still refuses is only a warning. */
static int run_write(void *ctx, const struct weir_command *command, const struct weir_notes *notes,
		     struct weir_err *err)
{
	struct writes *writes = ctx;
	const struct last_write *last = last_write_of(writes, command);
	struct weir_call call = { command, notes, err };

	if (command->form->class == WEIR_CLASS_EDIT || (last && last->skipped))
		return 0;
	if (command->form->class == WEIR_CLASS_LOCAL || weir_command_is(command, WEIR_READ_ONLY))
		weir_note(notes, "`%s` is left out when a file is loaded", command->syntax);
	else if (weir_app_dispatch(writes->app, &call))
		weir_note(notes, "%s", err->text);
	json_decref(call.result);
	return 0;
}

void weir_app_run_writes(struct weir_app *app, const struct weir_script *script,
			 const struct weir_notes *notes)
{
	struct writes writes = { app };
	struct weir_err err;

	weir_script_run(script, record_write, &writes, NULL, &err);
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++) {
		struct last_write *last = &writes.last[slot];

		if (!last->exists)
			continue;
		last->skipped = yields_to_owner(app->maps, slot, last, notes);
		app->inherited[slot] = false;
	}
	weir_script_run(script, run_write, &writes, notes, &err);
}
