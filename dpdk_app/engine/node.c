/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/node.h"

#include "dpdk_app/engine/flows.h"
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/tickets.h"

static void offer_protected(struct weir_node *node, const struct weir_burst *burst)
{
	if (weir_likely(!node->loose && !node->protected_inbox.n)) {
		node->ops->push_protected(node, burst);
		return;
	}
	for (unsigned i = 0; i < burst->n; i++) {
		if (node->protected_inbox.n < WEIR_PROTECTED_RESERVE)
			weir_list_append(&node->protected_inbox, burst->pkts[i]);
		else
			weir_node_drop(node, &burst->pkts[i], 1, WEIR_DROP_PROTECTED_FULL);
	}
	node->waiting = true;
}

void weir_edge_send_protected(struct weir_edge *edge, const struct weir_burst *burst)
{
	edge->pkts += burst->n;
	edge->bytes += burst->bytes;
	offer_protected(edge->to, burst);
}

void weir_edge_hold(struct weir_edge *edge, const struct weir_burst *burst, unsigned taken)
{
	struct weir_node *to = edge->to;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	struct weir_burst protect = { .pkts = pkts, .fresh = burst->fresh };

	for (unsigned i = taken; i < burst->n; i++) {
		struct rte_mbuf *pkt = burst->pkts[i];

		if (weir_classify(&to->graph->protection, pkt, to->lcore->now_ns)) {
			weir_burst_add(&protect, pkt);
		} else {
			weir_list_append(&edge->backlog, pkt);
			to->waiting = true;
		}
	}
	if (protect.n)
		offer_protected(to, &protect);
}

struct weir_room weir_node_room_of_outputs(const struct weir_node *node)
{
	struct weir_room least = { WEIR_ROOM_AMPLE, WEIR_ROOM_AMPLE };

	for (unsigned i = 0; i < node->n_outputs; i++) {
		struct weir_room room;

		if (!node->outputs[i].to)
			continue;
		room = weir_edge_room(&node->outputs[i]);
		least.ordinary = WEIR_MIN(least.ordinary, room.ordinary);
		least.protect = WEIR_MIN(least.protect, room.protect);
	}
	return least;
}

bool weir_node_outputs_ready(const struct weir_node *node)
{
	for (unsigned i = 0; i < node->n_outputs; i++)
		if (node->outputs[i].backlog.n)
			return false;
	return true;
}

/* Offers up to max packets of a list. False if the node did not take them all. */
static bool offer(struct weir_node *node, struct weir_pkt_list *list, unsigned max, unsigned *taken)
{
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_list_take(list, pkts, WEIR_MIN(max, WEIR_BURST_MAX));
	const struct weir_burst burst = weir_burst_of(pkts, n, false);

	*taken = node->ops->push(node, &burst);
	weir_list_put_back(list, pkts + *taken, n - *taken);
	if (*taken)
		node->lcore->moved = true;
	return *taken == n;
}

static unsigned count_backlogs(const struct weir_node *node)
{
	unsigned n = 0;

	for (unsigned i = 0; i < node->n_inputs; i++)
		n += node->inputs[i]->backlog.n > 0;
	return n;
}

void weir_node_serve_inputs(struct weir_node *node)
{
	unsigned taken, n_backlogs;
	uint32_t room;

	if (node->loose)
		return;
	while (node->protected_inbox.n) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		const unsigned n = weir_list_take(&node->protected_inbox, pkts, WEIR_BURST_MAX);
		const struct weir_burst burst = weir_burst_of(pkts, n, false);

		node->ops->push_protected(node, &burst);
		node->lcore->moved = true;
	}
	/* The inbox is older than anything that an input has. */
	while (node->inbox.n)
		if (!(room = node->ops->room(node).ordinary) ||
		    !offer(node, &node->inbox, room, &taken))
			return;

	while ((n_backlogs = count_backlogs(node))) {
		bool all;

		room = node->ops->room(node).ordinary;
		if (!room)
			return;
		while (!node->inputs[node->turn]->backlog.n)
			node->turn = (node->turn + 1) % node->n_inputs;
		all = offer(node, &node->inputs[node->turn]->backlog,
			    WEIR_MAX(room / n_backlogs, 1), &taken);
		if (taken)
			node->turn = (node->turn + 1) % node->n_inputs;
		if (!all)
			return;
	}
	node->waiting = false;
}

/* True if all can go straight back to one pool: each is one mbuf, unshared, with no tickets. */
static bool are_simple(struct rte_mbuf *const *pkts, unsigned n)
{
	const uintptr_t pool = (uintptr_t)pkts[0]->pool;
	uint64_t oddities = 0, flags = 0;

	for (unsigned i = 0; i < n; i++) {
		const struct rte_mbuf *pkt = pkts[i];

		oddities |= (uintptr_t)pkt->next | ((uintptr_t)pkt->pool ^ pool) |
			    (rte_mbuf_refcnt_read(pkt) ^ 1) | weir_pkt_meta(pkt)->n_tickets;
		flags |= pkt->ol_flags;
	}
	return !oddities && !(flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL));
}

void weir_node_drop(struct weir_node *node, struct rte_mbuf **pkts, unsigned n,
		    enum weir_drop reason)
{
	struct weir_lcore *lcore = node->lcore;
	const struct weir_engine_params *params = node->graph->params;

	node->counters.dropped[reason] += n;
	lcore->moved = true;
	weir_flows_count(&lcore->flows[WEIR_FLOWS_DROPPED], &node->graph->flow_keyer, pkts, n,
			 lcore->now_ns);
	if (weir_unlikely(params->on_drop))
		params->on_drop(params->on_drop_ctx, pkts, n, reason);
	if (weir_likely(are_simple(pkts, n))) {
		rte_mempool_put_bulk(pkts[0]->pool, (void **)pkts, n);
		return;
	}
	for (unsigned i = 0; i < n; i++)
		if (weir_pkt_meta(pkts[i])->n_tickets)
			weir_tickets_return(node->graph, lcore, weir_pkt_cold(pkts[i])->tickets,
					    weir_pkt_meta(pkts[i])->n_tickets, WEIR_FATE_DROPPED);
	rte_pktmbuf_free_bulk(pkts, n);
}

void weir_list_sift(struct weir_pkt_list *list, struct weir_sieve *sieve)
{
	for (uint32_t left = list->n; left; left--) {
		struct rte_mbuf *pkt = weir_list_pop(list);

		if (!sieve->take(sieve, pkt))
			weir_list_append(list, pkt);
	}
}

void weir_node_extract_waiting(struct weir_node *node, struct weir_sieve *sieve)
{
	weir_list_sift(&node->protected_inbox, sieve);
	weir_list_sift(&node->inbox, sieve);
	for (unsigned i = 0; i < node->n_inputs; i++)
		weir_list_sift(&node->inputs[i]->backlog, sieve);
}

void weir_node_extract(struct weir_node *node, struct weir_sieve *sieve)
{
	if (node->ops->extract)
		node->ops->extract(node, sieve);
	weir_node_extract_waiting(node, sieve);
}

void weir_node_snapshot(struct weir_node *node)
{
	node->snapshot.counters = node->counters;
	node->snapshot.held_pkts = node->inbox.n + node->protected_inbox.n;
	if (node->ops->snapshot)
		node->ops->snapshot(node, &node->snapshot);
	for (unsigned i = 0; i < node->n_outputs; i++) {
		struct weir_edge *edge = &node->outputs[i];

		edge->snapshot.pkts = edge->pkts;
		edge->snapshot.bytes = edge->bytes;
		edge->snapshot.backlog = edge->backlog.n;
	}
}
