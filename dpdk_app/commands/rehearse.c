/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A write to the maps cannot be taken back: lcores act on it at once. So a
 * script's writes are first made to a copy of the maps in plain memory.
 */
#include "bpf/map_commands.h"
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "dpdk_app/commands/app.h"

#include <errno.h>
#include <rte_lcore.h>
#include <string.h>

struct rehearsal {
	const struct weir_app *app;
	const struct weir_config *draft;
	struct weir_maps *maps; /* made when the first command needs it */
};

bool weir_command_is_for_ports(const struct weir_command *command)
{
	return command->id >= WEIR_CMD_SHOW_PORT_INFO && command->id <= WEIR_CMD_SET_FLOW_CTRL;
}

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
	const bool timed = command->id == WEIR_CMD_SET_SHED && command->duration_ns;

	if (command->class == WEIR_CLASS_TOOL)
		return weir_fail(err, -EINVAL, "`%s` is a command of weirctl", command->syntax);
	if (app->args->way == WEIR_WAY_REPLAY &&
	    (timed || command->id == WEIR_CMD_SET_SHED_AUTO || command->id == WEIR_CMD_STOP))
		return weir_fail(err, -EINVAL, "`%s` needs live ports, not a replay",
				 timed ? "set shed ... for T" : command->syntax);
	return weir_command_is_for_ports(command) ? weir_app_check_port(app, command->port, err)
						  : 0;
}

static int copy_names(struct rehearsal *rehearsal, struct weir_err *err)
{
	const struct weir_maps *real = rehearsal->app->maps;
	const struct weir_config *draft = rehearsal->draft;
	struct weir_metric_names row;
	char name[WEIR_MAP_NAME_SIZE];
	struct weir_err full; /* the engine reports too many variables */
	const int status = weir_maps_open(&rehearsal->maps, rehearsal->app->args->name,
					  WEIR_MAPS_PRIVATE, NULL, err);

	if (status)
		return status;
	for (unsigned i = 0; i < draft->n_stages; i++)
		if (weir_stage_variable(&draft->stages[i]))
			weir_shed_register(rehearsal->maps, weir_stage_variable(&draft->stages[i]),
					   0, &full);
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(real, slot, name))
			weir_shed_register(rehearsal->maps, name, 0, &full);
	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++) {
		if (!weir_cell_names(real, i, &row))
			continue;
		for (unsigned metric = 0; metric < WEIR_MAP_METRICS; metric++)
			if (row.metrics[metric][0])
				weir_cell_register(rehearsal->maps, row.worker, row.metrics[metric],
						   &full);
	}
	return 0;
}

static bool is_worker(const struct weir_config *config, const char *name)
{
	const int stage = weir_config_find_stage(config, name);
	char lcore_name[WEIR_NAME_SIZE];
	unsigned lcore;

	RTE_LCORE_FOREACH_WORKER(lcore) {
		snprintf(lcore_name, sizeof(lcore_name), "lcore%u", lcore);
		if (!strcmp(lcore_name, name))
			return true;
	}
	return stage != WEIR_NONE && config->stages[stage].type->traits.sink;
}

static int rehearse_auto(const struct rehearsal *rehearsal, const struct weir_command *command,
			 struct weir_err *err)
{
	if (weir_shed_find(rehearsal->maps, command->variable) < 0)
		return weir_fail(err, -EINVAL, "no shed variable '%s'", command->variable);
	if (!is_worker(rehearsal->draft, command->worker))
		return weir_fail(err, -EINVAL, "'%s' is neither a worker lcore nor a tx stage",
				 command->worker);
	return weir_cell_register(rehearsal->maps, command->worker, command->metric, err) < 0
		       ? -EINVAL
		       : 0;
}

static int rehearse_command(void *ctx, const struct weir_command *command,
			    const struct weir_notes *notes, struct weir_err *err)
{
	struct rehearsal *rehearsal = ctx;
	json_t *result = NULL;
	int status = weir_app_check_usable(rehearsal->app, command, err);

	if (status || command->class != WEIR_CLASS_MAPS)
		return status;
	if (!rehearsal->maps && (status = copy_names(rehearsal, err)))
		return status;
	if (command->id == WEIR_CMD_SET_SHED_AUTO)
		return rehearse_auto(rehearsal, command, err);
	status = weir_map_command_run(rehearsal->maps, command, 0, NULL, &result, err);
	json_decref(result);
	return status;
}

int weir_app_rehearse(const struct weir_app *app, const struct weir_config *draft,
		      const struct weir_script *script, struct weir_err *err)
{
	struct rehearsal rehearsal = { .app = app, .draft = draft };
	const int status = weir_script_run(script, rehearse_command, &rehearsal, NULL, err);

	weir_maps_close(rehearsal.maps);
	return status;
}
