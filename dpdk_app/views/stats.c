/* SPDX-License-Identifier: BSD-3-Clause */
/* `show stats`, --stats-period and --stats-json. */
#include "dpdk_app/views/counters.h"
#include "dpdk_app/views/views.h"

#include "cli/output.h"

#include <math.h>

static void put_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

static void put_rate(json_t *object, const char *key, uint64_t count, uint64_t span_ns)
{
	const double rate = span_ns ? (double)count * WEIR_NS_PER_S / span_ns : 0;

	json_object_set_new(object, key, json_real(round(rate * 1000) / 1000));
}

static void put_share(json_t *object, const char *key, uint64_t part, uint64_t whole)
{
	const double share = whole ? fmin(1, (double)part / whole) : 0;

	json_object_set_new(object, key,
			    whole ? json_real(round(share * WEIR_PPM) / WEIR_PPM) : json_null());
}

static void put_drops(json_t *object, const uint64_t dropped[WEIR_DROP_COUNT])
{
	json_t *drops = json_object();

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		put_count(drops, weir_drop_name(reason), dropped[reason]);
	json_object_set_new(object, "dropped", drops);
}

static json_t *delay_json(const struct weir_histogram *delay)
{
	const uint64_t count = weir_histogram_count(delay);
	json_t *object;

	if (!count)
		return json_null();
	object = json_object();
	put_count(object, "mean_ns", delay->sum_ns / count);
	put_count(object, "p50_ns", weir_histogram_percentile_ns(delay, 0.5));
	put_count(object, "p90_ns", weir_histogram_percentile_ns(delay, 0.9));
	put_count(object, "p99_ns", weir_histogram_percentile_ns(delay, 0.99));
	put_count(object, "p999_ns", weir_histogram_percentile_ns(delay, 0.999));
	return object;
}

static json_t *stage_heading(const struct weir_config *config,
			     const struct weir_stage_config *stage, unsigned channels)
{
	json_t *outputs = json_array();
	json_t *object = json_pack("{ss ss si so}", "name", stage->name, "type", stage->type->name,
				   "channels", channels, "outputs", outputs);

	for (unsigned i = 0; object && i < stage->n_outputs; i++)
		if (stage->outputs[i] != WEIR_NONE)
			json_array_append_new(outputs,
					      json_string(config->stages[stage->outputs[i]].name));
	if (weir_stage_port(stage) != WEIR_NONE)
		put_count(object, "port", weir_stage_port(stage));
	return object;
}

static json_t *stage_json(const struct weir_config *config, const struct weir_stats *now,
			  const struct weir_meter *meter, unsigned index)
{
	const struct weir_stage_config *stage = &config->stages[index];
	const uint64_t span_ns = now->forwarding_ns - meter->older.forwarding_ns;
	json_t *object = stage_heading(config, stage, now->stages[index].channels);
	struct weir_counter counters[WEIR_STAGE_FIGURES_MAX];
	const unsigned n_counters = weir_stage_counters(stage->type, counters);
	struct weir_stage_stats total, recent;

	weir_stage_stats_since(now, index, &meter->cleared, &total);
	weir_stage_stats_since(now, index, &meter->older, &recent);
	for (unsigned i = 0; i < n_counters; i++)
		put_count(object, counters[i].key, weir_counter_read(&counters[i], &total));
	put_drops(object, total.counters.dropped);
	put_rate(object, "in_pps", recent.counters.in_pkts, span_ns);
	put_rate(object, "in_bps", recent.counters.in_bytes * 8, span_ns);
	put_rate(object, "out_pps", recent.counters.out_pkts, span_ns);
	put_rate(object, "out_bps", recent.counters.out_bytes * 8, span_ns);
	put_rate(object, "dropped_pps", weir_drops_sum(recent.counters.dropped), span_ns);

	if (weir_stage_variable(stage)) {
		json_object_set_new(object, "control", json_string(weir_stage_variable(stage)));
		put_share(object, "set_fraction", total.shed_ppm, WEIR_PPM);
	}
	if (stage->type->share) {
		const struct weir_stage_share share = stage->type->share(&recent.counters, span_ns);

		put_share(object, share.key, share.part, share.whole);
	}
	if (stage->type->traits.measures_delay) {
		json_object_set_new(object, "delay", delay_json(&total.counters.delay));
		json_object_set_new(object, "recent_delay", delay_json(&recent.counters.delay));
	}
	return object;
}

