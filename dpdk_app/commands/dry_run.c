/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A write to the maps cannot be taken back: lcores act on it at once. So a
 * script's writes are first made to a copy of the maps in plain memory.
 */
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "dpdk_app/commands/app.h"

#include <errno.h>

int weir_app_check_port(const struct weir_app *app, int port, struct weir_err *err)
{
	if (port == WEIR_PORT_ALL || (port < WEIR_PORTS_MAX && app->wire->ports[port].present))
		return 0;
	return weir_fail(err, -EINVAL, "there is no port %d%s", port,
			 app->args->way == WEIR_WAY_REPLAY
				 ? ": --read is port 0, and each --write is the next"
				 : "");
}

int weir_app_check_usable(const struct weir_app *app, const struct weir_command *command,
			  struct weir_err *err)
{
	const bool replay = app->args->way == WEIR_WAY_REPLAY;

	if (command->form->class == WEIR_CLASS_TOOL)
		return weir_fail(err, -EINVAL, "`%s` is a command of weirctl", command->syntax);
	const bool has_timer =
		command->duration_ns && weir_command_is(command, WEIR_WRITES_VARIABLE);

	if (replay && (has_timer || weir_command_is(command, WEIR_NOT_IN_REPLAY)))
		return weir_fail(err, -EINVAL, "`%s%s` needs live ports, not a replay",
				 command->syntax, command->duration_ns ? " for T" : "");
	if (weir_command_is(command, WEIR_NAMES_PORT))
		return weir_app_check_port(app, command->port, err);
	return 0;
}

static int copy_names(struct weir_dry_run *dry_run, struct weir_err *err)
{
	const struct weir_maps *real = dry_run->app->maps;
	const struct weir_config *draft = dry_run->draft;
	struct weir_metric_names row;
	char name[WEIR_MAP_NAME_SIZE];
	struct weir_err full; /* the engine reports too many variables */
	const int status = weir_maps_open(&dry_run->maps, dry_run->app->args->name,
					  WEIR_MAPS_PRIVATE, NULL, err);

	if (status)
		return status;
	for (unsigned i = 0; i < draft->n_stages; i++)
		if (weir_stage_variable(&draft->stages[i]))
			weir_shed_register(dry_run->maps, weir_stage_variable(&draft->stages[i]), 0,
					   &full);
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(real, slot, name))
			weir_shed_register(dry_run->maps, name, 0, &full);
	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++) {
		if (!weir_cell_names(real, i, &row))
			continue;
		for (unsigned metric = 0; metric < WEIR_MAP_METRICS; metric++)
			if (row.metrics[metric][0])
				weir_cell_register(dry_run->maps, row.worker, row.metrics[metric],
						   &full);
	}
	return 0;
}

static int try_command(void *ctx, const struct weir_command *command,
		       const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_dry_run *dry_run = ctx;
	const struct weir_command_form *form = command->form;
	struct weir_call call = { command, NULL, err };
	int status = weir_app_check_usable(dry_run->app, command, err);

	if (status || (!form->dry_run && !form->on_maps))
		return status;
	if (!dry_run->maps && (status = copy_names(dry_run, err)))
		return status;
	status = form->dry_run ? form->dry_run(dry_run, &call)
			       : form->on_maps(dry_run->maps, 0, &call);
	json_decref(call.result);
	return status;
}

int weir_app_dry_run(const struct weir_app *app, const struct weir_config *draft,
		     const struct weir_script *script, struct weir_err *err)
{
	struct weir_dry_run dry_run = { .app = app, .draft = draft };
	const int status = weir_script_run(script, try_command, &dry_run, NULL, err);

	weir_maps_close(dry_run.maps);
	return status;
}
