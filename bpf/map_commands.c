/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/map_commands.h"

#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/handlers.h"

#include <errno.h>
#include <string.h>

#define STAGES_NAMED_MAX 6 /* in a note; `show shed` lists them all */

static int find_variable(const struct weir_maps *maps, const char *name, struct weir_err *err)
{
	const int slot = weir_shed_find(maps, name);

	if (slot < 0)
		return weir_fail(
			err, -EINVAL,
			"no shed variable '%s': a shed stage's `control` makes one, and `show shed` lists them",
			name);
	return slot;
}

static const char *owner_name(uint32_t owner)
{
	switch (WEIR_OWNER_KIND(owner)) {
	case WEIR_OWNER_TIMER:
		return "timer";
	case WEIR_OWNER_AUTO:
		return "auto";
	case WEIR_OWNER_FLEET:
		return "fleet";
	default:
		return "person";
	}
}

/* The command that stores this fraction as a person's. bpftool takes bytes in memory order. */
static json_t *bpftool_line(const char *dir, uint32_t slot, uint32_t ppm)
{
	const uint8_t *key = (const uint8_t *)&slot, *value = (const uint8_t *)&ppm;

	return json_sprintf(
		"bpftool map update pinned %s/shed key %u %u %u %u value hex %02x %02x %02x %02x 00 00 00 00",
		dir, key[0], key[1], key[2], key[3], value[0], value[1], value[2], value[3]);
}

static json_t *variable_row(const struct weir_maps *maps, unsigned slot, const char *name,
			    uint64_t now_ns)
{
	const struct weir_shed_word word = weir_shed_load(maps, slot);
	const uint32_t ppm = weir_shed_clamp(word.ppm);
	json_t *row = json_pack("{ss si sf ss}", "name", name, "slot", slot, "fraction",
				(double)ppm / WEIR_PPM, "owner", owner_name(word.owner));
	struct weir_shed_timer timer;

	if (weir_shed_timer(maps, slot, &timer)) {
		const uint64_t left_ms =
			(WEIR_MAX(timer.deadline_ns, now_ns) - now_ns) / WEIR_NS_PER_MS;

		json_object_set_new(row, "remaining_s", json_real(left_ms / 1000.0));
		json_object_set_new(
			row, "restore_fraction",
			json_real((double)weir_shed_clamp(timer.restore_ppm) / WEIR_PPM));
	}
	if (word.ppm != (int32_t)ppm)
		json_object_set_new(row, "stored_ppm", json_integer(word.ppm));
	if (weir_maps_dir(maps))
		json_object_set_new(row, "bpftool", bpftool_line(weir_maps_dir(maps), slot, ppm));
	return row;
}

json_t *weir_show_shed(const struct weir_maps *maps, uint64_t now_ns)
{
	json_t *rows = json_array();
	char name[WEIR_MAP_NAME_SIZE];

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(maps, slot, name))
			json_array_append_new(rows, variable_row(maps, slot, name, now_ns));
	return json_pack("{so}", "shed", rows);
}

int weir_maps_show_shed(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call)
{
	const char *variable = call->command->variable;
	const int slot = variable ? find_variable(maps, variable, call->err) : 0;

	if (slot < 0)
		return slot;
	/* With weir down, nobody else ends them. A running weir logs that it did. */
	if (!weir_maps_served(maps))
		weir_shed_expire(maps, now_ns, NULL);
	if (!variable)
		return weir_call_return(call, weir_show_shed(maps, now_ns));
	return weir_call_return(
		call, json_pack("{s[o]}", "shed", variable_row(maps, slot, variable, now_ns)));
}

int weir_maps_set_shed(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	const int slot = find_variable(maps, command->variable, call->err);

	if (slot < 0)
		return slot;
	if (!command->duration_ns) {
		weir_shed_set(maps, slot, command->ppm);
		return 0;
	}
	if (!weir_maps_served(maps))
		return weir_fail(call->err, -ECONNREFUSED,
				 "`for` needs a running weir, and this instance is not running");
	weir_shed_set_until(maps, slot, command->ppm,
			    now_ns + WEIR_MIN(command->duration_ns, WEIR_NEVER - 1 - now_ns));
	return 0;
}

