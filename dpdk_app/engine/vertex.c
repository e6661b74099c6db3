/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps by which a node is set up, and later changed, to match its vertex. */
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/tickets.h"

#include <stdlib.h>

bool weir_vertex_sends_by_key(const struct weir_vertex *vertex)
{
	const struct weir_vertex *to = vertex->n_outputs == 1 ? vertex->outputs[0] : NULL;

	return to && vertex->ops->resume && to->ops->blocks && to->n_inputs == 1 &&
	       to->stage->traits.limit_key &&
	       weir_key_implies_class(vertex->stage->traits.queue_key,
				      vertex->stage->traits.classes) &&
	       weir_key_spec_equal(vertex->stage->traits.queue_key, to->stage->traits.limit_key);
}

bool weir_vertex_shares_a_wire(const struct weir_vertex *vertex)
{
	const struct weir_graph *graph = vertex->stage->graph;
	bool reached[WEIR_STAGES_MAX];
	unsigned n_sinks = 0;

	weir_config_reach(graph->config, (int)weir_stage_index(vertex->stage), true, reached);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];
		const struct weir_stage_traits *traits = &stage->traits;

		/* Each channel of such a valve has only a part of what may be in flight. */
		if (reached[i] && stage->n_channels > 1 && traits->gates &&
		    (traits->total || traits->limit_key))
			return false;
		n_sinks += reached[i] && traits->sink;
	}
	return vertex->stage->n_channels > 1 && n_sinks == 1;
}

int weir_vertex_prepare(struct weir_vertex *vertex, struct weir_err *err)
{
	const struct weir_node_ops *ops = vertex->ops;
	int ret;

	if (ops->prepared_size && !(vertex->prepared = calloc(1, ops->prepared_size)))
		return weir_fail(err, -ENOMEM, "out of memory");
	vertex->pending = true;
	ret = ops->prepare ? ops->prepare(vertex, err) : 0;
	if (ret)
		weir_err_prefix(err, "stage %s: ", vertex->stage->config->name);
	return ret;
}

void weir_vertex_update(struct weir_vertex *vertex)
{
	const struct weir_stage *stage = vertex->stage;
	struct weir_node *node = vertex->node;

	if (!vertex->plumbing) {
		node->options = stage->settings->options;
		node->selector = stage->traits.selectors ? &stage->settings->selector : NULL;
		node->variable = stage->variable;
		node->shared = stage->shared ? stage->shared->bytes : NULL;
	}
	weir_node_set_issuer(node, vertex->issuer);
	if (node->ops->update)
		node->ops->update(node, vertex);
	node->catching_up = node->ops->catch_up;
}

void weir_vertex_call(const struct weir_vertex *vertex, weir_call_fn *call, void *arg)
{
	bool chosen[RTE_MAX_LCORE] = { false };

	chosen[vertex->lcore->index] = true;
	weir_lcore_set_call(vertex->stage->graph->lcores, chosen, call, arg);
}

/* A running lcore catches up in its rounds. For any other, this does the work. */
static bool has_caught_up(struct weir_lcore *lcore, void *arg)
{
	const struct weir_vertex *vertex = arg;
	struct weir_node *node = vertex->node;

	if (node->catching_up && !vertex->stage->graph->lcores->running)
		node->catching_up = !node->ops->catch_up(node);
	return !node->catching_up;
}

void weir_vertex_finish(struct weir_vertex *vertex)
{
	if (vertex->pending && vertex->ops->catch_up)
		weir_vertex_call(vertex, has_caught_up, vertex);
	weir_vertex_discard(vertex);
}

void weir_vertex_discard(struct weir_vertex *vertex)
{
	if (vertex->pending && vertex->ops->discard)
		vertex->ops->discard(vertex);
	free(vertex->prepared);
	vertex->prepared = NULL;
	vertex->pending = false;
	vertex->leaving = NULL;
	vertex->expected_pkts = 0;
}

void weir_node_empty(struct weir_node *node, struct weir_pkt_list *pkts)
{
	struct weir_extraction all = { 0 };
	struct weir_lanes fifos = { 0 };

	while (node->ops->extract && !node->ops->extract(node, &all))
		;
	if (node->ops->unload)
		node->ops->unload(node, &fifos);
	weir_list_join(pkts, &fifos.protect);
	weir_list_join(pkts, &node->inbox.protect);
	weir_list_join(pkts, &all.taken);
	weir_list_join(pkts, &fifos.ordinary);
	weir_list_join(pkts, &node->inbox.ordinary);
}
