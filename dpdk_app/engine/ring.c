/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An edge between two lcores. The far end empties the ring every round and
 * tells the near end how much room lies behind it. Packets in the ring count
 * against that room, so the ring never becomes a queue of its own, and a
 * protected packet is never stuck behind ordinary ones.
 */
#include "dpdk_app/engine/ring.h"

#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/memory.h"

#include <rte_ring.h>

/* Most ordinary packets between the two ends. */
#define RING_PKTS 512

/* What the far end publishes. Counts are of all packets since the ring was made. */
struct credit {
	_Atomic uint64_t limit; /* the near end may send until it has sent this many */
	_Atomic uint64_t taken;
	_Atomic uint32_t protected_room;
};

struct ring_out {
	struct weir_node node;
	struct rte_ring *ring;
	uint64_t taken;
	_Alignas(RTE_CACHE_LINE_SIZE) struct credit credit;
};

struct ring_in {
	struct weir_node node;
	struct ring_out *out;
	struct rte_ring *ring;
	uint64_t sent, last_protected; /* `sent` just after the last protected packet */
};

static void in_update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct ring_in *in = weir_node_as(struct ring_in, node);

	in->out = weir_node_as(struct ring_out, vertex->far_end->node);
	in->ring = in->out->ring;
}

static uint32_t ordinary_room(const struct ring_in *in)
{
	const uint64_t limit = atomic_load_explicit(&in->out->credit.limit, memory_order_relaxed);

	return limit > in->sent ? limit - in->sent : 0;
}

static struct weir_room in_room(const struct weir_node *node)
{
	const struct ring_in *in = weir_node_as(const struct ring_in, node);
	struct credit *credit = &in->out->credit;
	struct weir_room room = { .ordinary = ordinary_room(in) };

	/* Acquires from publish(): the figure then allows for the protected packets sent. */
	if (atomic_load_explicit(&credit->taken, memory_order_acquire) >= in->last_protected)
		room.protect = atomic_load_explicit(&credit->protected_room, memory_order_relaxed);
	return room;
}

static unsigned enqueue(struct ring_in *in, struct rte_mbuf **pkts, unsigned n)
{
	n = rte_ring_sp_enqueue_burst(in->ring, (void **)pkts, n, NULL);
	in->sent += n;
	return n;
}

static unsigned in_push(struct weir_node *node, const struct weir_burst *burst)
{
	struct ring_in *in = weir_node_as(struct ring_in, node);
	const uint32_t room = ordinary_room(in);

	return enqueue(in, burst->pkts, WEIR_MIN(burst->n, room));
}

static void in_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	struct ring_in *in = weir_node_as(struct ring_in, node);
	const unsigned n = enqueue(in, burst->pkts, burst->n);

	in->last_protected = in->sent;
	if (n < burst->n)
		weir_node_drop(node, burst->pkts + n, burst->n - n, WEIR_DROP_PROTECTED_FULL);
}

static uint64_t in_held(const struct weir_node *node)
{
	return weir_node_as(const struct ring_in, node)->sent;
}

const struct weir_node_ops weir_ring_in_ops = {
	.size = sizeof(struct ring_in),
	.input = { .push = in_push, .room = in_room, .push_protected = in_push_protected },
	.update = in_update,
	.held = in_held,
};

static int out_prepare(struct weir_vertex *vertex, struct weir_err *err)
{
	struct ring_out *out = weir_node_as(struct ring_out, vertex->node);

	vertex->capacity_pkts = RING_PKTS + WEIR_PROTECTED_RESERVE;
	if (!out->ring)
		out->ring = weir_ring_create(out->node.allocator, vertex->capacity_pkts,
					     sizeof(void *), true);
	return out->ring ? 0 : weir_fail(err, -ENOMEM, "out of memory");
}

static void out_release(struct weir_node *node)
{
	weir_free(node->allocator, weir_node_as(struct ring_out, node)->ring);
}

static void publish(struct ring_out *out)
{
	const struct weir_edge *edge = out->node.outputs;
	const struct weir_room room = weir_edge_room_behind(edge);
	const uint64_t limit = out->taken - edge->backlog.n + WEIR_MIN(room.ordinary, RING_PKTS);
	const uint32_t protected_room = WEIR_MIN(room.protect, WEIR_PROTECTED_RESERVE);
	struct credit *credit = &out->credit;

	/* A store would take the cache line from the other lcore. */
	if (limit == atomic_load_explicit(&credit->limit, memory_order_relaxed) &&
	    protected_room == atomic_load_explicit(&credit->protected_room, memory_order_relaxed) &&
	    out->taken == atomic_load_explicit(&credit->taken, memory_order_relaxed))
		return;
	atomic_store_explicit(&credit->limit, limit, memory_order_relaxed);
	atomic_store_explicit(&credit->protected_room, protected_room, memory_order_relaxed);
	atomic_store_explicit(&credit->taken, out->taken, memory_order_release);
}

static uint64_t out_poll(struct weir_node *node)
{
	struct ring_out *out = weir_node_as(struct ring_out, node);
	struct weir_lcore *lcore = node->lcore;
	unsigned n = WEIR_BURST_MAX;

	for (unsigned left = RING_PKTS / WEIR_BURST_MAX; left && n == WEIR_BURST_MAX; left--) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		struct weir_burst burst;

		/*
		 * Read the ring before the flag. If the flag is then clear, these packets
		 * were sent before the other lcore took its part of any snapshot that this
		 * one still owes.
		 */
		n = rte_ring_dequeue_burst_start(out->ring, (void **)pkts, WEIR_BURST_MAX, NULL);
		if (!n)
			break;
		if (atomic_load_explicit(&lcore->snapshot_due, memory_order_acquire)) {
			rte_ring_dequeue_finish(out->ring, 0);
			break;
		}
		rte_ring_dequeue_finish(out->ring, n);
		burst = weir_burst_of(pkts, n, false);
		out->taken += n;
		lcore->moved = true;
		lcore->live.in_pkts += n;
		lcore->live.in_bytes += burst.bytes;
		weir_edge_send(node->outputs, &burst);
	}
	publish(out);
	return WEIR_NEVER;
}

void weir_ring_flush(struct weir_node *node)
{
	struct ring_out *out = weir_node_as(struct ring_out, node);
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	struct weir_burst burst = { pkts, WEIR_BURST_MAX };

	/* One ring's worth is all that it held at the start, however fast it is refilled. */
	for (int left = RING_PKTS + WEIR_PROTECTED_RESERVE; left > 0 && burst.n == WEIR_BURST_MAX;
	     left -= WEIR_BURST_MAX) {
		burst.n = rte_ring_sc_dequeue_burst(out->ring, (void **)pkts, WEIR_BURST_MAX, NULL);
		out->taken += burst.n;
		weir_edge_hold(node->outputs, &burst, 0);
	}
}

static void out_unload(struct weir_node *node, struct weir_lanes *lanes)
{
	struct ring_out *out = weir_node_as(struct ring_out, node);
	void *pkt;

	while (out->ring && !rte_ring_sc_dequeue(out->ring, &pkt)) {
		weir_list_append(&lanes->ordinary, pkt);
		out->taken++;
	}
}

static uint64_t out_held(const struct weir_node *node)
{
	return -weir_node_as(const struct ring_out, node)->taken;
}

const struct weir_node_ops weir_ring_out_ops = {
	.size = sizeof(struct ring_out),
	.poll = out_poll,
	.prepare = out_prepare,
	.release = out_release,
	.held = out_held,
	.unload = out_unload,
};