static void note_stages(const char *variable, const json_t *stages, const struct weir_notes *notes)
{
	const size_t n = json_array_size(stages), n_named = WEIR_MIN(n, STAGES_NAMED_MAX);
	char list[STAGES_NAMED_MAX * (WEIR_NAME_SIZE + 8)] = "no stage";
	int used = 0;

	for (size_t i = 0; i < n_named; i++) {
		const char *name = json_string_value(json_array_get(stages, i));

		used += snprintf(list + used, sizeof(list) - used, "%s%.*s",
				 !i          ? ""
				 : i + 1 < n ? ", "
					     : " and ",
				 WEIR_NAME_SIZE - 1, name ? name : "?");
	}
	if (n > n_named)
		weir_note(notes, "'%s' controls %s and %zu more", variable, list, n - n_named);
	else
		weir_note(notes, "'%s' controls %s", variable, list);
}

void weir_name_controlled_stages(const json_t *controls, const struct weir_call *call)
{
	json_t *row;
	size_t i;

	if (!call->result)
		note_stages(call->command->variable,
			    json_object_get(controls, call->command->variable), call->notes);
	json_array_foreach(json_object_get(call->result, "shed"), i, row) {
		json_t *stages =
			json_object_get(controls, json_string_value(json_object_get(row, "name")));

		json_object_set_new(row, "stages", stages ? json_incref(stages) : json_array());
	}
}

/* Figures may come before their worker does, so an unknown name is only a warning. */
static void warn_if_unknown(const struct weir_maps *maps, const char *worker,
			    const struct weir_notes *notes)
{
	struct weir_worker_record record;
	bool any = false;

	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++) {
		if (!weir_worker_record_read(maps, i, &record))
			continue;
		if (!strcmp(record.name, worker))
			return;
		any = true;
	}
	if (any && weir_maps_served(maps))
		weir_note(notes, "weir has no worker '%s' yet; `show workers` lists them", worker);
}

/* The cell of the command's worker and metric, which is made if it is new; or -EINVAL. */
static int find_cell(struct weir_maps *maps, const struct weir_call *call)
{
	const struct weir_command *command = call->command;
	const int cell = weir_cell_register(maps, command->worker, command->metric, call->err);

	if (cell < 0)
		return -EINVAL;
	warn_if_unknown(maps, command->worker, call->notes);
	return cell;
}

int weir_maps_set_metric(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call)
{
	const int cell = find_cell(maps, call);

	if (cell < 0)
		return cell;
	weir_cell_report(maps, cell, weir_command_reading(call->command));
	return 0;
}

int weir_maps_set_range(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call)
{
	const int cell = find_cell(maps, call);

	if (cell < 0)
		return cell;
	weir_cell_set_limit(maps, cell, (int32_t)call->command->number);
	return 0;
}

int weir_maps_show_workers(struct weir_maps *maps, uint64_t now_ns, struct weir_call *call)
{
	return weir_call_return(call, weir_show_workers(maps, now_ns));
}

int weir_map_command_run(struct weir_maps *maps, const struct weir_command *command,
			 uint64_t now_ns, const struct weir_notes *notes, json_t **result,
			 struct weir_err *err)
{
	struct weir_call call = { command, notes, err };
	const int status =
		command->form->on_maps
			? command->form->on_maps(maps, now_ns, &call)
			: weir_fail(err, -EINVAL, "`%s` needs a running weir", command->syntax);

	*result = call.result;
	return status;
}

static void add_name(json_t *names, const char *kind, const char *name)
{
	json_t *item;
	size_t i;

	if (!json_object_get(names, kind))
		json_object_set_new(names, kind, json_array());
	json_array_foreach(json_object_get(names, kind), i, item)
		if (!strcmp(json_string_value(item), name))
			return;
	json_array_append_new(json_object_get(names, kind), json_string(name));
}

void weir_maps_add_names(const struct weir_maps *maps, json_t *names)
{
	json_t *workers = weir_show_workers(maps, 0), *worker, *value;
	char variable[WEIR_MAP_NAME_SIZE];
	const char *metric;
	size_t i;

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(maps, slot, variable))
			add_name(names, "variables", variable);
	json_array_foreach(json_object_get(workers, "workers"), i, worker) {
		add_name(names, "workers", json_string_value(json_object_get(worker, "name")));
		json_object_foreach(json_object_get(worker, "metrics"), metric, value)
			add_name(names, "metrics", metric);
	}
	json_decref(workers);
}
