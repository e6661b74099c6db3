/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides where the packets of a deleted stage go. As a rule that is the first
 * stage after it that survives, or else the sink that now has its port. But a
 * reliever's backlog may be seconds of traffic, which must not stand in front of
 * all that is new. It goes to the reliever on the new path. If there is none,
 * the packets are orphans, which get only a short time to leave.
 */
#include "dpdk_app/engine/graph.h"

static void remember_paths(struct weir_graph *graph)
{
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];

		if (stage->traits.source)
			stage->source_port = (int)stage->traits.port;
		for (unsigned k = 0; k < stage->config->n_outputs; k++)
			if (weir_stage_output(stage, k) && stage->source_port != WEIR_NONE)
				weir_stage_output(stage, k)->source_port = stage->source_port;
	}
	for (unsigned i = graph->n_stages; i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];
		const struct weir_stage *next = weir_stage_first_output(stage);

		if (stage->traits.sink)
			stage->exit_port = (int)stage->traits.port;
		if (next)
			stage->next_id = next->id;
		if (next && next->exit_port != WEIR_NONE)
			stage->exit_port = next->exit_port;
	}
}

static struct weir_stage *find_by_port(struct weir_graph *graph, int port, bool source)
{
	for (struct weir_stage *stage = graph->stages; stage < graph->stages + graph->n_stages;
	     stage++)
		if ((source ? stage->traits.source : stage->traits.sink) &&
		    (int)stage->traits.port == port)
			return stage;
	return NULL;
}

/* The first stage from this one on that survives or, if asked for, is a reliever. May be NULL. */
static const struct weir_stage *follow_path(const struct weir_stage *stage, bool to_reliever)
{
	const struct weir_graph *old = stage->graph;

	/* Bounded, since remembered edges may have come to form a loop. */
	for (unsigned left = old->n_stages; left && stage; left--) {
		if (stage->next || (to_reliever && stage->traits.absorbs))
			return stage;
		stage = weir_graph_stage(old, stage->next_id);
	}
	return NULL;
}

static struct weir_stage *first_survivor(struct weir_graph *graph, const struct weir_stage *deleted)
{
	const struct weir_stage *survivor = follow_path(deleted, false);

	return survivor ? survivor->next : find_by_port(graph, deleted->exit_port, false);
}

/* Whether all that enters a stage comes to a reliever before anything can hold it up. */
static bool leads_to_relievers(const struct weir_stage *first)
{
	const struct weir_graph *graph = first->graph;
	bool reached[WEIR_STAGES_MAX];

	weir_config_reach(graph->config, (int)weir_stage_index(first), false, reached);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];

		if (reached[i] && !stage->traits.absorbs &&
		    (stage->traits.can_close || !weir_stage_first_output(stage)))
			return false;
	}
	return true;
}

/* Marks the stages that feed `to`, directly or not, and `to` itself. */
static void mark_feeders(const struct weir_stage *to, bool feeds[WEIR_STAGES_MAX])
{
	const struct weir_graph *graph = to->graph;

	for (unsigned i = graph->n_stages; i--;) {
		const struct weir_stage *stage = &graph->stages[graph->order[i]];
		bool *own = &feeds[graph->order[i]];

		*own = stage == to;
		for (unsigned k = 0; k < stage->config->n_outputs; k++)
			*own |= weir_stage_output(stage, k) && feeds[stage->config->outputs[k]];
	}
}

/* Packets may gather before a valve or in a ring at any moment, so those count even if empty. */
static bool may_hold_packets(const struct weir_stage *stage)
{
	for (const struct weir_vertex *vertex = stage->vertices; vertex;
	     vertex = vertex->next_of_stage)
		if (vertex->far_end)
			return true;
	return stage->traits.can_close || weir_stage_held(stage);
}

/* Marks the stages from which a deleted reliever's packets would come after newer ones. */
static void mark_too_early(const struct weir_graph *graph, const struct weir_stage *deleted,
			   bool too_early[WEIR_STAGES_MAX])
{
	bool fed_it[WEIR_STAGES_MAX], before_newer[WEIR_STAGES_MAX];

	mark_feeders(deleted, fed_it);
	memset(too_early, false, WEIR_STAGES_MAX);
	for (const struct weir_stage *stage = graph->stages;
	     stage < graph->stages + graph->n_stages; stage++) {
		if (!stage->old || !fed_it[weir_stage_index(stage->old)] ||
		    !may_hold_packets(stage->old))
			continue;
		mark_feeders(stage, before_newer);
		for (unsigned i = 0; i < graph->n_stages; i++)
			too_early[i] |= before_newer[i];
	}
}

