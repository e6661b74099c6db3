/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Threshold back pressure. A valve counts pending operations and keeps a set of
 * blocked addresses. It asks for back pressure once the count has reached the
 * threshold, and while any address is blocked. There is no hysteresis and no
 * timeout. One thread owns it.
 */
#pragma once

#include "core/base/allocator.h"

#include <stdbool.h>
#include <stdint.h>

struct weir_valve {
	int64_t threshold; /* 0 or less turns off the count test, but not the blocks */
	uint64_t pending;
	uint32_t n_blocked;
	bool *blocked; /* by address */
	const struct weir_allocator *allocator;
};

/* Addresses run from 0 to n_addresses - 1. Returns 0 or -ENOMEM. */
int weir_valve_init(struct weir_valve *valve, int64_t threshold, uint32_t n_addresses,
		    const struct weir_allocator *allocator);
void weir_valve_release(struct weir_valve *valve);

/* Never refused, so the count may pass the threshold. */
static inline void weir_valve_register(struct weir_valve *valve, uint64_t n)
{
	valve->pending += n;
}

/* Completes n operations that belong to no address. */
static inline void weir_valve_complete_many(struct weir_valve *valve, uint64_t n)
{
	valve->pending -= n < valve->pending ? n : valve->pending;
}

/* Unblocks the address, even if it has more work outstanding or nothing was pending. */
static inline void weir_valve_complete(struct weir_valve *valve, uint32_t address)
{
	weir_valve_complete_many(valve, 1);
	valve->n_blocked -= valve->blocked[address];
	valve->blocked[address] = false;
}

/* Blocks do not nest, and only a completion of the same address undoes one. */
static inline void weir_valve_block(struct weir_valve *valve, uint32_t address)
{
	valve->n_blocked += !valve->blocked[address];
	valve->blocked[address] = true;
}

/* Operations left before the threshold is reached, leaving blocks aside. */
static inline uint64_t weir_valve_room(const struct weir_valve *valve)
{
	if (valve->threshold <= 0)
		return UINT64_MAX;
	return (uint64_t)valve->threshold > valve->pending ? valve->threshold - valve->pending : 0;
}

/* How many operations may start now. Zero is back pressure: a block closes the valve to all. */
static inline uint64_t weir_valve_open_room(const struct weir_valve *valve)
{
	return valve->n_blocked ? 0 : weir_valve_room(valve);
}
