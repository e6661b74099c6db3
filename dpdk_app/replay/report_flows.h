/* SPDX-License-Identifier: BSD-3-Clause */
/* The report's tables of the heaviest and the most dropped flows. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/replay/timeline.h"

/* total sums the whole replay. Returns false for want of memory. */
bool weir_report_write_flows(struct weir_engine *engine, const struct weir_slice *total, FILE *out);
