/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The sources and the networks that were seen in calm times: a blocked Bloom filter and a bitmap.
 * Each has a young and an old generation, and forgets by dropping the old one.
 *
 * One thread writes, and any may read. A reader that is a moment behind misjudges one packet.
 */
#pragma once

#include "core/triage/sample.h"

#include <stdatomic.h>

#define WEIR_SENIOR_WORDS 16384
#define WEIR_NET_WORDS 2048 /* the /16s of IPv4, and as many hashes of IPv6's /32s */

/* With this many sources in each generation, under 2% of strangers pass for seniors. */
#define WEIR_SENIORS_MAX 65536

struct weir_generations {
	_Atomic uint64_t young, old;
};

struct weir_seniors {
	struct weir_generations sources[WEIR_SENIOR_WORDS], nets[WEIR_NET_WORDS];
};

WEIR_INLINE uint64_t weir_generation(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_relaxed);
}

WEIR_INLINE void weir_generation_set(_Atomic uint64_t *word, uint64_t bits)
{
	atomic_store_explicit(word, bits, memory_order_relaxed);
}

/* The low 14 bits of a source choose its word, and the next 18 three bits of that. */
WEIR_INLINE uint64_t weir_senior_bits(uint64_t source)
{
	return 1ULL << (source >> 14 & 63) | 1ULL << (source >> 20 & 63) |
	       1ULL << (source >> 26 & 63);
}

/* Of a source with these traits. */
WEIR_INLINE uint32_t weir_net_of(uint16_t version, uint32_t src_high, uint16_t src_low)
{
	return version == 6 ? 65536 + ((src_high << 16 | src_low) * 0x9e3779b1U >> 16) : src_high;
}

WEIR_INLINE uint32_t weir_sample_net(const struct weir_sample *sample)
{
	return weir_net_of(sample->traits[WEIR_TRAIT_VERSION], sample->traits[WEIR_TRAIT_SRC_HIGH],
			   sample->traits[WEIR_TRAIT_SRC_LOW]);
}

WEIR_INLINE bool weir_seniors_is_young(const struct weir_seniors *seniors, uint64_t source)
{
	return !(~weir_generation(&seniors->sources[source % WEIR_SENIOR_WORDS].young) &
		 weir_senior_bits(source));
}

WEIR_INLINE bool weir_seniors_has(const struct weir_seniors *seniors, uint64_t source)
{
	const uint64_t old = weir_generation(&seniors->sources[source % WEIR_SENIOR_WORDS].old);
	const bool is_old = !(~old & weir_senior_bits(source));

	return weir_seniors_is_young(seniors, source) | is_old;
}

WEIR_INLINE bool weir_seniors_has_net(const struct weir_seniors *seniors, uint32_t net)
{
	const struct weir_generations *const word = &seniors->nets[net / 64];

	return (weir_generation(&word->young) | weir_generation(&word->old)) >> net % 64 & 1;
}

/* Fills in two traits of the history. */
WEIR_INLINE void weir_seniors_look_up(const struct weir_seniors *seniors,
				      struct weir_sample *sample)
{
	sample->traits[WEIR_TRAIT_SENIOR] = weir_seniors_has(seniors, sample->source);
	sample->traits[WEIR_TRAIT_KNOWN_NET] =
		weir_seniors_has_net(seniors, weir_sample_net(sample));
}
