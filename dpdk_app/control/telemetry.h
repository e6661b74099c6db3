/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * /weir/stats, /weir/stages and /weir/stage for dpdk-telemetry.py. DPDK calls
 * back on threads of its own, which pass the request to the control thread and
 * wait. Its callbacks have no context and cannot be removed, so there is one
 * of these in a process.
 */
#pragma once

#include "dpdk_app/commands/app.h"

struct event_base;

int weir_telemetry_start(struct event_base *base, struct weir_app *app, struct weir_err *err);

/* Later requests fail. May be called without a start. */
void weir_telemetry_stop(void);
