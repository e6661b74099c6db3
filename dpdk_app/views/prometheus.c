/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/views/prometheus.h"

#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/output.h"
#include "config/text.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/list.h"
#include "dpdk_app/views/counters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Delay buckets end at every second power of two, from about 4 us to about 4 s. */
#define DELAY_BOUND_STEP (2U << WEIR_HISTOGRAM_SUB_BITS)
#define DELAY_BOUND_FIRST (3U << WEIR_HISTOGRAM_SUB_BITS)
#define DELAY_BOUND_LAST (23U << WEIR_HISTOGRAM_SUB_BITS)

/* Label names and values, in turn. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct number_text {
	char text[32];
};

static struct number_text whole(uint64_t number)
{
	struct number_text result;

	snprintf(result.text, sizeof(result.text), "%" PRIu64, number);
	return result;
}

static struct number_text real(double number)
{
	struct number_text result;

	snprintf(result.text, sizeof(result.text), "%.15g", number);
	return result;
}

static struct number_text seconds(uint64_t ns)
{
	return real((double)ns / WEIR_NS_PER_S);
}

/* Names from the maps may be any bytes, and one bad label would cost the whole scrape. */
static void print_label_value(FILE *out, const char *text)
{
	while (*text) {
		const size_t step = weir_text_step(text);

		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		fwrite(step ? text : "?", 1, step ? step : 1, out);
		text += step ? step : 1;
	}
}

static void sample(FILE *out, const char *metric, const char *const *labels,
		   struct number_text value)
{
	fputs(metric, out);
	for (unsigned i = 0; labels && labels[i]; i += 2) {
		fprintf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
		print_label_value(out, labels[i + 1]);
		fputs(labels[i + 2] ? "\"" : "\"}", out);
	}
	fprintf(out, " %s\n", value.text);
}

static const char *typed_family(FILE *out, const char *metric, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
	return metric;
}

static const char *family(FILE *out, const char *metric, const char *help)
{
	return typed_family(out, metric,
			    weir_text_ends_with(metric, "_total") ? "counter" : "gauge", help);
}

static struct number_text value_of(const struct weir_counter *counter, const void *figures)
{
	const uint64_t value = weir_counter_read(counter, figures);

	return weir_text_ends_with(counter->key, "_ns") ? seconds(value) : whole(value);
}

static void print_totals(const struct weir_exposition *from, FILE *out)
{
	const struct weir_stats *stats = from->stats;
	const char *metric;

	sample(out, family(out, "weir_build_info", "The version of weir."),
	       LABELS("version", WEIR_VERSION), whole(1));
	sample(out, family(out, "weir_forwarding", "1 while weir forwards, 0 while it is stopped."),
	       NULL, whole(from->forwarding));
	sample(out, family(out, "weir_bypass", "1 while XDP forwards traffic round weir."), NULL,
	       whole(stats->bypass));
	sample(out, family(out, "weir_forwarding_seconds_total", "Time spent forwarding."), NULL,
	       seconds(stats->forwarding_ns));
	sample(out, family(out, "weir_pool_mbufs", "Packet buffers in the pool."), NULL,
	       whole(stats->pool_mbufs));
	metric = family(out, "weir_skipped_output_records_total",
			"Records of output that could not be written.");
	sample(out, metric, NULL, whole(weir_output_skipped()));
	for (const struct weir_counter *counter = weir_total_counters; counter->key; counter++)
		sample(out, family(out, counter->metric, counter->help), NULL,
		       value_of(counter, stats));
	metric = family(out, "weir_dropped_packets_total", "Packets dropped, by reason.");
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		sample(out, metric, LABELS("reason", weir_drop_name(reason)),
		       whole(stats->dropped[reason]));
}

/* Whether a type has a figure under this metric, which is then copied to *found. */
static bool find_counter(const struct weir_stage_type *type, const char *metric,
			 struct weir_counter *found)
{
	struct weir_counter counters[WEIR_STAGE_FIGURES_MAX];

	for (unsigned i = weir_stage_counters(type, counters); i--;) {
		if (!strcmp(counters[i].metric, metric)) {
			*found = counters[i];
			return true;
		}
	}
	return false;
}

/* A metric is printed once, for all stages, where the first type that has it comes up. */
static void print_stage_family(const struct weir_exposition *from, unsigned type,
			       const struct weir_counter *counter, FILE *out)
{
	const struct weir_stage_config *stages = from->config->stages;
	struct weir_counter own;

	while (type--)
		if (find_counter(weir_stage_types[type], counter->metric, &own))
			return;
	family(out, counter->metric, counter->help);
	for (unsigned i = 0; i < from->stats->n_stages; i++)
		if (find_counter(stages[i].type, counter->metric, &own))
			sample(out, counter->metric,
			       LABELS("stage", stages[i].name, "type", stages[i].type->name),
			       value_of(&own, &from->stats->stages[i]));
}

