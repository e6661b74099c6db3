/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/counting.h"

#include "bpf/shed_vars.h"

static bool take_snapshot(struct weir_lcore *lcore, void *arg)
{
	lcore->snapshot = lcore->live;
	for (unsigned i = 0; i < lcore->n_nodes; i++) {
		struct weir_node *node = lcore->nodes[i];

		weir_node_snapshot(node);
		for (unsigned k = 0; k < node->n_outputs; k++)
			weir_edge_snapshot(&node->outputs[k]);
	}
	lcore->snapshot_due = false;
	return true;
}

void weir_count_snapshot(struct weir_lcore_set *lcores)
{
	/* All must see that one is due before any takes its part. The partner is in ring.c. */
	for (unsigned i = 0; i < lcores->n; i++)
		lcores->lcores[i]->snapshot_due = true;
	if (weir_lcore_set_ask(lcores, take_snapshot))
		for (unsigned i = 0; i < lcores->n; i++)
			lcores->lcores[i]->snapshot_due = false;
}

static void add_counters(struct weir_counters *sum, const struct weir_counters *part)
{
	uint64_t *to = (uint64_t *)sum;
	const uint64_t *from = (const uint64_t *)part;

	for (size_t i = 0; i < WEIR_COUNTER_WORDS; i++)
		to[i] += from[i];
}

/* What an edge carries has left one stage and entered the next, though it may wait there. */
static void add_edge(const struct weir_edge *edge, struct weir_counters *from,
		     struct weir_counters *to)
{
	from->out_pkts += edge->snapshot.pkts;
	from->out_bytes += edge->snapshot.bytes;
	to->in_pkts += edge->snapshot.pkts;
	to->in_bytes += edge->snapshot.bytes;
}

static void count_vertex(const struct weir_vertex *vertex, struct weir_stage_stats *stages)
{
	const struct weir_node_snapshot *snapshot = &vertex->node->snapshot;
	struct weir_stage_stats *own = &stages[weir_stage_index(vertex->stage)];

	add_counters(&own->counters, &snapshot->counters);
	own->held_pkts += snapshot->held_pkts;
	for (unsigned i = 0; i < WEIR_STAGE_COUNTERS_MAX; i++)
		own->gauges[i] += snapshot->gauges[i];
	for (unsigned k = 0; k < vertex->n_outputs; k++) {
		const struct weir_edge *edge = &vertex->wiring->outputs[k];
		struct weir_stage_stats *next;

		if (!vertex->outputs[k])
			continue;
		next = &stages[weir_stage_index(vertex->outputs[k]->stage)];
		next->held_pkts += edge->snapshot.backlog;
		if (!vertex->plumbing)
			add_edge(edge, &own->counters, &next->counters);
	}
}

void weir_count_stages(const struct weir_graph *graph, struct weir_stage_stats *stages)
{
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];

		stages[i] = (struct weir_stage_stats){
			.id = stage->id,
			.channels = stage->n_channels,
			.counters = stage->base,
			.shed_ppm = stage->variable ? weir_shed_read_ppm(stage->variable) : 0,
		};
	}
	for (unsigned i = 0; i < graph->n_vertices; i++)
		count_vertex(graph->vertices[i], stages);
	/* The near end of a ring is out of date if its lcore is stalled. */
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (stages[i].held_pkts > INT64_MAX)
			stages[i].held_pkts = 0;
}

void weir_count_totals(struct weir_stats *totals, const struct weir_stage *stage,
		       const struct weir_counters *counters)
{
	if (stage->traits.source) {
		totals->received += counters->in_pkts;
		totals->received_bytes += counters->in_bytes;
	} else if (stage->traits.sink) {
		totals->sent += counters->out_pkts;
		totals->sent_bytes += counters->out_bytes;
	}
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		totals->dropped[reason] += counters->dropped[reason];
}

void weir_count_lcores(const struct weir_graph *graph, struct weir_lcore_stats *lcores)
{
	for (unsigned i = 0; i < graph->lcores->n; i++)
		lcores[i] = graph->lcores->lcores[i]->snapshot;
	for (unsigned i = 0; i < graph->n_vertices; i++) {
		const struct weir_vertex *vertex = graph->vertices[i];
		struct weir_lcore_stats *lcore = &lcores[vertex->lcore->index];

		/* What is in a ring is neither lcore's. */
		lcore->held_pkts += vertex->plumbing ? 0 : vertex->node->snapshot.held_pkts;
		lcore->capacity_pkts +=
			vertex->capacity_pkts + (uint64_t)vertex->n_outputs * WEIR_BURST_MAX;
		for (unsigned k = 0; k < vertex->n_outputs; k++)
			lcore->held_pkts += vertex->wiring->outputs[k].snapshot.backlog;
	}
}

