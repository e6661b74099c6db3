/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/engine.h"

#include "dpdk_app/engine/counting.h"
#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/hints.h"
#include "dpdk_app/engine/tickets.h"

#include <inttypes.h>
#include <stdlib.h>

/* A pool that weir sizes itself has this much to spare: one more default pipeline. */
#define SPARE_MBUFS 12288

struct weir_engine {
	struct weir_datapath datapath;
	struct weir_lcore_set lcores;
	struct weir_graph *graph;

	unsigned pool_mbufs; /* 0 until the wire is open */
	atomic_bool forwarding;
	uint64_t started_ns, forwarded_ns; /* the latest start, and the time before it */

	/* As much of XDP's shedding as has been booked. */
	struct weir_early_count early[WEIR_PORTS_MAX][WEIR_EARLY_STAGES_MAX];
	struct weir_stats retired; /* of deleted stages */
	struct weir_stats stats;
	struct weir_stage_stats stage_stats[WEIR_STAGES_MAX];
	struct weir_lcore_stats lcore_stats[RTE_MAX_LCORE];
};

int weir_engine_create(const struct weir_engine_params *params, struct weir_engine **result,
		       struct weir_err *err)
{
	struct weir_engine *engine = weir_alloc(NULL, sizeof(*engine));
	struct weir_config *empty = weir_config_new();
	int ret = -ENOMEM;

	if (engine && empty && !weir_rcu_init(&engine->datapath.rcu)) {
		engine->datapath.params = *params;
		weir_triages_init(&engine->datapath.triages, &engine->datapath.params);
		engine->datapath.link = weir_link_of_dlt(params->wire->link_type);
		ret = weir_lcore_set_init(&engine->lcores, &engine->datapath, err);
	} else {
		weir_err_set(err, "out of memory");
	}
	if (!ret)
		ret = weir_class_set_init(&engine->datapath.classes, &engine->lcores,
					  &engine->datapath.rcu.allocator, params->seed, err);
	if (!ret && params->mode == WEIR_ENGINE_STEPPED)
		engine->lcores.lcores[0]->now_ns = params->start_ns;
	if (!ret)
		ret = weir_graph_create(
			&(struct weir_graph_context){ &engine->datapath, &engine->lcores }, empty,
			NULL, &engine->graph, err);
	if (!ret)
		ret = weir_engine_apply(engine, empty, NULL, err);
	free(empty);
	if (ret)
		weir_engine_destroy(engine);
	else
		*result = engine;
	return ret;
}

void weir_engine_destroy(struct weir_engine *engine)
{
	if (!engine)
		return;
	weir_engine_stop(engine);
	weir_graph_destroy(engine->graph);
	weir_class_set_release(&engine->datapath.classes);
	weir_triages_release(&engine->datapath.triages);
	weir_globals_publish(&engine->datapath, NULL);
	weir_issuers_collect(&engine->datapath, true);
	weir_rcu_release(&engine->datapath.rcu);
	weir_lcore_set_release(&engine->lcores);
	weir_free(NULL, engine);
}

/* Packets that a change would leave waiting, beyond what the stages that get them can hold. */
static uint64_t count_surplus(const struct weir_engine *engine, const struct weir_graph *graph)
{
	const struct weir_graph *old = engine->graph;
	uint64_t held[WEIR_STAGES_MAX] = { 0 }, surplus = 0;

	if (!engine->pool_mbufs)
		return 0;
	for (unsigned i = 0; i < old->n_stages; i++)
		if (old->stages[i].successor)
			held[weir_stage_index(old->stages[i].successor)] +=
				engine->stage_stats[i].held_pkts;
	for (unsigned i = 0; i < graph->n_vertices; i++) {
		uint64_t *own = &held[weir_stage_index(graph->vertices[i]->stage)];

		*own -= WEIR_MIN(*own, graph->vertices[i]->capacity_pkts);
	}
	for (unsigned i = 0; i < graph->n_stages; i++)
		surplus += held[i];
	return surplus - WEIR_MIN(surplus, weir_graph_backlog_pkts(graph));
}

static int check_pool(const struct weir_engine *engine, const struct weir_graph *graph,
		      struct weir_err *err)
{
	const uint64_t needed = weir_graph_mbufs(graph) + count_surplus(engine, graph);
	const unsigned have =
		engine->pool_mbufs ? engine->pool_mbufs : engine->datapath.params.total_mbufs;

