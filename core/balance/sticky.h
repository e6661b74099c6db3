/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Remembers which output each live connection uses, so that it stays there when
 * its lease moves. The table is bounded: a connection is forgotten when it has
 * been idle for WEIR_STICKY_IDLE_S, or when it is the longest idle of a full
 * set, and then follows its lease. One thread owns it.
 */
#pragma once

#include <stdint.h>

#define WEIR_STICKY_CONNECTIONS (1U << 18)
#define WEIR_STICKY_WAYS 8
#define WEIR_STICKY_IDLE_S 120

/* Starts zeroed. A set fills one cache line. */
struct weir_sticky {
	struct weir_sticky_entry {
		uint32_t tag; /* 0: unused */
		uint32_t seen_s : 24, output : 8;
	} entries[WEIR_STICKY_CONNECTIONS];
};

/*
 * The output for a packet of the connection with this keyed hash: the one it
 * has been using, if that is still in the usable mask, and otherwise `owner`.
 */
unsigned weir_sticky_output(struct weir_sticky *sticky, uint64_t hash, unsigned owner,
			    uint64_t usable, uint64_t now_ns);
