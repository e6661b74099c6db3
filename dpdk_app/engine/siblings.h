/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets the fragments of a datagram share a verdict. An lcore remembers one for each datagram, stage
 * and question. Where it has forgotten it, a fragment keeps its own.
 */
#pragma once

#include "dpdk_app/engine/node.h"

enum weir_question {
	WEIR_ASK_MATCHES, /* the first fragment answers this one, and the earliest the others */
	WEIR_ASK_SPARED,
	WEIR_ASK_REFUSED,
	WEIR_ASK_DROPPED, /* the answer is the reason, plus one */
};

void weir_siblings_tell(const struct weir_node *node, enum weir_question question,
			const struct weir_piece *piece, uint8_t answer);

/* `otherwise` if there is no answer. */
uint8_t weir_siblings_ask(const struct weir_node *node, enum weir_question question,
			  const struct weir_piece *piece, uint8_t otherwise);

/* Takes a bit for each packet. Returns them with those of the fragments among `among` in accord. */
uint64_t weir_siblings_agree(const struct weir_node *node, enum weir_question question,
			     struct rte_mbuf *const *pkts, uint64_t among, uint64_t answers);