/* The table by which a vertex sends, if it does. */
static struct weir_lease_table *table_of(const struct weir_vertex *vertex)
{
	if (!vertex->node->snapshot.lease_pkts)
		return NULL;
	return vertex->plumbing ? vertex->stage->region : vertex->stage->outputs;
}

static void add_leases(const struct weir_vertex *vertex, uint64_t *pkts, uint64_t *bytes)
{
	for (unsigned lease = 0; lease < WEIR_LEASES; lease++) {
		pkts[lease] += vertex->node->snapshot.lease_pkts[lease];
		bytes[lease] += vertex->node->snapshot.lease_bytes[lease];
	}
}

void weir_count_leases(const struct weir_graph *graph, const struct weir_lease_table *table,
		       uint64_t pkts[WEIR_LEASES], uint64_t bytes[WEIR_LEASES])
{
	memcpy(pkts, table->base_pkts, sizeof(table->base_pkts));
	memcpy(bytes, table->base_bytes, sizeof(table->base_bytes));
	for (unsigned i = 0; i < graph->n_vertices; i++)
		if (table_of(graph->vertices[i]) == table)
			add_leases(graph->vertices[i], pkts, bytes);
}

void weir_count_for_good(struct weir_vertex *vertex, bool node_goes, bool edges_go)
{
	if (node_goes) {
		struct weir_lease_table *table;

		weir_node_snapshot(vertex->node);
		add_counters(&vertex->stage->base, &vertex->node->snapshot.counters);
		if ((table = table_of(vertex)))
			add_leases(vertex, table->base_pkts, table->base_bytes);
	}
	for (unsigned k = 0; edges_go && !vertex->plumbing && k < vertex->n_outputs; k++) {
		struct weir_edge *edge = &vertex->wiring->outputs[k];

		weir_edge_snapshot(edge);
		if (vertex->outputs[k])
			add_edge(edge, &vertex->stage->base, &vertex->outputs[k]->stage->base);
	}
}

void weir_count_inherit(const struct weir_graph *old, struct weir_stats *retired)
{
	for (unsigned i = 0; i < old->n_stages; i++) {
		const struct weir_stage *stage = &old->stages[i];

		if (stage->next)
			add_counters(&stage->next->base, &stage->base);
		else
			weir_count_totals(retired, stage, &stage->base);
	}
}

/* Counts packets through the stages from an rx up to its step-th shed, which drops them. */
static void book_step(struct weir_stage *stage, unsigned step, struct weir_early_count count)
{
	for (unsigned place = 0;; place++) {
		struct weir_stage *next = weir_stage_output(stage, 0);
		/* The stages may have changed since XDP counted. */
		const bool drops =
			place > step || (place && !(next && next->traits.early.possible));

		stage->base.in_pkts += count.pkts;
		stage->base.in_bytes += count.bytes;
		if (stage->traits.early.possible && (drops || !stage->traits.selectors))
			stage->base.own[stage->traits.early.counter] += count.pkts;
		if (drops)
			break;
		stage->base.out_pkts += count.pkts;
		stage->base.out_bytes += count.bytes;
		stage = next;
	}
	stage->base.dropped[WEIR_DROP_SHED] += count.pkts;
}

void weir_count_early_drops(struct weir_graph *graph,
			    struct weir_early_count booked[WEIR_PORTS_MAX][WEIR_EARLY_STAGES_MAX])
{
	for (struct weir_stage *rx = graph->stages; rx < graph->stages + graph->n_stages; rx++) {
		if (!rx->traits.source || !weir_stage_output(rx, 0))
			continue;
		for (unsigned step = 0; step < WEIR_EARLY_STAGES_MAX; step++) {
			const struct weir_early_count now =
				graph->params->wire->ports[rx->traits.port].early_shed[step];
			struct weir_early_count *before = &booked[rx->traits.port][step];

			book_step(rx, step,
				  (struct weir_early_count){ now.pkts - before->pkts,
							     now.bytes - before->bytes });
			*before = now;
		}
	}
}
