/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The slow loop of a live weir. It samples the workers' metrics, publishes the
 * `workers` map, moves leases, steers automatic shed variables and ends `for T`
 * timers. Every function is for the control thread.
 */
#pragma once

#include "core/balance/balancer_settings.h"
#include "core/base/error.h"

#include <stdint.h>

struct weir_engine;
struct weir_maps;
struct weir_workers;

/* The engine and the maps must outlive it. It starts with the default settings. */
int weir_workers_create(struct weir_engine *engine, struct weir_maps *maps, uint64_t seed,
			struct weir_workers **workers, struct weir_err *err);

/* Automatic variables keep their last fraction. */
void weir_workers_destroy(struct weir_workers *workers);

void weir_workers_configure(struct weir_workers *workers,
			    const struct weir_balancer_settings *settings);

/*
 * Does what is due at now_ns (CLOCK_MONOTONIC) and returns the delay until the
 * next call, at most 20 ms. It notices changes to the engine by itself, and
 * may take a snapshot with weir_engine_stats.
 */
uint64_t weir_workers_tick(struct weir_workers *workers, uint64_t now_ns);

/* `set shed VAR auto WORKER METRIC max F` */
struct weir_auto_rule {
	char variable[WEIR_NAME_SIZE], worker[WEIR_NAME_SIZE], metric[WEIR_NAME_SIZE];
	uint32_t max_ppm;
};

/*
 * Takes over a registered variable, in place of any earlier controller. The
 * worker must exist; it need not have reported. A write to the variable by
 * anyone else ends the control, so a manual `set shed` needs no call here.
 */
int weir_workers_start_auto(struct weir_workers *workers, const struct weir_auto_rule *rule,
			    const struct weir_notes *notes, struct weir_err *err);

/* The rule that steers a variable now, or NULL: for `show config` and `save`. */
const struct weir_auto_rule *weir_workers_auto_rule(struct weir_workers *workers,
						    const char *variable);
