/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/workers/registry.h"

#include "bpf/worker_cells.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_LIMIT 100

/* A worker that has gone stays on show for this many expiries, a minute by default. */
#define KEEP_EXPIRIES 12

/* With more rows than this in use, it loses its row as soon as it has expired. */
#define CROWDED_ROWS (WEIR_MAP_WORKERS / 2)

static_assert(WEIR_MAP_METRICS == WEIR_WORKER_METRICS_MAX, "a row is a worker");
static_assert(WEIR_MAP_SAMPLES == WEIR_METRIC_SAMPLES_MAX, "a record holds every sample");
static_assert(WEIR_MAP_NAME_SIZE == WEIR_NAME_SIZE, "names are copied whole");

static unsigned cell_of(const struct weir_registry *registry,
			const struct weir_registry_entry *entry, unsigned metric)
{
	return (entry - registry->entries) * WEIR_MAP_METRICS + metric;
}

static void refresh_limit(struct weir_registry *registry, struct weir_registry_entry *entry,
			  unsigned i)
{
	const int32_t limit = weir_cell_limit(registry->maps, cell_of(registry, entry, i));
	const bool sensible = limit >= 0 && limit <= 100;
	struct weir_metric *metric = &entry->worker.metrics[i];

	if (!sensible && limit != entry->metrics[i].bad_limit)
		weir_log_limited(&registry->bad_value_log,
				 "worker %s: the limit of %s makes no sense: %d is not 1 to 100",
				 entry->name, metric->name, limit);
	entry->metrics[i].bad_limit = sensible ? 0 : limit;
	metric->limit_state = sensible ? WEIR_LIMIT_SET : WEIR_LIMIT_EMPTY;
	metric->limit = sensible && limit ? limit : DEFAULT_LIMIT;
}

static void refresh_row(struct weir_registry *registry, unsigned row)
{
	struct weir_registry_entry *entry = &registry->entries[row];
	struct weir_metric_names names;

	if (!weir_cell_names(registry->maps, row, &names))
		names.worker[0] = '\0';
	if (strcmp(entry->name, names.worker) != 0) {
		*entry = (struct weir_registry_entry){ .published = entry->published };
		memcpy(entry->name, names.worker, sizeof(entry->name));
	}
	entry->worker.n_metrics = *entry->name ? WEIR_MAP_METRICS : 0;
	for (unsigned i = 0; i < entry->worker.n_metrics; i++) {
		struct weir_metric *metric = &entry->worker.metrics[i];

		if (strcmp(metric->name, names.metrics[i]) != 0) {
			*metric = (struct weir_metric){ 0 };
			entry->metrics[i] = (struct weir_registry_metric){ 0 };
			memcpy(metric->name, names.metrics[i], sizeof(metric->name));
		}
		if (*metric->name)
			refresh_limit(registry, entry, i);
	}
}

void weir_registry_refresh(struct weir_registry *registry)
{
	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		struct weir_registry_entry *entry = &registry->entries[row];

		refresh_row(registry, row);
		if (!*entry->name)
			continue;
		entry->exists = entry->is_lcore = entry->link_down = entry->followed = false;
		entry->leases = 0;
		entry->rate_pps = 0;
	}
}

struct weir_registry_entry *weir_registry_find(struct weir_registry *registry, const char *name)
{
	for (unsigned row = 0; row < WEIR_MAP_WORKERS && *name; row++)
		if (!strcmp(registry->entries[row].name, name))
			return &registry->entries[row];
	return NULL;
}

struct weir_registry_entry *weir_registry_add(struct weir_registry *registry, const char *name)
{
	struct weir_registry_entry *entry = weir_registry_find(registry, name);

	if (!entry) {
		struct weir_err err;
		const int cell = weir_cell_register(registry->maps, name, "cpu", &err);
		struct weir_worker_record record = { 0 };

		if (cell < 0) {
			weir_log_limited(&registry->room_log, "%s", err.text);
			return NULL;
		}
		refresh_row(registry, cell / WEIR_MAP_METRICS);
		entry = &registry->entries[cell / WEIR_MAP_METRICS];

		/* Publish the name at once, or the next registration could take this row over. */
		memcpy(record.name, entry->name, sizeof(record.name));
		weir_worker_record_write(registry->maps, cell / WEIR_MAP_METRICS, &record);
		entry->published = true;
	}
	entry->exists = true;
	return entry;
}

/* An lcore never expires: it is read once a round, and a stall counts as a failed reading. */
static uint64_t expiry_ns(const struct weir_registry *registry,
			  const struct weir_registry_entry *entry)
{
	return entry->is_lcore ? WEIR_NEVER : registry->settings->expiry_ns;
}

