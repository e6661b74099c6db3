/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/engine.h"

#include "dpdk_app/engine/census.h"
#include "dpdk_app/engine/graph.h"

#include <inttypes.h>
#include <stdlib.h>

/* A pool that weir sizes itself has this much to spare: one more default pipeline. */
#define SPARE_MBUFS 12288

struct early_count {
	uint64_t pkts, bytes;
};

struct weir_engine {
	struct weir_engine_params params;
	struct weir_crew crew;
	struct weir_graph *graph;
	struct weir_allowance allowances[WEIR_PROTECT_COUNT];

	unsigned pool_mbufs; /* 0 until the wire is open */
	bool forwarding;
	uint64_t started_ns, forwarded_ns; /* the latest start, and the time before it */

	struct early_count early[WEIR_PORTS_MAX]; /* as much of XDP's shedding as has been booked */
	struct weir_stats retired;                /* of deleted stages */
	struct weir_stats stats;
	struct weir_stage_stats stage_stats[WEIR_STAGES_MAX];
	struct weir_lcore_stats lcore_stats[RTE_MAX_LCORE];
};

int weir_engine_create(const struct weir_engine_params *params, struct weir_engine **result,
		       struct weir_err *err)
{
	struct weir_engine *engine = calloc(1, sizeof(*engine));
	struct weir_config *empty = weir_config_new();
	int ret = -ENOMEM;

	if (engine && empty) {
		engine->params = *params;
		ret = weir_crew_init(&engine->crew, params, err);
	} else {
		weir_err_set(err, "out of memory");
	}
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
	weir_crew_release(&engine->crew);
	free(engine);
}

/* Packets that a change would leave waiting in inboxes, beyond what the new stages hold. */
static uint64_t count_surplus(struct weir_engine *engine, const struct weir_graph *graph)
{
	const struct weir_stats *stats;
	uint64_t surplus;

	if (!engine->pool_mbufs)
		return 0;
	stats = weir_engine_stats(engine);
	surplus = stats->held;
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		const struct weir_stage *old = graph->nodes[i]->stage->old;
		uint64_t *held, covered;

		if (!old)
			continue;
		held = &stats->stages[old - engine->graph->stages].held_pkts;
		covered = WEIR_MIN(*held, graph->nodes[i]->capacity_pkts);
		*held -= covered;
		surplus -= covered;
	}
	return surplus - WEIR_MIN(surplus, weir_graph_backlog_pkts(graph));
}

static int check_pool(struct weir_engine *engine, const struct weir_graph *graph,
		      struct weir_err *err)
{
	const uint64_t needed = weir_graph_mbufs(graph) + count_surplus(engine, graph);
	const unsigned have = engine->pool_mbufs ? engine->pool_mbufs : engine->params.total_mbufs;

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

/* XDP sheds on behalf of the stage after an rx, so its drops count as that stage's. */
static void book_early_drops(struct weir_engine *engine)
{
	struct weir_graph *graph = engine->graph;

	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *rx = &graph->stages[i], *shed = weir_stage_output(graph, rx, 0);
		const struct weir_port *port;
		struct early_count *booked, fresh;

		if (!rx->traits.source || !shed)
			continue;
		port = &engine->params.wire->ports[rx->traits.port];
		booked = &engine->early[rx->traits.port];
		fresh = (struct early_count){ port->early_shed_pkts - booked->pkts,
					      port->early_shed_bytes - booked->bytes };
		*booked = (struct early_count){ port->early_shed_pkts, port->early_shed_bytes };
		rx->base.in_pkts += fresh.pkts;
		rx->base.in_bytes += fresh.bytes;
		rx->base.out_pkts += fresh.pkts;
		rx->base.out_bytes += fresh.bytes;
		shed->base.in_pkts += fresh.pkts;
		shed->base.in_bytes += fresh.bytes;
		shed->base.own[shed->traits.early.counter] += fresh.pkts;
		shed->base.dropped[WEIR_DROP_SHED] += fresh.pkts;
	}
}

static void book_orphans(struct weir_engine *engine, const struct weir_orphans *orphans,
			 const struct weir_notes *notes)
{
	engine->retired.sent += orphans->sent;
	engine->retired.sent_bytes += orphans->sent_bytes;
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		engine->retired.dropped[reason] += orphans->dropped[reason];
		if (orphans->dropped[reason])
			weir_note(notes,
				  "%" PRIu64
				  " packets of a deleted stage had no way out, and count as %s",
				  orphans->dropped[reason], weir_drop_name(reason));
	}
}

