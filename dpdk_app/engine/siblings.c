/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/siblings.h"

static uint64_t id_of(const struct weir_node *node, enum weir_question question,
		      const struct weir_piece *piece)
{
	return weir_multiply_fold(piece->datagram + (node->stage_id << 8 | question),
				  0xa4093822299f31d1ULL) |
	       1;
}

void weir_siblings_tell(const struct weir_node *node, enum weir_question question,
			const struct weir_piece *piece, uint8_t answer)
{
	const struct weir_lcore *lcore = node->lcore;
	const uint64_t id = id_of(node, question, piece);

	if (!weir_datagrams_find(lcore->verdicts, id, lcore->now_ns))
		weir_datagrams_add(
			lcore->verdicts,
			(struct weir_datagram_slot){ id, .source = piece->source,
						     .rank = WEIR_DATAGRAM_OPEN + piece->trusted,
						     .value = answer },
			lcore->now_ns);
}

uint8_t weir_siblings_ask(const struct weir_node *node, enum weir_question question,
			  const struct weir_piece *piece, uint8_t otherwise)
{
	struct weir_datagram_slot *slot = weir_datagrams_find(
		node->lcore->verdicts, id_of(node, question, piece), node->lcore->now_ns);

	if (slot && piece->completes)
		slot->rank = WEIR_DATAGRAM_DONE;
	return slot ? slot->value : otherwise;
}

uint64_t weir_siblings_agree(const struct weir_node *node, enum weir_question question,
			     struct rte_mbuf *const *pkts, uint64_t among, uint64_t answers)
{
	for (; among; among &= among - 1) {
		const unsigned i = __builtin_ctzll(among);
		const struct weir_piece *piece = weir_pkt_piece(pkts[i]);
		const bool own = answers >> i & 1;

		if (!piece)
			continue;
		if (question == WEIR_ASK_MATCHES ? piece->first : piece->opens)
			weir_siblings_tell(node, question, piece, own);
		else if (!piece->surplus || question == WEIR_ASK_MATCHES)
			answers ^= (uint64_t)(weir_siblings_ask(node, question, piece, own) != own)
				   << i;
	}
	return answers;
}
