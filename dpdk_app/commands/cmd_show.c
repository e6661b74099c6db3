/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that show statistics and state. */
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>

/* A replay's commands run before its first packet, when there are no figures to show. */
static bool is_before_replay(const struct weir_app *app)
{
	return app->args->way == WEIR_WAY_REPLAY && !app->args->check;
}

int weir_cmd_show_stats(struct weir_app *app, struct weir_call *call)
{
	/* A replay ends with the statistics in any case. */
	return is_before_replay(app) ? 0 : weir_call_return(call, weir_app_stats(app));
}

int weir_cmd_clear_stats(struct weir_app *app, struct weir_call *call)
{
	weir_meter_clear(&app->meter, weir_app_snapshot(app));
	weir_engine_clear_flows(app->engine);
	return 0;
}

int weir_cmd_show_flows(struct weir_app *app, struct weir_call *call)
{
	if (is_before_replay(app)) {
		app->flows_wanted = true;
		return 0;
	}
	return weir_call_return(call,
				weir_view_flows(app->engine, app->args->way != WEIR_WAY_REPLAY));
}

int weir_cmd_show_config(struct weir_app *app, struct weir_call *call)
{
	char *text = weir_app_config_text(app);
	json_t *result = json_pack("{ss}", "config", text);

	weir_startup_warn_of_clash(app, call->notes);
	free(text);
	return weir_call_return(call, result);
}

int weir_cmd_show_placement(struct weir_app *app, struct weir_call *call)
{
	return weir_call_return(call, weir_view_placement(app->engine));
}

int weir_cmd_show_graph(struct weir_app *app, struct weir_call *call)
{
	return weir_call_return(call, weir_view_graph(app->engine));
}
