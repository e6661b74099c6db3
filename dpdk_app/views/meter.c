/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/views/meter.h"

#include "cli/clock.h"
#include "cli/output.h"

#include <stdlib.h>
#include <string.h>

/* Without memory the copy is empty, and what it lacks counts from its start. */
static void *copy_array(const void *items, unsigned *n, size_t size)
{
	void *copy = *n ? calloc(*n, size) : NULL;

	if (copy)
		memcpy(copy, items, *n * size);
	else
		*n = 0;
	return copy;
}

static void release(struct weir_stats *kept)
{
	free(kept->stages);
	free(kept->lcores);
}

static void keep(struct weir_stats *kept, const struct weir_stats *stats)
{
	release(kept);
	*kept = *stats;
	kept->stages = copy_array(stats->stages, &kept->n_stages, sizeof(*stats->stages));
	kept->lcores = copy_array(stats->lcores, &kept->n_lcores, sizeof(*stats->lcores));
}

static void watch_bypassed(struct weir_meter *meter, const struct weir_stats *now)
{
	if (now->bypassed != meter->bypassed)
		meter->bypassed_ns = weir_clock_ns();
	meter->bypassed = now->bypassed;
}

uint64_t weir_meter_bypassed_age_ns(const struct weir_meter *meter, const struct weir_stats *now)
{
	return now->bypassed == meter->bypassed ? weir_clock_ns() - meter->bypassed_ns : 0;
}

void weir_meter_tick(struct weir_meter *meter, const struct weir_stats *now)
{
	const struct weir_stats spare = meter->older;

	meter->older = meter->newer;
	meter->newer = spare;
	keep(&meter->newer, now);
	watch_bypassed(meter, now);
}

void weir_meter_clear(struct weir_meter *meter, const struct weir_stats *now)
{
	keep(&meter->cleared, now);
	meter->cleared.received -= now->held;
	meter->cleared_skipped = weir_output_skipped();
}

void weir_meter_finish(struct weir_meter *meter)
{
	keep(&meter->older, &meter->cleared);
	meter->finished = true;
}

void weir_meter_free(struct weir_meter *meter)
{
	release(&meter->cleared);
	release(&meter->older);
	release(&meter->newer);
}

struct weir_stats weir_stats_since(const struct weir_stats *now, const struct weir_stats *then)
{
	struct weir_stats stats = *now;

	stats.forwarding_ns -= then->forwarding_ns;
	stats.received -= then->received;
	stats.received_bytes -= then->received_bytes;
	stats.sent -= then->sent;
	stats.sent_bytes -= then->sent_bytes;
	stats.missed -= then->missed;
	stats.bypassed -= then->bypassed;
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		stats.dropped[reason] -= then->dropped[reason];
	return stats;
}

static const struct weir_stage_stats *find_stage(const struct weir_stats *stats, uint64_t id,
						 unsigned likely_index)
{
	for (unsigned i = 0; i < stats->n_stages; i++) {
		const struct weir_stage_stats *stage =
			&stats->stages[(likely_index + i) % stats->n_stages];

		if (stage->id == id)
			return stage;
	}
	return NULL;
}

void weir_stage_stats_since(const struct weir_stats *now, unsigned index,
			    const struct weir_stats *then, struct weir_stage_stats *stage)
{
	const struct weir_stage_stats *old = find_stage(then, now->stages[index].id, index);
	uint64_t *words = (uint64_t *)&stage->counters;

	*stage = now->stages[index];
	for (size_t i = 0; old && i < WEIR_COUNTER_WORDS; i++)
		words[i] -= ((const uint64_t *)&old->counters)[i];
}

struct weir_lcore_stats weir_lcore_stats_since(const struct weir_stats *now, unsigned index,
					       const struct weir_stats *then)
{
	struct weir_lcore_stats lcore = now->lcores[index];

	if (index < then->n_lcores) {
		lcore.busy_ns -= then->lcores[index].busy_ns;
		lcore.total_ns -= then->lcores[index].total_ns;
		lcore.in_pkts -= then->lcores[index].in_pkts;
		lcore.in_bytes -= then->lcores[index].in_bytes;
	}
	return lcore;
}
