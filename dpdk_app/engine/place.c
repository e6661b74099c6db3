/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes a planned graph as a problem for the placement solver. */
#include "dpdk_app/engine/graph.h"

#include <rte_lcore.h>
#include <stdlib.h>

/* Storage for the problem, whose lists point into it. Only what is used is touched. */
struct problem_store {
	struct weir_place_problem problem;
	struct weir_place_stage stages[WEIR_STAGES_MAX];
	struct weir_place_lcore lcores[RTE_MAX_LCORE];
	const char *tags[2 * WEIR_CONFIG_TAGS_MAX];
	unsigned n_tags;
	struct weir_place_pair colocate[WEIR_RULES_MAX], isolate[WEIR_RULES_MAX];
	struct weir_place_pair ties[WEIR_STAGES_MAX], together[WEIR_STAGES_MAX];
	char tie_reasons[WEIR_PORTS_MAX][48];
	struct weir_place_pair edges[WEIR_STAGES_MAX * WEIR_OUTPUTS_MAX];
};

static void add_pair(struct weir_place_pairs *list, struct weir_place_pair *storage, int a, int b,
		     const char *reason)
{
	storage[list->n++] = (struct weir_place_pair){ a, b, reason };
	list->pairs = storage;
}

static const char *const *collect_tags(struct problem_store *store,
				       const struct weir_tag_list *list, int owner, unsigned *n)
{
	const char **first = &store->tags[store->n_tags];

	for (unsigned i = 0; i < list->n; i++)
		if (list->items[i].owner == owner)
			first[(*n)++] = list->items[i].name;
	store->n_tags += *n;
	return first;
}

static void add_stage(struct problem_store *store, const struct weir_graph *graph, int index)
{
	const struct weir_stage *stage = &graph->stages[index];
	const struct weir_stage_config *config = stage->config;
	const struct weir_port *ports = graph->params->wire->ports;
	struct weir_place_problem *problem = &store->problem;
	struct weir_place_stage *out = &store->stages[index];

	*out = (struct weir_place_stage){
		.name = config->name,
		.region = stage->region ? stage->region->name : NULL,
		.replicated = stage->region,
		.width = stage->n_channels,
		.numa_node = -1,
		.weight = WEIR_MAX(stage->traits.weight, 1U),
	};
	if (config->region != WEIR_NONE)
		out->region = graph->config->regions[config->region].name;
	out->tags = collect_tags(store, &graph->config->stage_tags, index, &out->n_tags);
	if (weir_stage_port(config) != WEIR_NONE)
		out->numa_node = ports[stage->traits.port].numa_node;

	for (unsigned k = 0; k < config->n_outputs; k++) {
		const int to = config->outputs[k];

		if (to == WEIR_NONE)
			continue;
		add_pair(&problem->edges, store->edges, index, to, NULL);
		if (config->type->traits.absorbs && graph->stages[to].traits.gates)
			add_pair(&problem->together, store->together, index, to, NULL);
	}
}

/* A device queue takes one thread. tx stages that share one all have the first. */
static void tie_shared_queues(struct problem_store *store, const struct weir_graph *graph)
{
	const struct weir_stage *first[WEIR_PORTS_MAX] = { NULL };

	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];
		uint32_t port;

		if (!stage->traits.sink || stage->first_queue)
			continue;
		port = stage->traits.port;
		if (!first[port]) {
			first[port] = stage;
			continue;
		}
		snprintf(store->tie_reasons[port], sizeof(store->tie_reasons[port]),
			 "they share a tx queue of port %u", port);
		add_pair(&store->problem.ties, store->ties, first[port] - graph->stages, (int)i,
			 store->tie_reasons[port]);
	}
}

static int add_lcores(struct problem_store *store, const struct weir_graph *graph,
		      struct weir_err *err)
{
	const struct weir_tag_list *tags = &graph->config->lcore_tags;
	unsigned n_used = 0;

	for (unsigned i = 0; i < graph->lcores->n; i++) {
		struct weir_place_lcore *out = &store->lcores[i];

		out->id = graph->lcores->lcores[i]->id;
		out->numa_node = (int)rte_lcore_to_socket_id(out->id);
		out->tags = collect_tags(store, tags, (int)out->id, &out->n_tags);
		n_used += out->n_tags;
	}
	for (unsigned i = 0; n_used < tags->n && i < tags->n; i++) {
		const unsigned id = tags->items[i].owner;

		if (!rte_lcore_is_enabled(id) || id == rte_get_main_lcore())
			return weir_fail(err, -EINVAL,
					 "lcore %u has tag %s, but is not a worker lcore", id,
					 tags->items[i].name);
	}
	store->problem.lcores = store->lcores;
	store->problem.n_lcores = graph->lcores->n;
	return 0;
}

static int solve(struct weir_graph *graph, const struct weir_notes *notes, struct weir_err *err)
{
	struct problem_store *store = calloc(1, sizeof(*store));
	int ret;

	if (!store)
		return weir_fail(err, -ENOMEM, "out of memory");
	store->problem.stages = store->stages;
	store->problem.n_stages = graph->n_stages;
	for (unsigned i = 0; i < graph->n_stages; i++)
		add_stage(store, graph, (int)i);
	for (unsigned i = 0; i < graph->config->n_rules; i++) {
		const struct weir_rule_config *rule = &graph->config->rules[i];

		add_pair(rule->isolate ? &store->problem.isolate : &store->problem.colocate,
			 rule->isolate ? store->isolate : store->colocate, rule->a, rule->b, NULL);
	}
	tie_shared_queues(store, graph);
	ret = add_lcores(store, graph, err);
	if (!ret)
		ret = weir_place_solve(&store->problem, graph->places, notes, err);
	free(store);
	return ret;
}

int weir_graph_place(struct weir_graph *graph, const struct weir_notes *notes, struct weir_err *err)
{
	const bool stepped = graph->params->mode == WEIR_ENGINE_STEPPED;
	size_t n_sites = 0;
	int ret;

	for (unsigned i = 0; i < graph->n_stages; i++)
		n_sites += graph->stages[i].n_channels;
	graph->places = calloc(graph->n_stages + 1, sizeof(*graph->places));
	graph->sites = calloc(n_sites + 1, sizeof(*graph->sites));
	if (!graph->places || !graph->sites)
		return weir_fail(err, -ENOMEM, "out of memory");
	if (!stepped && (ret = solve(graph, notes, err)))
		return ret;

	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_place *place = &graph->places[i];

		if (stepped)
			*place = (struct weir_place){ 1,
						      { graph->lcores->lcores[0]->id },
						      "replay ignores placement" };
		graph->stages[i].place = place;
		for (unsigned channel = 0; channel < graph->stages[i].n_channels; channel++)
			graph->sites[graph->n_sites++] =
				(struct weir_site){ i, channel, place->lcore[channel],
						    place->rule };
	}
	return 0;
}
