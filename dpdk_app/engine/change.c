/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Puts a new graph in place of the running one.
 *
 * An updated pipeline is never paused: each lcore updates its own nodes between
 * two rounds. The lcores of a reshaped pipeline pause together, but only for as
 * long as it takes to swap pointers. The nodes and edges that the new graph does
 * not keep then belong to the control thread, which takes the packets out of them
 * and hands those to the new graph (handover.c) while the lcores run.
 */
#include "dpdk_app/engine/counting.h"
#include "dpdk_app/engine/handover.h"
#include "dpdk_app/engine/tickets.h"
#include "dpdk_app/engine/transfer.h"

struct change {
	struct weir_graph *graph, *old;
	bool paused[RTE_MAX_LCORE], updated[RTE_MAX_LCORE]; /* by index */
	/* What each paused lcore is to run; after the pause, what it ran before. */
	struct node_list {
		struct weir_node **nodes;
		unsigned n;
	} lists[RTE_MAX_LCORE];
};

static bool list_nodes(struct change *change)
{
	const struct weir_graph *graph = change->graph, *old = change->old;
	unsigned n_nodes[RTE_MAX_LCORE] = { 0 };

	for (unsigned i = 0; i < old->n_vertices; i++)
		change->paused[old->vertices[i]->lcore->index] |=
			weir_vertex_loses_edges(old->vertices[i]);
	for (unsigned i = 0; i < graph->n_vertices; i++) {
		const struct weir_vertex *vertex = graph->vertices[i];

		change->paused[vertex->lcore->index] |= vertex->stage->change == WEIR_RESHAPED;
		change->updated[vertex->lcore->index] |= vertex->stage->change == WEIR_UPDATED;
		n_nodes[vertex->lcore->index]++;
	}
	for (unsigned i = 0; i < graph->lcores->n; i++)
		if (change->paused[i] &&
		    !(change->lists[i].nodes = weir_alloc(graph->lcores->lcores[i]->allocator,
							  n_nodes[i] * sizeof(struct weir_node *))))
			return false;
	for (unsigned i = 0; i < graph->n_vertices; i++) {
		struct node_list *list = &change->lists[graph->vertices[i]->lcore->index];

		if (list->nodes)
			list->nodes[list->n++] = graph->vertices[i]->node;
	}
	return true;
}

/* Lcores paused. Counts what will have to move, and takes from the lcores what is not kept. */
static void take_out(struct weir_stage *stage)
{
	uint64_t n_pkts = 0;

	for (struct weir_vertex *vertex = stage->vertices; vertex; vertex = vertex->next_of_stage) {
		for (unsigned k = 0; k < vertex->wiring->n_inputs; k++)
			n_pkts += vertex->wiring->inputs[k]->backlog.n;
		if (!weir_vertex_loses_node(vertex))
			continue;
		n_pkts += weir_node_held(vertex->node);
		weir_node_set_issuer(vertex->node, NULL);
		vertex->node->lcore = NULL;
	}
	if (stage->successor)
		stage->successor->n_moving += n_pkts;
}

/* Lcores paused. */
static void put_in(struct weir_vertex *vertex)
{
	struct weir_node *node = vertex->node;

	node->lcore = vertex->lcore;
	node->outputs = vertex->wiring->outputs;
	node->n_outputs = vertex->n_outputs;
	node->inputs = vertex->wiring->inputs;
	node->n_inputs = vertex->n_inputs;
	node->turn = 0;
	node->loose = vertex->loose;
	weir_vertex_update(vertex);
}

/* Lcores paused. A reliever lets as many wait as it will have room for. */
static void defer_arrivals(struct weir_stage *stage)
{
	const uint64_t capacity = weir_stage_capacity(stage);
	const uint64_t held = stage->n_moving + (stage->keeps_nodes ? weir_stage_held(stage) : 0);

	stage->spare_pkts =
		(int64_t)(WEIR_DEFER_RESERVE_PKTS + capacity - WEIR_MIN(held, capacity));
	for (unsigned i = 0; i < stage->n_channels; i++)
		weir_vertex_defer(stage->channels[i], NULL,
				  stage->traits.absorbs ? &stage->spare_pkts : NULL);
}

