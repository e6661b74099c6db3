/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends each packet to the owner of its lease. As plumbing this picks a region's
 * channel, and a stage can use it to pick an output.
 */
#pragma once

#include "dpdk_app/engine/node.h"

struct weir_lease_load {
	uint64_t pkts[WEIR_LEASES], bytes[WEIR_LEASES];
};

struct weir_dispatch {
	struct weir_node node;
	const struct weir_lease_table *table;
	struct weir_lease_load load, load_snapshot;
};

/* Has an output for each channel of the stage that it leads to. */
extern const struct weir_node_ops weir_dispatch_ops;

typedef void weir_send_fn(struct weir_edge *edge, const struct weir_burst *burst);

/* Counts packet i for leases[i], and sends it to outputs[i]. */
void weir_dispatch_send(struct weir_dispatch *dispatch, const struct weir_burst *burst,
			const uint8_t *leases, const uint8_t *outputs, weir_send_fn *send);

/* The same, with the outputs that the table names. */
void weir_dispatch_by_table(struct weir_dispatch *dispatch, const struct weir_burst *burst,
			    weir_send_fn *send);

void weir_dispatch_snapshot(struct weir_node *node, struct weir_node_snapshot *snapshot);
