/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/key_index.h"

#include <string.h>

int weir_key_index_init(struct weir_key_index *index, uint32_t capacity,
			const struct weir_allocator *allocator)
{
	return weir_hash_table_init(&index->table, capacity, sizeof(struct weir_key_slot),
				    allocator);
}

void weir_key_index_release(struct weir_key_index *index)
{
	weir_hash_table_release(&index->table);
}

static bool has_key(const void *record, const void *key)
{
	return weir_key_equal(&((const struct weir_key_slot *)record)->key, key);
}

uint32_t weir_key_index_find(const struct weir_key_index *index, const struct weir_key *key)
{
	return weir_hash_table_find(&index->table, key->hash, has_key, key);
}

uint32_t weir_key_index_get(struct weir_key_index *index, const struct weir_key *key)
{
	uint32_t slot = weir_key_index_find(index, key);

	if (slot == WEIR_KEY_ABSENT) {
		struct weir_key_slot *added;

		slot = weir_hash_table_add(&index->table, key->hash);
		added = weir_key_index_slot(index, slot);
		added->uses = 0;
		added->key.hash = key->hash;
		added->key.n_words = key->n_words;
		memcpy(added->key.words, key->words, key->n_words * sizeof(key->words[0]));
	}
	weir_key_index_slot(index, slot)->uses++;
	return slot;
}

void weir_key_index_put(struct weir_key_index *index, uint32_t slot)
{
	if (!--weir_key_index_slot(index, slot)->uses)
		weir_hash_table_remove(&index->table, slot);
}
