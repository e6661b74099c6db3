/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A snapshot of the engine, for the control thread. Counters only grow, and
 * survive changes of configuration. Held packets are counted where they lie,
 * so received = sent + dropped + held is a real check of every snapshot.
 */
#pragma once

#include "config/stage_type.h"
#include "core/base/util.h"
#include "core/key/flow_key.h"

#include <stdbool.h>
#include <stdint.h>

/* One stage, summed over its channels. */
struct weir_stage_stats {
	uint64_t id; /* never reused: tells a stage from a deleted one of the same name */
	unsigned channels;
	struct weir_counters counters;
	uint64_t held_pkts;                       /* in the stage or waiting to enter it */
	uint64_t gauges[WEIR_STAGE_COUNTERS_MAX]; /* by row of the type's counters */
	uint32_t shed_ppm;                        /* its variable, clamped */
};

struct weir_lcore_stats {
	unsigned lcore;
	uint64_t busy_ns, total_ns;        /* busy: in rounds that moved a packet */
	uint64_t in_pkts, in_bytes;        /* from ports and from other lcores */
	uint64_t held_pkts, capacity_pkts; /* buffers that its stages hold, and may hold */
	bool stalled; /* did not answer: its figures are those of the last snapshot */
};

struct weir_stats {
	uint64_t forwarding_ns;
	/* Totals include stages since deleted, and packets that XDP shed. */
	uint64_t received, received_bytes, sent, sent_bytes, held, missed;
	uint64_t bypassed; /* frames that XDP forwarded round weir, which were never received */
	bool bypass;       /* it does so now */
	uint32_t fastest_link_mbit; /* as in struct weir_wire */
	uint64_t dropped[WEIR_DROP_COUNT];
	unsigned pool_mbufs; /* 0 before the first start */

	unsigned n_stages, n_lcores;
	struct weir_stage_stats *stages; /* in the order of the configuration's stages */
	struct weir_lcore_stats *lcores; /* every worker lcore */
};

/* A line of `show flows`. Counts are estimates from samples, except in replay. */
struct weir_flow_stats {
	struct weir_key key; /* of weir_engine_flow_key */
	uint64_t pkts, bytes;
};

enum weir_flow_order {
	WEIR_FLOWS_RECEIVED, /* heaviest first; counts what rx took */
	WEIR_FLOWS_DROPPED,  /* most dropped first; counts drops */
};
