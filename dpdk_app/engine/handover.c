/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Empties the nodes and edges that a new graph has not kept. No lcore has them
 * any more, so the control thread does this while the lcores run.
 */
#include "dpdk_app/engine/handover.h"

#include "dpdk_app/engine/tickets.h"
#include "dpdk_app/engine/transfer.h"

#include <inttypes.h>

/* How long a deleted reliever's packets may hold up new ones, if no other takes them. */
#define ORPHAN_GRACE_NS (250 * WEIR_NS_PER_MS)

/* Stages that are due fewer packets than this get theirs first. */
#define SMALL_TRANSFER_PKTS 4096

/* The packets of an old stage that are no longer in a running node or edge, oldest first. */
static struct weir_pkt_list gather(const struct weir_stage *stage)
{
	struct weir_pkt_list pkts = { 0 };

	for (struct weir_vertex *vertex = stage->vertices;
	     vertex && weir_vertex_loses_edges(vertex); vertex = vertex->next_of_stage) {
		if (weir_vertex_loses_node(vertex))
			weir_node_empty(vertex->node, &pkts);
		for (unsigned k = 0; k < vertex->wiring->n_inputs; k++)
			weir_list_join(&pkts, &vertex->wiring->inputs[k]->backlog);
	}
	return pkts;
}

static void drop(const struct weir_handover *handover, struct rte_mbuf *pkt, enum weir_drop reason)
{
	const struct weir_engine_params *params = handover->graph->params;

	handover->retired->dropped[reason]++;
	if (params->on_drop)
		params->on_drop(params->on_drop_ctx, &pkt, 1, reason);
	weir_tickets_return(handover->graph->datapath, NULL, weir_pkt_cold(pkt)->tickets,
			    weir_pkt_meta(pkt)->n_tickets, WEIR_OUTCOME_DROPPED);
	rte_pktmbuf_free(pkt);
}

/* With no stage left to take them, packets go straight to their port, regardless of rate. */
static void send_directly(const struct weir_handover *handover, const struct weir_stage *deleted)
{
	struct weir_wire *wire = handover->graph->params->wire;
	const uint64_t now_ns = weir_lcore_set_now_ns(handover->graph->lcores);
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

		if (!way_out || !wire->ops->transmit(wire, port, 0, &pkt, 1, now_ns)) {
			drop(handover, pkt, reason);
			n_dropped++;
			continue;
		}
		handover->retired->sent++;
		handover->retired->sent_bytes += bytes;
		weir_tickets_return(handover->graph->datapath, NULL, cold.tickets, n_tickets,
				    WEIR_OUTCOME_SENT);
	}
	if (n_dropped)
		weir_note(handover->notes,
			  "%" PRIu64 " packets of a deleted stage had no way out, and count as %s",
			  n_dropped, weir_drop_name(reason));
}

/* What the sinks after a stage can send in the orphans' time. */
struct allowance {
	double pkts, bytes;
	bool unlimited;
};

static struct allowance allowance_after(const struct weir_stage *first)
{
	const struct weir_graph *graph = first->graph;
	struct allowance allowance = { 0 };
	bool reached[WEIR_STAGES_MAX], any_sink = false;

	weir_config_reach(graph->config, (int)weir_stage_index(first), true, reached);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage_traits *traits = &graph->stages[i].traits;
		const double units = (double)traits->rate.per_s * ORPHAN_GRACE_NS / WEIR_NS_PER_S;

		if (!reached[i] || !traits->sink)
			continue;
		any_sink = true;
		allowance.unlimited |= !traits->rate.per_s;
		allowance.pkts += traits->rate.packets ? units : 0;
		allowance.bytes += traits->rate.packets ? 0 : units / 8;
	}
	/* At a loose end, the next command may yet connect a sink. */
	allowance.unlimited |= !any_sink;
	return allowance;
}

static bool is_left(const struct allowance *allowance)
{
	return allowance->unlimited || allowance->pkts > 0 || allowance->bytes > 0;
}

/*
 * As `gather`, but stops about where the rates after the successor show that no more
 * can leave in time. So new traffic does not wait while a large backlog is walked.
 */
static struct weir_pkt_list gather_orphans(const struct weir_stage *deleted)
{
	struct allowance allowance = allowance_after(deleted->successor);
	struct weir_pkt_list pkts = { 0 }, rest;
	struct weir_lanes fifos = { 0 };

