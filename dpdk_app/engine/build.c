/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the nodes of a planned graph, downstream first. An edge of the
 * configuration becomes, for each channel that it leaves:
 *
 *	from [> dispatcher] [> ring in | ring out] > to
 *
 * with a dispatcher where it enters a region, and a ring where it changes lcore.
 */
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/stages/stages.h"

#include <stdlib.h>

static struct weir_lcore *find_lcore(const struct weir_graph *graph, unsigned id)
{
	struct weir_lcore *lcore = graph->crew->lcores;

	while (lcore->id != id)
		lcore++;
	return lcore;
}

/* NULL when out of memory or of nodes. The graph owns the node once it is listed. */
static struct weir_node *new_node(struct weir_graph *graph, const struct weir_node_ops *ops,
				  struct weir_lcore *lcore, struct weir_stage *stage,
				  unsigned n_outputs)
{
	/* Whole cache lines, with the edges, since other lcores write to their neighbours. */
	const size_t own_size = RTE_CACHE_LINE_ROUNDUP(ops->size);
	const size_t size = RTE_CACHE_LINE_ROUNDUP(own_size + n_outputs * sizeof(struct weir_edge));
	struct weir_node *node;

	if (graph->n_nodes == WEIR_NODES_MAX || !(node = aligned_alloc(RTE_CACHE_LINE_SIZE, size)))
		return NULL;
	memset(node, 0, size);
	node->ops = ops;
	node->lcore = lcore;
	node->graph = graph;
	node->stage = stage;
	node->plumbing = true;
	node->outputs = (struct weir_edge *)((char *)node + own_size);
	node->n_outputs = n_outputs;
	graph->nodes[graph->n_nodes++] = node;
	return node;
}

static bool join(struct weir_edge *edge, struct weir_node *to)
{
	struct weir_edge **inputs = reallocarray(to->inputs, to->n_inputs + 1, sizeof(*inputs));

	if (!inputs)
		return false;
	to->inputs = inputs;
	inputs[to->n_inputs++] = edge;
	edge->to = to;
	return true;
}

/* The node on `lcore` through which packets reach `to`. */
static struct weir_node *reach(struct weir_lcore *lcore, struct weir_node *to)
{
	struct weir_node *out, *in;

	if (to->lcore == lcore)
		return to;
	out = new_node(to->graph, &weir_ring_out_ops, to->lcore, to->stage, 1);
	in = new_node(to->graph, &weir_ring_in_ops, lcore, to->stage, 0);
	if (!out || !in || !join(out->outputs, to))
		return NULL;
	weir_ring_join(in, out);
	return in;
}

/* The node on `lcore` through which one channel of `from` reaches the stage `to`. */
static struct weir_node *enter(struct weir_graph *graph, const struct weir_stage *from,
			       unsigned channel, struct weir_lcore *lcore, struct weir_stage *to)
{
	struct weir_node *ways[WEIR_WIDTH_MAX], *dispatcher;

	if (!to->region)
		return reach(lcore, to->nodes[0]);
	/* After RSS a lease may have moved, so an rx dispatches even inside its region. */
	if (to->region == from->region && !from->traits.source)
		return reach(lcore, to->nodes[channel]);

	for (unsigned i = 0; i < to->n_channels; i++)
		if (!(ways[i] = reach(lcore, to->nodes[i])))
			return NULL;
	dispatcher = new_node(graph, &weir_dispatch_ops, lcore, to, to->n_channels);
	for (unsigned i = 0; dispatcher && i < to->n_channels; i++)
		if (!join(&dispatcher->outputs[i], ways[i]))
			return NULL;
	return dispatcher;
}

static unsigned count_outputs(const struct weir_stage_config *config)
{
	return WEIR_MAX(config->n_outputs, config->type->outputs.min);
}

