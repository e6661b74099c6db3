/* SPDX-License-Identifier: BSD-3-Clause */
/* What the speed that a device reports is worth, and what follows from it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether a driver has no wire, and so makes its speed up. Takes DPDK's name for a driver or the
 * kernel's. Any other driver's speed is real, whatever its bus.
 */
bool weir_speed_is_made_up(const char *driver);

/*
 * The descriptors of a tx ring, a power of two. speed_mbit is real, or 0. `held_short` says that
 * a rate or a valve is meant to hold the queue.
 */
unsigned weir_speed_tx_ring(uint32_t speed_mbit, bool held_short);

/* Notices a port that receives faster than its link could carry, as a virtual function may. */
struct weir_speed_check {
	uint64_t since_ns, wire_bytes;
	unsigned n_too_fast; /* periods in a row */
	uint32_t disproved_mbit;
};

/* Takes the port's totals. Returns the most that it can receive in Mbit/s, or 0 if unknown. */
uint32_t weir_speed_check(struct weir_speed_check *check, uint32_t speed_mbit, uint64_t pkts,
			  uint64_t bytes, uint64_t now_ns);
