/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands each parsed command to whatever carries it out. */
#include "bpf/map_commands.h"
#include "bpf/shed_vars.h"
#include "cli/clock.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "cli/render.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/views/views.h"
#include "dpdk_app/workers/workers.h"

#include <errno.h>
#include <stdlib.h>

const struct weir_stats *weir_app_snapshot(struct weir_app *app)
{
	if (app->ports && app->started)
		weir_ports_poll(app->ports);
	return weir_engine_stats(app->engine);
}

json_t *weir_app_stats(struct weir_app *app)
{
	return weir_view_stats(weir_engine_config(app->engine), weir_app_snapshot(app), &app->meter,
			       weir_engine_forwarding(app->engine));
}

void weir_app_print(const struct weir_app *app, enum weir_command_id id, const json_t *result)
{
	weir_render(app->out, id, result, app->args->json);
	fflush(app->out);
}

json_t *weir_app_names(void *ctx)
{
	const struct weir_app *app = ctx;
	json_t *names = weir_config_names(weir_engine_config(app->engine)), *ports = json_array();

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++)
		if (app->wire->ports[port].present)
			json_array_append_new(ports, json_sprintf("%u", port));
	json_object_set_new(names, "ports", ports);
	weir_maps_add_names(app->maps, names);
	return names;
}

void weir_app_configure_ports(const struct weir_app *app)
{
	weir_ports_configure(app->ports, weir_engine_config(app->engine),
			     weir_engine_forwarding(app->engine));
}

int weir_app_start(struct weir_app *app, struct weir_err *err)
{
	/* The first start sizes the pool and the ports' queues, so it needs the whole graph. */
	int status =
		app->started ? 0 : weir_config_check_ends(weir_engine_config(app->engine), err);

	if (status || app->args->check || weir_engine_forwarding(app->engine))
		return status;
	status = weir_engine_start(app->engine, err);
	if (status)
		return status;
	weir_app_configure_ports(app);
	app->started = true;
	app->stopped = app->stand_in = false;
	return 0;
}

static int run_on_maps(struct weir_app *app, const struct weir_command *command,
		       const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	int status, slot;

	if (command->id == WEIR_CMD_SET_SHED_AUTO) {
		struct weir_auto_rule rule = { .max_ppm = command->ppm };

		snprintf(rule.variable, sizeof(rule.variable), "%s", command->variable);
		snprintf(rule.worker, sizeof(rule.worker), "%s", command->worker);
		snprintf(rule.metric, sizeof(rule.metric), "%s", command->metric);
		return weir_workers_start_auto(app->workers, &rule, notes, err);
	}
	status = weir_map_command_run(app->maps, command, weir_clock_ns(), notes, result, err);
	if (!status && command->id == WEIR_CMD_SET_SHED &&
	    (slot = weir_shed_find(app->maps, command->variable)) >= 0)
		app->inherited[slot] = false;
	return status;
}

static int show_ports(const struct weir_app *app, enum weir_port_view view, int port,
		      json_t **result, struct weir_err *err)
{
	if (!app->ports)
		return weir_fail(err, -EINVAL, "there are no live ports to show");
	return weir_ports_show(app->ports, view, port, result, err);
}

/* A configuration for live ports may still be checked or replayed. */
static int change_ports(const struct weir_app *app, const struct weir_command *command,
			const struct weir_notes *notes, struct weir_err *err)
{
	if (app->args->check)
		return 0;
	if (!app->ports) {
		weir_note(notes, "`%s` has no effect on a replay", command->syntax);
		return 0;
	}
	if (command->id == WEIR_CMD_SET_PROMISC)
		return weir_ports_set_promisc(app->ports, command->port, command->on, err);
	if (command->id == WEIR_CMD_SET_FLOW_CTRL)
		return weir_ports_set_flow_ctrl(app->ports, command->port, &command->flow_ctrl,
						err);
	return weir_ports_clear_stats(app->ports, command->port, err);
}

static json_t *show_config(const struct weir_app *app)
{
	char *text = weir_app_config_text(app);
	json_t *result = json_pack("{ss}", "config", text);

	free(text);
	return result;
}

static int give(json_t **result, json_t *view, struct weir_err *err)
{
	*result = view;
	return view ? 0 : weir_fail(err, -ENOMEM, "out of memory");
}

