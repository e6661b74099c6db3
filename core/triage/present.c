/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/present.h"

/* Things are counted by this many bits of their hashes, so that a few count as one. */
#define HASH_BITS 15

struct distinct {
	unsigned n;
	uint64_t seen[(1 << HASH_BITS) / 64];
};

static void count(struct distinct *distinct, uint64_t thing)
{
	const unsigned hash = thing * 0x9e3779b97f4a7c15ULL >> (64 - HASH_BITS);

	distinct->n += !(distinct->seen[hash / 64] >> hash % 64 & 1);
	distinct->seen[hash / 64] |= 1ULL << hash % 64;
}

bool weir_present_is_from_few(const struct weir_present *present, unsigned n, unsigned most_sources)
{
	struct distinct sources = { 0 }, flows = { 0 };

	for (unsigned age = 0; age < n && sources.n <= most_sources; age++) {
		const struct weir_sample *const sample =
			&present->samples[weir_present_place(present, age)];
		const uint16_t *const traits = sample->traits;

		count(&sources, sample->source);
		count(&flows, sample->source ^ traits[WEIR_TRAIT_SRC_PORT] ^
				      (uint64_t)traits[WEIR_TRAIT_DST_PORT] << 16 ^
				      (uint64_t)traits[WEIR_TRAIT_DST_HOST] << 32);
	}
	return sources.n <= most_sources && 2 * flows.n <= n;
}
