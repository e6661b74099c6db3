/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the vertices of a planned graph, downstream first. An edge of the
 * configuration becomes, for each channel that it leaves:
 *
 *	from [> dispatcher] [> ring in | ring out] > to
 *
 * with a dispatcher where it enters a region, and a ring where it changes lcore.
 * A pipeline that keeps its shape keeps all its nodes and edges. A reshaped one
 * gets new edges and plumbing, and its stages keep their nodes if they can.
 */
#include "dpdk_app/engine/dispatch.h"
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/ring.h"

#include <stdlib.h>

/* One channel of a stage, while its outputs are laid. */
struct sender {
	struct weir_stage *stage;
	unsigned channel;
	struct weir_lcore *lcore;
};

/* NULL when out of memory or of vertices. The graph owns the vertex once it is listed. */
static struct weir_vertex *add_vertex(const struct sender *sender, const struct weir_node_ops *ops,
				      struct weir_stage *stage, unsigned channel,
				      unsigned n_outputs)
{
	struct weir_graph *graph = stage->graph;
	struct weir_vertex *vertex;

	if (graph->n_vertices == WEIR_NODES_MAX ||
	    !(vertex = calloc(1, sizeof(*vertex) + n_outputs * sizeof(*vertex->outputs))))
		return NULL;
	*vertex = (struct weir_vertex){
		.ops = ops,
		.lcore = sender->lcore,
		.plumbing = stage != sender->stage,
		.stage = stage,
		.channel = channel,
		.sender = sender->stage,
		.sender_channel = sender->channel,
		.n_outputs = n_outputs,
		.outputs = (struct weir_vertex **)(vertex + 1),
	};
	return graph->vertices[graph->n_vertices++] = vertex;
}

static bool join(struct weir_vertex *from, unsigned output, struct weir_vertex *to)
{
	struct weir_vertex_input *inputs =
		reallocarray(to->inputs, to->n_inputs + 1, sizeof(*inputs));

	if (!inputs)
		return false;
	to->inputs = inputs;
	inputs[to->n_inputs++] = (struct weir_vertex_input){ from, output };
	from->outputs[output] = to;
	return true;
}

/* The vertex on the sender's lcore through which its packets reach `to`. */
static struct weir_vertex *reach(const struct sender *sender, struct weir_vertex *to)
{
	struct weir_vertex *out, *in;

	if (to->lcore == sender->lcore)
		return to;
	out = add_vertex(sender, &weir_ring_out_ops, to->stage, to->channel, 1);
	in = add_vertex(sender, &weir_ring_in_ops, to->stage, to->channel, 0);
	if (!out || !in || !join(out, 0, to))
		return NULL;
	out->lcore = to->lcore;
	in->far_end = out;
	return in;
}

/* The same for a stage, whose channel may have to be picked for each packet. */
static struct weir_vertex *enter(const struct sender *sender, struct weir_stage *to)
{
	struct weir_vertex *ways[WEIR_WIDTH_MAX], *dispatcher;

	if (!to->region)
		return reach(sender, to->channels[0]);
	/* After RSS a lease may have moved, so a source dispatches even inside its region. */
	if (to->region == sender->stage->region && !sender->stage->traits.source)
		return reach(sender, to->channels[sender->channel]);

	for (unsigned i = 0; i < to->n_channels; i++)
		if (!(ways[i] = reach(sender, to->channels[i])))
			return NULL;
	dispatcher = add_vertex(sender, &weir_dispatch_ops, to, WEIR_ANY_CHANNEL, to->n_channels);
	for (unsigned i = 0; dispatcher && i < to->n_channels; i++)
		if (!join(dispatcher, i, ways[i]))
			return NULL;
	return dispatcher;
}

