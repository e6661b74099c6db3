/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/arrivals.h"

#include "core/packet/protect_avx2.h"
#include "dpdk_app/engine/following.h"

struct weir_key_digest weir_pkt_digest(const struct weir_keyer *keyer, struct rte_mbuf *pkt)
{
	struct weir_key key;

	weir_key_words_of_view(keyer, weir_pkt_view(pkt, keyer->link), &key);
	return weir_key_digest(keyer, key.words, key.n_words);
}

/* Fills in all items, and the keys of plain, ordinary frames. Returns a bit for each other one. */
WEIR_INLINE uint64_t fill_plain(struct weir_arrivals *restrict arrivals,
				const struct weir_keyer *restrict keyer,
				struct rte_mbuf *const *restrict pkts, size_t n,
				bool (*is_ordinary4)(const uint8_t *data, uint32_t len))
{
	const ptrdiff_t meta_offset = weir_pkt_meta_offset;
	uint64_t others = 0;

	for (size_t i = 0; i < n; i++) {
		struct rte_mbuf *const pkt = pkts[i];
		struct weir_pkt_meta *const meta = RTE_PTR_ADD(pkt, meta_offset);
		const struct weir_frame frame = weir_pkt_frame(pkt);
		/* Even with tunnels off: a packet keeps the key that it got before a change. */
		const bool wrapped = meta->form & WEIR_FORM_TUNNEL;
		uint64_t words[WEIR_KEY_MAX_WORDS];

		arrivals->items[i] =
			weir_reliever_item_of(pkt, meta->rx_ns, pkt->pkt_len + meta->cut_bytes);
		if (!wrapped && weir_likely(is_ordinary4(frame.data, frame.len)) &&
		    weir_likely(weir_key_words_of_plain4(keyer, frame.data, words))) {
			arrivals->keys[i] = weir_key_digest(keyer, words, 2);
			meta->form = WEIR_FORM_PLAIN4 | WEIR_FORM_ORDINARY;
		} else if (!wrapped && weir_protect_is_plain6_and_ordinary(frame.data, frame.len)) {
			/* With a constant length, the compiler unrolls the digest. */
			arrivals->keys[i] = weir_key_words_of_plain6(keyer, frame.data, words) == 2
						    ? weir_key_digest(keyer, words, 2)
						    : weir_key_digest(keyer, words, 5);
			meta->form = WEIR_FORM_PLAIN6 | WEIR_FORM_ORDINARY;
		} else {
			others |= 1ULL << i;
			continue;
		}
		meta->flags |= WEIR_PKT_CLASSIFIED;
	}
	return others;
}

#ifdef WEIR_AVX2
WEIR_AVX2 static uint64_t fill_plain_avx2(struct weir_arrivals *restrict arrivals,
					  const struct weir_keyer *restrict keyer,
					  struct rte_mbuf *const *restrict pkts, size_t n)
{
	return fill_plain(arrivals, keyer, pkts, n, weir_protect_is_plain4_and_ordinary_avx2);
}
#endif

uint64_t weir_arrivals_fill(struct weir_arrivals *arrivals, struct weir_lcore *lcore,
			    const struct weir_keyer *keyer, struct rte_mbuf *const *pkts,
			    unsigned n)
{
	const struct weir_protection *protection = &lcore->globals->protection;
	uint64_t others, protected = 0;

	/* An expression may protect any frame. */
	if (keyer->path == WEIR_KEY_PATH_GENERAL || protection->expr)
		others = weir_burst_mask(n);
#ifdef WEIR_AVX2
	else if (protection->avx2)
		others = fill_plain_avx2(arrivals, keyer, pkts, n);
#endif
	else
		others = fill_plain(arrivals, keyer, pkts, n, weir_protect_is_plain4_and_ordinary);

	if (weir_unlikely(others))
		weir_following_catch_up(lcore, pkts, others);
	arrivals->has_pieces = false;
	for (; others; others &= others - 1) {
		const unsigned i = __builtin_ctzll(others);

		protected |= (uint64_t) !!weir_classify(protection, pkts[i], lcore->now_ns) << i;
		arrivals->items[i] = weir_reliever_item_of(pkts[i], weir_pkt_meta(pkts[i])->rx_ns,
							   weir_pkt_bytes(pkts[i]));
		arrivals->keys[i] = weir_pkt_digest(keyer, pkts[i]);
		arrivals->has_pieces |= !!weir_pkt_piece(pkts[i]);
	}
	for (unsigned i = 0, kept = 0; protected && i < n; i++) {
		arrivals->items[kept] = arrivals->items[i];
		arrivals->keys[kept] = arrivals->keys[i];
		kept += !(protected >> i & 1);
	}
	return protected;
}
