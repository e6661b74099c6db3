/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where protected packets wait in a stage that always has room. Each protocol has
 * a FIFO, and they take turns, so a flood of one does not delay or push out another.
 */
#pragma once

#include "dpdk_app/engine/node.h"

/* Over all protocols. */
#define WEIR_PROTECTED_QUEUE_PKTS 512

/* Starts zeroed. */
struct weir_protected_queue {
	unsigned n, turn;
	struct weir_pkt_list fifos[WEIR_PROTECT_COUNT];
};

/*
 * Takes a classified packet. If the queue is full, the node drops the oldest of the longest FIFO.
 */
void weir_protected_queue_add(struct weir_protected_queue *queue, struct weir_node *node,
			      struct rte_mbuf *pkt);

/* The queue must not be empty. */
struct rte_mbuf *weir_protected_queue_pop(struct weir_protected_queue *queue);

/* Moves all packets to the end of a list. */
void weir_protected_queue_unload(struct weir_protected_queue *queue, struct weir_pkt_list *list);
