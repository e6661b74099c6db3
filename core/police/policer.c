/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/police/policer.h"

#include <stddef.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WAYS 5

/* A key may use either set of a pair. With this many to a pair, one in 8,000 finds both full. */
#define KEYS_PER_PAIR 3

/*
 * The low bit of a time says that the key has been refused. Such a key keeps its place for this
 * long after it has paid, or a flood of new keys could take it between two of its packets.
 */
#define REFUSED 1ULL
#define GRACE_TICKS weir_ticks(WEIR_NS_PER_S)

struct set {
	_Alignas(WEIR_CACHE_LINE_BYTES) uint32_t tags[WAYS]; /* 0: never used */
	uint64_t paid[WAYS];
};

#define EXEMPT_PKTS_MAX 128 /* in a row */

struct weir_policer {
	const struct weir_allocator *allocator;
	struct weir_price price;
	uint64_t burst_ticks, most_debt_ticks, cut_debt_ticks;
	uint32_t n_sets;
	struct set sets[];
};

struct weir_policer *weir_policer_create(const struct weir_allocator *allocator, uint32_t keys)
{
	const uint32_t n_sets = 2 * (keys / KEYS_PER_PAIR + 1);
	struct weir_policer *policer =
		weir_alloc(allocator, sizeof(*policer) + n_sets * sizeof(struct set));

	if (policer) {
		policer->allocator = allocator;
		policer->n_sets = n_sets;
	}
	return policer;
}

void weir_policer_destroy(struct weir_policer *policer)
{
	if (policer)
		weir_free(policer->allocator, policer);
}

void weir_policer_set_rate(struct weir_policer *policer, struct weir_rate rate, uint64_t burst_ns)
{
	policer->price = weir_price_of(rate);
	policer->burst_ticks = weir_ticks(burst_ns);
	policer->cut_debt_ticks =
		policer->burst_ticks + weir_price_ticks(policer->price, 2 * UINT16_MAX);
	policer->most_debt_ticks =
		policer->cut_debt_ticks +
		weir_price_of_load(policer->price, (struct weir_load){ 0, EXEMPT_PKTS_MAX });
}

WEIR_INLINE uint32_t home_of(const struct weir_policer *policer, uint64_t hash)
{
	return (hash >> 32) * policer->n_sets >> 32;
}

/* A bit for each way with this tag. */
WEIR_INLINE unsigned ways_with(const struct set *set, uint32_t tag)
{
	unsigned ways = 0, way = 0;

#ifdef __SSE2__
	ways = _mm_movemask_ps((__m128)_mm_cmpeq_epi32(_mm_load_si128((const __m128i *)set->tags),
						       _mm_set1_epi32((int)tag)));
	way = 4;
#endif
	for (; way < WAYS; way++)
		ways |= (unsigned)(set->tags[way] == tag) << way;
	return ways;
}

/* Gives a tag the way that has been free for longest. NULL if none is free. */
static uint64_t *claim_way(struct set *set, uint32_t tag, uint64_t now)
{
	uint64_t earliest = WEIR_NEVER;
	unsigned chosen = 0;

	for (unsigned way = 0; way < WAYS; way++) {
		const uint64_t free_from =
			set->paid[way] + (set->paid[way] & REFUSED) * GRACE_TICKS;

		chosen = free_from < earliest ? way : chosen;
		earliest = WEIR_MIN(earliest, free_from);
	}
	if (earliest > now)
		return NULL;
	set->tags[chosen] = tag;
	set->paid[chosen] = 0;
	return &set->paid[chosen];
}

/* For a key that is not in its home set. */
static uint64_t *find_or_claim(struct weir_policer *policer, uint32_t home, uint32_t tag,
			       uint64_t now)
{
	struct set *const other = &policer->sets[home ^ 1];
	const unsigned ways = ways_with(other, tag);

	if (ways)
		return &other->paid[__builtin_ctz(ways)];
	return claim_way(&policer->sets[home], tag, now) ?: claim_way(other, tag, now);
}

struct weir_police_verdicts weir_policer_judge(struct weir_policer *restrict policer,
					       uint64_t among, uint64_t exempt,
					       const uint64_t *hashes, const uint32_t *wire_bytes,
					       uint64_t now_ns)
{
	const uint64_t now = weir_ticks(now_ns), limit = now + policer->burst_ticks;
	/* A debt that was run up at a far lower rate is cut to what this rate allows. */
	const uint64_t latest = now + policer->most_debt_ticks, cut = now + policer->cut_debt_ticks;
	const struct weir_price price = policer->price;
	struct weir_police_verdicts verdicts = { 0 };

	for (uint64_t left = among; left; left &= left - 1)
		__builtin_prefetch(&policer->sets[home_of(policer, hashes[__builtin_ctzll(left)])]);
	for (uint64_t left = among; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		const uint32_t home = home_of(policer, hashes[i]), tag = (uint32_t)hashes[i] ?: 1;
		const unsigned ways = ways_with(&policer->sets[home], tag);
		uint64_t *const paid = weir_likely(ways)
					       ? &policer->sets[home].paid[__builtin_ctz(ways)]
					       : find_or_claim(policer, home, tag, now);

		if (weir_unlikely(!paid)) {
			verdicts.untracked |= 1ULL << i;
			continue;
		}
		/* No branch on the verdict, which is as good as random. */
		const uint64_t from = weir_unlikely(*paid > latest) ? cut : WEIR_MAX(*paid, now);
		const uint64_t refused = (from >= limit) & ~exempt >> i;
		const uint64_t cost = (weir_price_ticks(price, wire_bytes[i]) + 1) & ~REFUSED;

		*paid = (from + (cost & (refused - 1))) | refused;
		verdicts.refused |= refused << i;
	}
	return verdicts;
}
