/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fragments and tunnels are followed (core/fragment/follow.h) at the rx, which sees all of a port's
 * frames in order. That means reading every frame, which a clear pipeline otherwise does not. So an
 * rx that has no time to spare, and has seen no fragment lately, leaves it to the stages that scan
 * their packets anyway. The first fragment that one of them meets hands the work back to the rx.
 */
#pragma once

#include "dpdk_app/engine/node.h"

/* An rx's. Starts zeroed. */
struct weir_following {
	bool may_leave_it;
	unsigned n_full_bursts;
};

/* From the rx's `update`. */
void weir_following_update(struct weir_following *following, const struct weir_vertex *rx);

/* `full`: the port had at least as many as were asked for. */
void weir_following_receive(struct weir_following *following, struct weir_lcore *lcore,
			    const struct weir_burst *burst, bool full);

/* For packets that are not plain, in their order, before their keys are made. */
void weir_following_catch_up(struct weir_lcore *lcore, struct rte_mbuf *const *pkts,
			     uint64_t among);

/* weir_protection_scan, for a stage that goes on to make keys. */
static inline void weir_node_scan(const struct weir_node *node, struct weir_scan *scan,
				  struct rte_mbuf *const *pkts, unsigned n)
{
	weir_protection_scan(&node->lcore->globals->protection, scan, pkts, n);
	if (weir_unlikely(scan->ordinary != weir_burst_mask(n)))
		weir_following_catch_up(node->lcore, pkts, weir_burst_mask(n) & ~scan->ordinary);
}