static void print_stages(const struct weir_exposition *from, FILE *out)
{
	const struct weir_stage_config *stages = from->config->stages;
	const struct weir_stats *stats = from->stats;
	const char *metric;

	for (unsigned type = 0; weir_stage_types[type]; type++) {
		struct weir_counter counters[WEIR_STAGE_FIGURES_MAX];
		const unsigned n = weir_stage_counters(weir_stage_types[type], counters);

		for (unsigned i = 0; i < n; i++)
			print_stage_family(from, type, &counters[i], out);
	}
	metric = family(out, "weir_stage_dropped_packets_total",
			"Packets that the stage dropped, for each reason that has occurred.");
	for (unsigned i = 0; i < stats->n_stages; i++)
		for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
			if (stats->stages[i].counters.dropped[reason])
				sample(out, metric,
				       LABELS("stage", stages[i].name, "type", stages[i].type->name,
					      "reason", weir_drop_name(reason)),
				       whole(stats->stages[i].counters.dropped[reason]));
}

static void print_loose_ends(const struct weir_config *config, FILE *out)
{
	int loose[WEIR_STAGES_MAX];
	const unsigned n = weir_config_loose_ends(config, loose);
	const char *metric;

	sample(out, family(out, "weir_loose_ends", "Stages that lack an input or an output."), NULL,
	       whole(n));
	metric = family(out, "weir_stage_loose_end",
			"1 for a stage that lacks an input or an output.");
	for (unsigned i = 0; i < n; i++) {
		const struct weir_stage_config *stage = &config->stages[loose[i]];

		sample(out, metric, LABELS("stage", stage->name, "type", stage->type->name),
		       whole(1));
	}
}

static void print_delay(FILE *out, const char *stage, const struct weir_histogram *delay)
{
	uint64_t count = 0;

	for (unsigned bucket = 0; bucket < WEIR_HISTOGRAM_BUCKETS; bucket++) {
		if (bucket >= DELAY_BOUND_FIRST && bucket <= DELAY_BOUND_LAST &&
		    (bucket - DELAY_BOUND_FIRST) % DELAY_BOUND_STEP == 0) {
			const struct number_text bound = seconds(weir_histogram_bucket_ns(bucket));

			sample(out, "weir_stage_delay_seconds_bucket",
			       LABELS("stage", stage, "le", bound.text), whole(count));
		}
		count += delay->buckets[bucket];
	}
	sample(out, "weir_stage_delay_seconds_bucket", LABELS("stage", stage, "le", "+Inf"),
	       whole(count));
	sample(out, "weir_stage_delay_seconds_sum", LABELS("stage", stage), seconds(delay->sum_ns));
	sample(out, "weir_stage_delay_seconds_count", LABELS("stage", stage), whole(count));
}

static void print_delays(const struct weir_exposition *from, FILE *out)
{
	typed_family(out, "weir_stage_delay_seconds", "histogram",
		     "Time since rx of the packets that left the stage.");
	for (unsigned i = 0; i < from->stats->n_stages; i++)
		if (from->config->stages[i].type->traits.measures_delay)
			print_delay(out, from->config->stages[i].name,
				    &from->stats->stages[i].counters.delay);
}

static void print_lcores(const struct weir_stats *stats, FILE *out)
{
	const char *metric;

	for (const struct weir_counter *counter = weir_lcore_counters; counter->key; counter++) {
		metric = family(out, counter->metric, counter->help);
		for (unsigned i = 0; i < stats->n_lcores; i++) {
			const struct number_text id = whole(stats->lcores[i].lcore);

			sample(out, metric, LABELS("lcore", id.text),
			       value_of(counter, &stats->lcores[i]));
		}
	}
	metric =
		family(out, "weir_lcore_stalled", "1 if the lcore did not answer for this scrape.");
	for (unsigned i = 0; i < stats->n_lcores; i++) {
		const struct number_text id = whole(stats->lcores[i].lcore);

		sample(out, metric, LABELS("lcore", id.text), whole(stats->lcores[i].stalled));
	}
}

static void print_ports(const struct weir_wire *wire, FILE *out)
{
	const char *metric = family(out, "weir_port_up", "1 if the port's link is up.");

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++) {
		const struct number_text id = whole(port);

		if (wire->ports[port].present)
			sample(out, metric, LABELS("port", id.text),
			       whole(!wire->ports[port].link_down));
	}
}

