/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the ids of records by hash. This is the search behind hash_table.h, for
 * callers that lay out their own records. They provide zeroed memory for
 * n_buckets buckets and for WEIR_INDEX_WAYS ids for each. An id is never 0.
 *
 * An entry has a one-byte tag, taken from its hash, in one of the fifteen ways of a
 * bucket, and a search compares all fifteen at once. If the entry's home bucket is
 * full it goes to a later one, and each bucket that it passed counts it. A search
 * stops at a bucket that nothing has passed, so a miss nearly always costs one load
 * and removal leaves no tombstones. No search visits more than
 * WEIR_INDEX_MAX_PROBES buckets, whatever the hashes are.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/base/util.h"

#define WEIR_INDEX_WAYS 15
#define WEIR_INDEX_ENTRIES_PER_BUCKET 8 /* on average, when full */
#define WEIR_INDEX_MAX_PROBES 8
#define WEIR_INDEX_NO_CELL UINT32_MAX
#define WEIR_INDEX_ENTRIES_MAX (1U << 27) /* so that a cell's number fits 32 bits */

/* How many buckets this many entries need. */
#define WEIR_INDEX_BUCKETS(entries)                                                                \
	(((entries) + WEIR_INDEX_ENTRIES_PER_BUCKET - 1) / WEIR_INDEX_ENTRIES_PER_BUCKET)

struct weir_index_bucket {
	uint8_t tags[WEIR_INDEX_WAYS]; /* 0: free */
	uint8_t passed; /* stays at its maximum once there, which only costs a probe */
};

struct weir_index {
	struct weir_index_bucket *buckets;
	uint32_t *ids; /* way by way, so that a lightly used index stays in few cache lines */
	uint32_t n_buckets;
};

WEIR_INLINE uint8_t weir_index_tag(uint64_t hash)
{
	const uint8_t tag = hash >> 24;

	return tag + !tag;
}

WEIR_INLINE uint32_t weir_index_home(const struct weir_index *index, uint64_t hash)
{
	return ((hash >> 32) * index->n_buckets) >> 32;
}

/*
 * The distance to the next bucket. It depends on the tag, so that the entries of one
 * full bucket spread out, and it grows, so that a search does not cycle among a few.
 */
WEIR_INLINE uint32_t weir_index_stride(const struct weir_index *index, uint8_t tag, unsigned probe)
{
	return (tag + probe) % index->n_buckets;
}

WEIR_INLINE uint32_t *weir_index_id(const struct weir_index *index, uint32_t bucket, unsigned way)
{
	return &index->ids[way * index->n_buckets + bucket];
}

WEIR_INLINE unsigned weir_index_ways_portable(const struct weir_index_bucket *bucket, uint8_t tag)
{
	unsigned ways = 0;

	for (unsigned way = 0; way < WEIR_INDEX_WAYS; way++)
		ways |= (unsigned)(bucket->tags[way] == tag) << way;
	return ways;
}

/* A bit for each way that holds this tag. */
WEIR_INLINE unsigned weir_index_ways(const struct weir_index_bucket *bucket, uint8_t tag)
{
#ifdef __SSE2__
	const __m128i tags = _mm_loadu_si128((const __m128i *)bucket);
	const __m128i wanted = _mm_set1_epi32((int)(tag * 0x01010101U));

	return _mm_movemask_epi8(_mm_cmpeq_epi8(tags, wanted)) & ((1U << WEIR_INDEX_WAYS) - 1);
#else
	return weir_index_ways_portable(bucket, tag);
#endif
}

/* The id that a search would try first, or 0. */
WEIR_INLINE uint32_t weir_index_guess(const struct weir_index *index, uint64_t hash)
{
	const uint32_t bucket = weir_index_home(index, hash);
	const unsigned ways = weir_index_ways(&index->buckets[bucket], weir_index_tag(hash));

	return ways ? *weir_index_id(index, bucket, __builtin_ctz(ways)) : 0;
}

/* The id under this hash for which is_match(ctx, id, wanted) holds, or 0. */
WEIR_INLINE uint32_t weir_index_find(const struct weir_index *index, uint64_t hash,
				     bool (*is_match)(const void *ctx, uint32_t id,
						      const void *wanted),
				     const void *ctx, const void *wanted)
{
	const uint8_t tag = weir_index_tag(hash);
	uint32_t bucket = weir_index_home(index, hash);

	for (unsigned probe = 0; probe < WEIR_INDEX_MAX_PROBES; probe++) {
		for (unsigned ways = weir_index_ways(&index->buckets[bucket], tag); ways;
		     ways &= ways - 1) {
			const uint32_t id = *weir_index_id(index, bucket, __builtin_ctz(ways));

			if (is_match(ctx, id, wanted))
				return id;
		}
		if (weir_likely(!index->buckets[bucket].passed))
			break;
		bucket = (bucket + weir_index_stride(index, tag, probe)) % index->n_buckets;
	}
	return 0;
}

/* Adds change to the count of each bucket that an entry passed on its way to this one. */
static inline void weir_index_count_passed(struct weir_index *index, uint32_t bucket, uint8_t tag,
					   unsigned probes, int change)
{
	while (probes--) {
		bucket += index->n_buckets - weir_index_stride(index, tag, probes);
		bucket %= index->n_buckets;
		if (index->buckets[bucket].passed != UINT8_MAX)
			index->buckets[bucket].passed += change;
	}
}

/*
 * Returns the entry's cell, which weir_index_remove() needs, or WEIR_INDEX_NO_CELL if all
 * the buckets within reach are full.
 */
WEIR_INLINE uint32_t weir_index_add(struct weir_index *index, uint64_t hash, uint32_t id)
{
	const uint8_t tag = weir_index_tag(hash);
	uint32_t bucket = weir_index_home(index, hash);

	for (unsigned probe = 0; probe < WEIR_INDEX_MAX_PROBES; probe++) {
		const unsigned free_ways = weir_index_ways(&index->buckets[bucket], 0);

		if (weir_likely(free_ways)) {
			const unsigned way = __builtin_ctz(free_ways);

			*weir_index_id(index, bucket, way) = id;
			index->buckets[bucket].tags[way] = tag;
			if (weir_unlikely(probe))
				weir_index_count_passed(index, bucket, tag, probe, 1);
			return (bucket * (WEIR_INDEX_WAYS + 1) + way) * WEIR_INDEX_MAX_PROBES +
			       probe;
		}
		bucket = (bucket + weir_index_stride(index, tag, probe)) % index->n_buckets;
	}
	return WEIR_INDEX_NO_CELL;
}

WEIR_INLINE void weir_index_remove(struct weir_index *index, uint32_t cell)
{
	const unsigned probe = cell % WEIR_INDEX_MAX_PROBES;
	const unsigned way = cell / WEIR_INDEX_MAX_PROBES % (WEIR_INDEX_WAYS + 1);
	const uint32_t bucket = cell / WEIR_INDEX_MAX_PROBES / (WEIR_INDEX_WAYS + 1);

	if (weir_unlikely(probe))
		weir_index_count_passed(index, bucket, index->buckets[bucket].tags[way], probe, -1);
	index->buckets[bucket].tags[way] = 0;
}
