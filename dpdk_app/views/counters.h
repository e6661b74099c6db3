/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The figures of a snapshot, declared once. A row gives a figure its key in
 * `show stats` and in telemetry, and its name and help in Prometheus.
 */
#pragma once

#include "config/config.h"
#include "dpdk_app/engine/stats.h"

#include <stddef.h>

struct weir_counter {
	const char *key;    /* one that ends in _ns is exported to Prometheus in seconds */
	const char *metric; /* one that ends in _total only grows; any other is a gauge */
	const char *help;
	size_t offset; /* of a uint64_t */
};

/* Each ends with a row that has no key. */
extern const struct weir_counter weir_total_counters[]; /* in struct weir_stats */
extern const struct weir_counter weir_lcore_counters[]; /* in struct weir_lcore_stats */

static inline uint64_t weir_counter_read(const struct weir_counter *counter, const void *figures)
{
	return *(const uint64_t *)((const char *)figures + counter->offset);
}

#define WEIR_STAGE_FIGURES_MAX 16

/* Lists the figures in struct weir_stage_stats that a type has, and returns how many. */
unsigned weir_stage_counters(const struct weir_stage_type *type,
			     struct weir_counter counters[WEIR_STAGE_FIGURES_MAX]);

static inline uint64_t weir_drops_sum(const uint64_t dropped[WEIR_DROP_COUNT])
{
	uint64_t sum = 0;

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		sum += dropped[reason];
	return sum;
}
