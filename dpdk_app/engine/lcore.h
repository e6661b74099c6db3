/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A worker lcore runs in rounds. Each reads the clock once and polls the
 * lcore's nodes, downstream first, so that room is made before it is wanted.
 * Between rounds it serves the control thread's calls.
 */
#pragma once

#include "core/fragment/datagrams.h"
#include "core/fragment/follow.h"
#include "dpdk_app/engine/datapath.h"
#include "dpdk_app/engine/flows.h"

#include <stdatomic.h>

/*
 * How many packets one piece of work handles in a round, beyond those that
 * arrive in it. This is what keeps a backlog from holding up the ports.
 */
#define WEIR_SLICE_PKTS 64

struct weir_lcore;
struct weir_node;

/* Runs between two rounds, and again after each further round until it returns true. */
typedef bool weir_call_fn(struct weir_lcore *lcore, void *arg);

enum weir_call_state {
	WEIR_CALL_IDLE,
	WEIR_CALL_PENDING, /* the lcore may claim it, or the control thread withdraw it */
	WEIR_CALL_RUNNING,
};

#define WEIR_FLOW_ORDERS 2

struct weir_lcore {
	uint64_t now_ns, elapsed_ns; /* of this round, and since the one before */
	bool moved;                  /* something happened in this round */
	unsigned n_nodes;
	struct weir_node **nodes;           /* replaced only while the lcore is paused */
	const struct weir_globals *globals; /* good until the end of the round */
	struct weir_tap *taps;              /* the same; usually NULL */
	struct weir_datapath *datapath;
	struct weir_flow_tally flows[WEIR_FLOW_ORDERS];
	struct weir_follower *follower;
	uint64_t fragments_until_ns;     /* see following.h */
	struct weir_datagrams *verdicts; /* see siblings.h */
	struct weir_lcore_stats live;
	_Atomic uint64_t rounds;

	unsigned id, index; /* EAL's, and in the set */
	const struct weir_allocator *allocator;
	bool shares_cpu; /* with another lcore, to which it gives way when idle */
	uint64_t yield_from_ns;

	/* Shared with the control thread, which rarely writes. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic int call_state;
	weir_call_fn *call;
	void *call_arg;
	/*
	 * Other lcores may have taken their part of a snapshot, and this one has not.
	 * Until it has, it takes no packet from them, so that none is counted twice.
	 */
	atomic_bool snapshot_due;
	atomic_bool stop;

	/* Written in answer to a call. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_lcore_stats snapshot;
	struct weir_sketch *flow_copies[WEIR_FLOW_ORDERS];
	uint64_t stalled_at; /* control thread: `rounds` + 1 when a call last went unanswered */
};

/* The clock of live lcores. It is never 0. */
uint64_t weir_lcore_clock_ns(void);

/* Picks up the newest globals and taps. Acquires from weir_globals_publish and weir_tap_add. */
static inline void weir_lcore_refresh(struct weir_lcore *lcore)
{
	lcore->globals = atomic_load_explicit(&lcore->datapath->globals, memory_order_acquire);
	lcore->taps = atomic_load_explicit(&lcore->datapath->taps, memory_order_acquire);
}

/* Runs one round at now_ns. If nothing moved, returns the time of the next event. */
uint64_t weir_lcore_round(struct weir_lcore *lcore, uint64_t now_ns);

/* The thread's body: runs rounds until `stop`. Takes a struct weir_lcore. */
int weir_lcore_main(void *arg);

/* Lets another thread have the CPU. */
void weir_lcore_give_way(struct weir_lcore *lcore);
