/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Moves packets into a running stage, in order and without stopping its lcores.
 *
 * The packets that a change takes out of one place are older than any that can
 * arrive at the new one. So the receiving nodes first defer their arrivals. The
 * control thread then collects the old packets in the stage's `moving` list, and
 * deals them to its channels. Each node takes a slice a round, first of those and
 * then of the deferred ones, until it has caught up with its input.
 */
#pragma once

#include "dpdk_app/engine/graph.h"

/* A reliever that is full still lets this many be deferred, before it drops them. */
#define WEIR_DEFER_RESERVE_PKTS 1024

/*
 * On the vertex's lcore, or while that is paused. From now on, arrivals of these
 * leases wait. With spare_pkts, that many may wait in all and further ones are
 * dropped. Without it, those that wait use up the node's room.
 */
void weir_vertex_defer(struct weir_vertex *vertex, const struct weir_lease_set *leases,
		       _Atomic int64_t *spare_pkts);

/*
 * Gives a stage's channels its moving packets, ends their deferrals, and waits
 * for that. Unless weir is forwarding, the packets only go into inboxes.
 */
void weir_stage_deliver(struct weir_stage *stage, bool forwarding);