static bool add_channel(struct weir_graph *graph, struct weir_stage *stage, unsigned channel)
{
	struct weir_lcore *lcore = find_lcore(graph, stage->place->lcore[channel]);
	const unsigned n_outputs = count_outputs(stage->config);
	struct weir_node *ways[WEIR_OUTPUTS_MAX] = { NULL }, *node;
	unsigned n_connected = 0;

	for (unsigned k = 0; k < n_outputs; k++) {
		struct weir_stage *to = weir_stage_output(graph, stage, k);

		if (to && !(ways[k] = enter(graph, stage, channel, lcore, to)))
			return false;
		n_connected += to != NULL;
	}
	node = stage->nodes[channel] =
		new_node(graph, stage->config->type->ops, lcore, stage, n_outputs);
	if (!node)
		return false;
	node->plumbing = false;
	node->channel = channel;
	/* A balance makes do with the outputs that it has. */
	node->loose = !stage->traits.source && !stage->traits.absorbs &&
		      n_connected < stage->config->type->outputs.min;
	for (unsigned k = 0; k < n_outputs; k++)
		if (ways[k] && !join(&node->outputs[k], ways[k]))
			return false;
	return true;
}

static bool add_stage(struct weir_graph *graph, struct weir_stage *stage)
{
	stage->nodes = calloc(stage->n_channels, sizeof(*stage->nodes));
	for (unsigned channel = 0; stage->nodes && channel < stage->n_channels; channel++)
		if (!add_channel(graph, stage, channel))
			return false;
	return stage->nodes;
}

static int compile_match(const struct weir_graph *graph, struct weir_stage *stage,
			 struct weir_err *err)
{
	const struct weir_stage_config *config = stage->config;
	const char *expr = stage->traits.match;
	int ret = 0;

	if (expr)
		ret = weir_match_compile(expr, graph->params->wire->link_type, &stage->match, err);
	if (ret)
		weir_err_prefix(err, "stage %s: ", config->name);
	return ret;
}

struct weir_node *weir_node_predecessor(const struct weir_node *node)
{
	const struct weir_stage *stage = node->stage, *old = stage->old;

	if (node->plumbing || !old || (stage->region ? stage->region->old : NULL) != old->region ||
	    stage->n_channels != old->n_channels)
		return NULL;
	return old->nodes[node->channel];
}

int weir_graph_build(struct weir_graph *graph, struct weir_err *err)
{
	unsigned n_grouped = 0;
	int ret;

	graph->n_nodes = 0;
	graph->nodes = calloc(WEIR_NODES_MAX, sizeof(*graph->nodes));
	graph->by_lcore = calloc(WEIR_NODES_MAX, sizeof(*graph->by_lcore));
	graph->reply_valves = calloc(WEIR_VALVE_IDS, sizeof(*graph->reply_valves));
	if (!graph->nodes || !graph->by_lcore || !graph->reply_valves)
		return weir_fail(err, -ENOMEM, "out of memory");

	for (unsigned i = graph->n_stages; i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];

		if ((ret = compile_match(graph, stage, err)))
			return ret;
		if (add_stage(graph, stage))
			continue;
		if (graph->n_nodes < WEIR_NODES_MAX)
			return weir_fail(err, -ENOMEM, "out of memory");
		return weir_fail(err, -EINVAL,
				 "the graph is too large: it may have %d channels and ring ends",
				 WEIR_NODES_MAX);
	}
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		struct weir_node *node = graph->nodes[i];

		if (node->ops->init &&
		    (ret = node->ops->init(node, weir_node_predecessor(node), err))) {
			weir_err_prefix(err, "stage %s: ", node->stage->config->name);
			return ret;
		}
	}
	for (unsigned k = 0; k < graph->crew->n; k++)
		for (unsigned i = 0; i < graph->n_nodes; i++)
			if (graph->nodes[i]->lcore == &graph->crew->lcores[k])
				graph->by_lcore[n_grouped++] = graph->nodes[i];
	return 0;
}

void weir_graph_install(struct weir_graph *graph)
{
	unsigned i = 0;

	for (unsigned k = 0; k < graph->crew->n; k++) {
		struct weir_lcore *lcore = &graph->crew->lcores[k];

		lcore->nodes = &graph->by_lcore[i];
		for (lcore->n_nodes = 0; i < graph->n_nodes && graph->by_lcore[i]->lcore == lcore;
		     i++)
			lcore->n_nodes++;
	}
}
