/* SPDX-License-Identifier: BSD-3-Clause */
/* The two ends of an edge between lcores. */
#pragma once

#include "dpdk_app/engine/node.h"

extern const struct weir_node_ops weir_ring_in_ops, weir_ring_out_ops;

/* On the far end's lcore: moves all that is in the ring to the backlog of its output. */
void weir_ring_flush(struct weir_node *out);
