/* SPDX-License-Identifier: BSD-3-Clause */
/* `show floods`, and the log's lines about them. */
#include "cli/log.h"
#include "dpdk_app/views/views.h"

#include <math.h>

static json_t *rounded(double figure, double unit)
{
	return isfinite(figure) ? json_real(round(figure / unit) * unit) : json_null();
}

static json_t *flood_json(const char *stage, const struct weir_flood *flood, uint64_t now_ns)
{
	json_t *parts = json_array();

	for (unsigned i = 0; i < flood->explanation.n_parts; i++) {
		const struct weir_flood_part *part = &flood->explanation.parts[i];

		json_array_append_new(parts, json_pack("{ss so so}", "expression", part->expression,
						       "of_drops", rounded(part->of_drops, 1e-4),
						       "of_usual", rounded(part->of_usual, 1e-4)));
	}
	return json_pack("{ss sb so so so so}", "stage", stage, "active", flood->active, "age_s",
			 rounded(weir_seconds_of(now_ns - WEIR_MIN(now_ns, flood->start_ns)), 1e-3),
			 "seconds", rounded(weir_seconds_of(flood->end_ns - flood->start_ns), 1e-3),
			 "times_link", rounded(weir_flood_times_link(flood), 0.01), "parts", parts);
}

static bool comes_before(const json_t *flood, const json_t *other)
{
	const bool active = json_is_true(json_object_get(flood, "active"));

	if (active != json_is_true(json_object_get(other, "active")))
		return active;
	return json_number_value(json_object_get(flood, "age_s")) <
	       json_number_value(json_object_get(other, "age_s"));
}

json_t *weir_view_floods(struct weir_engine *engine)
{
	const struct weir_config *config = weir_engine_config(engine);
	json_t *list = json_array(), *stages = json_array();

	for (unsigned stage = 0; stage < config->n_stages; stage++) {
		const char *name = config->stages[stage].name;
		struct weir_flood floods[WEIR_FLOODS_KEPT];
		const unsigned n = weir_engine_floods(engine, stage, floods);

		if (weir_stage_traits(&config->stages[stage]).triages)
			json_array_append_new(stages, json_string(name));
		for (unsigned i = 0; i < n; i++) {
			json_t *flood = flood_json(name, &floods[i], weir_engine_now_ns(engine));
			size_t place = json_array_size(list);

			while (place && comes_before(flood, json_array_get(list, place - 1)))
				place--;
			json_array_insert_new(list, place, flood);
		}
	}
	return json_pack("{so so}", "floods", list, "stages", stages);
}

void weir_log_flood(const char *stage, const struct weir_flood *flood)
{
	const struct weir_flood_part *largest = flood->explanation.parts;

	if (!flood->active)
		weir_log("flood ended at %s, after %.1f s at %.1f times the link", stage,
			 weir_seconds_of(flood->end_ns - flood->start_ns),
			 weir_flood_times_link(flood));
	else if (flood->explanation.n_parts)
		weir_log(
			"flood began at %s, at %.1f times the link; %.0f%% of the drops are \"%s\"",
			stage, weir_flood_times_link(flood), 100 * largest->of_drops,
			largest->expression);
	else
		weir_log("flood began at %s, at %.1f times the link", stage,
			 weir_flood_times_link(flood));
}
