/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A graph is one configuration, laid out on lcores. It belongs to the control
 * thread: what lcores run are its nodes, which a graph shares with the one before
 * it wherever a stage is the same. A change makes a second graph beside the
 * running one, in these steps, and only the last touches anything that runs:
 *
 *	plan.c, place.c   channels, queues, lease tables and lcores
 *	link_pace.c       the sinks that are paced by their link's speed
 *	diff.c            which stages are as before, updated or reshaped
 *	successor.c       where the packets of deleted stages go
 *	build.c           vertices, and the nodes and edges that are new
 *	change.c          puts it in place; handover.c moves the packets
 */
#pragma once

#include "config/config.h"
#include "core/placement/placement.h"
#include "dpdk_app/engine/lcore_set.h"
#include "dpdk_app/engine/selector.h"

/* Channels, ring ends and dispatchers together. */
#define WEIR_NODES_MAX 32768

/* Objects with `refs` are shared by the graphs that use them, and freed with the last. */

/* One version of a stage's options, and the tables built from them. It never changes. */
struct weir_settings {
	struct weir_rcu_head rcu;
	unsigned refs;
	struct weir_selector selector;
	uint64_t options[];
};

/* The memory that a stage's channels share. */
struct weir_shared {
	unsigned refs;
	const struct weir_allocator *allocator;
	size_t size;
	_Alignas(RTE_CACHE_LINE_SIZE) char bytes[];
};

/* A node's edges. */
struct weir_wiring {
	unsigned refs;
	const struct weir_allocator *allocator;
	unsigned n_inputs;
	struct weir_edge **inputs;
	struct weir_edge outputs[];
};

/* Arriving packets that wait at a node, until older ones have been moved there. */
struct weir_deferral {
	const struct weir_lease_set *leases; /* which packets wait */
	/* If the node must not push back: how many more may wait. Otherwise NULL. */
	_Atomic int64_t *spare_pkts;
	struct weir_lanes waiting;
	bool draining;
	unsigned n_new; /* since the last slice was drained */
};

#define WEIR_ANY_CHANNEL UINT32_MAX

/* A node's place in one graph. */
struct weir_vertex {
	const struct weir_node_ops *ops;
	struct weir_lcore *lcore;
	bool plumbing, loose;
	/*
	 * Plumbing belongs to the stage and channel that it leads to; a dispatcher to any channel.
	 */
	struct weir_stage *stage;
	unsigned channel;
	/* Whose packets it sends: its own stage and channel, unless it is plumbing. */
	const struct weir_stage *sender;
	unsigned sender_channel;
	struct weir_vertex *next_of_stage; /* downstream first */

	unsigned n_outputs, n_inputs;
	struct weir_vertex **outputs; /* NULL at a loose end */
	struct weir_vertex_input {
		struct weir_vertex *from;
		unsigned output;
	} * inputs;
	struct weir_vertex *far_end; /* of a ring */

	struct weir_node *node;
	struct weir_wiring *wiring;

	/* For `prepare` to read. */
	const struct weir_lease_set *leaving; /* `extract` will be asked for these, or NULL */
	uint64_t expected_pkts;               /* it may have to hold this many, after a move */
	/* For `prepare` to set. */
	uint64_t capacity_pkts; /* most that the node holds inside */
	struct weir_issuer *issuer;
	void *prepared;

	bool pending; /* prepared, and not yet discarded */
	struct weir_deferral deferral;
};

/* How a stage differs from the graph before. All stages of one pipeline are alike in this. */
enum weir_change {
	WEIR_UNCHANGED,
	WEIR_UPDATED,  /* in options, which lcores take over between rounds */
	WEIR_RESHAPED, /* in stages, edges, channels, lcores or ports, for which lcores pause */
};

struct weir_stage {
	struct weir_graph *graph;
	const struct weir_stage_config *config;
	struct weir_stage_traits traits;
	uint64_t id;
	unsigned n_channels;
	struct weir_vertex **channels;
	struct weir_vertex *vertices;     /* those and its plumbing, as a list */
	struct weir_lease_table *region;  /* picks the channel, if the stage is replicated */
	struct weir_lease_table *outputs; /* picks the output, if it has a lease key */
	const struct weir_place *place;
	unsigned first_queue; /* of a sink */
	struct {
		uint64_t pace_bps; /* of a sink's port, if any sink there is paced by the link */
		unsigned first_seat, n_seats; /* zero unless this one is */
	} link;

