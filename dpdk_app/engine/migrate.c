/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves packets while the lcores are paused. It always goes the same way:
 * packets are gathered by the stage that they are in or are about to enter,
 * downstream first and so oldest first, and are then dealt to the inboxes of
 * that stage's channels. An inbox is served before any input, which keeps the
 * order within each key.
 */
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/tickets.h"

struct gatherer {
	struct weir_sieve sieve;
	const struct weir_node *node;
};

static bool take_all(struct weir_sieve *sieve, struct rte_mbuf *pkt)
{
	weir_list_append(&((struct gatherer *)sieve)->node->stage->moving, pkt);
	return true;
}

static unsigned channel_of(const struct weir_stage *stage, const struct rte_mbuf *pkt)
{
	return stage->region ? stage->region->owner[weir_lease_of(stage->region, pkt)] : 0;
}

static bool take_misplaced(struct weir_sieve *sieve, struct rte_mbuf *pkt)
{
	const struct weir_node *node = ((struct gatherer *)sieve)->node;

	return channel_of(node->stage, pkt) != node->channel && take_all(sieve, pkt);
}

static void deal(struct weir_stage *stage)
{
	while (stage->moving.n) {
		struct rte_mbuf *pkt = weir_list_pop(&stage->moving);
		struct weir_node *node = stage->nodes[channel_of(stage, pkt)];
		const bool protect =
			weir_classify(&node->graph->protection, pkt, node->lcore->now_ns);

		weir_list_append(protect ? &node->protected_inbox : &node->inbox, pkt);
		node->waiting = true;
	}
}

void weir_graph_move_leases(struct weir_graph *graph, struct weir_lease_table *table,
			    const uint8_t owner[WEIR_LEASES])
{
	bool affected[WEIR_STAGES_MAX] = { false };

	memcpy(table->owner, owner, WEIR_LEASES);
	/* Packets on their way out of the region count too: the new channel could overtake them. */
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage_config *config = graph->stages[i].config;

		if (graph->stages[i].region != table)
			continue;
		affected[i] = true;
		for (unsigned k = 0; k < config->n_outputs; k++)
			if (config->outputs[k] != WEIR_NONE)
				affected[config->outputs[k]] = true;
	}
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		struct weir_node *node = graph->nodes[i];
		struct gatherer all = { { take_all }, node },
				misplaced = { { take_misplaced }, node };

		if (!affected[node->stage - graph->stages])
			continue;
		if (node->ops->extract && (node->plumbing || node->stage->region == table))
			node->ops->extract(node, node->plumbing ? &all.sieve : &misplaced.sieve);
		weir_node_extract_waiting(node, &all.sieve);
	}
	for (unsigned i = 0; i < graph->n_stages; i++)
		deal(&graph->stages[i]);
}

struct ticket_check {
	struct weir_sieve sieve;
	const struct weir_graph *graph;
};

/* Takes away the tickets of valves that are gone, and leaves the packet where it is. */
static bool void_tickets(struct weir_sieve *sieve, struct rte_mbuf *pkt)
{
	const struct weir_graph *graph = ((struct ticket_check *)sieve)->graph;
	struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	uint32_t *tickets = weir_pkt_cold(pkt)->tickets;
	unsigned kept = 0;

	for (unsigned i = 0; i < meta->n_tickets; i++)
		if (graph->valves[weir_ticket_valve(tickets[i])])
			tickets[kept++] = tickets[i];
	meta->n_tickets = kept;
	return false;
}

static bool retires_a_valve(const struct weir_graph *graph, const struct weir_graph *old)
{
	for (unsigned id = 0; id < WEIR_VALVE_IDS; id++)
		if (old->valves[id] && !graph->valves[id])
			return true;
	return false;
}

struct ticket_recall {
	struct weir_sieve sieve;
	const struct weir_node *node;
	unsigned position[WEIR_STAGES_MAX]; /* of each stage in the graph's order */
};

/* A valve that a change has put after its own packets would wait for them for ever. */
static bool recall_tickets(struct weir_sieve *sieve, struct rte_mbuf *pkt)
{
	const struct ticket_recall *recall = (struct ticket_recall *)sieve;
	const struct weir_graph *graph = recall->node->graph;
	const unsigned here = recall->position[recall->node->stage - graph->stages];
	struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	uint32_t *tickets = weir_pkt_cold(pkt)->tickets;
	unsigned kept = 0;

	for (unsigned i = 0; i < meta->n_tickets; i++) {
		const struct weir_node *valve = graph->valves[weir_ticket_valve(tickets[i])];

		if (recall->position[valve->stage - graph->stages] < here)
			tickets[kept++] = tickets[i];
		else
			weir_tickets_return(graph, NULL, &tickets[i], 1, WEIR_FATE_DROPPED);
	}
	meta->n_tickets = kept;
	return false;
}

static bool has_new_edge(const struct weir_graph *graph, const struct weir_graph *old)
{
	for (const struct weir_stage *stage = graph->stages;
	     stage < graph->stages + graph->n_stages; stage++) {
		for (unsigned k = 0; k < stage->config->n_outputs; k++) {
			const struct weir_stage *to = weir_stage_output(graph, stage, k);

			if (to && (!stage->old || !to->old ||
				   to->old != weir_stage_output(old, stage->old, k)))
				return true;
		}
	}
	return false;
}

