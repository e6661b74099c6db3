/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a waiting packet's item. */
#pragma once

#include "core/reliever/reliever.h"

WEIR_INLINE uint32_t item_bytes(const struct weir_reliever_item *item)
{
	return item->stamp % (1U << WEIR_RELIEVER_BYTES_BITS);
}

/* Negative for a packet that another lcore stamped a moment ahead of now_ns. */
WEIR_INLINE int64_t item_age_ns(const struct weir_reliever_item *item, uint64_t now_ns)
{
	return (int64_t)((now_ns - (item->stamp >> WEIR_RELIEVER_BYTES_BITS))
			 << WEIR_RELIEVER_BYTES_BITS) >>
	       WEIR_RELIEVER_BYTES_BITS;
}

WEIR_INLINE bool item_is_older(const struct weir_reliever_item *item, uint64_t max_age_ns,
			       uint64_t now_ns)
{
	const int64_t age_ns = item_age_ns(item, now_ns);

	return max_age_ns && age_ns > 0 && (uint64_t)age_ns > max_age_ns;
}

/* A packet that has waited is out of the caches, and its taker starts with these two lines. */
WEIR_INLINE void pkt_prefetch(const void *pkt)
{
	__builtin_prefetch(pkt);
	__builtin_prefetch((const void *)((uintptr_t)pkt + WEIR_CACHE_LINE_BYTES));
}
