/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Compares a planned graph with the running one. A pipeline is a set of stages
 * that edges connect. It is treated as a whole, since a stage may depend on any
 * other in it, as `threshold auto` does on a rate. Other pipelines are left alone.
 */
#include "dpdk_app/engine/graph.h"

/* A node can go on if it has the same packets to handle, and its memory is still near. */
static bool can_keep_nodes(const struct weir_stage *stage)
{
	const struct weir_stage *old = stage->old;

	if (!old || stage->region != old->region || stage->n_channels != old->n_channels)
		return false;
	for (unsigned i = 0; i < stage->n_channels; i++)
		if (weir_graph_lcore(stage->graph, stage->place->lcore[i])->allocator !=
		    old->channels[i]->lcore->allocator)
			return false;
	return true;
}

static bool has_same_outputs(const struct weir_stage *stage)
{
	if (stage->config->n_outputs != stage->old->config->n_outputs ||
	    stage->outputs != stage->old->outputs)
		return false;
	for (unsigned k = 0; k < stage->config->n_outputs; k++) {
		const struct weir_stage *to = weir_stage_output(stage, k);
		const struct weir_stage *was = weir_stage_output(stage->old, k);

		if (to ? !was || to->old != was : was != NULL)
			return false;
	}
	return true;
}

static enum weir_change own_change(const struct weir_stage *stage)
{
	const struct weir_stage *old = stage->old;

	if (!stage->keeps_nodes || !has_same_outputs(stage) ||
	    memcmp(stage->place->lcore, old->place->lcore,
		   stage->n_channels * sizeof(*stage->place->lcore)) != 0 ||
	    weir_stage_port(stage->config) != weir_stage_port(old->config) ||
	    stage->first_queue != old->first_queue)
		return WEIR_RESHAPED;
	if (stage->traits.rate.per_s != old->traits.rate.per_s ||
	    stage->link.pace_bps != old->link.pace_bps ||
	    stage->link.first_seat != old->link.first_seat ||
	    stage->link.n_seats != old->link.n_seats)
		return WEIR_UPDATED;
	return weir_stage_options_equal(stage->config, old->config) ? WEIR_UNCHANGED : WEIR_UPDATED;
}

/* A stage that has lost an input is reshaped, though its own options and outputs are the same. */
static void mark_lost_inputs(const struct weir_graph *old)
{
	for (unsigned i = 0; i < old->n_stages; i++) {
		const struct weir_stage *from = &old->stages[i];

		if (from->next && from->next->change != WEIR_RESHAPED)
			continue;
		for (unsigned k = 0; k < from->config->n_outputs; k++)
			if (weir_stage_output(from, k) && weir_stage_output(from, k)->next)
				weir_stage_output(from, k)->next->change = WEIR_RESHAPED;
	}
}

/* Gives both ends of every edge the greater of their changes. False if that changed nothing. */
static bool spread_changes(struct weir_graph *graph)
{
	bool spread = false;

	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *from = &graph->stages[graph->order[i]];

		for (unsigned k = 0; k < from->config->n_outputs; k++) {
			struct weir_stage *to = weir_stage_output(from, k);

			if (to && to->change != from->change) {
				to->change = from->change = WEIR_MAX(to->change, from->change);
				spread = true;
			}
		}
	}
	return spread;
}

void weir_graph_diff(struct weir_graph *graph, bool ports_are_open)
{
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];

		/* Until the ports are open, any change may alter the queues that they grant. */
		stage->keeps_nodes = can_keep_nodes(stage);
		stage->change = ports_are_open ? own_change(stage) : WEIR_RESHAPED;
	}
	do {
		if (graph->old)
			mark_lost_inputs(graph->old);
	} while (spread_changes(graph));
}
