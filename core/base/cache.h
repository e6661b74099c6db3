/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The search of a set-associative cache, for tables that may forget. A key
 * belongs to one set of a few entries, called ways. An entry is a single word
 * with a fingerprint and the time of its last use, so nothing is ever removed:
 * a new key overwrites the entry that has been idle for longest.
 *
 * That takes a fraction of the memory of hash_table.h, and since a change is one
 * store, threads can share a cache with no lock. The caller defines the word.
 */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

/* The idle time of an entry that was never used. */
#define WEIR_CACHE_UNUSED UINT32_MAX

/*
 * The way in which `wanted` belongs: the first that matches it, or else the one
 * that is longest idle. Both functions are inlined.
 */
WEIR_INLINE unsigned weir_cache_way(const void *set, unsigned n_ways,
				    bool (*matches)(const void *set, unsigned way, uint64_t wanted),
				    uint32_t (*idle_time)(const void *set, unsigned way,
							  uint64_t wanted),
				    uint64_t wanted)
{
	uint32_t longest = 0;
	unsigned chosen = 0;

	for (unsigned way = 0; way < n_ways; way++) {
		const uint32_t idle = idle_time(set, way, wanted);

		if (matches(set, way, wanted))
			return way;
		if (idle > longest) {
			longest = idle;
			chosen = way;
		}
	}
	return chosen;
}