/* Lcores paused. Nothing in here depends on how many packets are held. */
static void reshape(void *arg)
{
	struct change *change = arg;
	const struct weir_graph *graph = change->graph, *old = change->old;

	for (unsigned i = 0; i < old->n_stages; i++)
		if (weir_vertex_loses_edges(old->stages[i].vertices))
			take_out(&old->stages[i]);
	for (unsigned i = 0; i < graph->n_vertices; i++)
		if (graph->vertices[i]->stage->change == WEIR_RESHAPED)
			put_in(graph->vertices[i]);
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].n_moving && graph->stages[i].change == WEIR_RESHAPED)
			defer_arrivals(&graph->stages[i]);
	for (unsigned i = 0; i < graph->lcores->n; i++) {
		struct weir_lcore *lcore = graph->lcores->lcores[i];
		const struct node_list list = change->lists[i];

		if (!change->paused[i])
			continue;
		change->lists[i].nodes = lcore->nodes;
		lcore->nodes = list.nodes;
		lcore->n_nodes = list.n;
	}
}

static bool update_own_nodes(struct weir_lcore *lcore, void *arg)
{
	const struct weir_graph *graph = arg;

	for (unsigned i = 0; i < graph->n_vertices; i++)
		if (graph->vertices[i]->lcore == lcore &&
		    graph->vertices[i]->stage->change == WEIR_UPDATED)
			weir_vertex_update(graph->vertices[i]);
	return true;
}

static int create_globals(const struct weir_graph *graph, struct weir_globals **globals,
			  struct weir_err *err)
{
	struct weir_issuer *listeners[WEIR_ISSUER_IDS];
	unsigned n = 0;

	for (unsigned i = 0; i < graph->n_vertices; i++)
		if (graph->vertices[i]->issuer && graph->vertices[i]->issuer->replies)
			listeners[n++] = graph->vertices[i]->issuer;
	return weir_globals_create(graph->datapath, graph->config, listeners, n, globals, err);
}

static void want_issuers(const struct weir_graph *graph, bool wanted)
{
	for (unsigned i = 0; i < graph->n_vertices; i++)
		if (graph->vertices[i]->issuer)
			graph->vertices[i]->issuer->wanted = wanted;
}

static void commit(struct change *change, const struct weir_handover *handover)
{
	struct weir_graph *graph = change->graph, *old = change->old;

	want_issuers(old, false);
	want_issuers(graph, true);
	weir_lcore_set_pause(graph->lcores, change->paused, reshape, change);
	weir_lcore_set_call(graph->lcores, change->updated, update_own_nodes, graph);
	weir_hand_over(handover);
	for (unsigned i = 0; i < graph->n_vertices; i++)
		weir_vertex_finish(graph->vertices[i]);

	for (unsigned i = 0; i < old->n_vertices; i++) {
		struct weir_vertex *vertex = old->vertices[i];

		weir_count_for_good(vertex, weir_vertex_loses_node(vertex),
				    weir_vertex_loses_edges(vertex));
	}
	weir_count_inherit(old, handover->retired);
}

int weir_graph_replace(struct weir_graph *graph, struct weir_graph *old, bool forwarding,
		       struct weir_stats *retired, const struct weir_notes *notes,
		       struct weir_err *err)
{
	struct change change = { graph, old };
	struct weir_globals *globals = NULL;
	int ret = list_nodes(&change) ? create_globals(graph, &globals, err)
				      : weir_fail(err, -ENOMEM, "out of memory");

	/* A new variable cannot be taken back, so registering is the last thing that may fail. */
	if (ret || (ret = weir_lcore_set_check(graph->lcores, err)) ||
	    (ret = weir_graph_register_variables(graph, err))) {
		weir_globals_destroy(globals);
	} else {
		weir_globals_publish(graph->datapath, globals);
		commit(&change, &(struct weir_handover){ graph, old, forwarding, retired, notes });
	}
	for (unsigned i = 0; i < graph->lcores->n; i++)
		weir_free(graph->lcores->lcores[i]->allocator, change.lists[i].nodes);
	return ret;
}