static void print_variables(const struct weir_maps *maps, FILE *out)
{
	const char *metric = family(out, "weir_shed_ratio", "The fraction in a shed variable.");
	char name[WEIR_MAP_NAME_SIZE];

	for (int slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(maps, slot, name) && weir_shed_find(maps, name) == slot)
			sample(out, metric, LABELS("variable", name),
			       real((double)weir_shed_read_ppm(weir_shed_word(maps, slot)) /
				    WEIR_PPM));
}

static void print_worker_metrics(const struct weir_maps *maps, FILE *out, const char *metric,
				 bool limits)
{
	struct weir_worker_record worker;

	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++) {
		if (!weir_worker_record_read(maps, i, &worker))
			continue;
		for (unsigned m = 0; m < worker.n_metrics; m++) {
			const struct weir_worker_map_metric *own = &worker.metrics[m];
			const double percent = limits ? own->limit : own->value_millionths / 1e6;

			if (limits ? own->limit > 0 : own->n_samples > 0)
				sample(out, metric,
				       LABELS("worker", worker.name, "metric", own->name),
				       real(percent / 100));
		}
	}
}

static void print_workers(const struct weir_maps *maps, FILE *out)
{
	const char *metric = family(out, "weir_worker_leases", "Leases that the worker owns.");
	struct weir_worker_record worker;

	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++)
		if (weir_worker_record_read(maps, i, &worker))
			sample(out, metric, LABELS("worker", worker.name), whole(worker.leases));
	metric = family(out, "weir_worker_state", "1, labelled with the worker's state.");
	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++)
		if (weir_worker_record_read(maps, i, &worker))
			sample(out, metric, LABELS("worker", worker.name, "state", worker.state),
			       whole(1));
	metric = family(out, "weir_worker_load_ratio", "A worker's metric, smoothed.");
	print_worker_metrics(maps, out, metric, false);
	metric = family(out, "weir_worker_limit_ratio", "The top of that metric's range.");
	print_worker_metrics(maps, out, metric, true);
}

static void print_lists(struct weir_engine *engine, FILE *out)
{
	const char *metric = family(out, "weir_list_entries", "Prefixes in a list.");

	WEIR_FOREACH_LIST(list, weir_engine_lists(engine))
		sample(out, metric, LABELS("list", list->name),
		       whole(weir_prefix_table_size(list->table)));
}

static const struct weir_counter class_counters[] = {
	{ "sent", "weir_class_sent_packets_total", "Packets that a class and those below it sent.",
	  .offset = offsetof(struct weir_class_counts, sent_pkts) },
	{ "sent_bytes", "weir_class_sent_bytes_total", "Their bytes.",
	  .offset = offsetof(struct weir_class_counts, sent_bytes) },
	{ "dropped", "weir_class_dropped_packets_total",
	  "Packets of theirs that the reliever dropped.",
	  .offset = offsetof(struct weir_class_counts, dropped_pkts) },
	{ "delay_ns", "weir_class_delay_seconds_total",
	  "Time since rx, summed over the packets that they sent.",
	  .offset = offsetof(struct weir_class_counts, delay_ns) },
	{ NULL },
};

static void print_classes(const struct weir_exposition *from, FILE *out)
{
	struct weir_class_set *set = weir_engine_classes(from->engine);
	const struct weir_class *rows = set->tree->rows;
	struct weir_class_figures *figures = NULL;
	struct weir_err stalled; /* which weir_lcore_stalled says */
	const bool known = set->tree->n_classes &&
			   !weir_class_set_read(set, WEIR_CLASS_ROOT, false, &figures, &stalled);

	for (const struct weir_counter *counter = class_counters; counter->key; counter++) {
		family(out, counter->metric, counter->help);
		WEIR_FOREACH_CLASS(id, set->tree, WEIR_CLASS_ROOT) {
			if (!known ||
			    !(from->all_classes || rows[id].first_child || id == WEIR_CLASS_OTHER))
				continue;
			for (unsigned way = 0; way < WEIR_DIRECTIONS; way++)
				sample(out, counter->metric,
				       LABELS("class", rows[id].name, "parent",
					      rows[rows[id].parent].name, "direction",
					      way == WEIR_UP ? "up" : "down"),
				       value_of(counter, &figures[id].counts[way]));
		}
	}
	free(figures);
}

void weir_prometheus_print(const struct weir_exposition *from, FILE *out)
{
	print_totals(from, out);
	print_stages(from, out);
	print_loose_ends(from->config, out);
	print_delays(from, out);
	print_lcores(from->stats, out);
	print_ports(from->wire, out);
	print_variables(from->maps, out);
	print_workers(from->maps, out);
	print_lists(from->engine, out);
	print_classes(from, out);
}
