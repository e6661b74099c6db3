/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/node.h"

#include "dpdk_app/engine/flows.h"
#include "dpdk_app/engine/tickets.h"

static void offer_protected(struct weir_node *node, const struct weir_burst *burst)
{
	if (weir_likely(!node->loose && !node->inbox.protect.n)) {
		node->input.push_protected(node, burst);
		return;
	}
	for (unsigned i = 0; i < burst->n; i++) {
		if (node->inbox.protect.n < WEIR_PROTECTED_RESERVE)
			weir_list_append(&node->inbox.protect, burst->pkts[i]);
		else
			weir_node_drop(node, &burst->pkts[i], 1, WEIR_DROP_PROTECTED_FULL);
	}
	node->waiting = true;
}

void weir_edge_send_protected(struct weir_edge *edge, const struct weir_burst *burst)
{
	weir_edge_count(edge, burst);
	offer_protected(edge->to, burst);
}

static struct weir_passage passage_of(const struct weir_edge *edge, enum weir_tap_point point)
{
	return (struct weir_passage){ point,
				      (point == WEIR_TAP_SENT ? edge->from : edge->to)->stage_id,
				      .inner = true };
}

void weir_edge_taps_look(const struct weir_edge *edge, const struct weir_burst *burst)
{
	const struct weir_passage leaving = passage_of(edge, WEIR_TAP_SENT);
	const struct weir_passage entering = passage_of(edge, WEIR_TAP_RECEIVED);

	if (edge->from->plumbing)
		return;
	weir_taps_look(edge->from->lcore, &leaving, burst->pkts, burst->n);
	weir_taps_look(edge->from->lcore, &entering, burst->pkts, burst->n);
}

void weir_edge_taps_keep(const struct weir_edge *edge, unsigned n)
{
	const struct weir_passage leaving = passage_of(edge, WEIR_TAP_SENT);
	const struct weir_passage entering = passage_of(edge, WEIR_TAP_RECEIVED);

	if (edge->from->plumbing)
		return;
	weir_taps_keep(edge->from->lcore, &leaving, n);
	weir_taps_keep(edge->from->lcore, &entering, n);
}

void weir_edge_hold(struct weir_edge *edge, const struct weir_burst *burst, unsigned taken)
{
	struct weir_node *to = edge->to;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	struct weir_burst protect = { .pkts = pkts, .fresh = burst->fresh };

	for (unsigned i = taken; i < burst->n; i++) {
		struct rte_mbuf *pkt = burst->pkts[i];

		if (weir_node_classify(to, pkt)) {
			weir_burst_add(&protect, pkt);
		} else {
			weir_list_append(&edge->backlog, pkt);
			to->waiting = true;
		}
	}
	if (protect.n)
		offer_protected(to, &protect);
}

static struct weir_room room_of_outputs(const struct weir_node *node)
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

struct weir_room weir_node_room_of_output(const struct weir_node *node)
{
	return weir_edge_room(node->outputs);
}

bool weir_node_outputs_ready(const struct weir_node *node)
{
	for (unsigned i = 0; i < node->n_outputs; i++)
		if (node->outputs[i].backlog.n)
			return false;
	return true;
}

static void pass_protected(struct weir_node *node, const struct weir_burst *burst)
{
	weir_edge_send_protected(node->outputs, burst);
}

void weir_node_set_ops(struct weir_node *node, const struct weir_node_ops *ops)
{
	node->ops = ops;
	node->own_input = ops->input;
	if (!ops->input.room)
		node->own_input.room = room_of_outputs;
	if (!ops->input.push_protected)
		node->own_input.push_protected = pass_protected;
	node->input = node->own_input;
}

/* Offers up to max packets of a list, and returns how many stay that were offered. */
static unsigned offer(struct weir_node *node, struct weir_pkt_list *list, unsigned max, bool moved)
{
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_list_take(list, pkts, WEIR_MIN(max, WEIR_BURST_MAX));
	struct weir_burst burst = weir_burst_of(pkts, n, false);
	unsigned taken;

	/* Moved packets are the oldest there are, so they are never deferred. */
	burst.moved = moved;
	taken = (moved ? node->own_input : node->input).push(node, &burst);
	weir_list_put_back(list, pkts + taken, n - taken);
	if (taken)
		node->lcore->moved = true;
	return n - taken;
}

bool weir_node_offer_moved(struct weir_node *node, struct weir_pkt_list *list, unsigned most)
{
	const uint32_t last_n = list->n - WEIR_MIN(list->n, most);

	while (list->n > last_n) {
		const uint32_t room = node->own_input.room(node).ordinary;

		if (!room || offer(node, list, WEIR_MIN(room, list->n - last_n), true))
			return false;
	}
	return true;
}

/* When the first packet of a list is to be given up, or WEIR_NEVER. */
static uint64_t orphan_deadline_ns(const struct weir_pkt_list *list)
{
	return list->n && (weir_pkt_meta(list->head)->flags & WEIR_PKT_ORPHAN)
		       ? weir_pkt_cold(list->head)->deadline_ns + 1
		       : WEIR_NEVER;
}

