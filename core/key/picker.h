/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "core/base/rng.h"

/*
 * Picks the packets that a sketch sees: all of them at low rates, and otherwise
 * about one in `weight`, which adapts so that the work per second is bounded.
 * Starts zeroed.
 */
struct weir_picker {
	uint32_t skip;  /* packets before the next sample */
	uint32_t shift; /* the weight is 1 << shift */
	uint32_t window_samples;
	uint64_t window_start_ns;
	struct weir_rng rng;
};

/* The caller has reached a sample: returns its weight, and sets `skip` for the next. */
uint32_t weir_picker_take(struct weir_picker *picker, uint64_t now_ns);