	if (have && needed > have)
		return weir_fail(
			err, -EINVAL,
			"the configuration needs %" PRIu64
			" mbufs, but the pool has %u: lower a budget or a queue, or start weir with a larger --total-num-mbufs",
			needed, have);
	if (needed > UINT32_MAX - SPARE_MBUFS)
		return weir_fail(err, -EINVAL,
				 "the configuration needs %" PRIu64
				 " mbufs, more than a pool can have",
				 needed);
	return 0;
}

/* A total cannot be shared out below one for each channel. */
static void note_rounded_totals(const struct weir_graph *graph, const struct weir_notes *notes)
{
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];
		const struct weir_stage_config *config = stage->config;
		const uint32_t total = stage->traits.total;

		if (!total || total >= stage->n_channels ||
		    (stage->old && stage->old->n_channels == stage->n_channels &&
		     weir_stage_options_equal(stage->old->config, config)))
			continue;
		weir_note(notes,
			  "stage %s: each of its channels needs a %s of 1, so the total is %u",
			  config->name, stage->traits.total_name, stage->n_channels);
	}
}

static bool clear_flows(struct weir_lcore *lcore, void *arg)
{
	for (unsigned i = 0; i < WEIR_FLOW_ORDERS; i++)
		memset(lcore->flows[i].sketch, 0, sizeof(struct weir_sketch));
	return true;
}

static bool copy_flows(struct weir_lcore *lcore, void *arg)
{
	for (unsigned i = 0; i < WEIR_FLOW_ORDERS; i++)
		*lcore->flow_copies[i] = *lcore->flows[i].sketch;
	return true;
}

int weir_engine_apply(struct weir_engine *engine, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_err *err)
{
	const struct weir_graph_context context = {
		.datapath = &engine->datapath,
		.lcores = &engine->lcores,
		.running = engine->graph,
		.ports = engine->pool_mbufs ? &engine->graph->ports : NULL,
	};
	struct weir_key_spec flow_key = { 0 };
	struct weir_graph *graph = NULL;
	int ret;

	/* What is held decides where a backlog may go, and whether the pool is large enough. */
	if (engine->pool_mbufs) {
		weir_engine_stats(engine);
		flow_key = *weir_engine_flow_key(engine);
	}
	if (!(ret = weir_graph_create(&context, config, notes, &graph, err)) &&
	    !(ret = check_pool(engine, graph, err)))
		ret = weir_graph_replace(graph, engine->graph, engine->forwarding, &engine->retired,
					 notes, err);
	if (ret) {
		weir_graph_destroy(graph);
	} else {
		note_rounded_totals(graph, notes);
		weir_graph_destroy(engine->graph);
		engine->graph = graph;
		weir_triages_follow(graph, engine->pool_mbufs);
		if (engine->pool_mbufs &&
		    !weir_key_spec_equal(&flow_key, weir_engine_flow_key(engine)))
			weir_engine_clear_flows(engine);
	}
	weir_issuers_collect(&engine->datapath, false);
	weir_rcu_reclaim(&engine->datapath.rcu);
	return ret;
}

int weir_engine_follow_speeds(struct weir_engine *engine, struct weir_err *err)
{
	return weir_graph_speeds_are_stale(engine->graph)
		       ? weir_engine_apply(engine, engine->graph->config, NULL, err)
		       : 0;
}

uint64_t weir_engine_link_pace(const struct weir_engine *engine, unsigned port)
{
	const struct weir_graph *graph = engine->graph;

	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].link.pace_bps && graph->stages[i].traits.port == port)
			return graph->stages[i].link.pace_bps;
	return 0;
}

const struct weir_config *weir_engine_config(const struct weir_engine *engine)
{
	return engine->graph->config;
}

struct weir_class_set *weir_engine_classes(struct weir_engine *engine)
{
	return &engine->datapath.classes;
}

struct weir_list *weir_engine_lists(struct weir_engine *engine)
{
	return engine->datapath.lists;
}

const struct weir_allocator *weir_engine_table_allocator(struct weir_engine *engine)
{
	return &engine->datapath.rcu.allocator;
}

