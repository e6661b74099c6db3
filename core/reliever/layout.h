/* SPDX-License-Identifier: BSD-3-Clause */
/* Lays out the arrays of a queueing mechanism in one block of memory. */
#pragma once

#include "core/base/index.h"
#include "core/reliever/lengths.h"
#include "core/reliever/recent.h"
#include "core/reliever/reliever.h"

/* Small budgets are not held to the ratio that keeps large ones compact. */
#define PACKETS_PER_RECENT_BUCKET 8
#define MIN_RECENT_BUCKETS 1024U

/* Hands out the parts of one block. With no block yet, it only adds up their sizes. */
struct layout {
	char *block;
	size_t bytes;
};

static inline size_t divide_up(size_t n, size_t divisor)
{
	return (n + divisor - 1) / divisor;
}

static inline void *layout_take(struct layout *layout, size_t count, size_t size)
{
	void *const part = layout->block ? layout->block + layout->bytes : NULL;

	layout->bytes += divide_up(count * size, WEIR_CACHE_LINE_BYTES) * WEIR_CACHE_LINE_BYTES;
	return part;
}

static inline void layout_index(struct layout *layout, struct weir_index *index, uint32_t n_buckets)
{
	index->n_buckets = n_buckets;
	index->buckets = layout_take(layout, n_buckets, sizeof(*index->buckets));
	index->ids = layout_take(layout, n_buckets, WEIR_INDEX_WAYS * sizeof(*index->ids));
}

static inline void layout_lengths(struct layout *layout, struct lengths *lengths, size_t n)
{
	lengths->n_levels = 0;
	do {
		n = divide_up(n, LENGTHS_ROW);
		lengths->levels[lengths->n_levels++] =
			layout_take(layout, n, LENGTHS_ROW * sizeof(uint32_t));
	} while (n > 1);
}

static inline void layout_recent(struct layout *layout, struct recent *recent,
				 const struct weir_reliever_params *params)
{
	if (params->newcomers_ppm)
		recent->n_buckets =
			WEIR_MAX(params->budget / PACKETS_PER_RECENT_BUCKET, MIN_RECENT_BUCKETS);
	recent->buckets = layout_take(layout, recent->n_buckets, sizeof(*recent->buckets));
}
