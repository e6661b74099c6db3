/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Remembers which output each live connection uses, so that it stays there when
 * its lease moves. The table is bounded: a connection is forgotten when it has
 * been idle for WEIR_STICKY_IDLE_S, or when it is the longest idle of a full
 * set, and then follows its lease.
 *
 * Any number of lcores may share it, with no lock. A connection's entry is written
 * only when its output or its second changes, so lcores seldom take a cache line
 * from each other.
 */
#pragma once

#include <stdint.h>

#define WEIR_STICKY_CONNECTIONS (1U << 18)
#define WEIR_STICKY_WAYS 8
#define WEIR_STICKY_IDLE_S 120

/* Starts zeroed. A set fills one cache line. */
struct weir_sticky {
	_Atomic uint64_t entries[WEIR_STICKY_CONNECTIONS];
};

/*
 * The output for a packet of the connection with this keyed hash: the one it
 * has been using, if that is still in the usable mask, and otherwise `owner`.
 */
unsigned weir_sticky_output(struct weir_sticky *sticky, uint64_t hash, unsigned owner,
			    uint64_t usable, uint64_t now_ns);
