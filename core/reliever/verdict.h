/* SPDX-License-Identifier: BSD-3-Clause */
/* What an arrival does to its key, worked out with no branch, since nobody could predict one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/lanes.h"

enum verdict {
	BEGINS, /* it is the key's only packet */
	GROWS,
	IS_FULL,    /* the key pays with its oldest packet, for `count` */
	IS_LONGEST, /* the same, for the budget */
	UNCLEAR,    /* it takes a closer look */
	VERDICTS
};

/* In place of what a key holds, when its record is in doubt. */
#define HELD_UNKNOWN (-1)

/*
 * The key holds `held` packets of at most `count`. Its member holds `length`, and pays for an
 * arrival from `limit` on. The numbers have signs, so that SSE2 can judge four at a time.
 */
WEIR_INLINE enum verdict judge(int32_t held, int32_t count, int32_t length, int32_t limit)
{
	/* With half of its member's packets, a key is sure to be the longest. */
	const enum verdict if_paying = 2 * held >= length ? IS_LONGEST : UNCLEAR;
	const enum verdict if_not = held ? GROWS : BEGINS;
	const enum verdict if_room = length >= limit ? if_paying : if_not;
	const enum verdict if_known = held >= count ? IS_FULL : if_room;

	return held == HELD_UNKNOWN ? UNCLEAR : if_known;
}
