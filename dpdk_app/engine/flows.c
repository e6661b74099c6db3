/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/flows.h"

#include <stdlib.h>

void weir_flows_sample(struct weir_flow_tally *tally, const struct weir_keyer *keyer,
		       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	unsigned i = tally->sampler.skip;

	for (; i < n; i += tally->sampler.skip + 1) {
		const uint64_t weight =
			tally->exact ? 1 : weir_picker_take(&tally->sampler, now_ns);
		struct weir_key key;

		weir_pkt_key(keyer, pkts[i], &key);
		weir_sketch_add(tally->sketch, &key, weight, weight * weir_pkt_bytes(pkts[i]));
	}
	tally->sampler.skip = i - n;
}

static int by_key(const void *left, const void *right)
{
	const struct weir_key *a = &((const struct weir_flow_stats *)left)->key;
	const struct weir_key *b = &((const struct weir_flow_stats *)right)->key;

	if (a->n_words != b->n_words)
		return a->n_words < b->n_words ? -1 : 1;
	return memcmp(a->words, b->words, a->n_words * sizeof(a->words[0]));
}

static int heaviest_first(const void *left, const void *right)
{
	const struct weir_flow_stats *a = left, *b = right;

	if (a->pkts != b->pkts)
		return a->pkts > b->pkts ? -1 : 1;
	return by_key(a, b);
}

unsigned weir_flows_merge(const struct weir_sketch *const *sketches, unsigned n,
			  struct weir_flow_stats *flows, unsigned max)
{
	struct weir_flow_stats *all = calloc((size_t)n * WEIR_SKETCH_KEYS + 1, sizeof(*all));
	unsigned n_all = 0, n_keys = 0;

	if (!all)
		return 0;
	for (unsigned i = 0; i < n; i++) {
		for (unsigned k = 0; k < WEIR_SKETCH_KEYS; k++) {
			const struct weir_sketch_entry *entry = &sketches[i]->entries[k];

			if (entry->pkts)
				all[n_all++] = (struct weir_flow_stats){ entry->key, entry->pkts,
									 entry->bytes };
		}
	}
	qsort(all, n_all, sizeof(*all), by_key);
	for (unsigned i = 0; i < n_all; i++) {
		if (n_keys && !by_key(&all[n_keys - 1], &all[i])) {
			all[n_keys - 1].pkts += all[i].pkts;
			all[n_keys - 1].bytes += all[i].bytes;
		} else {
			all[n_keys++] = all[i];
		}
	}
	qsort(all, n_keys, sizeof(*all), heaviest_first);
	n_keys = WEIR_MIN(n_keys, max);
	memcpy(flows, all, n_keys * sizeof(*all));
	free(all);
	return n_keys;
}
