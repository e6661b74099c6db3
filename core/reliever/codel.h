/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CoDel (RFC 8289) for one key, as a verdict on the packet at its head. A key
 * whose delay stays below the target never touches its struct codel.
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/util.h"

enum codel_phase {
	CODEL_UNUSED, /* the key's struct codel holds nothing */
	CODEL_BELOW,
	CODEL_ABOVE,
	CODEL_DROPPING,
};

struct codel {
	uint32_t above_until, drop_next; /* see CODEL_TIME_SHIFT */
	uint16_t count, last_count;
};

#define CODEL_TARGET_NS ((int64_t)(5 * WEIR_NS_PER_MS))

/* A packet that has waited this long is dropped, not marked: its sender seems to ignore marks. */
#define CODEL_MARK_AGE_MAX_NS ((int64_t)(200 * WEIR_NS_PER_MS))

/* Times are kept in 32 bits, in units of 1024 ns. */
#define CODEL_TIME_SHIFT 10
#define CODEL_INTERVAL ((uint32_t)(100 * WEIR_NS_PER_MS >> CODEL_TIME_SHIFT))

/* Nothing is set more than an interval ahead, so a time that seems far ahead has wrapped. */
WEIR_INLINE bool codel_is_due(uint32_t time, uint32_t now)
{
	return time - now - 1 >= 2 * CODEL_INTERVAL;
}

static inline uint32_t codel_spacing(const struct codel *codel)
{
	return (uint32_t)(CODEL_INTERVAL / sqrt(codel->count));
}

/* Starts at the rate that last controlled the queue, if that was not long ago. */
static inline void codel_start_dropping(struct codel *codel, uint32_t now)
{
	const uint16_t added = codel->count - codel->last_count;
	const bool is_recent = now + CODEL_INTERVAL - codel->drop_next < 17 * CODEL_INTERVAL;

	codel->count = added > 1 && is_recent ? added : 1;
	codel->last_count = codel->count;
	codel->drop_next = now + codel_spacing(codel);
}

/* True if the key's oldest packet is to be dropped or marked. */
WEIR_INLINE bool codel_signals(uint8_t *phase, struct codel *codel, uint32_t held, int64_t age_ns,
			       uint64_t now_ns)
{
	if (age_ns < CODEL_TARGET_NS || held == 1) {
		if (*phase > CODEL_BELOW)
			*phase = CODEL_BELOW;
		return false;
	}

	const uint32_t now = now_ns >> CODEL_TIME_SHIFT;

	switch (*phase) {
	case CODEL_UNUSED:
		*codel = (struct codel){ 0 };
		__attribute__((fallthrough));
	case CODEL_BELOW:
		*phase = CODEL_ABOVE;
		codel->above_until = now + CODEL_INTERVAL;
		return false;
	case CODEL_ABOVE:
		if (!codel_is_due(codel->above_until, now))
			return false;
		*phase = CODEL_DROPPING;
		codel_start_dropping(codel, now);
		return true;
	default:
		if (!codel_is_due(codel->drop_next, now))
			return false;
		codel->count += codel->count < UINT16_MAX;
		codel->drop_next += codel_spacing(codel);
		return true;
	}
}