const struct weir_graph *weir_engine_graph(const struct weir_engine *engine)
{
	return engine->graph;
}

void weir_engine_tell_hints(struct weir_engine *engine, const struct weir_notes *notes)
{
	struct weir_datapath *datapath = &engine->datapath;

	for (enum weir_hint hint = 0; hint < WEIR_HINTS; hint++) {
		const char *stage = datapath->hinted[hint]
					    ? weir_engine_stage_name(engine, datapath->hinted[hint])
					    : NULL;

		if (stage && !datapath->hint_told[hint])
			weir_hint_tell(hint, stage, notes);
		datapath->hint_told[hint] |= !!stage;
	}
}

const char *weir_engine_stage_name(const struct weir_engine *engine, uint64_t id)
{
	const struct weir_stage *stage = weir_graph_stage(engine->graph, id);

	return stage ? stage->config->name : NULL;
}

static int open_wire(struct weir_engine *engine, struct weir_err *err)
{
	struct weir_wire *wire = engine->datapath.params.wire;
	unsigned n_mbufs = engine->datapath.params.total_mbufs;
	int ret = check_pool(engine, engine->graph, err);

	if (!n_mbufs)
		n_mbufs = weir_graph_mbufs(engine->graph) +
			  (engine->datapath.params.mode == WEIR_ENGINE_LIVE ? SPARE_MBUFS : 0);
	if (!ret && !(ret = wire->ops->open(wire, engine->graph->ports.wishes, n_mbufs, err)))
		engine->pool_mbufs = n_mbufs;
	return ret;
}

int weir_engine_start(struct weir_engine *engine, struct weir_err *err)
{
	int ret;

	if (engine->datapath.params.mode == WEIR_ENGINE_CHECK)
		return weir_fail(err, -EINVAL, "--check does not forward");
	if (engine->forwarding)
		return 0;
	if ((!engine->pool_mbufs && (ret = open_wire(engine, err))) ||
	    (ret = weir_engine_follow_speeds(engine, err)))
		return ret;
	engine->started_ns = weir_lcore_set_now_ns(&engine->lcores);
	engine->forwarding = true;
	if (engine->datapath.params.mode == WEIR_ENGINE_LIVE)
		weir_lcore_set_start(&engine->lcores);
	return 0;
}

static uint64_t forwarding_ns(const struct weir_engine *engine)
{
	return engine->forwarded_ns +
	       (engine->forwarding ? weir_lcore_set_now_ns(&engine->lcores) - engine->started_ns
				   : 0);
}

void weir_engine_stop(struct weir_engine *engine)
{
	weir_lcore_set_stop(&engine->lcores);
	engine->forwarded_ns = forwarding_ns(engine);
	engine->forwarding = false;
}

bool weir_engine_forwarding(const struct weir_engine *engine)
{
	return engine->forwarding;
}

bool weir_engine_alive(const struct weir_engine *engine, struct weir_engine_pulse *pulse)
{
	const unsigned n = engine->lcores.running ? engine->lcores.n : 0;

	for (unsigned i = 0; i < n; i++)
		if (engine->lcores.lcores[i]->rounds == pulse->rounds[i])
			return false;
	for (unsigned i = 0; i < n; i++)
		pulse->rounds[i] = engine->lcores.lcores[i]->rounds;
	return true;
}

uint64_t weir_engine_step(struct weir_engine *engine, uint64_t now_ns)
{
	struct weir_lcore *lcore = engine->lcores.lcores[0];
	uint64_t next_ns;

	if (weir_unlikely(!lcore->rounds)) {
		lcore->rounds = 1;
		lcore->now_ns = engine->started_ns = now_ns;
	}
	do
		next_ns = weir_lcore_round(lcore, now_ns);
	while (lcore->moved);
	return next_ns;
}

void weir_engine_round(struct weir_engine *engine, uint64_t now_ns)
{
	weir_lcore_round(engine->lcores.lcores[0], now_ns);
}