	struct weir_settings *settings;
	struct weir_shared *shared;
	struct weir_planner *planner; /* if it triages */
	int variable_slot;            /* negative until registered */
	const volatile struct weir_shed_word *variable;

	struct weir_counters base; /* counted by nodes and edges that are gone, or by XDP */

	/* The path of its packets, remembered across a `disconnect`. Ports may be WEIR_NONE. */
	uint64_t next_id;
	int source_port, exit_port;
	/* If it gates: a bit for each stage that may hold packets with its tickets. */
	uint64_t ticket_holders[WEIR_STAGES_MAX / 64];

	/* While it replaces a running graph. */
	struct weir_stage *old; /* itself in that graph, or NULL */
	enum weir_change change;
	bool keeps_nodes;
	bool voids_tickets; /* some that are out may now be upstream, and never come back */
	uint64_t n_moving;
	struct weir_pkt_list moving; /* on their way to its channels, oldest first */
	_Atomic int64_t spare_pkts;  /* for its deferrals */

	/* While it is being replaced. */
	struct weir_stage *next;      /* itself in the new graph, or NULL */
	struct weir_stage *successor; /* where its packets go: `next`, if there is that; or NULL */
	bool orphans;                 /* they are a backlog that no reliever will take */
	uint32_t n_handed_over;       /* to the successor, if it is deleted */
};

/* What the ports were, or would be, opened with. */
struct weir_port_plan {
	struct weir_port_wish wishes[WEIR_PORTS_MAX];
	struct weir_port_grant grants[WEIR_PORTS_MAX];
	struct weir_key_spec rss_keys[WEIR_PORTS_MAX];
};

struct weir_graph {
	struct weir_datapath *datapath;
	const struct weir_engine_params *params;
	struct weir_lcore_set *lcores;
	struct weir_config *config;
	struct weir_port_plan ports;
	struct weir_speeds speeds[WEIR_PORTS_MAX]; /* as they were when it was made */
	int order[WEIR_STAGES_MAX];                /* stage indices, upstream first */
	unsigned n_stages, n_vertices, n_tables, n_sites;
	struct weir_stage *stages;
	struct weir_place *places;
	struct weir_lease_table **tables;
	struct weir_site *sites;
	struct weir_vertex **vertices; /* downstream first */
	struct weir_graph *old;        /* only while it is built: the graph that it will replace */
};

struct weir_graph_context {
	struct weir_datapath *datapath;
	struct weir_lcore_set *lcores;
	struct weir_graph *running;         /* NULL for the first */
	const struct weir_port_plan *ports; /* NULL until they are open */
};

/* The running one. In engine.c. */
const struct weir_graph *weir_engine_graph(const struct weir_engine *engine);

/* Makes a graph for a copy of config, ready to replace the running one. */
int weir_graph_create(const struct weir_graph_context *context, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_graph **graph,
		      struct weir_err *err);

/* Frees the packets in nodes that no other graph has. Accepts NULL and half-built graphs. */
void weir_graph_destroy(struct weir_graph *graph);

/* The steps of weir_graph_create. ports is NULL until they are open. */
int weir_graph_plan(struct weir_graph *graph, const struct weir_port_plan *ports,
		    const struct weir_notes *notes, struct weir_err *err);
int weir_graph_place(struct weir_graph *graph, const struct weir_notes *notes,
		     struct weir_err *err);
void weir_graph_pace_links(struct weir_graph *graph);
void weir_graph_diff(struct weir_graph *graph, bool ports_are_open);
void weir_graph_choose_successors(struct weir_graph *graph);
int weir_graph_build(struct weir_graph *graph, struct weir_err *err);

/* Whether a port's speed has changed since the graph was made. */
bool weir_graph_speeds_are_stale(const struct weir_graph *graph);

/* Registers all the shed variables that its stages name, or none. */
int weir_graph_register_variables(struct weir_graph *graph, struct weir_err *err);

/*
 * Has the lcores run this graph in place of the old one, which is then empty.
 * What deleted stages counted is added to `retired`. A refusal changes nothing.
 */
