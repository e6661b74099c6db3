/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/histogram.h"

#define SUB_BUCKETS (1U << WEIR_HISTOGRAM_SUB_BITS)

uint64_t weir_histogram_count(const struct weir_histogram *histogram)
{
	uint64_t count = 0;

	for (unsigned i = 0; i < WEIR_HISTOGRAM_BUCKETS; i++)
		count += histogram->buckets[i];
	return count;
}

uint64_t weir_histogram_bucket_ns(unsigned bucket)
{
	const unsigned shift = bucket < SUB_BUCKETS ? 0 : bucket / SUB_BUCKETS - 1;

	return (uint64_t)(bucket - shift * SUB_BUCKETS) << (shift + WEIR_HISTOGRAM_UNIT_BITS);
}

uint64_t weir_histogram_percentile_ns(const struct weir_histogram *histogram, double share)
{
	const double wanted = share * (double)weir_histogram_count(histogram);
	uint64_t seen = 0;

	for (unsigned i = 0; i < WEIR_HISTOGRAM_BUCKETS; i++) {
		seen += histogram->buckets[i];
		if (!seen || (double)seen < wanted)
			continue;
		/* The first bucket is for packets that did not wait at all. */
		return i ? (weir_histogram_bucket_ns(i) + weir_histogram_bucket_ns(i + 1)) / 2 : 0;
	}
	return 0;
}
