/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's counters only grow. A meter keeps earlier snapshots, so that
 * `show stats` can count from the last `clear stats` and give rates that do not
 * depend on who asked, or when.
 */
#pragma once

#include "dpdk_app/engine/stats.h"

#define WEIR_METER_PERIOD_NS WEIR_NS_PER_S

/* Starts zeroed, which stands for the engine before its first packet. */
struct weir_meter {
	struct weir_stats cleared; /* counts are since this one */
	struct weir_stats older;   /* rates are since this one, which is one or two periods old */
	struct weir_stats newer;

	uint64_t bypassed;        /* the count at the last tick */
	uint64_t bypassed_ns;     /* when it was last seen to have grown, by weir_clock_ns */
	uint64_t cleared_skipped; /* weir_output_skipped at the last clear */
	bool finished;
};

/* Call once a period. Without any call, rates are means over the whole run. */
void weir_meter_tick(struct weir_meter *meter, const struct weir_stats *now);

/* Packets held now stay counted as received, so that the totals still add up. */
void weir_meter_clear(struct weir_meter *meter, const struct weir_stats *now);

/* Makes rates means over the time since the last clear, as befits a summary. */
void weir_meter_finish(struct weir_meter *meter);

/* The time since a frame last went round weir, to within a period. Some frame must have. */
uint64_t weir_meter_bypassed_age_ns(const struct weir_meter *meter, const struct weir_stats *now);

void weir_meter_free(struct weir_meter *meter);

/* now, with its totals counted since then. Gauges, stages and lcores are left as they are. */
struct weir_stats weir_stats_since(const struct weir_stats *now, const struct weir_stats *then);

/* The same for one stage or lcore. A stage that is newer than `then` counts from its start. */
void weir_stage_stats_since(const struct weir_stats *now, unsigned index,
			    const struct weir_stats *then, struct weir_stage_stats *stage);
struct weir_lcore_stats weir_lcore_stats_since(const struct weir_stats *now, unsigned index,
					       const struct weir_stats *then);
