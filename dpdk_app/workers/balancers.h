/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a balancer for each of the engine's lease tables, and has the engine carry out its moves. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/workers/registry.h"

struct weir_table_balancer;

struct weir_balancers {
	struct weir_engine *engine;
	struct weir_registry *registry;
	struct weir_rng rng;
	struct weir_table_balancer *list;
	struct weir_log_limit log;
};

/*
 * Moves the leases and connections of dead workers, and fills in each worker's leases and rate.
 * At the end of a round, when the engine's snapshot must be new, it also measures and rebalances.
 */
void weir_balancers_update(struct weir_balancers *balancers, uint64_t now_ns, bool end_of_round);

void weir_balancers_free(struct weir_balancers *balancers);
