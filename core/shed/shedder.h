/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The shedder picks the packets of a burst that a fraction would drop: at
 * random, or whole keys by the shed hash. Matching, protection and the drop
 * itself are the caller's. Owned by a single lcore.
 */
#pragma once

#include "core/base/rng.h"
#include "core/key/key.h"
#include "core/shed/shed_hash.h"

struct weir_shedder {
	bool by_key;
	uint64_t hash_start;
	struct weir_rng rng;
	struct weir_keyer keyer;
};

/*
 * by is NULL for `by packet`. Then seed starts the draws and salt picks the
 * fragmented datagrams, so channels that share a salt agree on those.
 */
void weir_shedder_init(struct weir_shedder *shedder, const struct weir_key_spec *by, uint64_t salt,
		       enum weir_link link, uint64_t seed);

/* n independent bits, each set with a chance of cutoff in 2^32. */
uint64_t weir_shedder_draw(struct weir_shedder *shedder, unsigned n, uint64_t cutoff);

bool weir_shedder_packet_general(const struct weir_shedder *shedder, const uint8_t *data,
				 uint32_t len, uint64_t cutoff, bool drawn);

/* False only for a frame that is surely not a fragment. */
WEIR_INLINE bool weir_shedder_may_be_fragment(const struct weir_shedder *shedder,
					      const uint8_t *data, uint32_t len)
{
	if (weir_unlikely(shedder->keyer.link != WEIR_LINK_ETHERNET || len < WEIR_PLAIN4_PORTS))
		return true;
	if (weir_likely(weir_load_be16(data, WEIR_PLAIN_TYPE) == WEIR_ETHER_IPV4))
		return weir_load16(data, WEIR_PLAIN4_FRAGMENT) & weir_be16(WEIR_IPV4_FRAGMENT_BITS);
	return !weir_frame_is_plain6(data, len);
}

/* The shed hash of the frame's key. It is dropped if that is below the cutoff. */
WEIR_INLINE uint32_t weir_shedder_hash(const struct weir_shedder *shedder, const uint8_t *data,
				       uint32_t len)
{
	uint64_t words[2];
	struct weir_key key;

	if (weir_likely(weir_key_words_plain4(&shedder->keyer, data, len, words)))
		return weir_shed_hash(shedder->hash_start, words, 2);
	weir_key_words_other(&shedder->keyer, data, len, &key);
	return weir_shed_hash(shedder->hash_start, key.words, key.n_words);
}

/* The verdict on any frame. `by packet` it is the frame's bit of the draw, except for fragments. */
WEIR_INLINE bool weir_shedder_drops(const struct weir_shedder *shedder, struct weir_frame frame,
				    uint64_t cutoff, bool drawn)
{
	if (shedder->by_key)
		return weir_shedder_hash(shedder, frame.data, frame.len) < cutoff;
	if (weir_unlikely(weir_shedder_may_be_fragment(shedder, frame.data, frame.len)))
		return weir_shedder_packet_general(shedder, frame.data, frame.len, cutoff, drawn);
	return drawn;
}

/*
 * The verdicts by key on n frames that are known to be plain IPv4. Those whose
 * keys need more work are taken out of *judged.
 */
uint64_t weir_shedder_drops_plain4(const struct weir_shedder *shedder, const uint8_t *const *data,
				   unsigned n, uint64_t cutoff, uint64_t *judged);