bool weir_registry_is_fresh(const struct weir_registry *registry,
			    const struct weir_registry_entry *entry, unsigned metric,
			    uint64_t now_ns)
{
	return entry->worker.metrics[metric].sampled &&
	       now_ns - entry->metrics[metric].heard_ns <= expiry_ns(registry, entry);
}

static void take_reading(struct weir_registry *registry, struct weir_registry_entry *entry,
			 unsigned i, uint64_t now_ns)
{
	struct weir_metric *metric = &entry->worker.metrics[i];
	struct weir_registry_metric *input = &entry->metrics[i];
	int32_t hundredths;

	if (!weir_cell_take(registry->maps, cell_of(registry, entry, i), now_ns, &hundredths))
		return;
	input->last_failed = hundredths < 0 || hundredths > WEIR_METRIC_FULL;
	if (input->last_failed && hundredths != WEIR_METRIC_FAILED)
		weir_log_limited(
			&registry->bad_value_log,
			"worker %s: a reading of %s makes no sense: %d is not 0 to %d hundredths, or -1",
			entry->name, metric->name, hundredths, WEIR_METRIC_FULL);
	/* Samples from before the metric expired would distort its new value. */
	if (!weir_registry_is_fresh(registry, entry, i, now_ns))
		metric->n_samples = 0;
	weir_sampler_read(&input->sampler, hundredths);
	input->heard_ns = entry->worker.update_ns = now_ns;
	entry->worker.updated = true;
}

static void take_sample(struct weir_registry *registry, struct weir_registry_entry *entry,
			unsigned i)
{
	struct weir_registry_metric *input = &entry->metrics[i];
	const double sample = weir_sampler_take(&input->sampler);

	weir_metric_append(&entry->worker.metrics[i], sample,
			   (double)registry->settings->alpha_ppm / WEIR_PPM);
	input->n_taken++;
	/*
	 * If the last reading failed but earlier ones made this sample good, carry the
	 * failure over. The next sample then fails, unless good readings come first.
	 */
	if (input->last_failed && sample != WEIR_SAMPLE_FAILED)
		weir_sampler_read(&input->sampler, WEIR_METRIC_FAILED);
}

void weir_registry_read(struct weir_registry *registry, uint64_t now_ns, bool end_of_round)
{
	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		struct weir_registry_entry *entry = &registry->entries[row];

		for (unsigned i = 0; i < entry->worker.n_metrics; i++) {
			const struct weir_metric *metric = &entry->worker.metrics[i];

			if (!*metric->name)
				continue;
			take_reading(registry, entry, i, now_ns);
			/* A round with no reading gives no sample: reporters set their own pace. */
			if (entry->metrics[i].sampler.heard && (end_of_round || !metric->n_samples))
				take_sample(registry, entry, i);
		}
	}
}

enum weir_worker_state weir_registry_assess(const struct weir_registry *registry,
					    const struct weir_registry_entry *entry,
					    uint64_t now_ns, struct weir_worker *fresh)
{
	*fresh = (struct weir_worker){ entry->worker.updated, entry->worker.update_ns };
	for (unsigned i = 0; i < entry->worker.n_metrics; i++)
		if (weir_registry_is_fresh(registry, entry, i, now_ns))
			fresh->metrics[fresh->n_metrics++] = entry->worker.metrics[i];
	return weir_worker_state(fresh, entry->link_down, now_ns, expiry_ns(registry, entry));
}

static bool has_range(const struct weir_registry *registry, const struct weir_registry_entry *entry)
{
	for (unsigned i = 0; i < entry->worker.n_metrics; i++)
		if (*entry->worker.metrics[i].name &&
		    weir_cell_limit(registry->maps, cell_of(registry, entry, i)))
			return true;
	return false;
}

/* The cells outlive weir, so this includes reports to an earlier process. */
static bool ever_reported(const struct weir_registry *registry,
			  const struct weir_registry_entry *entry)
{
	for (unsigned i = 0; i < entry->worker.n_metrics; i++)
		if (*entry->worker.metrics[i].name &&
		    weir_cell_peek(registry->maps, cell_of(registry, entry, i)).stamp !=
			    WEIR_STAMP_EMPTY)
			return true;
	return false;
}

static bool may_reclaim(const struct weir_registry *registry,
			const struct weir_registry_entry *entry, bool crowded, uint64_t now_ns)
{
	const uint64_t idle_ns = now_ns - WEIR_MAX(entry->needed_ns, entry->worker.update_ns);

	if (idle_ns <= registry->settings->expiry_ns * (crowded ? 1 : KEEP_EXPIRIES))
		return false;
	/*
	 * A range is configuration, and may be set ahead of its stage. It is given up
	 * only for lack of rows, and only for a worker that has come and gone.
	 */
	return !has_range(registry, entry) || (crowded && ever_reported(registry, entry));
}

