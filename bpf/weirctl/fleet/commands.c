/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that act on a whole job. */
#include "bpf/weirctl/fleet/request.h"

#include "bpf/map_commands.h"
#include "cli/clock.h"
#include "cli/handlers.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Long enough for a cluster to elect a leader. */
#define PATIENCE_NS (15 * WEIR_NS_PER_S)
#define RETRY_MS 250

/* Members write every second. */
#define MEMBER_LOST_NS (5 * WEIR_NS_PER_S)

int fleet_read_bucket(struct fleet_request *request, enum fleet_bucket bucket, struct weir_err *err)
{
	request->buckets[bucket].bucket = bucket;
	return fleet_watch_open(&request->buckets[bucket], request->fleet, err);
}

static bool parse_entry(const struct fleet_request *request, const struct fleet_watch *watch,
			const struct fleet_entry *entry, struct fleet_value *value)
{
	struct weir_err err;

	if (!fleet_entry_parse(watch, entry, value, &err))
		return true;
	weir_note(request->notes, "ignoring the job's %s: %s", entry->key, err.text);
	return false;
}

static json_t *seconds(uint64_t ns)
{
	const uint64_t ms = ns / WEIR_NS_PER_MS;

	return json_real(ms / 1000.0);
}

int fleet_set_shed(struct fleet_request *request, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct fleet_value value = { .kind = FLEET_SHED, .ppm = command->ppm }, old;
	char key[FLEET_KEY_SIZE], text[FLEET_TEXT_SIZE];

	fleet_key_format(key, FLEET_SHED, command->variable, NULL);
	if (command->duration_ns) {
		const struct fleet_watch *settings = &request->buckets[FLEET_SETTINGS];
		const int status = fleet_read_bucket(request, FLEET_SETTINGS, call->err);

		if (status)
			return status;

		const struct fleet_entry *entry = fleet_watch_find(settings, key);

		value.ppm = entry && parse_entry(request, settings, entry, &old) ? old.ppm : 0;
		value.timed_ppm = command->ppm;
		value.duration_ns = command->duration_ns;
	}
	fleet_value_format(text, &value);
	return fleet_put(request->fleet, FLEET_SETTINGS, key, text, NULL, call->err);
}

static int put_cell(const struct fleet_request *request, const struct weir_call *call,
		    enum fleet_bucket bucket, const struct fleet_value *value)
{
	char key[FLEET_KEY_SIZE], text[FLEET_TEXT_SIZE];

	fleet_key_format(key, value->kind, call->command->worker, call->command->metric);
	fleet_value_format(text, value);
	return fleet_put(request->fleet, bucket, key, text, NULL, call->err);
}

int fleet_set_metric(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_value value = { .kind = FLEET_METRIC,
					   .number = weir_command_reading(call->command) };

	return put_cell(request, call, FLEET_METRICS, &value);
}

int fleet_set_range(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_value value = { .kind = FLEET_RANGE,
					   .number = (int32_t)call->command->number };

	return put_cell(request, call, FLEET_SETTINGS, &value);
}

static json_t *variable_row(const struct fleet_value *value, uint64_t age_ns)
{
	const bool timed = age_ns < value->duration_ns;
	json_t *row = json_pack("{ss sf so}", "name", value->name, "fraction",
				(double)(timed ? value->timed_ppm : value->ppm) / WEIR_PPM, "age_s",
				seconds(age_ns));

	if (timed) {
		json_object_set_new(row, "remaining_s", seconds(value->duration_ns - age_ns));
		json_object_set_new(row, "restore_fraction",
				    json_real((double)value->ppm / WEIR_PPM));
	}
	return row;
}

int fleet_show_shed(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_watch *settings = &request->buckets[FLEET_SETTINGS];
	const char *wanted = call->command->variable;
	const int status = fleet_read_bucket(request, FLEET_SETTINGS, call->err);
	struct fleet_value value;

	if (status)
		return status;

	json_t *rows = json_array();

	for (size_t i = 0; i < settings->n_entries; i++) {
		const struct fleet_entry *entry = &settings->entries[i];

		if (parse_entry(request, settings, entry, &value) && value.kind == FLEET_SHED &&
		    (!wanted || !strcmp(wanted, value.name)))
			json_array_append_new(rows,
					      variable_row(&value, fleet_entry_age_ns(entry)));
	}
	if (wanted && !json_array_size(rows)) {
		json_decref(rows);
		return weir_fail(call->err, -EINVAL, "job '%s' has no shed variable '%s'",
				 request->fleet->job, wanted);
	}
	return weir_call_return(call, json_pack("{so}", "shed", rows));
}

/* A member's record, or NULL if it has not the shape that an agent gives it. */
static json_t *parse_member(const struct fleet_request *request, const struct fleet_entry *entry)
{
	json_t *record = json_loads(entry->text, 0, NULL), *item;
	const char *name;
	size_t i;
	bool sound = !json_unpack(record, "{ss sb s{} s[]}", "name", &name, "running", &(int){ 0 },
				  "shed", "workers");

	json_object_foreach(json_object_get(record, "shed"), name, item)
		sound &= json_is_number(json_object_get(item, "fraction"));
	json_array_foreach(json_object_get(record, "workers"), i, item)
		sound &=
			!json_unpack(item, "{ss ss s{}}", "name", &name, "state", &name, "metrics");
	if (sound)
		return record;
	weir_note(request->notes, "ignoring the job's %s: it is not a member's record", entry->key);
	json_decref(record);
	return NULL;
}

