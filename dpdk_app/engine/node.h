/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node is one channel of one stage, or a piece of the plumbing that leads to
 * a stage: a ring's end, or a dispatcher. Edges join nodes of one lcore, and
 * that lcore alone touches them unless it is paused. A stage keeps its nodes,
 * with all their state, for as long as its channels stay the same.
 *
 * Back pressure: a node takes a prefix of each burst. The edge keeps the rest
 * as its backlog, and has no room until that has left. Protected packets have a
 * lane of their own that is never refused, so they do not wait in a backlog.
 */
#pragma once

#include "dpdk_app/engine/lcore.h"
#include "dpdk_app/engine/leases.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/stats.h"
#include "dpdk_app/engine/tap.h"

struct weir_deferral;
struct weir_selector;
struct weir_shed_word;
struct weir_vertex;

/* Protected packets that a ring, a tx or a loose end holds beyond its ordinary room. */
#define WEIR_PROTECTED_RESERVE 128

/* How many packets a node expects to take in each lane. It is advice, not a promise. */
struct weir_room {
	uint32_t ordinary, protect;
};

#define WEIR_ROOM_AMPLE 4096

/* Packets that wait in the two lanes, each oldest first. */
struct weir_lanes {
	struct weir_pkt_list ordinary, protect;
};

/* Collects the packets of some leases, or all packets, from wherever they are held. */
struct weir_extraction {
	const struct weir_lease_set *leases;
	struct weir_pkt_list taken;
};

static inline bool weir_extraction_take(struct weir_extraction *extraction, struct rte_mbuf *pkt)
{
	if (!weir_lease_set_has(extraction->leases, pkt))
		return false;
	weir_list_append(&extraction->taken, pkt);
	return true;
}

/* A node's figures as of the last snapshot. */
struct weir_node_snapshot {
	struct weir_counters counters;
	uint64_t held_pkts;
	uint64_t gauges[WEIR_STAGE_COUNTERS_MAX];
	const uint64_t *lease_pkts, *lease_bytes; /* WEIR_LEASES each, or NULL */
};

/* How a node takes packets. Only `push` is required. */
struct weir_input_ops {
	/* Returns how many it took. The burst may include protected packets. */
	unsigned (*push)(struct weir_node *node, const struct weir_burst *burst);
	/* By default, the least room among its outputs. */
	struct weir_room (*room)(const struct weir_node *node);
	/* By default they go straight to the first output. */
	void (*push_protected)(struct weir_node *node, const struct weir_burst *burst);

	/* Takes the prefix that can leave weir at once, and so needs no tickets. */
	unsigned (*send_now)(struct weir_node *node, const struct weir_burst *burst);
	/* How many packets that is expected to be, where a rate limits it; otherwise 0. */
	uint32_t (*room_now)(const struct weir_node *node);
};

/* All are optional. They run on the node's lcore unless it says otherwise. */
struct weir_node_ops {
	size_t size; /* of the zeroed structure that begins with struct weir_node */
	/* Control thread. Bytes of zeroed memory for `shared`; a new size brings new memory. */
	size_t (*shared_size)(const void *options);

	struct weir_input_ops input;
	/* Once a round. Returns when it next has work even if no packet comes, or WEIR_NEVER. */
	uint64_t (*poll)(struct weir_node *node);

	/*
	 * A node is set up, and later changed, in these steps. They also run when only
	 * a neighbour has changed, so they keep whatever state they can.
	 */
	size_t prepared_size; /* of the zeroed memory at vertex->prepared */
	/*
	 * Control thread. Does all that is slow or can fail, and sets the vertex's
	 * capacity_pkts. Of the node it may read only what `update` writes.
	 */
	int (*prepare)(struct weir_vertex *vertex, struct weir_err *err);
	/* Puts that to use. The control thread waits, so the graph may be read. */
	void (*update)(struct weir_node *node, const struct weir_vertex *vertex);
	/* After that, once a round until it returns true: a slice of any longer work. */
	bool (*catch_up)(struct weir_node *node);
	/* Control thread. Frees what is left in vertex->prepared, also after a refusal. */
	void (*discard)(struct weir_vertex *vertex);
	/* Control thread. The node is empty, and no lcore has it any more. */
	void (*release)(struct weir_node *node);

