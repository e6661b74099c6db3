/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the lcores' counters into readings of `cpu`, `memory` and `network`. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/workers/registry.h"

/* Starts zeroed. */
struct weir_lcore_metrics {
	unsigned n_lcores;
	struct weir_lcore_stats last[RTE_MAX_LCORE];
};

/* Takes a snapshot of the engine, and reports on the time since the last one. */
void weir_lcore_metrics_report(struct weir_lcore_metrics *lcores, struct weir_engine *engine,
			       struct weir_maps *maps);

void weir_lcore_metrics_register(const struct weir_lcore_metrics *lcores,
				 struct weir_registry *registry);
