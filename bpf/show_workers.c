/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `show workers` is what weir last published, brought up to date from the cells. So
 * a figure shows as soon as it is set, whether or not weir has taken it or is running.
 */
#include "bpf/map_commands.h"

#include "bpf/worker_cells.h"
#include "cli/render.h"

static json_t *age_s(uint64_t then_ns, uint64_t now_ns)
{
	const uint64_t age_ms = (WEIR_MAX(now_ns, then_ns) - then_ns) / WEIR_NS_PER_MS;

	return then_ns ? json_real(age_ms / 1000.0) : json_null();
}

static json_t *published_row(const struct weir_worker_record *record, uint64_t now_ns)
{
	json_t *metrics = json_object();
	json_t *row = json_pack("{ss so sI sI so so}", "name", record->name, "state",
				weir_json_text(record->state), "leases", (json_int_t)record->leases,
				"rate_pps", (json_int_t)record->rate_pps, "age_s",
				age_s(record->update_ns, now_ns), "metrics", metrics);

	for (unsigned i = 0; row && i < record->n_metrics; i++) {
		const struct weir_worker_map_metric *metric = &record->metrics[i];

		json_object_set_new(
			metrics, metric->name,
			json_pack("{so so}", "value",
				  metric->n_samples ? json_real(metric->value_millionths / 1e6)
						    : json_null(),
				  "limit",
				  metric->limit ? json_integer(metric->limit) : json_null()));
	}
	if (record->decision[0]) {
		json_object_set_new(row, "decision", weir_json_text(record->decision));
		json_object_set_new(row, "reason", weir_json_text(record->reason));
		json_object_set_new(row, "decision_age_s", age_s(record->decision_ns, now_ns));
	}
	return row;
}

static void add_cell(json_t *metrics, const char *name, const struct weir_maps *maps, unsigned cell,
		     bool served)
{
	const struct weir_metric_cell last = weir_cell_peek(maps, cell);
	const int32_t limit = weir_cell_limit(maps, cell);

	if (!json_object_get(metrics, name))
		json_object_set_new(metrics, name, json_pack("{sn sn}", "value", "limit"));

	json_t *metric = json_object_get(metrics, name);
	const bool smoothed = json_is_real(json_object_get(metric, "value"));

	if (limit > 0 && limit <= 100)
		json_object_set_new(metric, "limit", json_integer(limit));
	if (last.stamp != WEIR_STAMP_EMPTY) {
		const bool failed = last.hundredths == WEIR_METRIC_FAILED;
		const double reading = failed ? -1 : last.hundredths / 100.0;

		json_object_set_new(metric, "reading", json_real(reading));
		if (reading >= 0 && reading <= 100 &&
		    (!smoothed || (!served && last.stamp == WEIR_STAMP_NEW)))
			json_object_set_new(metric, "value", json_real(reading));
	}
	json_object_set_new(metric, "cell", json_integer(cell));
}

json_t *weir_show_workers(const struct weir_maps *maps, uint64_t now_ns)
{
	const bool served = weir_maps_served(maps);
	json_t *by_name = json_object(), *rows = json_array(), *row;
	struct weir_worker_record record;
	struct weir_metric_names names;
	const char *name;

	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++)
		if (weir_worker_record_read(maps, i, &record))
			json_object_set_new(by_name, record.name, published_row(&record, now_ns));
	for (unsigned r = 0; r < WEIR_MAP_WORKERS; r++) {
		if (!weir_cell_names(maps, r, &names))
			continue;
		if (!json_object_get(by_name, names.worker))
			json_object_set_new(by_name, names.worker,
					    json_pack("{ss ss si s{}}", "name", names.worker,
						      "state", "unused", "leases", 0, "metrics"));

		json_t *metrics =
			json_object_get(json_object_get(by_name, names.worker), "metrics");

		for (unsigned i = 0; i < WEIR_MAP_METRICS; i++)
			if (names.metrics[i][0])
				add_cell(metrics, names.metrics[i], maps, r * WEIR_MAP_METRICS + i,
					 served);
	}
	json_object_foreach(by_name, name, row)
		json_array_append(rows, row);
	json_decref(by_name);
	return json_pack("{so sb}", "workers", rows, "running", served);
}
