/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Remembers which keys were seen in the last second, to tell newcomers from known
 * keys. Keys seen once and keys seen twice have separate room, so a flood of
 * one-shot keys cannot flush the known ones.
 *
 * An entry is a fingerprint, with its low bits clear, plus the tick of the last
 * sighting. One subtraction then tests both the key and the age.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/base/cache.h"

#define RECENT_WAYS 4
#define RECENT_TICK_SHIFT 27 /* 134 ms */
#define RECENT_TICKS 8       /* how long an entry counts */
#define RECENT_TICK_MASK 0xfffU

struct recent_bucket {
	uint32_t twice[RECENT_WAYS];
	uint32_t once[RECENT_WAYS];
};

struct recent {
	struct recent_bucket *buckets;
	uint32_t n_buckets;
};

WEIR_INLINE uint32_t recent_tick(uint64_t now_ns)
{
	return now_ns >> RECENT_TICK_SHIFT;
}

WEIR_INLINE struct recent_bucket *recent_bucket(const struct recent *recent, uint64_t hash)
{
	return &recent->buckets[((hash >> 32) * recent->n_buckets) >> 32];
}

WEIR_INLINE uint32_t recent_entry(uint64_t hash, uint32_t tick)
{
	return ((uint32_t)hash & ~RECENT_TICK_MASK) + tick;
}

/* Arrivals from different lcores are not quite in order, so the next tick counts too. */
WEIR_INLINE bool recent_matches(uint32_t stored, uint32_t entry)
{
	return entry + 1 - stored <= RECENT_TICKS + 1;
}

WEIR_INLINE bool recent_way_matches(const void *ways, unsigned way, uint64_t entry)
{
	return recent_matches(((const uint32_t *)ways)[way], entry);
}

WEIR_INLINE uint32_t recent_idle_ticks(const void *ways, unsigned way, uint64_t entry)
{
	const uint32_t stored = ((const uint32_t *)ways)[way];

	return stored ? ((uint32_t)entry + 1 - stored) & RECENT_TICK_MASK : WEIR_CACHE_UNUSED;
}

/* Notes a key as known. If it is not there yet, it replaces the one that is longest idle. */
static inline void recent_keep(struct recent *recent, uint64_t hash, uint32_t tick)
{
	uint32_t *const ways = recent_bucket(recent, hash)->twice;
	const uint32_t entry = recent_entry(hash, tick);

	ways[weir_cache_way(ways, RECENT_WAYS, recent_way_matches, recent_idle_ticks, entry)] =
		entry;
}

WEIR_INLINE bool recent_holds_portable(const struct recent_bucket *bucket, uint32_t entry)
{
	bool found = false;

	for (unsigned way = 0; way < RECENT_WAYS; way++)
		found |= recent_matches(bucket->twice[way], entry) ||
			 recent_matches(bucket->once[way], entry);
	return found;
}

WEIR_INLINE bool recent_holds(const struct recent_bucket *bucket, uint32_t entry)
{
#ifdef __SSE2__
	/* It compares only with sign, so both sides are shifted by half the range. */
	const __m128i next = _mm_set1_epi32((int)(entry + 1 + (1U << 31)));
	const __m128i end = _mm_set1_epi32(INT32_MIN + RECENT_TICKS + 2);
	const __m128i twice = _mm_sub_epi32(next, _mm_loadu_si128((const __m128i *)bucket->twice));
	const __m128i once = _mm_sub_epi32(next, _mm_loadu_si128((const __m128i *)bucket->once));

	return _mm_movemask_epi8(
		_mm_or_si128(_mm_cmplt_epi32(twice, end), _mm_cmplt_epi32(once, end)));
#else
	return recent_holds_portable(bucket, entry);
#endif
}

/* Notes a sighting, and says whether there was another in the last second. */
WEIR_INLINE bool recent_see(struct recent *recent, uint64_t hash, uint32_t tick)
{
	struct recent_bucket *const bucket = recent_bucket(recent, hash);
	const uint32_t entry = recent_entry(hash, tick);

	if (recent_holds(bucket, entry)) {
		recent_keep(recent, hash, tick);
		return true;
	}
	/*
	 * First in, first out. Idle times are too coarse here: two keys of one tick
	 * would keep overwriting each other in one way, and both stay newcomers.
	 */
	for (unsigned way = RECENT_WAYS - 1; way; way--)
		bucket->once[way] = bucket->once[way - 1];
	bucket->once[0] = entry;
	return false;
}
