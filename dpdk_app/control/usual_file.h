/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps what triage has learned in DIR/INSTANCE.triage. docs/reference/triage.md has the format. */
#pragma once

#include "dpdk_app/engine/engine.h"

struct weir_usual_file;

/*
 * Restores the file, if there is one, to an engine that has no stages yet. A damaged one is logged.
 */
int weir_usual_file_open(struct weir_engine *engine, const char *dir, const char *instance,
			 struct weir_usual_file **file, struct weir_err *err);

/* Call it every second or so. It saves soon after the start, and then less and less often. */
void weir_usual_file_tick(struct weir_usual_file *file, uint64_t now_ns);

/* Saves a last time. Both accept NULL, and log a failure. */
void weir_usual_file_close(struct weir_usual_file *file);
