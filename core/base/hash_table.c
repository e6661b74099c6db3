/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/hash_table.h"

#include <assert.h>
#include <errno.h>

int weir_hash_table_init(struct weir_hash_table *table, uint32_t capacity, size_t record_bytes,
			 const struct weir_allocator *allocator)
{
	const size_t n_buckets = WEIR_MAX(WEIR_INDEX_BUCKETS(capacity), 1);
	const size_t n_ids = (size_t)capacity + 1;

	assert(capacity <= WEIR_INDEX_ENTRIES_MAX);
	*table = (struct weir_hash_table){
		.capacity = capacity,
		.record_bytes = record_bytes,
		.index.n_buckets = n_buckets,
		.index.buckets = weir_alloc(allocator, n_buckets * sizeof(*table->index.buckets)),
		.index.ids = weir_alloc(allocator,
					n_buckets * WEIR_INDEX_WAYS * sizeof(*table->index.ids)),
		.entries = weir_alloc(allocator, n_ids * sizeof(*table->entries)),
		.records = weir_alloc(allocator, n_ids * record_bytes),
		.allocator = allocator,
	};
	if (table->index.buckets && table->index.ids && table->entries && table->records)
		return 0;
	weir_hash_table_release(table);
	return -ENOMEM;
}

void weir_hash_table_release(struct weir_hash_table *table)
{
	weir_free(table->allocator, table->index.buckets);
	weir_free(table->allocator, table->index.ids);
	weir_free(table->allocator, table->entries);
	weir_free(table->allocator, table->records);
	*table = (struct weir_hash_table){ 0 };
}

static void link_newest(struct weir_hash_entry *entries, uint32_t id)
{
	entries[id].older = entries[0].older;
	entries[id].newer = 0;
	entries[entries[0].older].newer = id;
	entries[0].older = id;
}

static void unlink_entry(struct weir_hash_entry *entries, uint32_t id)
{
	entries[entries[id].older].newer = entries[id].newer;
	entries[entries[id].newer].older = entries[id].older;
}

uint32_t weir_hash_table_add(struct weir_hash_table *table, uint64_t hash)
{
	if (table->n == table->capacity)
		return 0;

	/* With no removed entry to reuse, ids 1 to n are the ones in use. */
	const uint32_t id = table->first_free ? table->first_free : table->n + 1;
	struct weir_hash_entry *entry = &table->entries[id];

	table->first_free = entry->newer;
	table->n++;
	link_newest(table->entries, id);
	entry->cell = weir_index_add(&table->index, hash, id);
	if (weir_unlikely(entry->cell == WEIR_INDEX_NO_CELL)) {
		entry->next_overflow = table->first_overflow;
		table->first_overflow = id;
	}
	return id;
}

void weir_hash_table_remove(struct weir_hash_table *table, uint32_t id)
{
	struct weir_hash_entry *entry = &table->entries[id];

	if (weir_likely(entry->cell != WEIR_INDEX_NO_CELL)) {
		weir_index_remove(&table->index, entry->cell);
	} else {
		uint32_t *link = &table->first_overflow;

		while (*link != id)
			link = &table->entries[*link].next_overflow;
		*link = entry->next_overflow;
	}
	unlink_entry(table->entries, id);
	entry->newer = table->first_free;
	table->first_free = id;
	table->n--;
}

void weir_hash_table_touch(struct weir_hash_table *table, uint32_t id)
{
	unlink_entry(table->entries, id);
	link_newest(table->entries, id);
}
