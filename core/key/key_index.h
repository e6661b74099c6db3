/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives each key that is in use a small number, its slot, and counts its uses.
 * Slots run from 1 to the capacity. One thread owns it.
 */
#pragma once

#include "core/base/hash_table.h"
#include "core/key/flow_key.h"

#define WEIR_KEY_ABSENT 0

struct weir_key_slot {
	uint32_t uses;
	struct weir_key key;
};

struct weir_key_index {
	struct weir_hash_table table;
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

static inline struct weir_key_slot *weir_key_index_slot(const struct weir_key_index *index,
							uint32_t slot)
{
	return weir_hash_table_record(&index->table, slot);
}
