/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A histogram of delays with eight buckets for each power of two, so that a
 * percentile is within 7% of the truth. It is all counters: histograms add and
 * subtract bucket by bucket.
 */
#pragma once

#include <stdint.h>

#define WEIR_HISTOGRAM_SUB_BITS 3
#define WEIR_HISTOGRAM_UNIT_BITS 7 /* delays count in units of 128 ns */
#define WEIR_HISTOGRAM_BUCKETS 256 /* the last one holds all from about 34 minutes on */

struct weir_histogram {
	uint64_t sum_ns;
	uint64_t buckets[WEIR_HISTOGRAM_BUCKETS];
};

static inline void weir_histogram_add(struct weir_histogram *histogram, uint64_t delay_ns,
				      uint64_t count)
{
	const uint64_t units = delay_ns >> WEIR_HISTOGRAM_UNIT_BITS;
	const unsigned shift = 63 - WEIR_HISTOGRAM_SUB_BITS -
			       __builtin_clzll(units | 1U << WEIR_HISTOGRAM_SUB_BITS);
	const uint64_t bucket = (shift << WEIR_HISTOGRAM_SUB_BITS) + (units >> shift);

	histogram->sum_ns += delay_ns * count;
	histogram->buckets[bucket < WEIR_HISTOGRAM_BUCKETS ? bucket : WEIR_HISTOGRAM_BUCKETS - 1] +=
		count;
}

uint64_t weir_histogram_count(const struct weir_histogram *histogram);

/* The shortest delay that falls in a bucket. */
uint64_t weir_histogram_bucket_ns(unsigned bucket);

/* The delay that this share (0 to 1) of the samples does not exceed; 0 with no samples. */
uint64_t weir_histogram_percentile_ns(const struct weir_histogram *histogram, double share);
