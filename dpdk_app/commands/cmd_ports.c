/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that show and change ports. */
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/ports/ports.h"

#include <errno.h>

static int show(const struct weir_app *app, enum weir_port_view view, struct weir_call *call)
{
	if (!app->ports)
		return weir_fail(call->err, -EINVAL, "there are no live ports to show");
	return weir_ports_show(app->ports, view, call->command->port, &call->result, call->err);
}

int weir_cmd_show_port_info(struct weir_app *app, struct weir_call *call)
{
	const int status = show(app, WEIR_PORT_INFO, call);
	json_t *port;
	size_t i;

	json_array_foreach(json_object_get(call->result, "ports"), i, port) {
		const uint64_t bps = weir_engine_link_pace(
			app->engine, json_integer_value(json_object_get(port, "port")));

		json_object_set_new(
			port, "link_pace",
			bps ? json_string(weir_rate_format((struct weir_rate){ bps }).text)
			    : json_string("off"));
	}
	return status;
}

int weir_cmd_show_port_summary(struct weir_app *app, struct weir_call *call)
{
	return show(app, WEIR_PORT_SUMMARY, call);
}

int weir_cmd_show_port_stats(struct weir_app *app, struct weir_call *call)
{
	return show(app, WEIR_PORT_STATS, call);
}

int weir_cmd_show_port_xstats(struct weir_app *app, struct weir_call *call)
{
	return show(app, WEIR_PORT_XSTATS, call);
}

/* A configuration for live ports may still be checked or replayed. Its changes are then skipped. */
static bool can_change(const struct weir_app *app, const struct weir_call *call)
{
	if (app->args->check)
		return false;
	if (!app->ports)
		weir_note(call->notes, "`%s` has no effect on a replay", call->command->syntax);
	return app->ports;
}

int weir_cmd_clear_port_stats(struct weir_app *app, struct weir_call *call)
{
	if (!can_change(app, call))
		return 0;
	return weir_ports_clear_stats(app->ports, call->command->port, call->err);
}

int weir_cmd_set_promisc(struct weir_app *app, struct weir_call *call)
{
	if (!can_change(app, call))
		return 0;
	return weir_ports_set_promisc(app->ports, call->command->port, call->command->on,
				      call->err);
}

int weir_cmd_set_flow_ctrl(struct weir_app *app, struct weir_call *call)
{
	if (!can_change(app, call))
		return 0;
	return weir_ports_set_flow_ctrl(app->ports, call->command->port, &call->command->flow_ctrl,
					call->err);
}
