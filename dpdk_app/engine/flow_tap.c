/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/flow_tap.h"

#include "dpdk_app/engine/graph.h"

struct lcore_part {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_picker sampler;
	unsigned n_samples; /* of the burst that was looked at */
	struct {
		unsigned place;
		struct weir_sketch_entry entry;
	} samples[WEIR_BURST_MAX];
	struct weir_sketch sketch;
};

struct weir_flow_tap {
	struct weir_tap tap;
	struct weir_datapath *datapath;
	struct weir_lcore_set *lcores;
	struct weir_keyer keyer;
	bool exact;
	struct lcore_part parts[];
};

static void look(struct weir_tap *tap, const struct weir_lcore *lcore,
		 const struct weir_passage *passage, struct rte_mbuf *const *pkts, unsigned n)
{
	struct weir_flow_tap *flows = (struct weir_flow_tap *)tap;
	struct lcore_part *part = &flows->parts[lcore->index];
	unsigned i = part->sampler.skip;

	for (part->n_samples = 0; i < n; i += part->sampler.skip + 1) {
		struct weir_sketch_entry *entry = &part->samples[part->n_samples].entry;

		part->samples[part->n_samples++].place = i;
		entry->pkts = flows->exact ? 1 : weir_picker_take(&part->sampler, lcore->now_ns);
		entry->bytes = entry->pkts * weir_pkt_bytes(pkts[i]);
		weir_pkt_key(&flows->keyer, pkts[i], &entry->key);
	}
	part->sampler.skip = i - n;
}

static void keep(struct weir_tap *tap, const struct weir_lcore *lcore, unsigned n)
{
	struct lcore_part *part = &((struct weir_flow_tap *)tap)->parts[lcore->index];

	for (unsigned i = 0; i < part->n_samples && part->samples[i].place < n; i++) {
		const struct weir_sketch_entry *entry = &part->samples[i].entry;

		weir_sketch_add(&part->sketch, &entry->key, entry->pkts, entry->bytes);
	}
}

static void free_tap(struct weir_rcu_head *head)
{
	weir_free(NULL, head);
}

static const struct weir_tap_type tap_type = { look, keep, free_tap };

int weir_flow_tap_create(struct weir_engine *engine, enum weir_tap_point point, int stage,
			 const struct weir_key_spec *key, struct weir_flow_tap **result,
			 struct weir_err *err)
{
	const struct weir_graph *graph = weir_engine_graph(engine);
	struct weir_flow_tap *flows =
		weir_alloc(NULL, sizeof(*flows) + graph->lcores->n * sizeof(*flows->parts));
	int ret;

	if (!flows)
		return weir_fail(err, -ENOMEM, "out of memory");
	weir_tap_init(&flows->tap, &tap_type, graph, point, stage);
	flows->datapath = graph->datapath;
	flows->lcores = graph->lcores;
	flows->exact = graph->params->mode == WEIR_ENGINE_STEPPED;
	weir_keyer_init(&flows->keyer, key, graph->datapath->link, graph->params->seed);
	ret = weir_tap_add(graph->datapath, &flows->tap, err);
	if (ret)
		weir_free(NULL, flows);
	else
		*result = flows;
	return ret;
}

unsigned weir_flow_tap_read(struct weir_flow_tap *tap, struct weir_flow_stats *flows, unsigned max)
{
	const struct weir_sketch *sketches[RTE_MAX_LCORE];
	struct weir_err ignored;
	unsigned n = 0;

	weir_tap_remove(tap->datapath, &tap->tap);
	/* An lcore that has answered has let go of the tap. */
	weir_lcore_set_check(tap->lcores, &ignored);
	for (unsigned i = 0; i < tap->lcores->n; i++)
		if (!tap->lcores->lcores[i]->snapshot.stalled)
			sketches[n++] = &tap->parts[i].sketch;
	return weir_flows_merge(sketches, n, flows, max);
}

void weir_flow_tap_destroy(struct weir_flow_tap *tap)
{
	if (!tap)
		return;
	weir_tap_remove(tap->datapath, &tap->tap);
	weir_rcu_retire(&tap->datapath->rcu, &tap->tap.rcu);
}