	for (unsigned i = 0; i < deleted->n_channels; i++) {
		struct weir_node *node = deleted->channels[i]->node;
		bool done = !node->ops->extract;

		if (node->ops->unload)
			node->ops->unload(node, &fifos);
		while (!done && is_left(&allowance)) {
			struct weir_extraction slice = { 0 };

			done = node->ops->extract(node, &slice);
			while (slice.taken.n) {
				struct rte_mbuf *pkt = weir_list_pop(&slice.taken);

				if (allowance.pkts > 0)
					allowance.pkts--;
				else
					allowance.bytes -= weir_pkt_bytes(pkt);
				weir_list_append(&pkts, pkt);
			}
		}
	}
	weir_list_join_front(&pkts, &fifos.protect);
	weir_list_join(&pkts, &fifos.ordinary);
	if (is_left(&allowance)) {
		rest = gather(deleted);
		weir_list_join(&pkts, &rest);
	}
	return pkts;
}

static void mark_orphan(struct rte_mbuf *pkt, uint64_t deadline_ns, uint64_t max_age_ns)
{
	weir_pkt_meta(pkt)->flags |= WEIR_PKT_ORPHAN;
	weir_pkt_set_deadline(pkt, deadline_ns);
	if (max_age_ns)
		weir_pkt_set_deadline(pkt, weir_pkt_meta(pkt)->rx_ns + max_age_ns);
}

/* A deleted stage's packets count as input of the stage that they go to. */
static void inherit(struct weir_stage *deleted)
{
	struct weir_stage *successor = deleted->successor;
	struct weir_pkt_list pkts = deleted->orphans ? gather_orphans(deleted) : gather(deleted);
	const uint64_t now_ns = weir_lcore_set_now_ns(successor->graph->lcores);
	struct rte_mbuf *pkt = pkts.head;

	deleted->n_handed_over = pkts.n;
	successor->base.in_pkts += pkts.n;
	for (uint32_t left = pkts.n; left; left--, pkt = weir_pkt_cold(pkt)->next) {
		successor->base.in_bytes += weir_pkt_bytes(pkt);
		if (deleted->orphans)
			mark_orphan(pkt, now_ns + ORPHAN_GRACE_NS, deleted->traits.max_age_ns);
	}
	weir_list_join(&successor->moving, &pkts);
}

/* Drops what gather_orphans left behind. */
static void end_orphans(const struct weir_handover *handover, const struct weir_stage *deleted)
{
	struct weir_pkt_list pkts = gather(deleted);

	if (pkts.n || deleted->n_handed_over)
		weir_note(
			handover->notes,
			"'%s' held %u packets, and no reliever is left on their path: %u are dropped "
			"now, and any others that have not left within %s; they count as %s",
			deleted->config->name, deleted->n_handed_over + pkts.n, pkts.n,
			weir_time_format(ORPHAN_GRACE_NS).text, weir_drop_name(WEIR_DROP_ORPHANED));
	while (pkts.n)
		drop(handover, weir_list_pop(&pkts), WEIR_DROP_ORPHANED);
}

/* A stage's own packets are older than those that it inherits, and of those the later stage's. */
static void transfer_to(const struct weir_handover *handover, struct weir_stage *stage)
{
	const struct weir_graph *old = handover->old;

	if (stage->old)
		stage->moving = gather(stage->old);
	for (unsigned i = old->n_stages; i--;) {
		struct weir_stage *deleted = &old->stages[old->order[i]];

		if (!deleted->next && deleted->successor == stage)
			inherit(deleted);
	}
	weir_stage_deliver(stage, handover->forwarding);
}

void weir_hand_over(const struct weir_handover *handover)
{
	const struct weir_graph *graph = handover->graph, *old = handover->old;

	for (int large = 0; large <= 1; large++) {
		for (unsigned i = graph->n_stages; i--;) {
			struct weir_stage *stage = &graph->stages[graph->order[i]];

			if ((stage->n_moving >= SMALL_TRANSFER_PKTS) == large)
				transfer_to(handover, stage);
		}
	}
	for (unsigned i = old->n_stages; i--;) {
		const struct weir_stage *stage = &old->stages[old->order[i]];

		if (!stage->successor)
			send_directly(handover, stage);
		else if (stage->orphans)
			end_orphans(handover, stage);
	}
}
