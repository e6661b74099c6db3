/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/census.h"

#include "bpf/shed_vars.h"

static void add_counters(struct weir_counters *sum, const struct weir_counters *part)
{
	uint64_t *to = (uint64_t *)sum;
	const uint64_t *from = (const uint64_t *)part;

	for (size_t i = 0; i < WEIR_COUNTER_WORDS; i++)
		to[i] += from[i];
}

/* What an edge carries has left one stage and entered the next, though it may wait there. */
static void count_node(const struct weir_graph *graph, const struct weir_node *node,
		       struct weir_stage_stats *stages)
{
	struct weir_stage_stats *own = &stages[node->stage - graph->stages];

	add_counters(&own->counters, &node->snapshot.counters);
	own->held_pkts += node->snapshot.held_pkts;
	for (unsigned i = 0; i < WEIR_STAGE_COUNTERS_MAX; i++)
		own->gauges[i] += node->snapshot.gauges[i];
	for (unsigned k = 0; k < node->n_outputs; k++) {
		const struct weir_edge *edge = &node->outputs[k];
		struct weir_stage_stats *next;

		if (!edge->to)
			continue;
		next = &stages[edge->to->stage - graph->stages];
		next->held_pkts += edge->snapshot.backlog;
		if (node->plumbing)
			continue;
		own->counters.out_pkts += edge->snapshot.pkts;
		own->counters.out_bytes += edge->snapshot.bytes;
		next->counters.in_pkts += edge->snapshot.pkts;
		next->counters.in_bytes += edge->snapshot.bytes;
	}
}

void weir_census_stages(const struct weir_graph *graph, struct weir_stage_stats *stages)
{
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[i];

		stages[i] = (struct weir_stage_stats){
			.id = stage->id,
			.channels = stage->n_channels,
			.counters = stage->base,
			.shed_ppm = stage->shed_word ? weir_shed_read_ppm(stage->shed_word) : 0,
		};
	}
	for (unsigned i = 0; i < graph->n_nodes; i++)
		count_node(graph, graph->nodes[i], stages);
	/* The near end of a ring is out of date if its lcore is stalled. */
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (stages[i].held_pkts > INT64_MAX)
			stages[i].held_pkts = 0;
}

void weir_census_add(struct weir_stats *totals, const struct weir_stage_type *type,
		     const struct weir_stage_stats *stage)
{
	if (type->traits.source) {
		totals->received += stage->counters.in_pkts;
		totals->received_bytes += stage->counters.in_bytes;
	} else if (type->traits.sink) {
		totals->sent += stage->counters.out_pkts;
		totals->sent_bytes += stage->counters.out_bytes;
	}
	totals->held += stage->held_pkts;
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
		totals->dropped[reason] += stage->counters.dropped[reason];
}

void weir_census_lcores(const struct weir_graph *graph, struct weir_lcore_stats *lcores)
{
	for (unsigned i = 0; i < graph->crew->n; i++)
		lcores[i] = graph->crew->lcores[i].snapshot;
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		const struct weir_node *node = graph->nodes[i];
		struct weir_lcore_stats *lcore = &lcores[node->lcore - graph->crew->lcores];

		/* What is in a ring is neither lcore's. */
		lcore->held_pkts += node->plumbing ? 0 : node->snapshot.held_pkts;
		lcore->capacity_pkts +=
			node->capacity_pkts + (uint64_t)node->n_outputs * WEIR_BURST_MAX;
		for (unsigned k = 0; k < node->n_outputs; k++)
			lcore->held_pkts += node->outputs[k].snapshot.backlog;
	}
}

void weir_census_leases(const struct weir_graph *graph, const struct weir_lease_table *table,
			uint64_t pkts[WEIR_LEASES], uint64_t bytes[WEIR_LEASES])
{
	memcpy(pkts, table->base_pkts, sizeof(table->base_pkts));
	memcpy(bytes, table->base_bytes, sizeof(table->base_bytes));
	for (unsigned i = 0; i < graph->n_nodes; i++) {
		const struct weir_node *node = graph->nodes[i];

		if (!node->snapshot.lease_pkts ||
		    (node->plumbing ? node->stage->region : node->stage->outputs) != table)
			continue;
		for (unsigned lease = 0; lease < WEIR_LEASES; lease++) {
			pkts[lease] += node->snapshot.lease_pkts[lease];
			bytes[lease] += node->snapshot.lease_bytes[lease];
		}
	}
}

void weir_census_inherit(struct weir_graph *graph, struct weir_graph *old,
			 struct weir_stage_stats *scratch, struct weir_stats *retired)
{
	for (unsigned i = 0; i < old->n_nodes; i++)
		weir_node_snapshot(old->nodes[i]);
	weir_census_stages(old, scratch);
	for (unsigned i = 0; i < old->n_stages; i++) {
		struct weir_stage *stage = &old->stages[i];

		if (stage->next)
			add_counters(&stage->next->base, &scratch[i].counters);
		else
			weir_census_add(retired, stage->config->type, &scratch[i]);
	}
	for (unsigned i = 0; i < graph->n_tables; i++) {
		struct weir_lease_table *table = &graph->tables[i];

		if (table->old)
			weir_census_leases(old, table->old, table->base_pkts, table->base_bytes);
	}
}
