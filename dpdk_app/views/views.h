/* SPDX-License-Identifier: BSD-3-Clause */
/* The results of the `show` commands that look at the engine. Each is a new reference. */
#pragma once

#include "config/config.h"
#include "dpdk_app/views/meter.h"

#include <jansson.h>

struct weir_engine;

/* Lines in each list of `show flows`. */
#define WEIR_FLOWS_SHOWN 20

/* now is a snapshot of the engine that runs config. */
json_t *weir_view_stats(const struct weir_config *config, const struct weir_stats *now,
			const struct weir_meter *meter, bool forwarding);

json_t *weir_view_flows(struct weir_engine *engine, bool sampled);
json_t *weir_view_placement(const struct weir_engine *engine);

/* Graphviz text: stages with their lcores, regions as boxes, and dashes between lcores. */
json_t *weir_view_graph(const struct weir_engine *engine);