static bool add_channel(struct weir_stage *stage, unsigned channel)
{
	const struct weir_stage_type *type = stage->config->type;
	const struct sender sender = {
		stage, channel, weir_graph_lcore(stage->graph, stage->place->lcore[channel])
	};
	const unsigned n_outputs = WEIR_MAX(stage->config->n_outputs, type->outputs.min);
	struct weir_vertex *ways[WEIR_OUTPUTS_MAX] = { NULL }, *vertex;
	unsigned n_connected = 0;

	for (unsigned k = 0; k < n_outputs; k++) {
		struct weir_stage *to = weir_stage_output(stage, k);

		if (to && !(ways[k] = enter(&sender, to)))
			return false;
		n_connected += to != NULL;
	}
	vertex = stage->channels[channel] =
		add_vertex(&sender, type->ops, stage, channel, n_outputs);
	if (!vertex)
		return false;
	vertex->loose = !stage->traits.absorbs && n_connected < type->outputs.min;
	for (unsigned k = 0; k < n_outputs; k++)
		if (ways[k] && !join(vertex, k, ways[k]))
			return false;
	return true;
}

static int add_vertices(struct weir_graph *graph, struct weir_err *err)
{
	bool ok = (graph->vertices = malloc(WEIR_NODES_MAX * sizeof(*graph->vertices)));

	graph->n_vertices = 0;
	for (unsigned i = graph->n_stages; ok && i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];

		ok = (stage->channels = calloc(stage->n_channels, sizeof(*stage->channels)));
		for (unsigned channel = 0; ok && channel < stage->n_channels; channel++)
			ok = add_channel(stage, channel);
	}
	if (!ok && graph->n_vertices < WEIR_NODES_MAX)
		return weir_fail(err, -ENOMEM, "out of memory");
	if (!ok)
		return weir_fail(err, -EINVAL,
				 "the graph is too large: it may have %d channels and ring ends",
				 WEIR_NODES_MAX);
	for (unsigned i = graph->n_vertices; i--;) {
		struct weir_vertex *vertex = graph->vertices[i];

		vertex->next_of_stage = vertex->stage->vertices;
		vertex->stage->vertices = vertex;
	}
	return 0;
}

static void share_node(struct weir_vertex *vertex, const struct weir_vertex *old)
{
	vertex->node = old->node;
	vertex->node->refs++;
	vertex->capacity_pkts = old->capacity_pkts;
	vertex->issuer = old->issuer;
}

/* In a pipeline of unchanged shape: takes over a node, its edges and the plumbing behind them. */
/* NOLINTNEXTLINE(misc-no-recursion): plumbing is at most three deep */
static void share_all(struct weir_vertex *vertex, const struct weir_vertex *old)
{
	share_node(vertex, old);
	vertex->wiring = old->wiring;
	vertex->wiring->refs++;
	if (vertex->far_end)
		share_all(vertex->far_end, old->far_end);
	for (unsigned k = 0; k < vertex->n_outputs; k++)
		if (vertex->outputs[k] && vertex->outputs[k]->plumbing)
			share_all(vertex->outputs[k], old->outputs[k]);
}

static bool create_node(struct weir_vertex *vertex)
{
	const struct weir_allocator *allocator = vertex->lcore->allocator;
	struct weir_node *node = weir_alloc(allocator, WEIR_MAX(vertex->ops->size, sizeof(*node)));

	if (!node)
		return false;
	weir_node_set_ops(node, vertex->ops);
	node->stage_id = vertex->stage->id;
	node->plumbing = vertex->plumbing;
	node->channel = vertex->channel;
	node->n_channels = vertex->stage->n_channels;
	node->datapath = vertex->lcore->datapath;
	node->allocator = allocator;
	node->refs = 1;
	vertex->node = node;
	return true;
}

