/* SPDX-License-Identifier: BSD-3-Clause */
/* A graph's beginning and end, and what it needs from outside: variables and mbufs. */
#include "dpdk_app/engine/graph.h"

#include "bpf/shed_vars.h"

#include <stdlib.h>

/* A stage that keeps its name and type is the same stage. */
static void match_stages(struct weir_graph *graph)
{
	static uint64_t last_id;
	struct weir_graph *old = graph->old;

	for (unsigned i = 0; old && i < old->n_stages; i++)
		old->stages[i].next = NULL;
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];
		const struct weir_stage_config *config = &graph->config->stages[i];
		const int index =
			old ? weir_config_find_stage(old->config, config->name) : WEIR_NONE;

		*stage = (struct weir_stage){
			.graph = graph,
			.config = config,
			.traits = weir_stage_traits(config),
			.n_channels = 1,
			.variable_slot = -1,
			.source_port = WEIR_NONE,
			.exit_port = WEIR_NONE,
		};
		if (index != WEIR_NONE && old->stages[index].config->type == config->type) {
			stage->old = &old->stages[index];
			stage->old->next = stage;
			stage->next_id = stage->old->next_id;
			stage->source_port = stage->old->source_port;
			stage->exit_port = stage->old->exit_port;
		}
		stage->id = stage->old ? stage->old->id : ++last_id;
	}
}

struct weir_stage *weir_stage_first_output(const struct weir_stage *stage)
{
	for (unsigned k = 0; k < stage->config->n_outputs; k++)
		if (weir_stage_output(stage, k))
			return weir_stage_output(stage, k);
	return NULL;
}

const struct weir_stage *weir_stage_exit(const struct weir_stage *stage)
{
	while (stage && !stage->traits.sink)
		stage = weir_stage_first_output(stage);
	return stage;
}

struct weir_framing weir_stage_framing(const struct weir_stage *stage)
{
	const struct weir_stage *sink = weir_stage_exit(stage);

	return weir_framing_on(sink ? sink->traits.framing : WEIR_ETHERNET_FRAMING,
			       stage->graph->datapath->link == WEIR_LINK_ETHERNET);
}

uint64_t weir_stage_capacity(const struct weir_stage *stage)
{
	uint64_t n = 0;

	for (unsigned i = 0; i < stage->n_channels; i++)
		n += stage->channels[i]->capacity_pkts;
	return n;
}

uint64_t weir_stage_held(const struct weir_stage *stage)
{
	uint64_t n = 0;

	for (unsigned i = 0; i < stage->n_channels; i++)
		n += stage->channels[i]->node->snapshot.held_pkts;
	return n;
}

const struct weir_stage *weir_graph_stage(const struct weir_graph *graph, uint64_t id)
{
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].id == id)
			return &graph->stages[i];
	return NULL;
}

struct weir_lcore *weir_graph_lcore(const struct weir_graph *graph, unsigned id)
{
	struct weir_lcore *const *lcore = graph->lcores->lcores;

	while ((*lcore)->id != id)
		lcore++;
	return *lcore;
}

int weir_graph_create(const struct weir_graph_context *context, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_graph **result,
		      struct weir_err *err)
{
	struct weir_graph *graph = calloc(1, sizeof(*graph));
	int ret = -ENOMEM;

	if (!graph)
		return weir_fail(err, ret, "out of memory");
	graph->datapath = context->datapath;
	graph->params = &context->datapath->params;
	graph->lcores = context->lcores;
	graph->old = context->running;
	graph->config = weir_config_clone(config);
	graph->stages = calloc(config->n_stages + 1, sizeof(*graph->stages));
	if (!graph->config || !graph->stages) {
		weir_err_set(err, "out of memory");
		goto fail;
	}
	graph->n_stages = config->n_stages;
	match_stages(graph);
	if ((ret = weir_graph_plan(graph, context->ports, notes, err)))
		goto fail;
	weir_graph_pace_links(graph);
	weir_graph_diff(graph, context->ports);
	weir_graph_choose_successors(graph);
	if ((ret = weir_graph_build(graph, err)))
		goto fail;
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
		stage->variable_slot = weir_shed_register(maps, stage->traits.variable,
							  stage->traits.initial_ppm, err);
		if (stage->variable_slot < 0)
			return stage->variable_slot;
		stage->variable = weir_shed_word(maps, stage->variable_slot);
	}
	return 0;
}

