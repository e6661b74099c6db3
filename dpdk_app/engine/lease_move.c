/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves leases between the channels of a region, with their packets and in order,
 * while every lcore keeps polling. Only the moving leases are held up.
 *
 * 1. Where packets enter a receiving channel, those of the moving leases are deferred.
 * 2. The table is swapped, so no more of them set out for a giving channel.
 * 3. The places where they can still be are visited in the direction in which
 *    packets flow, and they are taken out. None is missed, since a packet that
 *    leaves a place before the visit goes to one that is visited later. The way
 *    out of the region is visited too, or the new channel could overtake the old.
 * 4. Downstream first, each stage is given what was taken from it (transfer.h).
 */
#include "dpdk_app/engine/ring.h"
#include "dpdk_app/engine/transfer.h"

struct move {
	struct weir_graph *graph;
	struct weir_lease_set leases;                                            /* all that move */
	struct weir_lease_set leaving[WEIR_WIDTH_MAX], arriving[WEIR_WIDTH_MAX]; /* by channel */
	uint64_t givers, receivers; /* bits of channels */
	_Atomic int64_t spare_pkts;
	bool may_drop; /* the region has a reliever, so it does not push back */
};

static void free_owners(struct weir_rcu_head *head)
{
	weir_free(NULL, head);
}

struct weir_lease_owners *weir_lease_owners_create(const uint8_t owner[WEIR_LEASES])
{
	struct weir_lease_owners *owners = weir_alloc(NULL, sizeof(*owners));

	if (owners) {
		owners->rcu.destroy = free_owners;
		memcpy(owners->of, owner, sizeof(owners->of));
	}
	return owners;
}

/* A source holds nothing, and always gets the same packets from its queue. */
static bool is_among(const struct move *move, uint64_t channels, const struct weir_stage *stage,
		     unsigned channel)
{
	return stage->region == move->leases.table && !stage->traits.source &&
	       channel != WEIR_ANY_CHANNEL && (channels >> channel & 1);
}

static bool gives(const struct move *move, const struct weir_vertex *vertex)
{
	return !vertex->plumbing && is_among(move, move->givers, vertex->stage, vertex->channel);
}

/* Whether what one vertex sends to another comes from a giving channel, or goes to one. */
static bool is_on_old_path(const struct move *move, const struct weir_vertex *from,
			   const struct weir_vertex *to)
{
	return is_among(move, move->givers, from->sender, from->sender_channel) ||
	       is_among(move, move->givers, to->stage, to->channel);
}

static bool is_entry(const struct weir_vertex *vertex)
{
	for (unsigned i = 0; i < vertex->n_inputs; i++) {
		const struct weir_stage *sender = vertex->inputs[i].from->sender;

		if (sender->region != vertex->stage->region || sender->traits.source)
			return true;
	}
	return false;
}

static bool defer_at_entries(struct weir_lcore *lcore, void *arg)
{
	struct move *move = arg;

	for (unsigned i = 0; i < move->graph->n_vertices; i++) {
		struct weir_vertex *vertex = move->graph->vertices[i];

		if (vertex->lcore == lcore && !vertex->plumbing &&
		    is_among(move, move->receivers, vertex->stage, vertex->channel) &&
		    is_entry(vertex))
			weir_vertex_defer(vertex, &move->arriving[vertex->channel],
					  move->may_drop ? &move->spare_pkts : NULL);
	}
	return true;
}

/* The visit to one vertex: its inputs, then its FIFOs, then the rest of what it holds. */
struct visit {
	const struct move *move;
	struct weir_vertex *vertex;
	enum {
		INPUTS,
		FIFOS,
		INSIDE
	} phase;
	struct weir_pkt_list unsorted;
	struct weir_extraction extraction;
	struct weir_pkt_list taken; /* in earlier phases, and so newer */
};

/* Sorts the first n of a list into those that are taken and those that are kept. */
static void sort(struct visit *visit, struct weir_pkt_list *list, uint32_t n,
		 struct weir_pkt_list *kept)
{
	while (n--) {
		struct rte_mbuf *pkt = weir_list_pop(list);

		if (!weir_extraction_take(&visit->extraction, pkt))
			weir_list_append(kept, pkt);
	}
}

static void end_phase(struct visit *visit)
{
	weir_list_join_front(&visit->taken, &visit->extraction.taken);
	visit->phase++;
}

static void visit_inputs(struct visit *visit)
{
	const struct weir_vertex *vertex = visit->vertex;

	for (unsigned i = 0; i < vertex->n_inputs; i++) {
		const struct weir_vertex_input *input = &vertex->inputs[i];
		struct weir_pkt_list *backlog =
			&input->from->wiring->outputs[input->output].backlog;

		if (!is_on_old_path(visit->move, input->from, vertex))
			continue;
		if (input->from->ops == &weir_ring_out_ops)
			weir_ring_flush(input->from->node);
		sort(visit, backlog, backlog->n, backlog);
	}
}

/* What is kept of the FIFOs goes back through the inbox. Protected packets are few. */
static void unload_fifos(struct visit *visit)
{
	struct weir_node *node = visit->vertex->node;
	struct weir_lanes lanes = { 0 };

	if (node->ops->unload)
		node->ops->unload(node, &lanes);
	weir_list_join(&lanes.protect, &node->inbox.protect);
	sort(visit, &lanes.protect, lanes.protect.n, &node->inbox.protect);
	weir_list_join(&lanes.ordinary, &node->inbox.ordinary);
	visit->unsorted = lanes.ordinary;
	node->waiting = node->inputs_wait = true;
}