/* The vertices downstream have theirs already. */
static bool create_wiring(struct weir_vertex *vertex)
{
	const struct weir_allocator *allocator = vertex->lcore->allocator;
	struct weir_wiring *wiring = weir_alloc(
		allocator, sizeof(*wiring) + vertex->n_outputs * sizeof(struct weir_edge) +
				   vertex->n_inputs * sizeof(struct weir_edge *));

	if (!wiring)
		return false;
	wiring->refs = 1;
	wiring->allocator = allocator;
	wiring->inputs = (struct weir_edge **)&wiring->outputs[vertex->n_outputs];
	for (unsigned k = 0; k < vertex->n_outputs; k++) {
		const struct weir_vertex *to = vertex->outputs[k];

		wiring->outputs[k].from = vertex->node;
		if (to) {
			wiring->outputs[k].to = to->node;
			to->wiring->inputs[to->wiring->n_inputs++] = &wiring->outputs[k];
		}
	}
	vertex->wiring = wiring;
	return true;
}

static bool add_nodes(struct weir_graph *graph)
{
	for (unsigned i = 0; i < graph->n_vertices; i++) {
		struct weir_vertex *vertex = graph->vertices[i];
		const struct weir_stage *stage = vertex->stage;
		const bool kept = !vertex->plumbing && stage->keeps_nodes;

		if (stage->change != WEIR_RESHAPED) {
			if (kept)
				share_all(vertex, stage->old->channels[vertex->channel]);
			continue;
		}
		if (kept)
			share_node(vertex, stage->old->channels[vertex->channel]);
		if ((!kept && !create_node(vertex)) || !create_wiring(vertex))
			return false;
	}
	return true;
}

static void destroy_settings(struct weir_rcu_head *head)
{
	weir_selector_release(&((struct weir_settings *)head)->selector);
	weir_free(NULL, head);
}

static int add_settings(struct weir_stage *stage, struct weir_err *err)
{
	const size_t size = stage->config->type->options.size;
	int ret = 0;

	if (stage->old && weir_stage_options_equal(stage->config, stage->old->config)) {
		stage->settings = stage->old->settings;
		stage->settings->refs++;
		return 0;
	}
	stage->settings = weir_alloc(NULL, sizeof(*stage->settings) + size);
	if (!stage->settings)
		return weir_fail(err, -ENOMEM, "out of memory");
	stage->settings->rcu.destroy = destroy_settings;
	stage->settings->refs = 1;
	memcpy(stage->settings->options, stage->config->options, size);
	if (stage->traits.selectors)
		ret = weir_selector_compile(&stage->settings->selector, stage->traits.selectors,
					    stage->graph->datapath, err);
	if (ret)
		weir_err_prefix(err, "stage %s: ", stage->config->name);
	return ret;
}

static bool add_shared(struct weir_stage *stage)
{
	const struct weir_vertex *first = stage->channels[0];
	const size_t size =
		first->ops->shared_size ? first->ops->shared_size(stage->config->options) : 0;

	if (!size)
		return true;
	if (stage->keeps_nodes && stage->old->shared && stage->old->shared->size == size) {
		stage->shared = stage->old->shared;
	} else {
		stage->shared = weir_alloc(first->lcore->allocator, sizeof(*stage->shared) + size);
		if (!stage->shared)
			return false;
		stage->shared->allocator = first->lcore->allocator;
		stage->shared->size = size;
	}
	stage->shared->refs++;
	return true;
}

int weir_graph_build(struct weir_graph *graph, struct weir_err *err)
{
	int ret = add_vertices(graph, err);

	for (unsigned i = graph->n_stages; !ret && i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];

		ret = add_settings(stage, err);
		if (!ret &&
		    (!add_shared(stage) || (stage->traits.triages && !weir_planner_take(stage))))
			ret = weir_fail(err, -ENOMEM, "out of memory");
	}
	if (!ret && !add_nodes(graph))
		ret = weir_fail(err, -ENOMEM, "out of memory");
	for (unsigned i = 0; !ret && i < graph->n_vertices; i++)
		if (graph->vertices[i]->stage->change != WEIR_UNCHANGED)
			ret = weir_vertex_prepare(graph->vertices[i], err);
	return ret;
}
