/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The shed hash gives each key a place from 0 to 2^32 - 1, and a fraction sheds
 * the places below its cutoff. So machines agree without talking, and a larger
 * fraction sheds all that a smaller one does. Releases must agree too: the hash
 * is frozen by tests/vectors/shed_hash.tsv. Compiles for BPF.
 */
#pragma once

#include "core/packet/packet.h"

/* 0 sheds nothing and 2^32 sheds all. Values out of range are clamped. */
WEIR_INLINE uint64_t weir_shed_cutoff(int32_t ppm)
{
	return ppm <= 0 ? 0 : ((uint64_t)WEIR_MIN(ppm, WEIR_PPM) << 32) / WEIR_PPM;
}

WEIR_INLINE uint64_t weir_shed_hash_add(uint64_t state, uint64_t word)
{
	state = (state ^ word) * 0xbf58476d1ce4e5b9ULL;
	return state ^ state >> 32;
}

/* The state before the first word. */
WEIR_INLINE uint64_t weir_shed_hash_start(uint64_t salt)
{
	return weir_shed_hash_add(weir_shed_hash_add(0x9e3779b97f4a7c15ULL, salt), 0);
}

WEIR_INLINE uint32_t weir_shed_hash_end(uint64_t state)
{
	return weir_shed_hash_add(state, 0) * 0x94d049bb133111ebULL >> 32;
}

WEIR_INLINE uint32_t weir_shed_hash(uint64_t start, const uint64_t *words, uint32_t n_words)
{
	for (uint32_t i = 0; i < n_words; i++)
		start = weir_shed_hash_add(start, words[i]);
	return weir_shed_hash_end(start);
}

/* The same for all fragments of a datagram. RFC 8200 lets their next headers differ. */
WEIR_INLINE uint32_t weir_shed_hash_fragment(uint64_t start, const struct weir_packet *packet,
					     const uint8_t *data)
{
	uint64_t state = weir_shed_hash_add(start, packet->fragment_id);

	if (packet->kind == WEIR_PACKET_IPV4) {
		state = weir_shed_hash_add(state, packet->proto);
		state = weir_shed_hash_add(state, weir_load64(data, packet->network + 12));
	} else {
		for (uint32_t offset = 8; offset < WEIR_IPV6_BYTES; offset += 8)
			state = weir_shed_hash_add(state,
						   weir_load64(data, packet->network + offset));
	}
	return weir_shed_hash_end(state);
}
