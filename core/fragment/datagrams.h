/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A table of the fragmented datagrams that are passing. It is a cache: a datagram belongs to one
 * set of a few slots, and a new one takes the place of another. Which one is chosen so that a flood
 * mostly displaces itself:
 *
 *   1. one that is complete, or has been idle for two seconds;
 *   2. one of the source that would have most of the set, if that is more than one;
 *   3. the oldest of the lowest rank.
 *
 * One lcore owns a table, which starts zeroed.
 */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

#define WEIR_DATAGRAM_SLOTS 16384
#define WEIR_DATAGRAM_WAYS 8

enum weir_datagram_rank {
	WEIR_DATAGRAM_DONE,
	WEIR_DATAGRAM_HEADLESS, /* its first fragment has not come; it displaces no higher rank */
	WEIR_DATAGRAM_OPEN,
	WEIR_DATAGRAM_TRUSTED, /* open, and from a source that has completed others */
};

struct weir_datagram_slot {
	uint64_t id; /* a keyed hash, and never 0 */
	uint32_t tick;
	uint16_t source;
	uint8_t rank;
	uint8_t value; /* the caller's */
};

struct weir_datagrams {
	struct weir_datagram_slot slots[WEIR_DATAGRAM_SLOTS];
};

/* NULL if it is not there. A datagram is kept for 30 s after this, or below rank OPEN for 2 s. */
struct weir_datagram_slot *weir_datagrams_find(struct weir_datagrams *table, uint64_t id,
					       uint64_t now_ns);

/* For one that is not there. NULL if it may displace none. */
struct weir_datagram_slot *weir_datagrams_add(struct weir_datagrams *table,
					      struct weir_datagram_slot datagram, uint64_t now_ns);