const struct weir_stats *weir_engine_stats(struct weir_engine *engine)
{
	const struct weir_graph *graph = engine->graph;
	struct weir_stats *stats = &engine->stats;

	weir_count_snapshot(&engine->lcores);
	weir_rcu_reclaim(&engine->datapath.rcu);
	weir_count_early_drops(engine->graph, engine->early);
	*stats = engine->retired;
	stats->forwarding_ns = forwarding_ns(engine);
	stats->pool_mbufs = engine->pool_mbufs;
	stats->n_stages = graph->n_stages;
	stats->stages = engine->stage_stats;
	stats->n_lcores = engine->lcores.n;
	stats->lcores = engine->lcore_stats;
	weir_count_stages(graph, stats->stages);
	weir_count_lcores(graph, stats->lcores);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		weir_count_totals(stats, &graph->stages[i], &stats->stages[i].counters);
		stats->held += stats->stages[i].held_pkts;
	}
	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++) {
		stats->missed += engine->datapath.params.wire->ports[port].missed_pkts;
		stats->bypassed += engine->datapath.params.wire->ports[port].bypassed_pkts;
	}
	stats->fastest_link_mbit = engine->datapath.params.wire->fastest_link_mbit;
	stats->bypass = engine->datapath.params.wire->bypass;
	return stats;
}

unsigned weir_engine_flows(struct weir_engine *engine, enum weir_flow_order order,
			   struct weir_flow_stats *flows, unsigned max)
{
	const struct weir_sketch *sketches[RTE_MAX_LCORE];

	weir_lcore_set_ask(&engine->lcores, copy_flows);
	for (unsigned i = 0; i < engine->lcores.n; i++)
		sketches[i] = engine->lcores.lcores[i]->flow_copies[order];
	return weir_flows_merge(sketches, engine->lcores.n, flows, max);
}

void weir_engine_clear_flows(struct weir_engine *engine)
{
	weir_lcore_set_ask(&engine->lcores, clear_flows);
}

const struct weir_key_spec *weir_engine_flow_key(const struct weir_engine *engine)
{
	return &engine->datapath.globals->flow_keyer.spec;
}

uint64_t weir_engine_plan(struct weir_engine *engine)
{
	const uint64_t now_ns = weir_lcore_clock_ns();

	return weir_triages_plan(&engine->datapath.triages, now_ns) - now_ns;
}

uint64_t weir_engine_now_ns(const struct weir_engine *engine)
{
	return weir_lcore_set_now_ns(&engine->lcores);
}

unsigned weir_engine_floods(struct weir_engine *engine, unsigned stage,
			    struct weir_flood floods[WEIR_FLOODS_KEPT])
{
	struct weir_planner *planner = engine->graph->stages[stage].planner;

	return planner ? weir_planner_floods(planner, floods) : 0;
}

bool weir_engine_get_usual(struct weir_engine *engine, unsigned index, char stage[WEIR_NAME_SIZE],
			   uint8_t usual[WEIR_USUAL_BYTES])
{
	return weir_triages_get_usual(&engine->datapath.triages, index, stage, usual);
}

int weir_engine_set_usual(struct weir_engine *engine, const char *stage,
			  const uint8_t usual[WEIR_USUAL_BYTES], struct weir_err *err)
{
	return weir_triages_set_usual(&engine->datapath.triages, stage, usual, err);
}

unsigned weir_engine_sites(const struct weir_engine *engine, const struct weir_site **sites)
{
	*sites = engine->graph->sites;
	return engine->graph->n_sites;
}

unsigned weir_engine_n_lease_tables(const struct weir_engine *engine)
{
	return engine->graph->n_tables;
}

int weir_engine_move_leases(struct weir_engine *engine, unsigned index,
			    const uint8_t owner[WEIR_LEASES], struct weir_err *err)
{
	struct weir_lease_table *table = engine->graph->tables[index];

	for (unsigned lease = 0; lease < WEIR_LEASES; lease++)
		if (owner[lease] >= WEIR_OWNERS_MAX ||
		    !(table->possible_owners >> owner[lease] & 1))
			return weir_fail(err, -EINVAL, "%s has no owner %u for lease %u",
					 table->name, owner[lease], lease);
	weir_engine_stats(engine);
	return weir_graph_move_leases(engine->graph, table, owner, engine->forwarding, err);
}

void weir_engine_set_dead_owners(struct weir_engine *engine, unsigned table, uint64_t owners)
{
	engine->graph->tables[table]->dead_owners = owners;
}
