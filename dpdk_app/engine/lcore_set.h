/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's side of the worker lcores: starting them, and having them do things. */
#pragma once

#include "dpdk_app/engine/lcore.h"

struct weir_lcore_set {
	atomic_bool running; /* otherwise the control thread does the lcores' part itself */
	unsigned n;
	struct weir_lcore *lcores[RTE_MAX_LCORE];
};

/* One lcore for each of EAL's workers, or a single one with no thread when STEPPED. */
int weir_lcore_set_init(struct weir_lcore_set *set, struct weir_datapath *datapath,
			struct weir_err *err);
void weir_lcore_set_release(struct weir_lcore_set *set);

void weir_lcore_set_start(struct weir_lcore_set *set);
void weir_lcore_set_stop(struct weir_lcore_set *set);

/* The time by the lcores' clock. */
uint64_t weir_lcore_set_now_ns(const struct weir_lcore_set *set);

/*
 * Has every lcore make a call that takes one step, and waits for that. An lcore
 * that does not answer is marked as stalled in its snapshot, and is returned.
 */
const struct weir_lcore *weir_lcore_set_ask(struct weir_lcore_set *set, weir_call_fn *call);

/*
 * Fails if an lcore does not answer. A change begins with this, since the two
 * functions below wait for as long as it takes.
 */
int weir_lcore_set_check(struct weir_lcore_set *set, struct weir_err *err);

/* Has the chosen lcores, by index, each make a call, and waits for all. They go on polling. */
void weir_lcore_set_call(struct weir_lcore_set *set, const bool *chosen, weir_call_fn *call,
			 void *arg);

/*
 * Runs a function while the chosen lcores are all between rounds. It
 * may then touch all that they own. The last of them to stop runs it, so that the
 * pause does not depend on when the control thread gets a CPU.
 */
void weir_lcore_set_pause(struct weir_lcore_set *set, const bool *chosen, void (*run)(void *arg),
			  void *arg);