int weir_graph_replace(struct weir_graph *graph, struct weir_graph *old, bool forwarding,
		       struct weir_stats *retired, const struct weir_notes *notes,
		       struct weir_err *err);

/* Changes a table's owners, and moves packets to their new channels. Needs a fresh snapshot. */
int weir_graph_move_leases(struct weir_graph *graph, struct weir_lease_table *table,
			   const uint8_t owner[WEIR_LEASES], bool forwarding, struct weir_err *err);

/* The mbufs that can be in use at once: in the backlogs of edges, and in all. */
uint64_t weir_graph_backlog_pkts(const struct weir_graph *graph);
uint64_t weir_graph_mbufs(const struct weir_graph *graph);

struct weir_lcore *weir_graph_lcore(const struct weir_graph *graph, unsigned id);

/* NULL if it has no stage with this id. */
const struct weir_stage *weir_graph_stage(const struct weir_graph *graph, uint64_t id);

static inline unsigned weir_stage_index(const struct weir_stage *stage)
{
	return stage - stage->graph->stages;
}

/* The stage behind one of a stage's outputs, or NULL. */
static inline struct weir_stage *weir_stage_output(const struct weir_stage *stage, unsigned output)
{
	const struct weir_stage_config *config = stage->config;

	if (output >= config->n_outputs || config->outputs[output] == WEIR_NONE)
		return NULL;
	return &stage->graph->stages[config->outputs[output]];
}

/* The stage behind its first output that is connected, or NULL. */
struct weir_stage *weir_stage_first_output(const struct weir_stage *stage);

/* The sink that is reached by following first outputs, or NULL. Accepts NULL. */
const struct weir_stage *weir_stage_exit(const struct weir_stage *stage);

/* That of its exit, by which its own rates count bytes. */
struct weir_framing weir_stage_framing(const struct weir_stage *stage);

/* Over its channels: the most that it holds, and what it held at the last snapshot. */
uint64_t weir_stage_capacity(const struct weir_stage *stage);
uint64_t weir_stage_held(const struct weir_stage *stage);

/* For a vertex of a graph that is being replaced: what the new graph does not take over. */
static inline bool weir_vertex_loses_edges(const struct weir_vertex *vertex)
{
	return !vertex->stage->next || vertex->stage->next->change == WEIR_RESHAPED;
}

static inline bool weir_vertex_loses_node(const struct weir_vertex *vertex)
{
	return weir_vertex_loses_edges(vertex) &&
	       (vertex->plumbing || !vertex->stage->next || !vertex->stage->next->keeps_nodes);
}

/* The options that the vertex's node has, or is about to get. */
static inline const void *weir_vertex_options(const struct weir_vertex *vertex)
{
	return vertex->stage->settings->options;
}

/* A channel's part of a total. It is at least 1, since 0 would stop the channel for good. */
static inline uint32_t weir_vertex_share(const struct weir_vertex *vertex, uint32_t total)
{
	const unsigned n = vertex->stage->n_channels;

	return WEIR_MAX(total / n + (vertex->channel < total % n), 1U);
}

/*
 * Whether its edge is by key: it has a queue for each key, and alone feeds a node
 * that limits the same keys. A key without room then waits in its own queue, and
 * holds up no other.
 */
bool weir_vertex_sends_by_key(const struct weir_vertex *vertex);

/* Whether it is one of several channels that feed one sink, and could each keep that busy alone. */
bool weir_vertex_shares_a_wire(const struct weir_vertex *vertex);

/* A node is set up or changed by these three, in this order. Only `update` is for its lcore. */
int weir_vertex_prepare(struct weir_vertex *vertex, struct weir_err *err);
void weir_vertex_update(struct weir_vertex *vertex);
/* Waits until the node has caught up, and discards what is left. Does nothing unless pending. */
void weir_vertex_finish(struct weir_vertex *vertex);

/* In place of the last two, after a refusal. */
void weir_vertex_discard(struct weir_vertex *vertex);

/* Has the vertex's lcore make a call, and waits for it. */
void weir_vertex_call(const struct weir_vertex *vertex, weir_call_fn *call, void *arg);

/* Appends all that is in a node to a list, oldest first. No lcore may have the node. */
void weir_node_empty(struct weir_node *node, struct weir_pkt_list *pkts);