/*
 * A reliever on the way from the deleted one's source to `exit`, which may be NULL.
 * One that holds packets will not do, since those are newer. Where the way forks
 * to several, the packets enter at the fork, which sorts them as it does new ones.
 */
static struct weir_stage *reliever_upstream(struct weir_graph *graph,
					    const struct weir_stage *deleted,
					    const struct weir_stage *exit)
{
	const struct weir_stage *source = find_by_port(graph, deleted->source_port, true);
	bool after_source[WEIR_STAGES_MAX], before_exit[WEIR_STAGES_MAX];
	bool before_all[WEIR_STAGES_MAX], before_one[WEIR_STAGES_MAX], too_early[WEIR_STAGES_MAX];
	struct weir_stage *found = NULL;

	if (source)
		weir_config_reach(graph->config, (int)weir_stage_index(source), true, after_source);
	if (exit)
		mark_feeders(exit, before_exit);
	mark_too_early(graph, deleted, too_early);
	memset(before_all, true, sizeof(before_all));
	for (unsigned i = 0; (source || exit) && i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];

		if (!stage->traits.absorbs || too_early[i] ||
		    (stage->old && weir_stage_held(stage->old)) || (source && !after_source[i]) ||
		    (exit && !before_exit[i]))
			continue;
		found = stage;
		mark_feeders(stage, before_one);
		for (unsigned k = 0; k < graph->n_stages; k++)
			before_all[k] &= before_one[k];
	}
	for (unsigned i = graph->n_stages; found && i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];

		if (before_all[graph->order[i]] && !stage->traits.source)
			return !too_early[graph->order[i]] && leads_to_relievers(stage) ? stage
											: found;
	}
	return found;
}

static void place_backlog(struct weir_graph *graph, struct weir_stage *deleted)
{
	struct weir_stage *survivor = first_survivor(graph, deleted);

	deleted->successor = survivor && leads_to_relievers(survivor)
				     ? survivor
				     : reliever_upstream(graph, deleted, survivor);
	deleted->orphans = !deleted->successor;
	if (deleted->orphans)
		deleted->successor = survivor;
}

static bool has_bit(const uint64_t *bits, unsigned i)
{
	return bits[i / 64] >> i % 64 & 1;
}

static void set_bit(uint64_t *bits, unsigned i)
{
	bits[i / 64] |= 1ULL << i % 64;
}

/* A valve that a change has put after its own packets would wait for them for ever. */
static void follow_tickets(struct weir_stage *gate)
{
	const struct weir_graph *graph = gate->graph, *old = graph->old;
	bool marks[WEIR_STAGES_MAX];

	mark_feeders(gate, marks);
	for (unsigned i = 0; gate->keeps_nodes && i < old->n_stages; i++) {
		const struct weir_stage *holder = old->stages[i].successor;

		if (!holder || !has_bit(gate->old->ticket_holders, i))
			continue;
		set_bit(gate->ticket_holders, weir_stage_index(holder));
		gate->voids_tickets |= marks[weir_stage_index(holder)];
	}
	if (gate->voids_tickets)
		memset(gate->ticket_holders, 0, sizeof(gate->ticket_holders));
	/* Earlier holders may have passed tickets on to whatever they feed now. */
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[graph->order[i]];

		if (stage != gate && !has_bit(gate->ticket_holders, graph->order[i]))
			continue;
		for (unsigned k = 0; k < stage->config->n_outputs; k++)
			if (weir_stage_output(stage, k))
				set_bit(gate->ticket_holders, stage->config->outputs[k]);
	}
}

void weir_graph_choose_successors(struct weir_graph *graph)
{
	struct weir_graph *old = graph->old;

	remember_paths(graph);
	for (unsigned i = 0; old && i < old->n_stages; i++) {
		struct weir_stage *stage = &old->stages[i];

		stage->successor = stage->next;
		stage->orphans = false;
		if (!stage->next && stage->traits.absorbs)
			place_backlog(graph, stage);
	}
	/*
	 * What was on its way to a deleted reliever follows that one's packets, to stay in order.
	 */
	for (unsigned i = 0; old && i < old->n_stages; i++) {
		struct weir_stage *stage = &old->stages[i];
		const struct weir_stage *ahead = follow_path(stage, true);

		stage->successor = ahead ? ahead->successor : first_survivor(graph, stage);
	}
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].traits.gates)
			follow_tickets(&graph->stages[i]);
}
