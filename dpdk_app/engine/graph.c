/* SPDX-License-Identifier: BSD-3-Clause */
/* A graph's beginning and end, and what it needs from outside: variables and mbufs. */
#include "dpdk_app/engine/graph.h"

#include "bpf/shed_vars.h"
#include "dpdk_app/simd.h"

#include <stdlib.h>

/* A stage that keeps its name and type is the same stage. */
static void match_stages(struct weir_graph *graph)
{
	static uint64_t last_id;

	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];
		const struct weir_stage_config *config = &graph->config->stages[i];
		const int old = graph->old
					? weir_config_find_stage(graph->old->config, config->name)
					: WEIR_NONE;

		*stage = (struct weir_stage){
			.config = config,
			.traits = weir_stage_traits(config),
			.n_channels = 1,
			.shed_slot = -1,
			.heir_port = WEIR_NONE,
		};
		if (old != WEIR_NONE && graph->old->stages[old].config->type == config->type) {
			stage->old = &graph->old->stages[old];
			stage->heir_id = stage->old->heir_id;
			stage->heir_port = stage->old->heir_port;
		}
		stage->id = stage->old ? stage->old->id : ++last_id;
	}
}

static const struct weir_stage *first_output(const struct weir_graph *graph,
					     const struct weir_stage *stage)
{
	for (unsigned k = 0; k < stage->config->n_outputs; k++)
		if (weir_stage_output(graph, stage, k))
			return weir_stage_output(graph, stage, k);
	return NULL;
}

const struct weir_stage *weir_stage_exit(const struct weir_graph *graph,
					 const struct weir_stage *stage)
{
	while (stage && !stage->traits.sink)
		stage = first_output(graph, stage);
	return stage;
}

static void name_heirs(struct weir_graph *graph)
{
	for (unsigned i = graph->n_stages; i--;) {
		struct weir_stage *stage = &graph->stages[graph->order[i]];
		const struct weir_stage *next = first_output(graph, stage);

		if (stage->traits.sink)
			stage->heir_port = (int)stage->traits.port;
		if (next)
			stage->heir_id = next->id;
		if (next && next->heir_port != WEIR_NONE)
			stage->heir_port = next->heir_port;
	}
}

static int set_up_parsing(struct weir_graph *graph, struct weir_err *err)
{
	const struct weir_protect_config *protect = &graph->config->protect;
	const int link_type = graph->params->wire->link_type;
	struct weir_key_spec flow_key = { .parts = WEIR_KEY_FLOW };
	int ret = 0;

	graph->protection.none = protect->none;
	graph->protection.avx2 = weir_may_use_avx2();
	graph->protection.link = weir_link_of_dlt(link_type);
	graph->protection.limit =
		(struct weir_protect_limit){ protect->limit.per_s, !protect->limit.packets };
	for (unsigned i = graph->n_stages; i--;)
		if (graph->stages[i].traits.queue_key)
			flow_key = *graph->stages[i].traits.queue_key;
	weir_keyer_init(&graph->flow_keyer, &flow_key, graph->protection.link, graph->params->seed);

	if (*protect->expr)
		ret = weir_match_compile(protect->expr, link_type, &graph->protection.expr, err);
	if (ret)
		weir_err_prefix(err, "set protect: ");
	return ret;
}

int weir_graph_create(const struct weir_graph_context *context, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_graph **result,
		      struct weir_err *err)
{
	struct weir_graph *graph = calloc(1, sizeof(*graph));
	int ret = -ENOMEM;

	if (!graph)
		return weir_fail(err, ret, "out of memory");
	graph->params = context->params;
	graph->crew = context->crew;
	graph->old = context->running;
	graph->protection.allowances = context->allowances;
	graph->config = weir_config_clone(config);
	graph->stages = calloc(config->n_stages + 1, sizeof(*graph->stages));
	if (!graph->config || !graph->stages) {
		weir_err_set(err, "out of memory");
		goto fail;
	}
	graph->n_stages = config->n_stages;
	match_stages(graph);
	if ((ret = set_up_parsing(graph, err)) ||
	    (ret = weir_graph_plan(graph, context->ports, notes, err)) ||
	    (ret = weir_graph_build(graph, err)))
		goto fail;
	name_heirs(graph);
	*result = graph;
	return 0;
fail:
	weir_graph_destroy(graph);
	return ret;
}

int weir_graph_register_variables(struct weir_graph *graph, struct weir_err *err)
{
	struct weir_maps *maps = graph->params->maps;
	const char *names[WEIR_STAGES_MAX];
	size_t n_names = 0;
	int ret;

	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].traits.variable)
			names[n_names++] = graph->stages[i].traits.variable;
	if (n_names && (ret = weir_shed_check_room(maps, names, n_names, err)))
		return ret;
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];

		if (!stage->traits.variable)
			continue;
		stage->shed_slot = weir_shed_register(maps, stage->traits.variable,
						      stage->traits.initial_ppm, err);
		if (stage->shed_slot < 0)
			return stage->shed_slot;
		stage->shed_word = weir_shed_word(maps, stage->shed_slot);
	}
	return 0;
}

static bool is_in_series(const struct weir_node *node)
{
	return node && !node->plumbing && node->stage->traits.transparent && node->n_inputs == 1;
}

/*
 * An edge may keep a burst. But rx and relieve send only when no edge in a series of
 * shed stages behind them keeps one, so such a series needs room for one in all.
 */
uint64_t weir_graph_backlog_pkts(const struct weir_graph *graph)
{
	uint64_t bursts = 0;

	for (unsigned i = 0; i < graph->n_nodes; i++) {
		const struct weir_node *node = graph->nodes[i];
		const struct weir_stage_type *type = node->stage->config->type;

		bursts += node->n_outputs;
		if (!node->plumbing && (type->traits.source || type->traits.absorbs))
			while (is_in_series(node = node->outputs->to))
				bursts--;
	}
	return bursts * WEIR_BURST_MAX;
}

uint64_t weir_graph_mbufs(const struct weir_graph *graph)
{
	/* A cache holds up to half as much again before it is flushed. */
	uint64_t n = (graph->crew->n + 1) * (WEIR_POOL_CACHE * 3 / 2 + WEIR_BURST_MAX);

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++)
		n += graph->ports.grants[port].device_mbufs;
	for (unsigned i = 0; i < graph->n_nodes; i++)
		n += graph->nodes[i]->capacity_pkts;
	return n + weir_graph_backlog_pkts(graph);
}

static bool take_and_free(struct weir_sieve *sieve, struct rte_mbuf *pkt)
{
	rte_pktmbuf_free(pkt);
	return true;
}

void weir_graph_destroy(struct weir_graph *graph)
{
	struct weir_sieve free_all = { take_and_free };

	if (!graph)
		return;
	for (unsigned i = 0; i < graph->n_nodes; i++)
		weir_node_extract(graph->nodes[i], &free_all);
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		struct weir_node *node = graph->nodes[i];

		if (node->ops->release)
			node->ops->release(node);
		free(node->inputs);
		free(node);
	}
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];

		if (stage->shed_slot >= 0)
			weir_shed_release(graph->params->maps, stage->shed_slot);
		weir_match_free(stage->match);
		free(stage->nodes);
	}
	weir_match_free(graph->protection.expr);
	free(graph->nodes);
	free(graph->by_lcore);
	free(graph->reply_valves);
	free(graph->stages);
	free(graph->places);
	free(graph->sites);
	free(graph->tables);
	free(graph->config);
	free(graph);
}
