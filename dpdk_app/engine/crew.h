/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's side of the worker lcores: starting, asking and pausing them. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/lcore.h"

struct weir_crew {
	bool running; /* otherwise the control thread does the lcores' part itself */
	unsigned n;
	struct weir_lcore *lcores;
};

/* One lcore for each of EAL's workers, or a single one with no thread when STEPPED. */
int weir_crew_init(struct weir_crew *crew, const struct weir_engine_params *params,
		   struct weir_err *err);
void weir_crew_release(struct weir_crew *crew);

void weir_crew_start(struct weir_crew *crew);
void weir_crew_stop(struct weir_crew *crew);

/*
 * Has each lcore serve the call between two rounds, and waits for that. An lcore
 * that does not answer is marked as stalled in its snapshot, and is returned.
 */
const struct weir_lcore *weir_crew_call(struct weir_crew *crew, enum weir_call call);

/* Fails if an lcore does not answer. Before a pause, it spares the others a long wait. */
int weir_crew_check(struct weir_crew *crew, struct weir_err *err);

/* After 0, the control thread may touch all that lcores own, until it resumes them. */
int weir_crew_pause(struct weir_crew *crew, struct weir_err *err);
void weir_crew_resume(struct weir_crew *crew);
