/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/transfer.h"

static void defer(struct weir_node *node, struct rte_mbuf *pkt)
{
	struct weir_deferral *deferral = node->deferral;

	node->lcore->moved = true;
	if (weir_node_classify(node, pkt)) {
		if (deferral->waiting.protect.n < WEIR_DEFER_RESERVE_PKTS)
			weir_list_append(&deferral->waiting.protect, pkt);
		else
			weir_node_drop(node, &pkt, 1, WEIR_DROP_PROTECTED_FULL);
		return;
	}
	/* Once the list is being drained, it only gets shorter. */
	if (deferral->spare_pkts && !deferral->draining &&
	    atomic_fetch_sub_explicit(deferral->spare_pkts, 1, memory_order_relaxed) <= 0) {
		weir_node_drop(node, &pkt, 1, WEIR_DROP_BUDGET);
		return;
	}
	weir_list_append(&deferral->waiting.ordinary, pkt);
	deferral->n_new++;
}

/* Takes the packets that must wait. The others end up at the back of the burst, in order. */
static struct weir_burst defer_some(struct weir_node *node, const struct weir_burst *burst)
{
	struct rte_mbuf *others[WEIR_BURST_MAX];
	struct weir_burst rest = { .pkts = others, .fresh = burst->fresh };

	for (unsigned i = 0; i < burst->n; i++) {
		if (weir_lease_set_has(node->deferral->leases, burst->pkts[i]))
			defer(node, burst->pkts[i]);
		else
			weir_burst_add(&rest, burst->pkts[i]);
	}
	rest.pkts = memcpy(burst->pkts + burst->n - rest.n, others, rest.n * sizeof(*others));
	return rest;
}

static unsigned deferring_push(struct weir_node *node, const struct weir_burst *burst)
{
	const struct weir_burst rest = defer_some(node, burst);

	return burst->n - rest.n + (rest.n ? node->own_input.push(node, &rest) : 0);
}

static void deferring_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	const struct weir_burst rest = defer_some(node, burst);

	if (rest.n)
		node->own_input.push_protected(node, &rest);
}

static struct weir_room deferring_room(const struct weir_node *node)
{
	const struct weir_deferral *deferral = node->deferral;
	struct weir_room room = node->own_input.room(node);

	if (!deferral->spare_pkts)
		room.ordinary -= WEIR_MIN(room.ordinary, deferral->waiting.ordinary.n);
	room.protect -= WEIR_MIN(room.protect, deferral->waiting.protect.n);
	return room;
}

void weir_vertex_defer(struct weir_vertex *vertex, const struct weir_lease_set *leases,
		       _Atomic int64_t *spare_pkts)
{
	vertex->deferral = (struct weir_deferral){ leases, spare_pkts };
	vertex->node->deferral = &vertex->deferral;
	vertex->node->input = (struct weir_input_ops){
		.push = deferring_push,
		.room = deferring_room,
		.push_protected = deferring_push_protected,
	};
}

struct delivery {
	struct weir_stage *stage;
	bool forwarding;
	struct weir_lanes lanes[WEIR_WIDTH_MAX]; /* by channel */
	bool done[WEIR_WIDTH_MAX];
};

/* Gives a node one slice. True when nothing is left, and it takes arrivals as usual again. */
static bool feed(struct weir_vertex *vertex, struct weir_lanes *older, bool forwarding)
{
	struct weir_deferral *deferral = &vertex->deferral;
	struct weir_pkt_list *list = &deferral->waiting.ordinary;
	struct weir_node *node = vertex->node;
	const unsigned slice = WEIR_SLICE_PKTS + (deferral->draining ? deferral->n_new : 0);
	bool has_room;

	deferral->draining = true;
	deferral->n_new = 0;
	weir_list_join_front(list, &older->ordinary);
	weir_list_join(&node->inbox.protect, &older->protect);
	weir_list_join(&node->inbox.protect, &deferral->waiting.protect);
	node->waiting |= node->inbox.protect.n > 0;

	has_room = forwarding && !node->loose && !node->inbox.ordinary.n &&
		   weir_node_offer_moved(node, list, slice);
	if (has_room && list->n)
		return false;
	/* What has no room waits in the inbox, which holds up the node's inputs. */
	weir_list_join(&node->inbox.ordinary, list);
	node->waiting |= node->inbox.ordinary.n > 0;
	node->input = node->own_input;
	node->deferral = NULL;
	*deferral = (struct weir_deferral){ 0 };
	return true;
}

static bool feed_channels(struct weir_lcore *lcore, void *arg)
{
	struct delivery *delivery = arg;
	const struct weir_stage *stage = delivery->stage;
	bool done = true;

	for (unsigned i = 0; i < stage->n_channels; i++) {
		if (stage->channels[i]->lcore != lcore || delivery->done[i])
			continue;
		delivery->done[i] =
			feed(stage->channels[i], &delivery->lanes[i], delivery->forwarding);
		done &= delivery->done[i];
	}
	return done;
}

static void deal(struct delivery *delivery)
{
	struct weir_stage *stage = delivery->stage;
	const struct weir_globals *globals = stage->graph->datapath->globals;
	const uint8_t *owners = stage->region ? weir_lease_owners(stage->region) : NULL;
	const uint64_t now_ns = weir_lcore_set_now_ns(stage->graph->lcores);

	while (stage->moving.n) {
		struct rte_mbuf *pkt = weir_list_pop(&stage->moving);
		struct weir_lanes *lanes =
			&delivery->lanes[owners ? owners[weir_lease_of(stage->region, pkt)] : 0];
		const bool protect = weir_classify(&globals->protection, pkt, now_ns);

		weir_list_append(protect ? &lanes->protect : &lanes->ordinary, pkt);
	}
}

static bool add_held(struct weir_lcore *lcore, void *arg)
{
	struct weir_vertex *vertex = arg;

	vertex->expected_pkts += weir_node_held(vertex->node);
	return true;
}

static bool update(struct weir_lcore *lcore, void *vertex)
{
	weir_vertex_update(vertex);
	return true;
}

/*
 * One channel of a reliever may be given more than its share of the budget. If
 * there is no memory for that, it does what it is for, and drops.
 */
static void make_room(struct weir_vertex *vertex, uint32_t n_pkts)
{
	struct weir_err unused;

	weir_vertex_finish(vertex);
	vertex->expected_pkts = n_pkts;
	weir_vertex_call(vertex, add_held, vertex);
	if (!weir_vertex_prepare(vertex, &unused))
		weir_vertex_call(vertex, update, vertex);
	weir_vertex_finish(vertex);
}

void weir_stage_deliver(struct weir_stage *stage, bool forwarding)
{
	struct delivery delivery = { stage, forwarding };
	bool chosen[RTE_MAX_LCORE] = { false };

	deal(&delivery);
	for (unsigned i = 0; i < stage->n_channels; i++) {
		struct weir_vertex *vertex = stage->channels[i];
		const struct weir_lanes *lanes = &delivery.lanes[i];

		if (lanes->ordinary.n && stage->traits.absorbs && stage->n_channels > 1)
			make_room(vertex, lanes->ordinary.n);
		delivery.done[i] =
			!lanes->ordinary.n && !lanes->protect.n && !vertex->node->deferral;
		chosen[vertex->lcore->index] |= !delivery.done[i];
	}
	weir_lcore_set_call(stage->graph->lcores, chosen, feed_channels, &delivery);
}
