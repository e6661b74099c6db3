/* SPDX-License-Identifier: BSD-3-Clause */
/* The page that --report writes: one HTML file, with no script and nothing to fetch. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/replay/capture_clock.h"
#include "dpdk_app/replay/timeline.h"

struct weir_report {
	const char *source_name;
	int link_type;
	uint64_t first_stamp_ns;
	struct weir_clock_steps steps;
	const char *cut_short;          /* why the replay did not reach the end, or NULL */
	struct weir_timeline *timeline; /* writing coarsens it */
	struct weir_engine *engine;
};

/* Fails only for want of memory. Write errors are left in out. */
int weir_report_write(const struct weir_report *report, FILE *out, struct weir_err *err);
