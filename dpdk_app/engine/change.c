/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Puts a new graph in place of the running one.
 *
 * An updated pipeline is never paused: each lcore updates its own nodes between
 * two rounds. The lcores of a reshaped pipeline pause together, but only for as
 * long as it takes to swap pointers. The nodes and edges that the new graph does
 * not keep then belong to the control thread, which takes the packets out of them
 * and hands those to the new graph (transfer.h) while the lcores run.
 */
#include "dpdk_app/engine/counting.h"
#include "dpdk_app/engine/tickets.h"
#include "dpdk_app/engine/transfer.h"

#include <inttypes.h>

/* How long a deleted reliever's packets may hold up new ones, if no other takes them. */
#define ORPHAN_GRACE_NS (250 * WEIR_NS_PER_MS)

/* Stages that are due fewer packets than this get theirs first. */
#define SMALL_TRANSFER_PKTS 4096

struct change {
	struct weir_graph *graph, *old;
	bool forwarding;
	struct weir_stats *retired;
	const struct weir_notes *notes;

	bool paused[RTE_MAX_LCORE], updated[RTE_MAX_LCORE]; /* by index */
	/* What each paused lcore is to run; after the pause, what it ran before. */
	struct node_list {
		struct weir_node **nodes;
		unsigned n;
	} lists[RTE_MAX_LCORE];
};

/* These two are about vertices of the old graph. */
static bool loses_edges(const struct weir_vertex *vertex)
{
	return !vertex->stage->next || vertex->stage->next->change == WEIR_RESHAPED;
}

static bool loses_node(const struct weir_vertex *vertex)
{
	return loses_edges(vertex) &&
	       (vertex->plumbing || !vertex->stage->next || !vertex->stage->next->keeps_nodes);
}

