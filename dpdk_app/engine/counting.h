/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes snapshots of nodes, and adds them up by stage, lcore and lease. Control thread only. */
#pragma once

#include "dpdk_app/engine/graph.h"

/* Has every lcore copy its counters between two rounds, in such a way that the copies add up. */
void weir_count_snapshot(struct weir_lcore_set *lcores);

/* From the last snapshot: one entry for each stage, and one for each lcore. */
void weir_count_stages(const struct weir_graph *graph, struct weir_stage_stats *stages);
void weir_count_lcores(const struct weir_graph *graph, struct weir_lcore_stats *lcores);

void weir_count_leases(const struct weir_graph *graph, const struct weir_lease_table *table,
		       uint64_t pkts[WEIR_LEASES], uint64_t bytes[WEIR_LEASES]);

/* Books what XDP has shed beyond `booked` as drops of the stages after each rx. */
void weir_count_early_drops(struct weir_graph *graph,
			    struct weir_early_count booked[WEIR_PORTS_MAX][WEIR_EARLY_STAGES_MAX]);

/* Adds a stage's counters to the totals. */
void weir_count_totals(struct weir_stats *totals, const struct weir_stage *stage,
		       const struct weir_counters *counters);

/* Adds to the `base` of their stages what a vertex's node, or its edges, counted before they go. */
void weir_count_for_good(struct weir_vertex *vertex, bool node_goes, bool edges_go);

/*
 * Carries each `base` of a replaced graph into the new one, or that of a deleted stage into the
 * totals.
 */
void weir_count_inherit(const struct weir_graph *old, struct weir_stats *retired);
