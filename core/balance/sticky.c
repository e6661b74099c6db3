/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/sticky.h"

#include "core/base/cache.h"

#include <stdatomic.h>

/*
 * An entry is, from the top: 32 bits of the hash, of which one is always set;
 * the second of the last packet, in 24 bits; and the output. Zero is unused.
 */
#define TAG_SHIFT 32
#define SECONDS_SHIFT 8
#define SECONDS_MASK 0xffffffU
#define OUTPUT_MASK 0xffU

#define N_SETS (WEIR_STICKY_CONNECTIONS / WEIR_STICKY_WAYS)

static uint64_t make_entry(uint64_t hash, uint64_t now_ns, unsigned output)
{
	return (hash >> TAG_SHIFT | 1) << TAG_SHIFT |
	       (now_ns / WEIR_NS_PER_S & SECONDS_MASK) << SECONDS_SHIFT | output;
}

WEIR_INLINE bool same_connection(const void *set, unsigned way, uint64_t wanted)
{
	return ((const uint64_t *)set)[way] >> TAG_SHIFT == wanted >> TAG_SHIFT;
}

/* Each lcore reads the clock for itself, so an entry's second may be later than the caller's. */
WEIR_INLINE uint32_t idle_s(const void *set, unsigned way, uint64_t wanted)
{
	const uint64_t entry = ((const uint64_t *)set)[way];
	const uint32_t idle = ((wanted >> SECONDS_SHIFT) - (entry >> SECONDS_SHIFT)) & SECONDS_MASK;

	if (!entry)
		return WEIR_CACHE_UNUSED;
	return idle > SECONDS_MASK - WEIR_STICKY_IDLE_S ? 0 : idle;
}

/* What a way should hold after this packet. */
static uint64_t next_entry(const uint64_t *set, unsigned way, uint64_t wanted, uint64_t usable)
{
	const unsigned output = set[way] & OUTPUT_MASK;
	const uint32_t idle = idle_s(set, way, wanted);

	if (!same_connection(set, way, wanted) || idle > WEIR_STICKY_IDLE_S)
		return wanted;

	const uint64_t seen = idle ? wanted : set[way];

	return (seen & ~(uint64_t)OUTPUT_MASK) |
	       (usable >> output & 1 ? output : wanted & OUTPUT_MASK);
}

unsigned weir_sticky_output(struct weir_sticky *sticky, uint64_t hash, unsigned owner,
			    uint64_t usable, uint64_t now_ns)
{
	_Atomic uint64_t *shared = &sticky->entries[hash % N_SETS * WEIR_STICKY_WAYS];
	const uint64_t wanted = make_entry(hash, now_ns, owner);

	/*
	 * Relaxed order is enough, since an entry refers to nothing outside itself. The
	 * swap fails only if another lcore has just written that way, perhaps for this
	 * same connection, so the search starts again.
	 */
	for (;;) {
		uint64_t set[WEIR_STICKY_WAYS];

		for (unsigned way = 0; way < WEIR_STICKY_WAYS; way++)
			set[way] = atomic_load_explicit(&shared[way], memory_order_relaxed);

		const unsigned way =
			weir_cache_way(set, WEIR_STICKY_WAYS, same_connection, idle_s, wanted);
		const uint64_t next = next_entry(set, way, wanted, usable);

		if (next == set[way] || atomic_compare_exchange_strong_explicit(
						&shared[way], &set[way], next, memory_order_relaxed,
						memory_order_relaxed))
			return next & OUTPUT_MASK;
	}
}
