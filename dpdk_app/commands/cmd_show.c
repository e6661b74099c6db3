/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that show statistics and state. */
#include "cli/edit.h"
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/flow_tap.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>

#define FLOWS_MEASURED_NS WEIR_NS_PER_S

bool weir_app_is_before_replay(const struct weir_app *app)
{
	return app->args->way == WEIR_WAY_REPLAY && !app->args->check;
}

int weir_app_find_stage(const struct weir_app *app, const char *name, int *stage,
			struct weir_err *err)
{
	const struct weir_edit edit = {
		.config = (struct weir_config *)weir_engine_config(app->engine), .err = err
	};

	*stage = name ? weir_edit_find_stage(&edit, name) : WEIR_NONE;
	return name && *stage < 0 ? *stage : 0;
}

int weir_cmd_show_stats(struct weir_app *app, struct weir_call *call)
{
	int stage;
	const int status = weir_app_find_stage(app, call->command->name, &stage, call->err);
	json_t *stats;

	/* A replay ends with the statistics in any case. */
	if (status || weir_app_is_before_replay(app))
		return status;
	stats = weir_app_stats(app);
	if (stage != WEIR_NONE)
		json_object_update_new(
			stats, json_pack("{ss s[O]}", "stage", call->command->name, "stages",
					 json_array_get(json_object_get(stats, "stages"), stage)));
	return weir_call_return(call, stats);
}

int weir_cmd_clear_stats(struct weir_app *app, struct weir_call *call)
{
	weir_meter_clear(&app->meter, weir_app_snapshot(app));
	weir_engine_clear_flows(app->engine);
	weir_class_set_clear(weir_engine_classes(app->engine));
	return 0;
}

/* A `show flows` or `show floods` that waits for its figures. */
struct showing {
	struct weir_later later;
	struct weir_app *app;
	struct weir_flows_view view;
	uint64_t since_ns; /* of forwarding */
};

static struct showing *begin_showing(struct weir_app *app, struct weir_call *call,
				     json_t *(*finish)(struct weir_later *later))
{
	struct showing *showing = calloc(1, sizeof(*showing));

	if (showing)
		*showing = (struct showing){ { finish, call->command->form->layout }, app };
	else
		weir_err_set(call->err, "out of memory");
	return showing;
}

/* Gives the result now if nothing is to be waited for. */
static int end_showing(struct showing *showing, struct weir_call *call)
{
	if (!showing->later.wait_ns && !weir_app_is_before_replay(showing->app))
		return weir_call_return(call, showing->later.finish(&showing->later));
	call->later = &showing->later;
	return 0;
}

static json_t *finish_flows(struct weir_later *later)
{
	struct showing *showing = (struct showing *)later;
	struct weir_flows_view *view = &showing->view;
	json_t *result;

	if (view->taps[WEIR_FLOWS_RECEIVED])
		view->span_ns = weir_app_snapshot(showing->app)->forwarding_ns - showing->since_ns;
	result = weir_view_flows(showing->app->engine, view);
	weir_flow_tap_destroy(view->taps[WEIR_FLOWS_RECEIVED]);
	weir_flow_tap_destroy(view->taps[WEIR_FLOWS_DROPPED]);
	free(showing);
	return result;
}

static int measure_flows(struct showing *showing, const struct weir_command *command,
			 struct weir_err *err)
{
	struct weir_flows_view *view = &showing->view;
	struct weir_app *app = showing->app;
	int stage, status = weir_app_find_stage(app, command->name, &stage, err);

	view->key = weir_key_spec_is_none(&command->key) ? *weir_engine_flow_key(app->engine)
							 : command->key;
	snprintf(view->stage, sizeof(view->stage), "%s", command->name ?: "");
	showing->since_ns = weir_app_snapshot(app)->forwarding_ns;
	showing->later.wait_ns = weir_engine_forwarding(app->engine) ? FLOWS_MEASURED_NS : 0;
	if (!status)
		status = weir_flow_tap_create(app->engine, WEIR_TAP_RECEIVED, stage, &view->key,
					      &view->taps[WEIR_FLOWS_RECEIVED], err);
	if (!status &&
	    (status = weir_flow_tap_create(app->engine, WEIR_TAP_DROPPED, stage, &view->key,
					   &view->taps[WEIR_FLOWS_DROPPED], err)))
		weir_flow_tap_destroy(view->taps[WEIR_FLOWS_RECEIVED]);
	return status;
}

int weir_cmd_show_flows(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct showing *showing = begin_showing(app, call, finish_flows);
	int status = 0;

	if (!showing)
		return -ENOMEM;
	showing->view.top = command->number ?: WEIR_FLOWS_SHOWN;
	showing->view.sampled = app->args->way != WEIR_WAY_REPLAY;
	if (command->name || !weir_key_spec_is_none(&command->key))
		status = measure_flows(showing, command, call->err);
	if (!status)
		return end_showing(showing, call);
	free(showing);
	return status;
}

static json_t *finish_floods(struct weir_later *later)
{
	json_t *result = weir_view_floods(((struct showing *)later)->app->engine);

	free(later);
	return result;
}

int weir_cmd_show_floods(struct weir_app *app, struct weir_call *call)
{
	struct showing *showing = begin_showing(app, call, finish_floods);

	return showing ? end_showing(showing, call) : -ENOMEM;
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
