/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts packets by key for `show flows`. Each lcore has its own tallies. */
#pragma once

#include "core/key/picker.h"
#include "core/key/sketch.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/stats.h"

struct weir_flow_tally {
	struct weir_picker sampler;
	bool exact; /* every packet is a sample */
	struct weir_sketch *sketch;
};

void weir_flows_sample(struct weir_flow_tally *tally, const struct weir_keyer *keyer,
		       struct rte_mbuf **pkts, unsigned n, uint64_t now_ns);

static inline void weir_flows_count(struct weir_flow_tally *tally, const struct weir_keyer *keyer,
				    struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	if (tally->sampler.skip >= n)
		tally->sampler.skip -= n;
	else
		weir_flows_sample(tally, keyer, pkts, n, now_ns);
}

/* Adds up n sketches and lists up to max keys, heaviest first. Returns how many. */
unsigned weir_flows_merge(const struct weir_sketch *const *sketches, unsigned n,
			  struct weir_flow_stats *flows, unsigned max);
