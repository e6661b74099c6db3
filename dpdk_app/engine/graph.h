/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A graph is one configuration made runnable. Its shape never changes: a change
 * builds a second graph beside the running one, and then, in one pause, moves
 * state and packets over.
 *
 * plan.c decides channels, queues and lcores, build.c makes the nodes, and
 * migrate.c does the moving.
 */
#pragma once

#include "config/config.h"
#include "core/placement/placement.h"
#include "dpdk_app/engine/crew.h"
#include "dpdk_app/engine/leases.h"
#include "dpdk_app/engine/node.h"
#include "dpdk_app/engine/protection.h"

#define WEIR_VALVE_ID_BITS 12
#define WEIR_VALVE_IDS (1U << WEIR_VALVE_ID_BITS)
/* Channels, ring ends and dispatchers together. */
#define WEIR_NODES_MAX 32768

struct weir_stage {
	const struct weir_stage_config *config;
	struct weir_stage_traits traits;
	uint64_t id;
	unsigned n_channels;
	struct weir_node **nodes;         /* by channel */
	struct weir_lease_table *region;  /* picks the channel, if the stage is replicated */
	struct weir_lease_table *outputs; /* balance: picks the output */
	const struct weir_place *place;

	unsigned first_queue;          /* tx */
	_Atomic uint64_t wire_free_ns; /* tx: the one wire that its channels share */
	/* tx: the channels take turns on it. A bit for each that waits, and the last to send. */
	_Atomic uint64_t wire_waiters;
	_Atomic unsigned wire_user;
	int shed_slot; /* shed; negative until registered */
	const volatile struct weir_shed_word *shed_word;
	struct weir_match *match; /* shed and branch; may be NULL */

	struct weir_counters base; /* counted by earlier graphs, or by XDP */

	/* Where its packets go if it is deleted, remembered across a `disconnect`. */
	uint64_t heir_id;
	int heir_port;

	/* Only while a change is made. */
	struct weir_stage *old, *next; /* itself in the other graph, if it is there */
	struct weir_pkt_list moving;
};

/* What the ports were, or would be, opened with. */
struct weir_port_plan {
	struct weir_port_wish wishes[WEIR_PORTS_MAX];
	struct weir_port_grant grants[WEIR_PORTS_MAX];
	struct weir_key_spec rss_keys[WEIR_PORTS_MAX];
};

struct weir_graph {
	const struct weir_engine_params *params;
	struct weir_protection protection;
	struct weir_keyer flow_keyer;
	struct weir_node **reply_valves;
	unsigned n_reply_valves;
	struct weir_node *valves[WEIR_VALVE_IDS]; /* by the id in a ticket */

	struct weir_config *config;
	struct weir_crew *crew;
	struct weir_port_plan ports;
	int order[WEIR_STAGES_MAX]; /* stage indices, upstream first */
	unsigned n_stages, n_nodes, n_tables, n_sites;
	struct weir_stage *stages;
	struct weir_place *places;
	struct weir_lease_table *tables;
	struct weir_site *sites;
	struct weir_node **nodes;    /* downstream first */
	struct weir_node **by_lcore; /* the same, grouped by lcore */
	struct weir_graph *old;      /* only while it is built: the graph that it will replace */
};

struct weir_graph_context {
	const struct weir_engine_params *params;
	struct weir_crew *crew;
	struct weir_allowance *allowances;
	struct weir_graph *running;         /* NULL for the first */
	const struct weir_port_plan *ports; /* NULL until they are open */
};

/* Plans and builds a graph for a copy of config. Changes nothing else. */
int weir_graph_create(const struct weir_graph_context *context, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_graph **graph,
		      struct weir_err *err);

/* Registers all the variables that shed stages name, or none. */
int weir_graph_register_variables(struct weir_graph *graph, struct weir_err *err);

/* Gives stages their channels, queues, lease tables and lcores. ports is NULL until they open. */
int weir_graph_plan(struct weir_graph *graph, const struct weir_port_plan *ports,
		    const struct weir_notes *notes, struct weir_err *err);

/* Part of the plan: solves placement for the channels that the stages have been given. */
int weir_graph_place(struct weir_graph *graph, const struct weir_notes *notes,
		     struct weir_err *err);

/* Makes and connects the nodes of a planned graph. */
int weir_graph_build(struct weir_graph *graph, struct weir_err *err);

/* While a change is made: the running node whose state this one may take over, or NULL. */
struct weir_node *weir_node_predecessor(const struct weir_node *node);

/* Lcores paused. Gives them this graph's nodes. */
void weir_graph_install(struct weir_graph *graph);

/* Frees the packets that it still holds too. Accepts NULL and half-built graphs. */
void weir_graph_destroy(struct weir_graph *graph);

/* The mbufs that can be in use at once: in the backlogs of edges, and in all. */
uint64_t weir_graph_backlog_pkts(const struct weir_graph *graph);
uint64_t weir_graph_mbufs(const struct weir_graph *graph);

/* Packets that left by a deleted stage's port during a change, or could not. */
struct weir_orphans {
	uint64_t sent, sent_bytes, dropped[WEIR_DROP_COUNT];
};

/* Lcores paused. Moves all state and packets of `old` to the graph built to replace it. */
void weir_graph_migrate(struct weir_graph *graph, struct weir_graph *old,
			struct weir_orphans *orphans);

/* Lcores paused. Changes a table's owners, and moves packets to their new channels. */
void weir_graph_move_leases(struct weir_graph *graph, struct weir_lease_table *table,
			    const uint8_t owner[WEIR_LEASES]);

/* The stage behind one of a stage's outputs, or NULL. */
static inline struct weir_stage *weir_stage_output(const struct weir_graph *graph,
						   const struct weir_stage *stage, unsigned output)
{
	const struct weir_stage_config *config = stage->config;

	if (output >= config->n_outputs || config->outputs[output] == WEIR_NONE)
		return NULL;
	return &graph->stages[config->outputs[output]];
}

/* The first tx that is reached by following first outputs, or NULL. */
const struct weir_stage *weir_stage_exit(const struct weir_graph *graph,
					 const struct weir_stage *stage);

/* A channel's part of a total. It is at least 1, since 0 would stop the channel for good. */
static inline uint32_t weir_node_share(const struct weir_node *node, uint32_t total)
{
	const unsigned n = node->stage->n_channels;

	return WEIR_MAX(total / n + (node->channel < total % n), 1U);
}