static json_t *lcore_json(const struct weir_stats *now, const struct weir_meter *meter,
			  unsigned index)
{
	const struct weir_lcore_stats total = weir_lcore_stats_since(now, index, &meter->cleared);
	const struct weir_lcore_stats recent = weir_lcore_stats_since(now, index, &meter->older);
	json_t *object = json_pack("{si}", "lcore", total.lcore);

	put_share(object, "busy_fraction", recent.busy_ns, recent.total_ns);
	for (const struct weir_counter *counter = weir_lcore_counters; counter->key; counter++)
		put_count(object, counter->key, weir_counter_read(counter, &total));
	json_object_set_new(object, "stalled", json_boolean(total.stalled));
	return object;
}

static json_t *loose_ends_json(const struct weir_config *config)
{
	int stages[WEIR_STAGES_MAX];
	const unsigned n = weir_config_loose_ends(config, stages);
	json_t *names = json_array();

	for (unsigned i = 0; i < n; i++)
		json_array_append_new(names, json_string(config->stages[stages[i]].name));
	return names;
}

static json_t *bypassed_age_json(const struct weir_stats *now, const struct weir_meter *meter)
{
	if (now->bypassed == meter->cleared.bypassed)
		return json_null();
	return json_real(round((double)weir_meter_bypassed_age_ns(meter, now) / WEIR_NS_PER_S));
}

json_t *weir_view_stats(const struct weir_config *config, const struct weir_stats *now,
			const struct weir_meter *meter, bool forwarding)
{
	const struct weir_stats total = weir_stats_since(now, &meter->cleared);
	const struct weir_stats recent = weir_stats_since(now, &meter->older);
	/* The heartbeat ends before the summary is made, which is no fault to report. */
	const bool bypass = now->bypass && !meter->finished;
	json_t *object =
		json_pack("{sf sb sb sb so so}", "seconds",
			  (double)total.forwarding_ns / WEIR_NS_PER_S, "forwarding", forwarding,
			  "final", meter->finished, "bypass", bypass, "bypassed_age_s",
			  bypassed_age_json(now, meter), "loose_ends", loose_ends_json(config));
	json_t *stages = json_array(), *lcores = json_array();

	for (const struct weir_counter *counter = weir_total_counters; counter->key; counter++)
		put_count(object, counter->key, weir_counter_read(counter, &total));
	put_count(object, "skipped_output", weir_output_skipped() - meter->cleared_skipped);
	put_drops(object, total.dropped);
	put_rate(object, "received_pps", recent.received, recent.forwarding_ns);
	put_rate(object, "received_bps", recent.received_bytes * 8, recent.forwarding_ns);
	put_rate(object, "sent_pps", recent.sent, recent.forwarding_ns);
	put_rate(object, "sent_bps", recent.sent_bytes * 8, recent.forwarding_ns);
	put_rate(object, "dropped_pps", weir_drops_sum(recent.dropped), recent.forwarding_ns);
	put_rate(object, "missed_pps", recent.missed, recent.forwarding_ns);

	for (unsigned i = 0; i < now->n_stages; i++)
		json_array_append_new(stages, stage_json(config, now, meter, i));
	for (unsigned i = 0; i < now->n_lcores; i++)
		json_array_append_new(lcores, lcore_json(now, meter, i));
	json_object_set_new(object, "stages", stages);
	json_object_set_new(object, "lcores", lcores);
	return object;
}
