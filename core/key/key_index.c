/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/key_index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int weir_key_index_init(struct weir_key_index *index, uint32_t capacity,
			const struct weir_allocator *allocator)
{
	uint32_t n_buckets = 2;

	while (n_buckets < 2 * capacity)
		n_buckets *= 2;
	*index = (struct weir_key_index){
		.bucket_mask = n_buckets - 1,
		.buckets = weir_alloc(allocator, n_buckets * sizeof(*index->buckets)),
		.slots = weir_alloc(allocator, (capacity + 1) * sizeof(*index->slots)),
		.allocator = allocator,
	};
	return index->buckets && index->slots ? 0 : -ENOMEM;
}

void weir_key_index_release(struct weir_key_index *index)
{
	weir_free(index->allocator, (void *)index->buckets);
	weir_free(index->allocator, index->slots);
	*index = (struct weir_key_index){ 0 };
}

static uint32_t chain_head(const struct weir_key_index *index, uint64_t hash)
{
	return atomic_load_explicit(&index->buckets[hash & index->bucket_mask],
				    memory_order_relaxed);
}

static void set_chain_head(struct weir_key_index *index, uint64_t hash, uint32_t slot)
{
	atomic_store_explicit(&index->buckets[hash & index->bucket_mask], slot,
			      memory_order_relaxed);
}

uint32_t weir_key_index_find(const struct weir_key_index *index, const struct weir_key *key)
{
	uint32_t slot = chain_head(index, key->hash);

	while (slot && !weir_key_equal(&index->slots[slot].key, key))
		slot = index->slots[slot].next;
	return slot;
}

uint32_t weir_key_index_get(struct weir_key_index *index, const struct weir_key *key)
{
	uint32_t slot = weir_key_index_find(index, key);

	if (!slot) {
		struct weir_key_slot *entry;

		slot = index->first_free ? index->first_free : ++index->n_touched;
		entry = &index->slots[slot];
		index->first_free = entry->next;
		entry->key.hash = key->hash;
		entry->key.n_words = key->n_words;
		memcpy(entry->key.words, key->words, key->n_words * sizeof(key->words[0]));
		entry->next = chain_head(index, key->hash);
		set_chain_head(index, key->hash, slot);
	}
	index->slots[slot].uses++;
	return slot;
}

void weir_key_index_put(struct weir_key_index *index, uint32_t slot)
{
	struct weir_key_slot *entry = &index->slots[slot];
	uint32_t before;

	if (--entry->uses)
		return;
	before = chain_head(index, entry->key.hash);
	if (before == slot) {
		set_chain_head(index, entry->key.hash, entry->next);
	} else {
		while (index->slots[before].next != slot)
			before = index->slots[before].next;
		index->slots[before].next = entry->next;
	}
	entry->next = index->first_free;
	index->first_free = slot;
}
