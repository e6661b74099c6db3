/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Shares one wire among channels in proportion to how many members each has waiting, so that a
 * member gets as much on one channel as on another.
 *
 * Each channel has a clock, which counts the bytes that it has sent for each member. It holds back
 * while its clock is ahead of a channel that is waiting for the wire. A channel that is idle, slow
 * or stalled is not waiting, so it never leaves the wire unused. What such a channel fell short
 * it may make up, but only for a moment.
 *
 * A channel writes only its own seat and the pace, and takes no lock.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/base/util.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define WEIR_SHARE_SEATS 64

/* A channel that has not reported for this long is not waiting. */
#define WEIR_SHARE_SILENCE_NS WEIR_NS_PER_MS
/* A shortfall is remembered for between one and two of these. */
#define WEIR_SHARE_MEMORY_NS (100 * WEIR_NS_PER_MS)

/* What all channels see. It starts zeroed. */
struct weir_share_table {
	_Atomic uint64_t pace; /* the latest clock at which a channel was let send */
	struct weir_share_seat {
		_Alignas(WEIR_CACHE_LINE_BYTES) _Atomic uint64_t clock;
		_Atomic uint64_t waiting_until_ns;
		_Atomic uint32_t members;
	} seats[WEIR_SHARE_SEATS];
};

/* One channel's part. Set the first three, and zero the rest. */
struct weir_share {
	struct weir_share_table *table;
	unsigned seat, n_seats;

	uint64_t clock;
	uint64_t past_pace, past_ns, looked_ns;
	/* As of the last look at the others. */
	bool contended;   /* one of them was waiting */
	uint64_t slowest; /* the earliest clock of those */
	uint32_t others_members;
};

/* Looks at the other channels. Call it on every poll, before sending. */
void weir_share_look(struct weir_share *share, bool has_packets, uint64_t now_ns);

/* Clocks wrap round. */
static inline bool weir_share_is_after(uint64_t clock, uint64_t other)
{
	return (int64_t)(clock - other) > 0;
}

static inline bool weir_share_is_ahead(const struct weir_share *share)
{
	return share->contended && weir_share_is_after(share->clock, share->slowest);
}

/*
 * Counts bytes that were sent while these members waited. If packets of no member waited too,
 * `newcomers` is their share of the whole wire, which all channels bear alike. Otherwise it is 0.
 */
void weir_share_charge(struct weir_share *share, uint32_t bytes, uint32_t members,
		       double newcomers);

/* Tells the others, after sending. `waiting`: it has packets, and the wire has no room for them. */
void weir_share_report(struct weir_share *share, uint32_t members, bool waiting, uint64_t now_ns);