static void recall_overtaken_tickets(const struct weir_graph *graph)
{
	struct ticket_recall recall = { .sieve = { recall_tickets } };

	for (unsigned i = 0; i < graph->n_stages; i++)
		recall.position[graph->order[i]] = i;
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		recall.node = graph->nodes[i];
		weir_node_extract(graph->nodes[i], &recall.sieve);
	}
}

static const struct weir_stage *find_by_id(const struct weir_graph *graph, uint64_t id)
{
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].id == id)
			return &graph->stages[i];
	return NULL;
}

/* A deleted stage's packets go to the first survivor after it, or else to their port's new tx. */
static struct weir_stage *find_heir(struct weir_graph *graph, const struct weir_graph *old,
				    const struct weir_stage *deleted)
{
	const struct weir_stage *heir = deleted;

	/* Bounded, since remembered heirs may have come to form a loop. */
	for (unsigned left = old->n_stages; left && heir && !heir->next; left--)
		heir = find_by_id(old, heir->heir_id);
	if (heir && heir->next)
		return heir->next;
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].traits.sink &&
		    (int)graph->stages[i].traits.port == deleted->heir_port)
			return &graph->stages[i];
	return NULL;
}

/* With no stage left to take them, packets go straight to their port, regardless of rate. */
static void send_orphans(const struct weir_graph *graph, struct weir_stage *deleted,
			 struct weir_orphans *orphans)
{
	struct weir_wire *wire = graph->params->wire;
	const int port = deleted->heir_port;

	while (deleted->moving.n) {
		struct rte_mbuf *pkt = weir_list_pop(&deleted->moving);
		const struct weir_pkt_cold cold = *weir_pkt_cold(pkt);
		const unsigned n_tickets = weir_pkt_meta(pkt)->n_tickets;
		const uint32_t bytes = weir_pkt_bytes(pkt);
		const bool way_out =
			port != WEIR_NONE && !atomic_load(&wire->ports[port].link_down);
		const bool sent = way_out && wire->ops->transmit(wire, port, 0, &pkt, 1,
								 deleted->nodes[0]->lcore->now_ns);

		if (sent) {
			orphans->sent++;
			orphans->sent_bytes += bytes;
		} else {
			orphans->dropped[way_out ? WEIR_DROP_TX_ERROR : WEIR_DROP_LINK_DOWN]++;
			rte_pktmbuf_free(pkt);
		}
		weir_tickets_return(graph, NULL, cold.tickets, n_tickets,
				    sent ? WEIR_FATE_SENT : WEIR_FATE_DROPPED);
	}
}

static void hand_over(struct weir_graph *graph, const struct weir_graph *old,
		      struct weir_stage *stage, struct weir_orphans *orphans)
{
	struct weir_stage *heir = stage->next ? stage->next : find_heir(graph, old, stage);

	if (!heir) {
		send_orphans(graph, stage, orphans);
		return;
	}
	while (!stage->next && stage->moving.n) {
		struct rte_mbuf *pkt = weir_list_pop(&stage->moving);

		heir->base.in_pkts++;
		heir->base.in_bytes += weir_pkt_bytes(pkt);
		weir_list_append(&heir->moving, pkt);
	}
	weir_list_join(&heir->moving, &stage->moving);
}

void weir_graph_migrate(struct weir_graph *graph, struct weir_graph *old,
			struct weir_orphans *orphans)
{
	struct ticket_check check = { { void_tickets }, graph };

	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].old)
			graph->stages[i].old->next = &graph->stages[i];
	for (unsigned i = 0; i < old->n_nodes; i++)
		if (old->nodes[i]->ops->settle)
			old->nodes[i]->ops->settle(old->nodes[i]);
	if (retires_a_valve(graph, old))
		for (unsigned i = 0; i < old->n_nodes; i++)
			weir_node_extract(old->nodes[i], &check.sieve);

	for (unsigned i = 0; i < graph->n_nodes; i++) {
		struct weir_node *node = graph->nodes[i], *before = weir_node_predecessor(node);

		if (before && node->ops->adopt)
			node->ops->adopt(node, before);
	}
	for (unsigned i = 0; i < old->n_nodes; i++) {
		struct gatherer all = { { take_all }, old->nodes[i] };

		weir_node_extract(old->nodes[i], &all.sieve);
	}
	/* A survivor's own packets are older than those that it inherits. */
	for (unsigned i = 0; i < old->n_stages; i++)
		if (old->stages[i].next)
			hand_over(graph, old, &old->stages[i], orphans);
	for (unsigned i = old->n_stages; i--;)
		if (old->stages[old->order[i]].moving.n)
			hand_over(graph, old, &old->stages[old->order[i]], orphans);
	for (unsigned i = 0; i < graph->n_stages; i++)
		deal(&graph->stages[i]);
	if (has_new_edge(graph, old))
		recall_overtaken_tickets(graph);
}