void weir_registry_reclaim(struct weir_registry *registry, uint64_t now_ns)
{
	unsigned rows[WEIR_MAP_WORKERS], n_rows = 0, n_used = 0;

	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++)
		n_used += *registry->entries[row].name != '\0';
	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		struct weir_registry_entry *entry = &registry->entries[row];

		if (!*entry->name)
			continue;
		if (entry->exists || entry->followed || !entry->needed_ns)
			entry->needed_ns = now_ns;
		if (!may_reclaim(registry, entry, n_used > CROWDED_ROWS, now_ns))
			continue;
		if (has_range(registry, entry))
			weir_log_limited(
				&registry->reclaim_log,
				"forgetting worker %s and its ranges: it is no stage, its reports have stopped, and %u of the %d rows are in use",
				entry->name, n_used, WEIR_MAP_WORKERS);
		rows[n_rows++] = row;
	}
	if (n_rows)
		weir_cell_free_rows(registry->maps, rows, n_rows);
	for (unsigned i = 0; i < n_rows; i++)
		refresh_row(registry, rows[i]);
}

static void describe_metric(struct weir_worker_map_metric *out, const struct weir_metric *metric,
			    unsigned cell)
{
	memcpy(out->name, metric->name, sizeof(out->name));
	out->cell = cell;
	out->limit = metric->limit_state == WEIR_LIMIT_SET ? metric->limit : 0;
	out->n_samples = metric->n_samples;
	out->value_millionths = llround(metric->value * 1e6);
	for (unsigned i = 0; i < metric->n_samples; i++)
		out->samples_millionths[i] = llround(metric->samples[i] * 1e6);
}

static void log_state(struct weir_registry *registry, struct weir_registry_entry *entry,
		      enum weir_worker_state state)
{
	static const char *const news[] = {
		[WEIR_WORKER_OK] = "is back",
		[WEIR_WORKER_UNREPORTED] = "is back",
		[WEIR_WORKER_FAILING] = "is failing: it has no good reading of a metric",
		[WEIR_WORKER_INVALID] = "is invalid: one of its limits makes no sense",
		[WEIR_WORKER_EXPIRED] = "has expired: its reports have stopped",
		[WEIR_WORKER_LINK_DOWN] = "has no link",
	};

	if (state == WEIR_WORKER_UNREPORTED)
		state = WEIR_WORKER_OK;
	if (state != entry->logged_state)
		weir_log_limited(&registry->state_log, "worker %s %s", entry->name, news[state]);
	entry->logged_state = state;
}

static void publish_entry(struct weir_registry *registry, struct weir_registry_entry *entry,
			  uint64_t now_ns)
{
	struct weir_worker fresh;
	const enum weir_worker_state state = weir_registry_assess(registry, entry, now_ns, &fresh);
	struct weir_worker_record record = {
		.leases = entry->leases,
		.update_ns = entry->worker.update_ns,
		.rate_pps = llround(entry->rate_pps),
		.decision_ns = entry->decision_ns,
	};

	static_assert(sizeof(record.decision) == sizeof(entry->decision.action), "copied whole");
	static_assert(sizeof(record.reason) == sizeof(entry->decision.reason), "copied whole");
	memcpy(record.name, entry->name, sizeof(record.name));
	memcpy(record.decision, entry->decision.action, sizeof(record.decision));
	memcpy(record.reason, entry->decision.reason, sizeof(record.reason));
	snprintf(record.state, sizeof(record.state), "%s", weir_worker_state_name(state));
	for (unsigned i = 0; i < entry->worker.n_metrics; i++)
		if (*entry->worker.metrics[i].name)
			describe_metric(&record.metrics[record.n_metrics++],
					&entry->worker.metrics[i], cell_of(registry, entry, i));
	weir_worker_record_write(registry->maps, entry - registry->entries, &record);
	log_state(registry, entry, state);
}

void weir_registry_publish(struct weir_registry *registry, uint64_t now_ns)
{
	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		struct weir_registry_entry *entry = &registry->entries[row];
		const bool wanted = entry->exists || !weir_worker_older_than(&entry->worker, now_ns,
									     WEIR_WORKER_STALE_NS);

		if (wanted)
			publish_entry(registry, entry, now_ns);
		else if (entry->published)
			weir_worker_record_write(registry->maps, row, NULL);
		entry->published = wanted;
	}
}