static bool is_in_series(const struct weir_vertex *vertex)
{
	return vertex && !vertex->plumbing && vertex->stage->traits.transparent &&
	       vertex->n_inputs == 1;
}

/*
 * An edge may keep a burst. But sources and relievers send only when no edge in a series
 * of transparent stages behind them keeps one, so such a series needs room for one in all.
 */
uint64_t weir_graph_backlog_pkts(const struct weir_graph *graph)
{
	uint64_t bursts = 0;

	for (unsigned i = 0; i < graph->n_vertices; i++) {
		const struct weir_vertex *vertex = graph->vertices[i];
		const struct weir_stage_traits *traits = &vertex->stage->traits;

		bursts += vertex->n_outputs;
		if (!vertex->plumbing && (traits->source || traits->absorbs))
			while (is_in_series(vertex = vertex->outputs[0]))
				bursts--;
	}
	return bursts * WEIR_BURST_MAX;
}

uint64_t weir_graph_mbufs(const struct weir_graph *graph)
{
	/* A cache holds up to half as much again before it is flushed. */
	uint64_t n = (graph->lcores->n + 1) * (WEIR_POOL_CACHE * 3 / 2 + WEIR_BURST_MAX);

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++)
		n += graph->ports.grants[port].device_mbufs;
	for (unsigned i = 0; i < graph->n_vertices; i++)
		n += graph->vertices[i]->capacity_pkts;
	return n + weir_graph_backlog_pkts(graph);
}

/* Frees the packets in whatever no other graph has. */
static void empty_vertex(struct weir_vertex *vertex)
{
	struct weir_pkt_list pkts = { 0 };

	if (vertex->node && vertex->node->refs == 1) {
		vertex->node->lcore = NULL;
		weir_node_empty(vertex->node, &pkts);
	}
	for (unsigned k = 0; vertex->wiring && vertex->wiring->refs == 1 && k < vertex->n_outputs;
	     k++)
		weir_list_join(&pkts, &vertex->wiring->outputs[k].backlog);
	while (pkts.n)
		rte_pktmbuf_free(weir_list_pop(&pkts));
}

static void destroy_vertex(struct weir_vertex *vertex)
{
	struct weir_node *node = vertex->node;

	weir_vertex_discard(vertex);
	if (node && !--node->refs) {
		if (node->ops->release)
			node->ops->release(node);
		weir_free(node->allocator, node);
	}
	if (vertex->wiring && !--vertex->wiring->refs)
		weir_free(vertex->wiring->allocator, vertex->wiring);
	free(vertex->inputs);
	free(vertex);
}

static void release_stage(struct weir_stage *stage)
{
	const struct weir_graph *graph = stage->graph;

	if (stage->variable_slot >= 0)
		weir_shed_release(graph->params->maps, stage->variable_slot);
	if (stage->settings && !--stage->settings->refs)
		weir_rcu_retire(&graph->datapath->rcu, &stage->settings->rcu);
	if (stage->shared && !--stage->shared->refs)
		weir_free(stage->shared->allocator, stage->shared);
	if (stage->planner)
		weir_planner_put(stage->planner);
	free(stage->channels);
}

void weir_graph_destroy(struct weir_graph *graph)
{
	if (!graph)
		return;
	for (unsigned i = 0; i < graph->n_vertices; i++)
		empty_vertex(graph->vertices[i]);
	for (unsigned i = 0; i < graph->n_vertices; i++)
		destroy_vertex(graph->vertices[i]);
	for (unsigned i = 0; i < graph->n_stages; i++)
		release_stage(&graph->stages[i]);
	for (unsigned i = 0; i < graph->n_tables; i++) {
		struct weir_lease_table *table = graph->tables[i];

		if (--table->refs)
			continue;
		weir_rcu_retire(&graph->datapath->rcu, &table->owners->rcu);
		weir_free(NULL, table);
	}
	free(graph->vertices);
	free(graph->stages);
	free(graph->places);
	free(graph->sites);
	free(graph->tables);
	free(graph->config);
	free(graph);
}
