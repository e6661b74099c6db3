/* SPDX-License-Identifier: BSD-3-Clause */
/* Describes a table of leases and its owners, for the balancer. */
#include "dpdk_app/engine/counting.h"

/* The stage whose outputs a table picks, or the region's first stage that is not a source. */
static const struct weir_stage *stage_of(const struct weir_graph *graph,
					 const struct weir_lease_table *table)
{
	const struct weir_stage *found = NULL;

	for (unsigned i = 0; i < graph->n_stages && (!found || found->traits.source); i++) {
		const struct weir_stage *stage = &graph->stages[graph->order[i]];

		if (stage->region == table || stage->outputs == table)
			found = stage;
	}
	return found;
}

static void describe_owner(const struct weir_stage *stage, bool region, unsigned number,
			   struct weir_lease_owner *owner)
{
	const struct weir_stage *sink;

	if (region) {
		snprintf(owner->worker, sizeof(owner->worker), "lcore%u",
			 stage->place->lcore[number]);
		return;
	}
	sink = weir_stage_exit(weir_stage_output(stage, number));
	snprintf(owner->worker, sizeof(owner->worker), "%s", sink ? sink->config->name : "");
	owner->down = !sink ||
		      atomic_load(&stage->graph->params->wire->ports[sink->traits.port].link_down);
}

void weir_engine_leases(const struct weir_engine *engine, unsigned index,
			struct weir_leases *leases)
{
	const struct weir_graph *graph = weir_engine_graph(engine);
	const struct weir_lease_table *table = graph->tables[index];
	const struct weir_stage *stage = stage_of(graph, table);

	*leases = (struct weir_leases){
		.id = table->id,
		.region = table->region,
		.rss = table->rss_buckets,
		.n_owners = table->region ? stage->n_channels : stage->config->n_outputs,
	};
	snprintf(leases->name, sizeof(leases->name), "%s", table->name);
	memcpy(leases->owner, weir_lease_owners(table), sizeof(leases->owner));
	for (unsigned i = 0; i < leases->n_owners; i++)
		describe_owner(stage, table->region, i, &leases->owners[i]);
	weir_count_leases(graph, table, leases->pkts, leases->bytes);
}
