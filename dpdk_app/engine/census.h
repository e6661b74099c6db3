/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds up the snapshots of nodes, by stage and by lease. Control thread only. */
#pragma once

#include "dpdk_app/engine/graph.h"

/* Fills one entry for each stage. */
void weir_census_stages(const struct weir_graph *graph, struct weir_stage_stats *stages);

/* Adds a stage's part to the totals. */
void weir_census_add(struct weir_stats *totals, const struct weir_stage_type *type,
		     const struct weir_stage_stats *stage);

/* Fills one entry for each lcore. */
void weir_census_lcores(const struct weir_graph *graph, struct weir_lcore_stats *lcores);

void weir_census_leases(const struct weir_graph *graph, const struct weir_lease_table *table,
			uint64_t pkts[WEIR_LEASES], uint64_t bytes[WEIR_LEASES]);

/*
 * After a migration: carries the old graph's counts into the new one, and those
 * of deleted stages into `retired`. scratch has an entry for each old stage.
 */
void weir_census_inherit(struct weir_graph *graph, struct weir_graph *old,
			 struct weir_stage_stats *scratch, struct weir_stats *retired);
