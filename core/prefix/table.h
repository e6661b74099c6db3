/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Maps prefixes to values, and finds the longest prefix that holds an address.
 *
 * The entries lie in hash tables, so one takes the same room wherever it is, and
 * adding it touches no other. Small filters say which lengths are worth a search
 * for an address. For most addresses that are not in the table, that is none.
 *
 * One thread writes, and any number may search meanwhile. They can still be reading
 * what the writer frees, so the allocator of a shared table must put that off.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/prefix/prefix.h"

#define WEIR_PREFIX_VALUE_MAX ((1ULL << 56) - 1)

struct weir_prefix_table;

/* One address of each packet in a burst, as in struct weir_prefix. */
struct weir_addresses {
	uint64_t ipv4, ipv6; /* bits of the packets that have one */
	uint64_t high[WEIR_BURST_MAX], low[WEIR_BURST_MAX];
};

/* NULL when out of memory. The seed keeps others from choosing prefixes that collide. */
struct weir_prefix_table *weir_prefix_table_create(const struct weir_allocator *allocator,
						   uint64_t seed);

/* Accepts NULL. */
void weir_prefix_table_destroy(struct weir_prefix_table *table);

/* A value of 0 deletes the entry. Only a new entry can fail, with -ENOMEM. */
int weir_prefix_table_set(struct weir_prefix_table *table, const struct weir_prefix *prefix,
			  uint64_t value);

/* The value of exactly this prefix, or 0. */
uint64_t weir_prefix_table_get(const struct weir_prefix_table *table,
			       const struct weir_prefix *prefix);

/*
 * Cuts *prefix to the longest entry that holds it and whose value is above `floor`, and returns
 * that value, or 0 if there is none.
 */
uint64_t weir_prefix_table_find(const struct weir_prefix_table *table, struct weir_prefix *prefix,
				uint64_t floor);

/*
 * The same for some addresses of a burst. Returns the bits of those found, and sets their values.
 */
uint64_t weir_prefix_table_find_burst(const struct weir_prefix_table *table,
				      const struct weir_addresses *addresses, uint64_t among,
				      uint64_t floor, uint64_t values[WEIR_BURST_MAX]);

/* A walk through the entries, in no order. Starts zeroed. Entries may be changed or deleted. */
struct weir_prefix_walk {
	struct weir_prefix prefix;
	uint64_t value;
	uint32_t shard, slot;
};

bool weir_prefix_table_next(const struct weir_prefix_table *table, struct weir_prefix_walk *walk);

size_t weir_prefix_table_size(const struct weir_prefix_table *table);
size_t weir_prefix_table_memory_bytes(const struct weir_prefix_table *table);