static int run_live(struct weir_app *app, const struct weir_command *command,
		    const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	const bool replay = app->args->way == WEIR_WAY_REPLAY;

	switch (command->id) {
	case WEIR_CMD_SHOW_STATS:
		return give(result, weir_app_stats(app), err);
	case WEIR_CMD_SHOW_CONFIG:
		return give(result, show_config(app), err);
	case WEIR_CMD_SHOW_PLACEMENT:
		return give(result, weir_view_placement(app->engine), err);
	case WEIR_CMD_SHOW_FLOWS:
		return give(result, weir_view_flows(app->engine, !replay), err);
	case WEIR_CMD_SHOW_GRAPH:
		return give(result, weir_view_graph(app->engine), err);
	case WEIR_CMD_CLEAR_STATS:
		weir_meter_clear(&app->meter, weir_app_snapshot(app));
		weir_engine_clear_flows(app->engine);
		return 0;
	case WEIR_CMD_START:
		/* A replay starts after its last command, so that a bad one costs no file. */
		return replay ? 0 : weir_app_start(app, err);
	case WEIR_CMD_STOP:
		weir_engine_stop(app->engine);
		weir_app_configure_ports(app);
		app->stopped = true;
		return 0;
	case WEIR_CMD_SHOW_PORT_INFO:
		return show_ports(app, WEIR_PORT_INFO, command->port, result, err);
	case WEIR_CMD_SHOW_PORT_SUMMARY:
		return show_ports(app, WEIR_PORT_SUMMARY, command->port, result, err);
	case WEIR_CMD_SHOW_PORT_STATS:
		return show_ports(app, WEIR_PORT_STATS, command->port, result, err);
	case WEIR_CMD_SHOW_PORT_XSTATS:
		return show_ports(app, WEIR_PORT_XSTATS, command->port, result, err);
	case WEIR_CMD_CLEAR_PORT_STATS:
	case WEIR_CMD_SET_PROMISC:
	case WEIR_CMD_SET_FLOW_CTRL:
		return change_ports(app, command, notes, err);
	default:
		return weir_fail(err, -EINVAL, "`%s` cannot be used here", command->syntax);
	}
}

int weir_app_run(struct weir_app *app, const struct weir_command *command,
		 const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	const int status = weir_app_check_usable(app, command, err);

	*result = NULL;
	if (status)
		return status;
	if (command->class == WEIR_CLASS_EDIT)
		return weir_app_edit(app, command, notes, err);
	if (command->class == WEIR_CLASS_MAPS)
		return run_on_maps(app, command, notes, result, err);
	return run_live(app, command, notes, result, err);
}

static int load_file(struct weir_app *app, const char *path, const struct weir_notes *notes,
		     struct weir_err *err)
{
	struct weir_script script = { 0 };
	int status = weir_script_read(&script, path, err);

	if (!status)
		status = weir_app_load(app, &script, notes, err);
	weir_script_free(&script);
	return status;
}

static int save_file(const struct weir_app *app, const char *path, struct weir_err *err)
{
	char *text = weir_app_config_text(app);
	const int status =
		text ? weir_file_save(path, text, err) : weir_fail(err, -ENOMEM, "out of memory");

	free(text);
	return status;
}

int weir_app_run_local(void *ctx, const struct weir_command *command,
		       const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_app *app = ctx;
	json_t *result;
	int status;

	switch (command->id) {
	case WEIR_CMD_NONE:
		return 0;
	case WEIR_CMD_QUIT:
		return WEIR_QUIT;
	case WEIR_CMD_HELP:
		return weir_help(command, app->out, err);
	case WEIR_CMD_LOAD:
		return load_file(app, command->file, notes, err);
	case WEIR_CMD_SAVE:
		return save_file(app, command->file, err);
	case WEIR_CMD_SHOW_FLOWS:
	case WEIR_CMD_SHOW_STATS:
		if (app->args->way != WEIR_WAY_REPLAY || app->args->check)
			break;
		/* Before a replay there is nothing to show, and its summary is the statistics. */
		app->flows_wanted |= command->id == WEIR_CMD_SHOW_FLOWS;
		return 0;
	default:
		break;
	}
	status = weir_app_run(app, command, notes, &result, err);
	weir_app_print(app, command->id, result);
	json_decref(result);
	return status;
}