	/*
	 * For a node that holds packets. The last two also run on the control thread,
	 * with node->lcore NULL, to empty a node that no lcore has any more.
	 */
	uint64_t (*held)(const struct weir_node *node);
	/* Appends its FIFOs to the lanes, without walking them. */
	void (*unload)(struct weir_node *node, struct weir_lanes *lanes);
	/* Offers a slice of all others, oldest first within a key. True after the last. */
	bool (*extract)(struct weir_node *node, struct weir_extraction *extraction);

	/* For the two ends of an edge by key; see weir_vertex_sends_by_key. */
	bool (*blocks)(const struct weir_node *node, struct rte_mbuf *pkt);
	void (*resume)(struct weir_node *node, const struct weir_key *key);

	/* Fills in the gauges, and the load of leases. */
	void (*snapshot)(struct weir_node *node, struct weir_node_snapshot *snapshot);
};

struct weir_edge {
	struct weir_node *from, *to; /* to is NULL at a loose end */
	struct weir_pkt_list backlog;
	uint64_t pkts, bytes; /* all that was sent, the backlog included */
	struct {
		uint64_t pkts, bytes, backlog;
	} snapshot;
};

struct weir_node {
	struct weir_input_ops input; /* what edges call: own_input, unless packets are deferred */
	struct weir_lcore *lcore;
	struct weir_edge *outputs;
	unsigned n_outputs;
	bool waiting;     /* an inbox or an input's backlog has packets, which go first */
	bool loose;       /* it cannot take packets until an output is connected */
	bool catching_up; /* with an update */
	bool inputs_wait; /* for older packets that are on their way into the inbox */

	/* Its stage's. They change only between rounds. */
	const void *options;
	const struct weir_selector *selector;           /* compiled from the traits, or NULL */
	const volatile struct weir_shed_word *variable; /* named by the traits, or NULL */
	void *shared;                                   /* with its other channels */

	const struct weir_node_ops *ops;
	struct weir_input_ops own_input; /* from ops, with the defaults filled in */
	struct weir_edge **inputs;
	unsigned n_inputs, turn;
	/*
	 * Packets that a change moved here, and for which it had no room. They go before any input.
	 */
	struct weir_lanes inbox;
	struct weir_deferral *deferral;
	struct weir_issuer *issuer; /* see tickets.h */

	uint64_t stage_id; /* plumbing has that of the stage that it leads to */
	bool plumbing;
	unsigned channel, n_channels;
	struct weir_datapath *datapath;
	const struct weir_allocator *allocator; /* of the node, and of all that it owns */
	unsigned refs;                          /* control thread: graphs that use it */

	struct weir_counters counters; /* less in and out, which edges count except at ports */
	struct weir_node_snapshot snapshot;
};

/* The structure that begins with this node. */
#define weir_node_as(type, node) ((type *)(node))

/* The packet's protected protocol, or 0. */
WEIR_INLINE enum weir_protect weir_node_classify(const struct weir_node *node, struct rte_mbuf *pkt)
{
	return weir_classify(&node->lcore->globals->protection, pkt, node->lcore->now_ns);
}

/* Those among some scanned packets that are not protected. */
WEIR_INLINE uint64_t weir_node_ordinary(const struct weir_node *node, const struct weir_scan *scan,
					struct rte_mbuf *const *pkts, uint64_t among)
{
	for (uint64_t left = among & ~scan->ordinary; left; left &= left - 1)
		if (weir_node_classify(node, pkts[__builtin_ctzll(left)]))
			among &= ~(left & -left);
	return among;
}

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
	room = to->input.room(to);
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

/* As their namesakes in tap.h, for a burst that leaves one stage and enters the next. */
void weir_edge_taps_look(const struct weir_edge *edge, const struct weir_burst *burst);
void weir_edge_taps_keep(const struct weir_edge *edge, unsigned n);

static inline void weir_edge_count(struct weir_edge *edge, const struct weir_burst *burst)
{
	edge->pkts += burst->n;
	edge->bytes += burst->bytes;
	if (weir_unlikely(edge->from->lcore->taps)) {
		weir_edge_taps_look(edge, burst);
		weir_edge_taps_keep(edge, burst->n);
	}
}