static int replace_graph(struct weir_engine *engine, struct weir_graph *graph,
			 const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_graph *old = engine->graph;
	struct weir_orphans orphans = { 0 };
	int ret;

	/* First see that the lcores answer, since a new variable cannot be taken back. */
	if ((ret = weir_crew_check(&engine->crew, err)) ||
	    (ret = weir_graph_register_variables(graph, err)) ||
	    (ret = weir_crew_pause(&engine->crew, err)))
		return ret;
	weir_graph_migrate(graph, old, &orphans);
	weir_graph_install(graph);
	if (!weir_key_spec_equal(&graph->flow_keyer.spec, &old->flow_keyer.spec))
		for (unsigned i = 0; i < engine->crew.n; i++)
			weir_lcore_serve(&engine->crew.lcores[i], WEIR_CALL_CLEAR_FLOWS);
	weir_crew_resume(&engine->crew);

	note_rounded_totals(graph, notes);
	book_early_drops(engine);
	book_orphans(engine, &orphans, notes);
	weir_census_inherit(graph, old, engine->stage_stats, &engine->retired);
	weir_graph_destroy(old);
	return 0;
}

int weir_engine_apply(struct weir_engine *engine, const struct weir_config *config,
		      const struct weir_notes *notes, struct weir_err *err)
{
	const struct weir_graph_context context = {
		.params = &engine->params,
		.crew = &engine->crew,
		.allowances = engine->allowances,
		.running = engine->graph,
		.ports = engine->pool_mbufs ? &engine->graph->ports : NULL,
	};
	struct weir_graph *graph = NULL;
	int ret = weir_graph_create(&context, config, notes, &graph, err);

	if (!ret && engine->graph && !(ret = check_pool(engine, graph, err)))
		ret = replace_graph(engine, graph, notes, err);
	if (ret)
		weir_graph_destroy(graph);
	else
		engine->graph = graph;
	return ret;
}

const struct weir_config *weir_engine_config(const struct weir_engine *engine)
{
	return engine->graph->config;
}

static uint64_t engine_now_ns(const struct weir_engine *engine)
{
	return engine->params.mode == WEIR_ENGINE_STEPPED ? engine->crew.lcores->now_ns
							  : weir_lcore_clock_ns();
}

static int open_wire(struct weir_engine *engine, struct weir_err *err)
{
	struct weir_wire *wire = engine->params.wire;
	unsigned n_mbufs = engine->params.total_mbufs;
	int ret = check_pool(engine, engine->graph, err);

	if (!n_mbufs)
		n_mbufs = weir_graph_mbufs(engine->graph) +
			  (engine->params.mode == WEIR_ENGINE_LIVE ? SPARE_MBUFS : 0);
	if (!ret && !(ret = wire->ops->open(wire, engine->graph->ports.wishes, n_mbufs, err)))
		engine->pool_mbufs = n_mbufs;
	return ret;
}

int weir_engine_start(struct weir_engine *engine, struct weir_err *err)
{
	int ret;

	if (engine->params.mode == WEIR_ENGINE_CHECK)
		return weir_fail(err, -EINVAL, "--check does not forward");
	if (engine->forwarding)
		return 0;
	if (!engine->pool_mbufs && (ret = open_wire(engine, err)))
		return ret;
	engine->started_ns = engine_now_ns(engine);
	engine->forwarding = true;
	if (engine->params.mode == WEIR_ENGINE_LIVE)
		weir_crew_start(&engine->crew);
	return 0;
}

static uint64_t forwarding_ns(const struct weir_engine *engine)
{
	return engine->forwarded_ns +
	       (engine->forwarding ? engine_now_ns(engine) - engine->started_ns : 0);
}

void weir_engine_stop(struct weir_engine *engine)
{
	weir_crew_stop(&engine->crew);
	engine->forwarded_ns = forwarding_ns(engine);
	engine->forwarding = false;
}

bool weir_engine_forwarding(const struct weir_engine *engine)
{
	return engine->forwarding;
}

bool weir_engine_alive(const struct weir_engine *engine, struct weir_engine_pulse *pulse)
{
	bool alive = true;

	for (unsigned i = 0; engine->crew.running && i < engine->crew.n; i++) {
		const uint64_t rounds = atomic_load(&engine->crew.lcores[i].rounds);

		alive &= rounds != pulse->rounds[i];
		pulse->rounds[i] = rounds;
	}
	return alive;
}

uint64_t weir_engine_step(struct weir_engine *engine, uint64_t now_ns)
{
	struct weir_lcore *lcore = engine->crew.lcores;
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
	weir_lcore_round(engine->crew.lcores, now_ns);
}

