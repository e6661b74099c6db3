/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The states in which traffic is cut, goes unshaped, is lost at random or is triaged, read from the
 * result of `show stats`. `show stats`, `top` and `doctor` all report them in these words.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define WEIR_ALARMS_MAX 7

/* For packets that the ports miss because weir is too slow. */
#define WEIR_FIX_FOR_OVERLOAD                                                                      \
	"set a rate that weir can carry, so that senders slow down where it chooses the losses; "  \
	"or give it more CPU with --nb-cores, or give the NICs to DPDK"

struct weir_alarm {
	const char *check; /* its name in `doctor` */
	const char *label; /* in capitals, to go before the text */
	char text[256];
	const char *fix;
	bool urges_fix; /* its text does not make the fix obvious */
	bool ended;     /* it tells of the past */
	bool no_fault;  /* weir is working as it should */
};

/* Returns how many there are. Those that have ended come last. */
unsigned weir_alarms_find(const json_t *stats, struct weir_alarm alarms[WEIR_ALARMS_MAX]);