static bool list_nodes(struct change *change)
{
	const struct weir_graph *graph = change->graph, *old = change->old;
	unsigned n_nodes[RTE_MAX_LCORE] = { 0 };

	for (unsigned i = 0; i < old->n_vertices; i++)
		change->paused[old->vertices[i]->lcore->index] |= loses_edges(old->vertices[i]);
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
		if (!loses_node(vertex))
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
		if (loses_edges(old->stages[i].vertices))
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

/* The packets of an old stage that are no longer in a running node or edge, oldest first. */
static struct weir_pkt_list gather(const struct weir_stage *stage)
{
	struct weir_pkt_list pkts = { 0 };

	for (struct weir_vertex *vertex = stage->vertices; vertex && loses_edges(vertex);
	     vertex = vertex->next_of_stage) {
		if (loses_node(vertex))
			weir_node_empty(vertex->node, &pkts);
		for (unsigned k = 0; k < vertex->wiring->n_inputs; k++)
			weir_list_join(&pkts, &vertex->wiring->inputs[k]->backlog);
	}
	return pkts;
}

/* With no stage left to take them, packets go straight to their port, regardless of rate. */
static void send_directly(const struct change *change, const struct weir_stage *deleted)
{
	struct weir_wire *wire = change->graph->params->wire;
	const uint64_t now_ns = weir_lcore_set_now_ns(change->graph->lcores);
	const int port = deleted->exit_port;
	const bool way_out = port != WEIR_NONE && !atomic_load(&wire->ports[port].link_down);
	const enum weir_drop reason = way_out ? WEIR_DROP_TX_ERROR : WEIR_DROP_LINK_DOWN;
	struct weir_pkt_list pkts = gather(deleted);
	uint64_t n_dropped = 0;

	while (pkts.n) {
		struct rte_mbuf *pkt = weir_list_pop(&pkts);
		const struct weir_pkt_cold cold = *weir_pkt_cold(pkt);
		const unsigned n_tickets = weir_pkt_meta(pkt)->n_tickets;
		const uint32_t bytes = weir_pkt_bytes(pkt);
		const bool sent = way_out && wire->ops->transmit(wire, port, 0, &pkt, 1, now_ns);

		if (sent) {
			change->retired->sent++;
			change->retired->sent_bytes += bytes;
		} else {
			n_dropped++;
			rte_pktmbuf_free(pkt);
		}
		weir_tickets_return(change->graph->datapath, NULL, cold.tickets, n_tickets,
				    sent ? WEIR_OUTCOME_SENT : WEIR_OUTCOME_DROPPED);
	}
	change->retired->dropped[reason] += n_dropped;
	if (n_dropped)
		weir_note(change->notes,
			  "%" PRIu64 " packets of a deleted stage had no way out, and count as %s",
			  n_dropped, weir_drop_name(reason));
}

static void mark_orphan(struct rte_mbuf *pkt, uint64_t deadline_ns, uint64_t max_age_ns)
{
	weir_pkt_meta(pkt)->flags |= WEIR_PKT_ORPHAN;
	weir_pkt_set_deadline(pkt, deadline_ns);
	if (max_age_ns)
		weir_pkt_set_deadline(pkt, weir_pkt_meta(pkt)->rx_ns + max_age_ns);
}

/* A deleted stage's packets count as input of the stage that they go to. */
static void inherit(const struct change *change, const struct weir_stage *deleted)
{
	struct weir_stage *successor = deleted->successor;
	struct weir_pkt_list pkts = gather(deleted);
	const uint64_t now_ns = weir_lcore_set_now_ns(change->graph->lcores);
	struct rte_mbuf *pkt = pkts.head;

	if (pkts.n && deleted->orphans)
		weir_note(change->notes,
			  "'%s' held %u packets, and no reliever is left on their path: those that "
			  "cannot leave within %s are dropped, and count as %s",
			  deleted->config->name, pkts.n, weir_time_format(ORPHAN_GRACE_NS).text,
			  weir_drop_name(WEIR_DROP_ORPHANED));
	successor->base.in_pkts += pkts.n;
	for (uint32_t left = pkts.n; left; left--, pkt = weir_pkt_cold(pkt)->next) {
		successor->base.in_bytes += weir_pkt_bytes(pkt);
		if (deleted->orphans)
			mark_orphan(pkt, now_ns + ORPHAN_GRACE_NS, deleted->traits.max_age_ns);
	}
	weir_list_join(&successor->moving, &pkts);
}

/* A stage's own packets are older than those that it inherits, and of those the later stage's. */
static void transfer_to(const struct change *change, struct weir_stage *stage)
{
	const struct weir_graph *old = change->old;

	if (stage->old)
		stage->moving = gather(stage->old);
	for (unsigned i = old->n_stages; i--;) {
		const struct weir_stage *deleted = &old->stages[old->order[i]];

		if (!deleted->next && deleted->successor == stage)
			inherit(change, deleted);
	}
	weir_stage_deliver(stage, change->forwarding);
}

static void transfer(const struct change *change)
{
	const struct weir_graph *graph = change->graph, *old = change->old;

	for (int large = 0; large <= 1; large++) {
		for (unsigned i = graph->n_stages; i--;) {
			struct weir_stage *stage = &graph->stages[graph->order[i]];

			if ((stage->n_moving >= SMALL_TRANSFER_PKTS) == large)
				transfer_to(change, stage);
		}
	}
	for (unsigned i = old->n_stages; i--;)
		if (!old->stages[old->order[i]].successor)
			send_directly(change, &old->stages[old->order[i]]);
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

static void commit(struct change *change)
{
	struct weir_graph *graph = change->graph, *old = change->old;

	want_issuers(old, false);
	want_issuers(graph, true);
	weir_lcore_set_pause(graph->lcores, change->paused, reshape, change);
	weir_lcore_set_call(graph->lcores, change->updated, update_own_nodes, graph);
	transfer(change);
	for (unsigned i = 0; i < graph->n_vertices; i++)
		weir_vertex_finish(graph->vertices[i]);

	for (unsigned i = 0; i < old->n_vertices; i++) {
		struct weir_vertex *vertex = old->vertices[i];

		weir_count_for_good(vertex, loses_node(vertex), loses_edges(vertex));
	}
	weir_count_inherit(old, change->retired);
}

int weir_graph_replace(struct weir_graph *graph, struct weir_graph *old, bool forwarding,
		       struct weir_stats *retired, const struct weir_notes *notes,
		       struct weir_err *err)
{
	struct change change = { graph, old, forwarding, retired, notes };
	struct weir_globals *globals = NULL;
	int ret = list_nodes(&change) ? create_globals(graph, &globals, err)
				      : weir_fail(err, -ENOMEM, "out of memory");

	/* A new variable cannot be taken back, so registering is the last thing that may fail. */
	if (ret || (ret = weir_lcore_set_check(graph->lcores, err)) ||
	    (ret = weir_graph_register_variables(graph, err))) {
		weir_globals_destroy(globals);
	} else {
		weir_globals_publish(graph->datapath, globals);
		commit(&change);
	}
	for (unsigned i = 0; i < graph->lcores->n; i++)
		weir_free(graph->lcores->lcores[i]->allocator, change.lists[i].nodes);
	return ret;
}