const struct weir_stats *weir_engine_stats(struct weir_engine *engine)
{
	const struct weir_graph *graph = engine->graph;
	struct weir_stats *stats = &engine->stats;

	weir_crew_call(&engine->crew, WEIR_CALL_SNAPSHOT);
	book_early_drops(engine);
	*stats = engine->retired;
	stats->forwarding_ns = forwarding_ns(engine);
	stats->pool_mbufs = engine->pool_mbufs;
	stats->n_stages = graph->n_stages;
	stats->stages = engine->stage_stats;
	stats->n_lcores = engine->crew.n;
	stats->lcores = engine->lcore_stats;
	weir_census_stages(graph, stats->stages);
	weir_census_lcores(graph, stats->lcores);
	for (unsigned i = 0; i < graph->n_stages; i++)
		weir_census_add(stats, graph->stages[i].config->type, &stats->stages[i]);
	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++) {
		stats->missed += engine->params.wire->ports[port].missed_pkts;
		stats->bypassed += engine->params.wire->ports[port].bypassed_pkts;
	}
	stats->bypass = engine->params.wire->bypass;
	return stats;
}

unsigned weir_engine_flows(struct weir_engine *engine, enum weir_flow_order order,
			   struct weir_flow_stats *flows, unsigned max)
{
	const struct weir_sketch *sketches[RTE_MAX_LCORE];

	weir_crew_call(&engine->crew, WEIR_CALL_COPY_FLOWS);
	for (unsigned i = 0; i < engine->crew.n; i++)
		sketches[i] = engine->crew.lcores[i].flow_copies[order];
	return weir_flows_merge(sketches, engine->crew.n, flows, max);
}

void weir_engine_clear_flows(struct weir_engine *engine)
{
	weir_crew_call(&engine->crew, WEIR_CALL_CLEAR_FLOWS);
}

const struct weir_key_spec *weir_engine_flow_key(const struct weir_engine *engine)
{
	return &engine->graph->flow_keyer.spec;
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

static void describe_owner(const struct weir_graph *graph, const struct weir_lease_table *table,
			   unsigned number, struct weir_lease_owner *owner)
{
	const struct weir_stage *tx;

	if (table->region) {
		snprintf(owner->worker, sizeof(owner->worker), "lcore%u",
			 table->stage->place->lcore[number]);
		return;
	}
	tx = weir_stage_exit(graph, weir_stage_output(graph, table->stage, number));
	snprintf(owner->worker, sizeof(owner->worker), "%s", tx ? tx->config->name : "");
	owner->down = !tx || atomic_load(&graph->params->wire->ports[tx->traits.port].link_down);
}

void weir_engine_leases(const struct weir_engine *engine, unsigned index,
			struct weir_leases *leases)
{
	const struct weir_graph *graph = engine->graph;
	const struct weir_lease_table *table = &graph->tables[index];

	*leases = (struct weir_leases){
		.id = table->id,
		.region = table->region,
		.rss = table->rss_buckets,
		.n_owners =
			table->region ? table->stage->n_channels : table->stage->config->n_outputs,
	};
	snprintf(leases->name, sizeof(leases->name), "%s", table->name);
	memcpy(leases->owner, table->owner, sizeof(leases->owner));
	for (unsigned i = 0; i < leases->n_owners; i++)
		describe_owner(graph, table, i, &leases->owners[i]);
	weir_census_leases(graph, table, leases->pkts, leases->bytes);
}

int weir_engine_move_leases(struct weir_engine *engine, unsigned index,
			    const uint8_t owner[WEIR_LEASES], struct weir_err *err)
{
	struct weir_lease_table *table = &engine->graph->tables[index];
	int ret;

	for (unsigned lease = 0; lease < WEIR_LEASES; lease++)
		if (owner[lease] >= WEIR_OWNERS_MAX || !(table->owners >> owner[lease] & 1))
			return weir_fail(err, -EINVAL, "%s has no owner %u for lease %u",
					 table->name, owner[lease], lease);
	if ((ret = weir_crew_check(&engine->crew, err)) ||
	    (ret = weir_crew_pause(&engine->crew, err)))
		return ret;
	weir_graph_move_leases(engine->graph, table, owner);
	weir_crew_resume(&engine->crew);
	return 0;
}

void weir_engine_set_dead_owners(struct weir_engine *engine, unsigned table, uint64_t owners)
{
	engine->graph->tables[table].dead_owners = owners;
}
