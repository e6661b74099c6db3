/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A snapshot of the engine, for the control thread. Counters only grow, and
 * survive changes of configuration. Held packets are counted where they lie,
 * so received = sent + dropped + held is a real check of every snapshot.
 */
#pragma once

#include "core/drop.h"
#include "core/flow_key.h"
#include "core/histogram.h"
#include "core/util.h"

#include <stdbool.h>
#include <stdint.h>

/* Nothing but uint64_t counters, so that two of these add and subtract as arrays. */
struct weir_counters {
	uint64_t in_pkts, in_bytes;
	uint64_t out_pkts, out_bytes;
	uint64_t dropped[WEIR_DROP_COUNT];
	uint64_t matched_pkts;  /* shed: subject to shedding; branch: sent to the first output */
	uint64_t observed_pkts; /* shed with `observe on`: would have been shed */
	uint64_t marked_pkts;   /* relieve: ECN marks */
	uint64_t closed_ns;     /* valve: time without room, as a mean over its channels */
	uint64_t replies, timeouts;  /* valve with `complete reply` */
	struct weir_histogram delay; /* relieve and tx: time since rx of the packets that left */
};

#define WEIR_COUNTER_WORDS (sizeof(struct weir_counters) / sizeof(uint64_t))

/* One stage, summed over its channels. */
struct weir_stage_stats {
	uint64_t id; /* never reused: tells a stage from a deleted one of the same name */
	unsigned channels;
	struct weir_counters counters;
	uint64_t held_pkts;                      /* in the stage or waiting to enter it */
	uint64_t in_flight_pkts, threshold_pkts; /* valve; the threshold in force, 0 for none */
	uint32_t shed_ppm;                       /* shed: the variable, clamped */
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
