/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/shed/shedder.h"

void weir_shedder_init(struct weir_shedder *shedder, const struct weir_key_spec *by, uint64_t salt,
		       enum weir_link link, uint64_t seed)
{
	shedder->by_key = by;
	shedder->hash_start = weir_shed_hash_start(salt);
	shedder->rng = (struct weir_rng){ weir_shed_hash_start(seed) };
	weir_keyer_init(&shedder->keyer, by ? by : &(struct weir_key_spec){ 0 }, link, seed);
}

/*
 * Compares n random numbers with the cutoff at once, a bit at a time from the
 * top. Each round settles half of those that are left, so a burst needs about
 * seven draws instead of one for each packet.
 */
uint64_t weir_shedder_draw(struct weir_shedder *shedder, unsigned n, uint64_t cutoff)
{
	uint64_t level = weir_burst_mask(n), below = 0;

	if (cutoff >> 32)
		return level;
	for (uint32_t bits = cutoff; bits && level; bits <<= 1) {
		const uint64_t differs = weir_rng_u64(&shedder->rng) & level;

		below |= bits >> 31 ? differs : 0;
		level ^= differs;
	}
	return below;
}

uint64_t weir_shedder_drops_plain4(const struct weir_shedder *shedder, const uint8_t *const *data,
				   unsigned n, uint64_t cutoff, uint64_t *judged)
{
	uint64_t drops = 0, declined = 0;

	for (size_t i = n; i--;) {
		uint64_t words[2];

		drops *= 2;
		if (weir_likely(weir_key_words_of_plain4(&shedder->keyer, data[i], words)))
			drops += weir_shed_hash(shedder->hash_start, words, 2) < cutoff;
		else
			declined |= 1ULL << i;
	}
	*judged &= ~declined;
	return drops;
}
