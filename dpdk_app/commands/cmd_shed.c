/* SPDX-License-Identifier: BSD-3-Clause */
/* What weir adds to the commands for shed variables in bpf/map_commands.c. */
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/clock.h"
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/workers/workers.h"

#include <errno.h>
#include <rte_lcore.h>
#include <string.h>

int weir_cmd_set_shed(struct weir_app *app, struct weir_call *call)
{
	const int status = weir_maps_set_shed(app->maps, weir_clock_ns(), call);
	const int slot = weir_shed_find(app->maps, call->command->variable);

	if (!status && slot >= 0)
		app->inherited[slot] = false;
	return status;
}

int weir_cmd_set_shed_auto(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct weir_auto_rule rule = { .max_ppm = command->ppm };

	snprintf(rule.variable, sizeof(rule.variable), "%s", command->variable);
	snprintf(rule.worker, sizeof(rule.worker), "%s", command->worker);
	snprintf(rule.metric, sizeof(rule.metric), "%s", command->metric);
	return weir_workers_start_auto(app->workers, &rule, call->notes, call->err);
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

int weir_dry_run_set_shed_auto(const struct weir_dry_run *dry_run, struct weir_call *call)
{
	const struct weir_command *command = call->command;

	if (weir_shed_find(dry_run->maps, command->variable) < 0)
		return weir_fail(call->err, -EINVAL, "no shed variable '%s'", command->variable);
	if (!is_worker(dry_run->draft, command->worker))
		return weir_fail(call->err, -EINVAL,
				 "'%s' is neither a worker lcore nor a tx stage", command->worker);
	return weir_cell_register(dry_run->maps, command->worker, command->metric, call->err) < 0
		       ? -EINVAL
		       : 0;
}
