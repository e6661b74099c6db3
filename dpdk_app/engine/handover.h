/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "dpdk_app/engine/graph.h"

struct weir_handover {
	struct weir_graph *graph, *old;
	bool forwarding;
	struct weir_stats *retired; /* counts the packets that no stage gets */
	const struct weir_notes *notes;
};

/*
 * Once lcores run the new graph: gives it the packets in the nodes and edges that it did not keep.
 */
void weir_hand_over(const struct weir_handover *handover);
