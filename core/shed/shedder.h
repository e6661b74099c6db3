/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The shedder picks the packets of a burst that a fraction would drop: at
 * random, or whole keys by the shed hash. Matching, protection and the drop
 * itself are the caller's. Owned by a single lcore.
 */
#pragma once

#include "core/base/rng.h"
#include "core/key/key.h"
#include "core/packet/scan.h"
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

/* The shed hash of the frame's key. It is dropped if that is below the cutoff. */
WEIR_INLINE uint32_t weir_shedder_hash(const struct weir_shedder *shedder, struct weir_view view)
{
	struct weir_key key;

	weir_key_words_of_view(&shedder->keyer, view, &key);
	return weir_shed_hash(shedder->hash_start, key.words, key.n_words);
}

/* The verdict on any frame. `by packet` it is the frame's bit of the draw, except for fragments. */
WEIR_INLINE bool weir_shedder_drops(const struct weir_shedder *shedder, struct weir_view view,
				    uint64_t cutoff, bool drawn)
{
	if (shedder->by_key)
		return weir_shedder_hash(shedder, view) < cutoff;
	/* Of a tunnel's packet, whatever the tunnel's own fragments are. */
	if (weir_view_piece(view) && (*view.form & WEIR_FORM_TUNNEL))
		return weir_shed_hash(shedder->hash_start, &view.headers->piece.datagram, 1) <
		       cutoff;
	if (weir_unlikely(weir_view_is_fragment(view)))
		return weir_shed_hash_fragment(shedder->hash_start, weir_view_headers(view),
					       view.data) < cutoff;
	return drawn;
}

/*
 * The verdicts by key on n frames that are known to be plain IPv4. Those whose
 * keys need more work are taken out of *judged.
 */
uint64_t weir_shedder_drops_plain4(const struct weir_shedder *shedder, const uint8_t *const *data,
				   unsigned n, uint64_t cutoff, uint64_t *judged);

/* Which of the candidates among a burst's n frames are to be dropped. The scan may be empty. */
WEIR_INLINE uint64_t weir_shedder_choose(struct weir_shedder *shedder, const struct weir_scan *scan,
					 weir_view_fn *view_of, const void *burst, unsigned n,
					 uint64_t candidates, uint64_t cutoff)
{
	/* The frames whose verdicts come all at once, in `drawn`. */
	uint64_t quick = shedder->by_key ? scan->ipv4 : scan->ordinary;
	uint64_t drawn = 0, chosen;

	if (!shedder->by_key)
		drawn = weir_shedder_draw(shedder, n, cutoff);
	else if (quick)
		drawn = weir_shedder_drops_plain4(shedder, scan->data, n, cutoff, &quick);
	chosen = drawn & quick & candidates;
	for (uint64_t left = candidates & ~quick; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);

		chosen |= (uint64_t)weir_shedder_drops(shedder, view_of(burst, i), cutoff,
						       drawn >> i & 1)
			  << i;
	}
	return chosen;
}
