/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a balancer for each of the engine's lease tables, and has the engine carry out its moves. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/workers/roster.h"

struct weir_lease_table;

struct weir_lease_tables {
	struct weir_engine *engine;
	struct weir_roster *roster;
	struct weir_rng rng;
	struct weir_lease_table *list;
	struct weir_log_limit log;
};

/*
 * Rescues leases, and fills in each worker's leases and rate. At the end of a round, when the
 * engine's snapshot must be new, it also measures and rebalances.
 */
void weir_lease_tables_tend(struct weir_lease_tables *tables, uint64_t now_ns, bool end_of_round);

void weir_lease_tables_free(struct weir_lease_tables *tables);
