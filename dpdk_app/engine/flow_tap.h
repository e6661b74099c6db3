/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the packets at one point by any key, from its creation on. For the control thread. */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/tap.h"

struct weir_flow_tap;

/* `stage` is an index in the configuration, or WEIR_NONE for weir as a whole. */
int weir_flow_tap_create(struct weir_engine *engine, enum weir_tap_point point, int stage,
			 const struct weir_key_spec *key, struct weir_flow_tap **tap,
			 struct weir_err *err);

/* Ends the counting, fills up to max lines, the heaviest first, and returns how many. */
unsigned weir_flow_tap_read(struct weir_flow_tap *tap, struct weir_flow_stats *flows, unsigned max);

/* Accepts NULL. */
void weir_flow_tap_destroy(struct weir_flow_tap *tap);