int fleet_show_fleet(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_watch *members = &request->buckets[FLEET_MEMBERS];
	const int status = fleet_read_bucket(request, FLEET_MEMBERS, call->err);

	if (status)
		return status;

	json_t *rows = json_array();

	for (size_t i = 0; i < members->n_entries; i++) {
		const uint64_t age_ns = fleet_entry_age_ns(&members->entries[i]);
		json_t *record = parse_member(request, &members->entries[i]);
		const char *state =
			json_is_true(json_object_get(record, "running")) ? "ok" : "weir-down";

		if (record)
			json_array_append_new(rows,
					      json_pack("{sO ss so sO}", "name",
							json_object_get(record, "name"), "state",
							age_ns > MEMBER_LOST_NS ? "lost" : state,
							"age_s", seconds(age_ns), "shed",
							json_object_get(record, "shed")));
		json_decref(record);
	}
	return weir_call_return(call, json_pack("{so}", "fleet", rows));
}

/* consumers holds a row for each worker that the job has a range or a reading for. */
static void add_consumers(const struct fleet_request *request, enum fleet_bucket bucket,
			  json_t *consumers)
{
	const struct fleet_watch *watch = &request->buckets[bucket];
	struct fleet_value value;

	for (size_t i = 0; i < watch->n_entries; i++) {
		if (!parse_entry(request, watch, &watch->entries[i], &value) ||
		    value.kind == FLEET_SHED || value.kind == FLEET_LIST)
			continue;
		if (!json_object_get(consumers, value.name))
			json_object_set_new(consumers, value.name,
					    json_pack("{ss sn ss si s{}}", "name", value.name,
						      "member", "state", "shared", "leases", 0,
						      "metrics"));

		json_t *metrics =
			json_object_get(json_object_get(consumers, value.name), "metrics");

		if (!json_object_get(metrics, value.metric))
			json_object_set_new(metrics, value.metric,
					    json_pack("{sn sn}", "value", "limit"));

		json_t *metric = json_object_get(metrics, value.metric);

		if (value.kind == FLEET_METRIC) {
			json_object_set_new(
				metric, "value",
				json_real(value.number < 0 ? -1 : value.number / 100.0));
			json_object_set_new(metric, "age_s",
					    seconds(fleet_entry_age_ns(&watch->entries[i])));
		} else if (value.number) {
			json_object_set_new(metric, "limit", json_integer(value.number));
		}
	}
}

static void add_member_workers(const struct fleet_request *request, const struct fleet_entry *entry,
			       const json_t *consumers, json_t *rows)
{
	json_t *record = parse_member(request, entry), *worker;
	size_t i;

	json_array_foreach(json_object_get(record, "workers"), i, worker) {
		/* Cells that no stage uses there are mostly the job's own, mirrored. */
		if (!strcmp(json_string_value(json_object_get(worker, "state")), "unused") &&
		    json_object_get(consumers, json_string_value(json_object_get(worker, "name"))))
			continue;
		json_object_set(worker, "member", json_object_get(record, "name"));
		json_array_append(rows, worker);
	}
	json_decref(record);
}

int fleet_show_workers(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_watch *members = &request->buckets[FLEET_MEMBERS];

	for (int bucket = 0; bucket < FLEET_BUCKETS; bucket++) {
		const int status = fleet_read_bucket(request, bucket, call->err);

		if (status)
			return status;
	}

	json_t *consumers = json_object(), *rows = json_array(), *row;
	const char *name;

	add_consumers(request, FLEET_METRICS, consumers);
	add_consumers(request, FLEET_SETTINGS, consumers);
	json_object_foreach(consumers, name, row)
		json_array_append(rows, row);
	for (size_t i = 0; i < members->n_entries; i++)
		if (fleet_entry_age_ns(&members->entries[i]) <= MEMBER_LOST_NS)
			add_member_workers(request, &members->entries[i], consumers, rows);
	json_decref(consumers);
	return weir_call_return(call, json_pack("{so}", "workers", rows));
}

int fleet_refuse_auto(struct fleet_request *request, struct weir_call *call)
{
	return weir_fail(
		call->err, -EINVAL,
		"automatic shedding runs in each member: give the command there, without --fleet");
}

int weir_fleet_command(struct weir_fleet *fleet, const struct weir_command *command,
		       const struct weir_notes *notes, json_t **result, struct weir_err *err)
{
	const uint64_t end_ns = weir_clock_ns() + PATIENCE_NS;

	for (;;) {
		struct fleet_request request = { fleet, notes };
		struct weir_call call = { command, notes, err };
		const int status = command->form->on_fleet(&request, &call);

		*result = call.result;
		for (int bucket = 0; bucket < FLEET_BUCKETS; bucket++)
			fleet_watch_free(&request.buckets[bucket]);
		if (status == -EAGAIN)
			fleet_close_buckets(fleet);
		if (status != -EAGAIN || weir_clock_ns() >= end_ns)
			return status;
		usleep(RETRY_MS * 1000);
	}
}
