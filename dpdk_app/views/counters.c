/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/views/counters.h"

#include <assert.h>
#include <string.h>

#define TOTAL(field) offsetof(struct weir_stats, field)
#define STAGE(field) offsetof(struct weir_stage_stats, field)
#define LCORE(field) offsetof(struct weir_lcore_stats, field)

const struct weir_counter weir_total_counters[] = {
	{ "received", "weir_received_packets_total", "Packets received, XDP's drops included.",
	  TOTAL(received) },
	{ "received_bytes", "weir_received_bytes_total", "Bytes of the packets received.",
	  TOTAL(received_bytes) },
	{ "sent", "weir_sent_packets_total", "Packets that an output port took.", TOTAL(sent) },
	{ "sent_bytes", "weir_sent_bytes_total", "Bytes of the packets sent.", TOTAL(sent_bytes) },
	{ "held", "weir_held_packets", "Packets inside weir now.", TOTAL(held) },
	{ "missed", "weir_missed_packets_total", "Packets that a port lost before weir saw them.",
	  TOTAL(missed) },
	{ "bypassed", "weir_bypassed_packets_total", "Frames that XDP forwarded round weir.",
	  TOTAL(bypassed) },
	{ 0 },
};

static const struct weir_counter common_counters[] = {
	{ "in_packets", "weir_stage_in_packets_total", "Packets that entered the stage.",
	  STAGE(counters.in_pkts) },
	{ "in_bytes", "weir_stage_in_bytes_total", "Bytes that entered the stage.",
	  STAGE(counters.in_bytes) },
	{ "out_packets", "weir_stage_out_packets_total", "Packets that the stage passed on.",
	  STAGE(counters.out_pkts) },
	{ "out_bytes", "weir_stage_out_bytes_total", "Bytes that the stage passed on.",
	  STAGE(counters.out_bytes) },
	{ "held", "weir_stage_held_packets", "Packets in the stage or waiting to enter it.",
	  STAGE(held_pkts) },
};

const struct weir_counter weir_lcore_counters[] = {
	{ "busy_ns", "weir_lcore_busy_seconds_total", "Time spent moving packets, not polling.",
	  LCORE(busy_ns) },
	{ "held", "weir_lcore_held_packets", "Packets that the lcore's stages hold.",
	  LCORE(held_pkts) },
	{ 0 },
};

unsigned weir_stage_counters(const struct weir_stage_type *type,
			     struct weir_counter counters[WEIR_STAGE_FIGURES_MAX])
{
	unsigned n = WEIR_LENGTH(common_counters);

	static_assert(WEIR_LENGTH(common_counters) + WEIR_STAGE_COUNTERS_MAX <=
			      WEIR_STAGE_FIGURES_MAX,
		      "no room for a stage's counters");
	memcpy(counters, common_counters, sizeof(common_counters));
	for (unsigned i = 0; i < weir_stage_type_n_counters(type); i++) {
		const struct weir_stage_counter *own = &type->counters[i];
		const size_t first = own->gauge ? STAGE(gauges) : STAGE(counters.own);

		counters[n++] = (struct weir_counter){ own->key, own->metric, own->help,
						       first + i * sizeof(uint64_t) };
	}
	return n;
}
