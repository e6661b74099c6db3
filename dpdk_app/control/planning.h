/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that plans triage for a live engine, so that neither lcores nor commands hold it up.
 */
#pragma once

#include "dpdk_app/engine/engine.h"

struct weir_planning;

int weir_planning_start(struct weir_engine *engine, struct weir_planning **planning,
			struct weir_err *err);

/* Accepts NULL. */
void weir_planning_stop(struct weir_planning *planning);
