/* SPDX-License-Identifier: BSD-3-Clause */
/* Hands each parsed command to its handler. */
#include "bpf/map_commands.h"
#include "cli/clock.h"
#include "cli/complete.h"
#include "cli/list_file.h"
#include "cli/render.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/list.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>
#include <unistd.h>

/* Names are asked for at every Tab, and by tools that must be quick. */
#define CLASS_NAMES_MAX 5000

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

void weir_app_print(const struct weir_app *app, enum weir_layout layout, const json_t *result)
{
	weir_render(app->out, layout, result, app->args->json);
	fflush(app->out);
}

static void add_table_names(const struct weir_app *app, json_t *names)
{
	const struct weir_classes *tree = weir_engine_classes(app->engine)->tree;
	json_t *lists = json_array(), *classes = json_array();

	WEIR_FOREACH_LIST(list, weir_engine_lists(app->engine))
		json_array_append_new(lists, json_string(list->name));
	for (uint32_t id = 0; id < tree->n_ids && json_array_size(classes) < CLASS_NAMES_MAX; id++)
		if (weir_classes_has(tree, id))
			json_array_append_new(classes, json_string(tree->rows[id].name));
	json_object_update_new(names, json_pack("{so so}", "lists", lists, "classes", classes));
}

json_t *weir_app_names(void *ctx)
{
	const struct weir_app *app = ctx;
	json_t *names = weir_config_names(weir_engine_config(app->engine)), *ports = json_array();

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++)
		if (app->wire->ports[port].present)
			json_array_append_new(ports, json_sprintf("%u", port));
	json_object_set_new(names, "ports", ports);
	add_table_names(app, names);
	weir_maps_add_names(app->maps, names);
	return names;
}

void weir_app_configure_ports(const struct weir_app *app)
{
	weir_ports_configure(app->ports, weir_engine_config(app->engine),
			     weir_engine_forwarding(app->engine), app->n_watching);
}

int weir_app_start(struct weir_app *app, struct weir_err *err)
{
	/* The first start sizes the pool and the ports' queues, so it needs the whole graph. */
	int status =
		app->started ? 0 : weir_config_check_ends(weir_engine_config(app->engine), err);

	if (status || app->args->check || weir_engine_forwarding(app->engine))
		return status;
	status = weir_engine_start(app->engine, err);
	app->start_failed = status;
	if (status)
		return status;
	weir_app_configure_ports(app);
	app->started = true;
	app->stopped = app->default_untouched = false;
	return 0;
}

int weir_app_dispatch(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;

	if (command->form->in_weir)
		return command->form->in_weir(app, call);
	if (command->form->on_maps)
		return command->form->on_maps(app->maps, weir_clock_ns(), call);
	if (command->form->edit)
		return weir_app_edit(app, command, call->notes, call->err);
	return 0; /* a blank line */
}

int weir_app_run(struct weir_app *app, struct weir_call *call)
{
	int status = weir_app_check_usable(app, call->command, call->err);

	if (!status)
		status = weir_app_dispatch(app, call);
	if (!status && weir_command_is(call->command, WEIR_NAMES_STAGES)) {
		json_t *controls = weir_config_controls(weir_engine_config(app->engine));

		weir_name_controlled_stages(controls, call);
		json_decref(controls);
	}
	return status;
}

/* A command at weir's own prompt may have it read a file. */
static int run_with_file(struct weir_app *app, const struct weir_call *call)
{
	struct weir_command command = *call->command;
	char *prefixes;
	int status = weir_list_file_read(command.file, &(size_t){ 0 }, &prefixes, call->err);

	command.prefixes = prefixes;
	if (!status)
		status = weir_app_run(app, &(struct weir_call){ &command, call->notes, call->err });
	free(prefixes);
	return status;
}

int weir_app_run_local(void *ctx, const struct weir_command *command,
		       const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_app *app = ctx;
	struct weir_later **last = &app->at_end;
	struct weir_call call = { command, notes, err };
	const int status = weir_command_is(command, WEIR_READS_LIST) ? run_with_file(app, &call)
								     : weir_app_run(app, &call);

	if (call.later && app->args->way == WEIR_WAY_REPLAY) {
		while (*last)
			last = &(*last)->next;
		*last = call.later;
	} else if (call.later) {
		usleep(call.later->wait_ns / WEIR_NS_PER_US);
		call.result = call.later->finish(call.later);
	}
	weir_app_print(app, command->form->layout, call.result);
	json_decref(call.result);
	return status;
}

void weir_app_finish_waiting(struct weir_app *app, bool print)
{
	while (app->at_end) {
		const struct weir_later waiting = *app->at_end;
		json_t *result = waiting.finish(app->at_end);

		if (print)
			weir_app_print(app, waiting.layout, result);
		json_decref(result);
		app->at_end = waiting.next;
	}
}
