/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How much the output can take, in cost a second. It is measured while packets wait, so it does not
 * matter whether a rate, the link, a server's replies or other traffic sets the limit.
 */
#pragma once

#include "core/base/util.h"

#include <math.h>
#include <stdbool.h>

/* One measurement takes at least this long, and this much traffic. */
#define WEIR_CAPACITY_WINDOW_S 0.025
#define WEIR_CAPACITY_WINDOW_COST 24000

#define WEIR_CAPACITY_MEMORY_S 0.25

/* Starts zeroed, or with the rate that is expected. */
struct weir_capacity {
	double per_s; /* 0 until it is known */
	double seconds, sent;
	bool had_room;
};

static inline void weir_capacity_note(struct weir_capacity *capacity, double seconds, double sent,
				      bool had_room)
{
	capacity->seconds += seconds;
	capacity->sent += sent;
	capacity->had_room |= had_room;
	if (capacity->seconds < WEIR_CAPACITY_WINDOW_S ||
	    capacity->sent < WEIR_CAPACITY_WINDOW_COST)
		return;

	const double rate = capacity->sent / capacity->seconds;
	/* A stall makes one long window, which must not outweigh all that went before. */
	const double weight = fmin(capacity->seconds / WEIR_CAPACITY_MEMORY_S, 0.25);
	double per_s = capacity->per_s;

	if (rate > 1.5 * per_s)
		per_s = rate;
	else if (rate > per_s || !capacity->had_room)
		per_s += (rate - per_s) * weight;
	*capacity = (struct weir_capacity){ per_s };
}
