/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/protected_queue.h"

void weir_protected_queue_add(struct weir_protected_queue *queue, struct weir_node *node,
			      struct rte_mbuf *pkt)
{
	struct weir_pkt_list *longest = queue->fifos;

	weir_list_append(&queue->fifos[weir_pkt_meta(pkt)->protect], pkt);
	if (queue->n < WEIR_PROTECTED_QUEUE_PKTS) {
		queue->n++;
		return;
	}
	for (unsigned i = 1; i < WEIR_PROTECT_COUNT; i++)
		if (queue->fifos[i].n > longest->n)
			longest = &queue->fifos[i];
	weir_node_drop_from(node, longest, 1, WEIR_DROP_PROTECTED_FULL);
}

struct rte_mbuf *weir_protected_queue_pop(struct weir_protected_queue *queue)
{
	do
		queue->turn = (queue->turn + 1) % WEIR_PROTECT_COUNT;
	while (!queue->fifos[queue->turn].n);
	queue->n--;
	return weir_list_pop(&queue->fifos[queue->turn]);
}

void weir_protected_queue_unload(struct weir_protected_queue *queue, struct weir_pkt_list *list)
{
	for (unsigned i = 0; i < WEIR_PROTECT_COUNT; i++)
		weir_list_join(list, &queue->fifos[i]);
	queue->n = 0;
}