static bool visit_step(struct weir_lcore *lcore, void *arg)
{
	struct visit *visit = arg;
	struct weir_vertex *vertex = visit->vertex;
	struct weir_node *node = vertex->node;

	if (visit->phase == INPUTS) {
		visit_inputs(visit);
		end_phase(visit);
		if (!gives(visit->move, vertex))
			return true;
		unload_fifos(visit);
	}
	if (visit->phase == FIFOS) {
		sort(visit, &visit->unsorted, WEIR_MIN(visit->unsorted.n, WEIR_SLICE_PKTS),
		     &node->inbox.ordinary);
		if (visit->unsorted.n)
			return false;
		node->inputs_wait = false;
		end_phase(visit);
		if (!node->ops->extract)
			return true;
		weir_vertex_update(vertex);
	}
	if (!node->ops->extract(node, &visit->extraction))
		return false;
	end_phase(visit);
	return true;
}

static void visit(const struct move *move, struct weir_vertex *vertex)
{
	/* On the way into a channel that also receives, the packets of its new leases must stay. */
	const bool inward = is_among(move, move->givers, vertex->stage, vertex->channel);
	struct visit visit = { move, vertex,
			       .extraction.leases =
				       inward ? &move->leaving[vertex->channel] : &move->leases };
	bool needed = gives(move, vertex);

	for (unsigned i = 0; i < vertex->n_inputs; i++)
		needed |= is_on_old_path(move, vertex->inputs[i].from, vertex);
	if (!needed)
		return;
	weir_vertex_call(vertex, visit_step, &visit);
	weir_list_join_front(&vertex->stage->moving, &visit.taken);
}

/* All that can fail. */
static int prepare(struct move *move, struct weir_err *err)
{
	const struct weir_graph *graph = move->graph;
	int ret = weir_lcore_set_check(graph->lcores, err);

	for (unsigned i = 0; !ret && i < graph->n_vertices; i++) {
		struct weir_vertex *vertex = graph->vertices[i];

		if (gives(move, vertex) && vertex->ops->extract) {
			vertex->leaving = &move->leaving[vertex->channel];
			ret = weir_vertex_prepare(vertex, err);
		}
	}
	for (unsigned i = 0; ret && i < graph->n_vertices; i++)
		weir_vertex_discard(graph->vertices[i]);
	return ret;
}

/* Deferred packets may use whatever the region's relievers have left of their budgets. */
static void defer_arrivals(struct move *move)
{
	const struct weir_graph *graph = move->graph;
	bool chosen[RTE_MAX_LCORE] = { false };

	move->spare_pkts = WEIR_DEFER_RESERVE_PKTS;
	for (const struct weir_stage *stage = graph->stages;
	     stage < graph->stages + graph->n_stages; stage++) {
		const uint64_t capacity = weir_stage_capacity(stage);

		for (unsigned i = 0; i < stage->n_channels; i++)
			chosen[stage->channels[i]->lcore->index] |=
				is_among(move, move->receivers, stage, i);
		if (stage->region == move->leases.table && stage->traits.absorbs) {
			move->may_drop = true;
			move->spare_pkts +=
				(int64_t)(capacity - WEIR_MIN(weir_stage_held(stage), capacity));
		}
	}
	weir_lcore_set_call(graph->lcores, chosen, defer_at_entries, move);
}

int weir_graph_move_leases(struct weir_graph *graph, struct weir_lease_table *table,
			   const uint8_t owner[WEIR_LEASES], bool forwarding, struct weir_err *err)
{
	struct weir_lease_owners *owners = weir_lease_owners_create(owner), *old = table->owners;
	struct move move = { graph, { table } };
	int ret;

	if (!owners)
		return weir_fail(err, -ENOMEM, "out of memory");
	for (unsigned i = 0; i < WEIR_WIDTH_MAX; i++)
		move.leaving[i].table = move.arriving[i].table = table;
	/* Packets that have passed a stage's own table stay on the output that they took. */
	for (unsigned lease = 0; table->region && lease < WEIR_LEASES; lease++) {
		if (owner[lease] == old->of[lease])
			continue;
		move.leases.has[lease] = true;
		move.leaving[old->of[lease]].has[lease] = move.arriving[owner[lease]].has[lease] =
			true;
		move.givers |= 1ULL << old->of[lease];
		move.receivers |= 1ULL << owner[lease];
	}
	if (move.givers && (ret = prepare(&move, err))) {
		free_owners(&owners->rcu);
		return ret;
	}
	defer_arrivals(&move);
	table->owners = owners; /* releases to weir_lease_owners */
	weir_rcu_retire(&graph->datapath->rcu, &old->rcu);

	for (unsigned i = graph->n_vertices; i--;)
		visit(&move, graph->vertices[i]);
	for (unsigned i = graph->n_stages; i--;)
		weir_stage_deliver(&graph->stages[graph->order[i]], forwarding);
	for (unsigned i = 0; i < graph->n_vertices; i++)
		weir_vertex_finish(graph->vertices[i]);
	return 0;
}
