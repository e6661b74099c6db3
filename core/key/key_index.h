/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives each key that is in use a small number, and counts its uses. There are
 * twice as many buckets as keys and the hash has a secret, so chains stay short
 * whatever is sent. One thread owns it.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/key/flow_key.h"

#include <stdatomic.h>

/* Slots run from 1 to the capacity, so that zeroed memory is an empty index. */
#define WEIR_KEY_ABSENT 0

struct weir_key_slot {
	uint32_t uses;
	uint32_t next; /* in its bucket, or among the free */
	struct weir_key key;
};

struct weir_key_index {
	uint32_t bucket_mask, first_free, n_touched;
	_Atomic uint32_t *buckets;
	struct weir_key_slot *slots;
	const struct weir_allocator *allocator;
};

/* Returns 0 or -ENOMEM. */
int weir_key_index_init(struct weir_key_index *index, uint32_t capacity,
			const struct weir_allocator *allocator);
void weir_key_index_release(struct weir_key_index *index);

uint32_t weir_key_index_find(const struct weir_key_index *index, const struct weir_key *key);

/* Adds a use of the key and returns its slot. The caller keeps within the capacity. */
uint32_t weir_key_index_get(struct weir_key_index *index, const struct weir_key *key);

/* Ends a use. The slot's key stays readable until the next get. */
void weir_key_index_put(struct weir_key_index *index, uint32_t slot);

/* False if no key in use has this hash. Any thread may ask. */
static inline bool weir_key_index_may_hold(const struct weir_key_index *index, uint64_t hash)
{
	return atomic_load_explicit(&index->buckets[hash & index->bucket_mask],
				    memory_order_relaxed) != WEIR_KEY_ABSENT;
}
