/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A wire made of captures. Like a real one it shows the engine a single arrival
 * at a time. That packet waits, outside every count, for as long as rx has no room.
 */
#pragma once

#include "dpdk_app/engine/wire.h"
#include "dpdk_app/replay/sink.h"
#include "dpdk_app/replay/timeline.h"

/* There is a sink for each port, and one more for what is dropped. */
#define WEIR_FILE_WIRE_DROPPED WEIR_PORTS_MAX
#define WEIR_FILE_WIRE_SINKS (WEIR_PORTS_MAX + 1)

struct weir_file_wire {
	struct weir_wire wire;
	struct rte_mempool *pool;
	unsigned held_pkts; /* received, and neither sent nor dropped yet */

	/* Set by the owner. */
	uint64_t now_ns;                /* the engine's clock */
	struct weir_timeline *timeline; /* optional */
	struct weir_sink sinks[WEIR_FILE_WIRE_SINKS];

	/* The packet that has arrived. data becomes NULL when rx takes it. */
	struct {
		struct weir_record record;
		const uint8_t *data;
		uint64_t time_ns, stamp_ns; /* by the engine's clock, and by the capture's */
	} arrival;
};

/*
 * The engine's clock at the first packet. It is the same for every capture, so
 * that results do not depend on the date, and far from 0, as a real clock is.
 */
#define WEIR_FILE_WIRE_START_NS (3600 * WEIR_NS_PER_S)

/* files starts zeroed. Ports 0 to n_outputs are present. */
void weir_file_wire_init(struct weir_file_wire *files, int link_type, unsigned n_outputs);

/* The engine's on_drop, with the file wire as its context. */
void weir_file_wire_record_drops(void *ctx, struct rte_mbuf **pkts, unsigned n,
				 enum weir_drop reason);
