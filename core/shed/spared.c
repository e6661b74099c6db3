/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/shed/spared.h"

#include "core/base/cache.h"

#include <stdatomic.h>

/* An entry is, from the top: 22 bits of the hash, the tick of the last packet, and the bytes. */
#define TAG_SHIFT 42
#define TICK_SHIFT 30
#define TICKS 4096U
#define BYTES_MASK ((1U << TICK_SHIFT) - 1)

#define TICK_NS (8 * WEIR_NS_PER_S)
#define IDLE_TICKS 15
#define REUSE_TICKS 2

_Static_assert(WEIR_SPARED_BYTES_MAX <= BYTES_MASK, "the limit fits an entry");

WEIR_INLINE bool same_key(const void *set, unsigned way, uint64_t wanted)
{
	return ((const uint64_t *)set)[way] >> TAG_SHIFT == wanted >> TAG_SHIFT;
}

/* Another lcore's clock may be a tick ahead. */
static uint32_t idle_ticks(uint64_t entry, uint64_t wanted)
{
	const uint32_t idle = ((wanted >> TICK_SHIFT) - (entry >> TICK_SHIFT)) % TICKS;

	return idle == TICKS - 1 ? 0 : idle;
}

/* Those of the last tick count as busy, or each new tick would put them all behind any newcomer. */
WEIR_INLINE uint32_t dispensability(const void *set, unsigned way, uint64_t wanted)
{
	const uint64_t entry = ((const uint64_t *)set)[way];

	return entry ? idle_ticks(entry, wanted) / 2 << 6 | __builtin_clz((entry & BYTES_MASK) | 1)
		     : WEIR_CACHE_UNUSED;
}

bool weir_spared_count(struct weir_spared *spared, struct weir_spared_packet packet,
		       uint32_t limit_bytes, uint64_t now_ns)
{
	_Atomic uint64_t *shared = weir_spared_set(spared, packet.hash);
	const uint64_t wanted = (packet.hash >> TAG_SHIFT ?: 1) << TAG_SHIFT |
				now_ns / TICK_NS % TICKS << TICK_SHIFT;
	uint64_t set[WEIR_SPARED_WAYS];

	for (unsigned way = 0; way < WEIR_SPARED_WAYS; way++)
		set[way] = atomic_load_explicit(&shared[way], memory_order_relaxed);

	const unsigned way =
		weir_cache_way(set, WEIR_SPARED_WAYS, same_key, dispensability, wanted);
	const bool goes_on =
		same_key(set, way, wanted) &&
		idle_ticks(set[way], wanted) <= (packet.begins ? REUSE_TICKS - 1 : IDLE_TICKS);
	const uint32_t before = goes_on ? set[way] & BYTES_MASK : 0;
	const uint64_t next =
		wanted |
		(before < limit_bytes ? WEIR_MIN((uint64_t)before + packet.bytes, BYTES_MASK)
				      : before);

	/* A race between lcores loses one packet's bytes, and so spares a little more. */
	if (next != set[way])
		atomic_store_explicit(&shared[way], next, memory_order_relaxed);
	return before < limit_bytes;
}
