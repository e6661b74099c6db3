/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node is one channel of one stage, or a piece of the plumbing that leads to
 * a stage: a ring's end, or a dispatcher. Edges join nodes of one lcore, and
 * that lcore alone touches them unless it is paused.
 *
 * Back pressure: a node takes a prefix of each burst. The edge keeps the rest
 * as its backlog, and has no room until that has left. Protected packets have a
 * lane of their own that is never refused, so they do not wait in a backlog.
 */
#pragma once

#include "dpdk_app/engine/lcore.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/stats.h"

struct weir_node;
struct weir_stage;

/* Protected packets that a ring, a tx or a loose end holds beyond its ordinary room. */
#define WEIR_PROTECTED_RESERVE 128

/* How many packets a node expects to take in each lane. It is advice, not a promise. */
struct weir_room {
	uint32_t ordinary, protect;
};

#define WEIR_ROOM_AMPLE 4096

/* Picks packets out of a node. `take` may also just look, and return false. */
struct weir_sieve {
	bool (*take)(struct weir_sieve *sieve, struct rte_mbuf *pkt);
};

/* A node's figures as of the last snapshot. */
struct weir_node_snapshot {
	struct weir_counters counters;
	uint64_t held_pkts; /* modulo 2^64: a ring's far end subtracts what its near end adds */
	uint64_t gauges[WEIR_STAGE_COUNTERS_MAX];
	const uint64_t *lease_pkts, *lease_bytes; /* WEIR_LEASES each, or NULL */
};

/* All are optional, except that a node with inputs has room, push and push_protected. */
struct weir_node_ops {
	size_t size; /* of the structure that begins with struct weir_node */

	/*
	 * Control thread. Nodes downstream are ready. `old` is the running node that
	 * this one will replace, or NULL; only its settings may be read.
	 */
	int (*init)(struct weir_node *node, const struct weir_node *old, struct weir_err *err);
	void (*release)(struct weir_node *node);

	/* Lcores paused. Finishes what is due, upstream last, before packets are moved. */
	void (*settle)(struct weir_node *node);
	/* Lcores paused. Takes over the state that init chose to keep. */
	void (*adopt)(struct weir_node *node, struct weir_node *old);
	/* Lcores paused. Shows the sieve every packet inside, oldest first within a key. */
	void (*extract)(struct weir_node *node, struct weir_sieve *sieve);

	struct weir_room (*room)(const struct weir_node *node);
	/* Returns how many it took. The burst may include protected packets. */
	unsigned (*push)(struct weir_node *node, const struct weir_burst *burst);
	void (*push_protected)(struct weir_node *node, const struct weir_burst *burst);
	/* Once a round. Returns when it next has work even if no packet comes, or WEIR_NEVER. */
	uint64_t (*poll)(struct weir_node *node);
	/* Fills in what the engine cannot see: packets inside, and gauges. */
	void (*snapshot)(struct weir_node *node, struct weir_node_snapshot *snapshot);
};

struct weir_edge {
	struct weir_node *to; /* NULL at a loose end */
	struct weir_pkt_list backlog;
	uint64_t pkts, bytes; /* all that was sent, the backlog included */
	struct {
		uint64_t pkts, bytes, backlog;
	} snapshot;
};

struct weir_node {
	const struct weir_node_ops *ops;
	struct weir_lcore *lcore;
	struct weir_graph *graph;
	struct weir_edge *outputs;
	unsigned n_outputs;
	bool waiting; /* an inbox or an input's backlog has packets, which go first */
	bool loose;   /* it cannot take packets until an output is connected */

	struct weir_edge **inputs;
	unsigned n_inputs, turn;
	/* Packets that a change of configuration or of leases moved here. */
	struct weir_pkt_list inbox, protected_inbox;

	struct weir_stage *stage; /* for plumbing, the stage that it leads to */
	unsigned channel;
	bool plumbing;
	uint64_t capacity_pkts; /* most that it holds inside; set by init */

	struct weir_counters counters; /* less in and out, which edges count except at ports */
	struct weir_node_snapshot snapshot;
};

/* The structure that begins with this node. */
#define weir_node_as(type, node) ((type *)(node))

/* Whether a burst sent now would be offered at once, or be the first to wait. */
static inline bool weir_edge_ready(const struct weir_edge *edge)
{
	return edge->to && !edge->backlog.n;
}

/* The room behind an edge, leaving its backlog aside. */
static inline struct weir_room weir_edge_room_behind(const struct weir_edge *edge)
{
	const struct weir_node *to = edge->to;
	struct weir_room room = { 0 };

	if (weir_unlikely(!to || to->loose))
		return room;
	room = to->ops->room(to);
	/* One of several inputs claims its turn by having a packet in its backlog. */
	if (weir_unlikely(to->n_inputs > 1) && !room.ordinary)
		room.ordinary = 1;
	return room;
}

static inline struct weir_room weir_edge_room(const struct weir_edge *edge)
{
	struct weir_room room = weir_edge_room_behind(edge);

	if (edge->backlog.n)
		room.ordinary = 0;
	return room;
}

/* For weir_edge_send: keeps what was not taken, but sends protected packets on. */
void weir_edge_hold(struct weir_edge *edge, const struct weir_burst *burst, unsigned taken);

/* Takes the whole burst. The edge must not be loose, and should be ready. */
static inline void weir_edge_send(struct weir_edge *edge, const struct weir_burst *burst)
{
	struct weir_node *to = edge->to;
	unsigned taken = 0;

	edge->pkts += burst->n;
	edge->bytes += burst->bytes;
	if (weir_likely(!to->waiting && !to->loose))
		taken = to->ops->push(to, burst);
	if (weir_unlikely(taken < burst->n))
		weir_edge_hold(edge, burst, taken);
}

/* The same for packets known to be protected. A backlog does not matter to them. */
void weir_edge_send_protected(struct weir_edge *edge, const struct weir_burst *burst);

/* The least room among a node's outputs: `room` for a node that holds nothing itself. */
struct weir_room weir_node_room_of_outputs(const struct weir_node *node);
bool weir_node_outputs_ready(const struct weir_node *node);

/* Offers a node the packets that wait for it, input by input in turn. */
void weir_node_serve_inputs(struct weir_node *node);

/* Counts, completes and frees 1 to WEIR_BURST_MAX packets. */
void weir_node_drop(struct weir_node *node, struct rte_mbuf **pkts, unsigned n,
		    enum weir_drop reason);

/* `extract` for one list. */
void weir_list_sift(struct weir_pkt_list *list, struct weir_sieve *sieve);

/* Lcores paused. Shows the sieve the packets that wait to enter a node, oldest first. */
void weir_node_extract_waiting(struct weir_node *node, struct weir_sieve *sieve);

/* The same, after those inside it. */
void weir_node_extract(struct weir_node *node, struct weir_sieve *sieve);

/* On the node's lcore, or while that is paused. */
void weir_node_snapshot(struct weir_node *node);
