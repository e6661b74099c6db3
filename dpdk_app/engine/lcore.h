/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker lcore runs in rounds. Each reads the clock once and polls the
 * lcore's nodes, downstream first, so that room is made before it is wanted.
 * Between rounds it answers the control thread.
 */
#pragma once

#include "dpdk_app/engine/flows.h"
#include "dpdk_app/engine/wire.h"

#include <stdatomic.h>

struct weir_graph;
struct weir_node;

enum weir_call_state {
	WEIR_CALL_IDLE,
	WEIR_CALL_ARMED,   /* a call is being posted to every lcore */
	WEIR_CALL_PENDING, /* the lcore may claim it, or the control thread withdraw it */
	WEIR_CALL_RUNNING,
	WEIR_CALL_PAUSED,
};

enum weir_call {
	WEIR_CALL_NOTHING,
	WEIR_CALL_SNAPSHOT,
	WEIR_CALL_COPY_FLOWS,
	WEIR_CALL_CLEAR_FLOWS,
	WEIR_CALL_PAUSE,
};

#define WEIR_FLOW_ORDERS 2

struct weir_lcore {
	uint64_t now_ns, elapsed_ns; /* of this round, and since the one before */
	bool moved;                  /* something happened in this round */
	unsigned n_nodes;
	struct weir_node **nodes; /* part of the graph; replaced during a pause */
	struct weir_flow_tally flows[WEIR_FLOW_ORDERS];
	struct weir_lcore_stats live;
	_Atomic uint64_t rounds;

	struct weir_wire *wire;
	unsigned id;
	uint64_t idle_sleep_ns;
	bool shares_cpu; /* with another lcore, to which it gives way when idle */
	uint64_t yield_from_ns;

	/* Shared with the control thread, which rarely writes. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic int call_state;
	enum weir_call call;
	atomic_bool stop;

	/* Written in answer to a call. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_lcore_stats snapshot;
	struct weir_sketch *flow_copies[WEIR_FLOW_ORDERS];
	uint64_t stalled_at; /* control thread: `rounds` + 1 when a call last went unanswered */
};

/* The clock of live lcores. It is never 0. */
uint64_t weir_lcore_clock_ns(void);

/* Runs one round at now_ns. If nothing moved, returns the time of the next event. */
uint64_t weir_lcore_round(struct weir_lcore *lcore, uint64_t now_ns);

/* The thread's body: runs rounds until `stop`. Takes a struct weir_lcore. */
int weir_lcore_main(void *arg);

/* Does what a call asks, other than pausing. */
void weir_lcore_serve(struct weir_lcore *lcore, enum weir_call call);

/*
 * Whether other lcores may have answered a call that this one has not. Until it
 * has, it must take nothing from them: then no snapshot counts a packet twice.
 */
static inline bool weir_lcore_behind(const struct weir_lcore *lcore)
{
	return atomic_load_explicit(&lcore->call_state, memory_order_acquire) != WEIR_CALL_IDLE;
}
