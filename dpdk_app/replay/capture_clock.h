/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns a capture's stamps, which can run backwards, into a time that cannot. It decides
 * from the stamps so far and never from later ones, so a pipe need not be read ahead.
 */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

/* A stamp this far behind the latest one is a step of the clock. Less is mere reordering. */
#define WEIR_CLOCK_STEP_NS WEIR_NS_PER_S

struct weir_clock_steps {
	uint64_t count, largest_ns;
	uint64_t first_packet; /* counted from 1 */
};

struct weir_clock_reading {
	uint64_t elapsed_ns; /* since the first packet */
	uint64_t stamp_ns;   /* what the capture's clock showed then */
};

/* Starts zeroed. */
struct weir_capture_clock {
	uint64_t packets, first_stamp_ns;
	struct weir_clock_reading now;
	struct weir_clock_reading before_step; /* the last large one; stamp_ns is 0 for none */
	struct weir_clock_steps steps;
};

/* The slow path of weir_capture_clock_advance. */
void weir_capture_clock_jump(struct weir_capture_clock *clock, uint64_t stamp_ns);

/* Brings clock->now to the arrival of the next packet. */
static inline void weir_capture_clock_advance(struct weir_capture_clock *clock, uint64_t stamp_ns)
{
	const uint64_t gap_ns = stamp_ns - clock->now.stamp_ns; /* huge if it runs backwards */

	if (weir_likely(clock->packets++ && gap_ns < WEIR_NS_PER_S)) {
		clock->now.elapsed_ns += gap_ns;
		clock->now.stamp_ns = stamp_ns;
	} else {
		weir_capture_clock_jump(clock, stamp_ns);
	}
}
