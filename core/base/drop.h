/* SPDX-License-Identifier: BSD-3-Clause */
/* Every packet that weir discards is counted under one of these reasons. */
#pragma once

/* X(constant, name in statistics, help) */
#define WEIR_DROP_REASONS(X)                                                                       \
	X(SHED, "shed", "Shed at the fraction in a shed variable")                                 \
	X(RELIEVED, "relieved", "Pushed out by a newer packet of the same key")                    \
	X(BUDGET, "budget", "Pushed out of a reliever that was over its budget")                   \
	X(EXPIRED, "expired", "Older than max-age")                                                \
	X(CODEL, "codel", "Dropped by CoDel to shorten a standing queue")                          \
	X(TX_ERROR, "tx_error", "Refused by the output device")                                    \
	X(LINK_DOWN, "link_down", "The output link was down")                                      \
	X(PROTECTED_FULL, "protected_full", "The room reserved for protected traffic was full")    \
	X(OVERTAKEN, "overtaken", "Held through a stall while newer frames bypassed weir")         \
	X(ORPHANED, "orphaned", "Left by a deleted reliever, and could not leave in time")         \
	X(TRIAGED, "triaged",                                                                      \
	  "Refused during a flood, because its kind was far above its usual rate")                 \
	X(POLICED, "policed", "Its key was over the rate of a police stage")

enum weir_drop {
#define X(constant, name, help) WEIR_DROP_##constant,
	WEIR_DROP_REASONS(X)
#undef X
	WEIR_DROP_COUNT
};

static inline const char *weir_drop_name(enum weir_drop reason)
{
#define X(constant, name, help) name,
	static const char *const names[] = { WEIR_DROP_REASONS(X) };
#undef X
	return names[reason];
}