/* For weir_edge_send: keeps what was not taken, but sends protected packets on. */
void weir_edge_hold(struct weir_edge *edge, const struct weir_burst *burst, unsigned taken);

/* Takes the whole burst. The edge must not be loose, and should be ready. */
static inline void weir_edge_send(struct weir_edge *edge, const struct weir_burst *burst)
{
	struct weir_node *to = edge->to;
	unsigned taken = 0;

	weir_edge_count(edge, burst);
	if (weir_likely(!to->waiting && !to->loose))
		taken = to->input.push(to, burst);
	if (weir_unlikely(taken < burst->n))
		weir_edge_hold(edge, burst, taken);
}

/* The same for packets known to be protected. A backlog does not matter to them. */
void weir_edge_send_protected(struct weir_edge *edge, const struct weir_burst *burst);

/* Whether the next two may be called. The edge must not be loose. */
static inline bool weir_edge_can_send_now(const struct weir_edge *edge)
{
	return edge->to->input.send_now && !edge->to->waiting;
}

static inline uint32_t weir_edge_room_now(const struct weir_edge *edge)
{
	return edge->to->input.room_now(edge->to);
}

/* Sends the prefix that can leave weir at once, and returns the rest. */
static inline struct weir_burst weir_edge_send_now(struct weir_edge *edge,
						   const struct weir_burst *burst)
{
	const bool tapped = edge->from->lcore->taps;
	struct weir_burst rest;

	if (weir_unlikely(tapped))
		weir_edge_taps_look(edge, burst);
	rest = weir_burst_after(burst, edge->to->input.send_now(edge->to, burst));
	if (weir_unlikely(tapped))
		weir_edge_taps_keep(edge, burst->n - rest.n);
	edge->pkts += burst->n - rest.n;
	edge->bytes += burst->bytes - rest.bytes;
	return rest;
}

/* On an edge by key: whether the receiver has no room for this packet's key. */
static inline bool weir_edge_blocks(const struct weir_edge *edge, struct rte_mbuf *pkt)
{
	return edge->to->ops->blocks(edge->to, pkt);
}

/* On an edge by key: tells the sender that a key has room again. */
static inline void weir_edge_resume(const struct weir_edge *edge, const struct weir_key *key)
{
	edge->from->ops->resume(edge->from, key);
}

/* The `room` of a transparent stage. */
struct weir_room weir_node_room_of_output(const struct weir_node *node);

bool weir_node_outputs_ready(const struct weir_node *node);

/* Gives a zeroed node its operations. */
void weir_node_set_ops(struct weir_node *node, const struct weir_node_ops *ops);

/*
 * Pushes packets that a change has moved, up to `most` of them, for as long as the
 * node has room. False if it ran out of room.
 */
bool weir_node_offer_moved(struct weir_node *node, struct weir_pkt_list *list, unsigned most);

/*
 * Offers a node the packets that wait for it: its inbox, and then input by input
 * in turn. Returns as `poll` does.
 */
uint64_t weir_node_serve_inputs(struct weir_node *node);

/* Counts, completes and frees 1 to WEIR_BURST_MAX packets. */
void weir_node_drop(struct weir_node *node, struct rte_mbuf **pkts, unsigned n,
		    enum weir_drop reason);

/* The same for the chosen packets of a burst, whose others close up in order. Some are chosen. */
void weir_node_drop_chosen(struct weir_node *node, struct weir_burst *burst, uint64_t chosen,
			   enum weir_drop reason);

/* The same for the first n of a list, n being at most its length. */
void weir_node_drop_from(struct weir_node *node, struct weir_pkt_list *list, unsigned n,
			 enum weir_drop reason);

/* Inside it and in its inbox. Modulo 2^64: a ring's far end subtracts what its near end adds. */
uint64_t weir_node_held(const struct weir_node *node);

/* On the node's lcore, or when no lcore has it. */
void weir_node_snapshot(struct weir_node *node);
void weir_edge_snapshot(struct weir_edge *edge);
