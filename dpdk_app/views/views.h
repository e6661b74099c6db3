/* SPDX-License-Identifier: BSD-3-Clause */
/* The results of the `show` commands that look at the engine. Each is a new reference. */
#pragma once

#include "config/config.h"
#include "core/prefix/prefix.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/views/meter.h"

#include <jansson.h>

/* Lines in each list of `show flows`, unless it says otherwise. */
#define WEIR_FLOWS_SHOWN 20

/* now is a snapshot of the engine that runs config. */
json_t *weir_view_stats(const struct weir_config *config, const struct weir_stats *now,
			const struct weir_meter *meter, bool forwarding);

struct weir_flows_view {
	unsigned top;
	bool sampled;
	/* By enum weir_flow_order. Without them, the engine's own counts are shown. */
	struct weir_flow_tap *taps[2];
	struct weir_key_spec key;
	char stage[WEIR_NAME_SIZE]; /* or empty */
	uint64_t span_ns;
};

json_t *weir_view_flows(struct weir_engine *engine, const struct weir_flows_view *view);

json_t *weir_view_floods(struct weir_engine *engine);

/* The engine's `on_flood`. */
void weir_log_flood(const char *stage, const struct weir_flood *flood);

/*
 * A class and all below it, or with `top` only so many of the busiest. Their use was measured over
 * span_ns.
 */
int weir_view_classes(struct weir_engine *engine, uint32_t id, unsigned top, uint64_t span_ns,
		      json_t **result, struct weir_err *err);

/* The three forms of `show list`. */
json_t *weir_view_lists(struct weir_engine *engine);
json_t *weir_view_list(struct weir_engine *engine, const struct weir_list *list,
		       const struct weir_notes *notes);
json_t *weir_view_listed(struct weir_engine *engine, const struct weir_list *list,
			 const struct weir_prefix *address);

/* Writes the commands that make the lists. False when out of memory. */
bool weir_print_lists(struct weir_engine *engine, FILE *out);

json_t *weir_view_placement(const struct weir_engine *engine);

/* Graphviz text: stages with their lcores, regions as boxes, and dashes between lcores. */
json_t *weir_view_graph(const struct weir_engine *engine);