static void drop_late_orphans(struct weir_node *node)
{
	struct weir_pkt_list late = { 0 };

	while (late.n < WEIR_SLICE_PKTS &&
	       orphan_deadline_ns(&node->inbox.ordinary) <= node->lcore->now_ns)
		weir_list_append(&late, weir_list_pop(&node->inbox.ordinary));
	weir_node_drop_from(node, &late, late.n, WEIR_DROP_ORPHANED);
}

static void serve_inbox(struct weir_node *node)
{
	while (node->inbox.protect.n) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		const unsigned n = weir_list_take(&node->inbox.protect, pkts, WEIR_BURST_MAX);
		const struct weir_burst burst = weir_burst_of(pkts, n, false);

		node->own_input.push_protected(node, &burst);
		node->lcore->moved = true;
	}
	drop_late_orphans(node);
	if (orphan_deadline_ns(&node->inbox.ordinary) > node->lcore->now_ns)
		weir_node_offer_moved(node, &node->inbox.ordinary, WEIR_SLICE_PKTS);
}

static unsigned count_backlogs(const struct weir_node *node)
{
	unsigned n = 0;

	for (unsigned i = 0; i < node->n_inputs; i++)
		n += node->inputs[i]->backlog.n > 0;
	return n;
}

uint64_t weir_node_serve_inputs(struct weir_node *node)
{
	unsigned n_backlogs;

	if (node->loose)
		return WEIR_NEVER;
	serve_inbox(node);
	if (node->inbox.ordinary.n || node->inputs_wait)
		return orphan_deadline_ns(&node->inbox.ordinary);

	while ((n_backlogs = count_backlogs(node))) {
		const uint32_t room = node->input.room(node).ordinary;
		struct weir_pkt_list *backlog;
		uint32_t before, refused;

		if (!room)
			return WEIR_NEVER;
		while (!node->inputs[node->turn]->backlog.n)
			node->turn = (node->turn + 1) % node->n_inputs;
		backlog = &node->inputs[node->turn]->backlog;
		before = backlog->n;
		refused = offer(node, backlog, WEIR_MAX(room / n_backlogs, 1), false);
		if (backlog->n < before)
			node->turn = (node->turn + 1) % node->n_inputs;
		if (refused)
			return WEIR_NEVER;
	}
	node->waiting = false;
	return WEIR_NEVER;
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
	const struct weir_engine_params *params = &node->datapath->params;

	node->counters.dropped[reason] += n;
	lcore->moved = true;
	weir_flows_count(&lcore->flows[WEIR_FLOWS_DROPPED], &lcore->globals->flow_keyer, pkts, n,
			 lcore->now_ns);
	if (weir_unlikely(lcore->taps))
		weir_taps_show(lcore,
			       &(struct weir_passage){ WEIR_TAP_DROPPED, node->stage_id,
						       .reason = reason },
			       pkts, n);
	if (weir_unlikely(params->on_drop))
		params->on_drop(params->on_drop_ctx, pkts, n, reason);
	if (weir_likely(are_simple(pkts, n))) {
		rte_mempool_put_bulk(pkts[0]->pool, (void **)pkts, n);
		return;
	}
	for (unsigned i = 0; i < n; i++)
		if (weir_pkt_meta(pkts[i])->n_tickets)
			weir_tickets_return(node->datapath, lcore, weir_pkt_cold(pkts[i])->tickets,
					    weir_pkt_meta(pkts[i])->n_tickets,
					    WEIR_OUTCOME_DROPPED);
	rte_pktmbuf_free_bulk(pkts, n);
}

void weir_node_drop_chosen(struct weir_node *node, struct weir_burst *burst, uint64_t chosen,
			   enum weir_drop reason)
{
	struct rte_mbuf *dropped[WEIR_BURST_MAX], **pkts = burst->pkts;
	struct rte_mbuf **next_dropped = dropped, **next_kept = pkts;
	uint64_t bytes = 0;

	assert(chosen);
	for (uint64_t left = chosen; left; left &= left - 1) {
		*next_dropped = pkts[__builtin_ctzll(left)];
		bytes += weir_pkt_bytes(*next_dropped++);
	}
	for (uint64_t left = weir_burst_mask(burst->n) & ~chosen; left; left &= left - 1)
		*next_kept++ = pkts[__builtin_ctzll(left)];
	burst->n = next_kept - pkts;
	burst->bytes -= bytes;
	weir_node_drop(node, dropped, next_dropped - dropped, reason);
}

void weir_node_drop_from(struct weir_node *node, struct weir_pkt_list *list, unsigned n,
			 enum weir_drop reason)
{
	while (n) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		const unsigned taken = weir_list_take(list, pkts, WEIR_MIN(n, WEIR_BURST_MAX));

		weir_node_drop(node, pkts, taken, reason);
		n -= taken;
	}
}

uint64_t weir_node_held(const struct weir_node *node)
{
	return node->inbox.ordinary.n + node->inbox.protect.n +
	       (node->ops->held ? node->ops->held(node) : 0);
}

void weir_node_snapshot(struct weir_node *node)
{
	node->snapshot.counters = node->counters;
	node->snapshot.held_pkts = weir_node_held(node);
	if (node->ops->snapshot)
		node->ops->snapshot(node, &node->snapshot);
}

void weir_edge_snapshot(struct weir_edge *edge)
{
	edge->snapshot.pkts = edge->pkts;
	edge->snapshot.bytes = edge->bytes;
	edge->snapshot.backlog = edge->backlog.n;
}
