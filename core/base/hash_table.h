/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The general hash table: up to a fixed number of records of one size, found by
 * hash. It takes all its memory when it is made, so it suits the packet path.
 * One thread owns it.
 *
 * The caller defines the record, keeps the key in it and compares keys:
 *
 *	static bool has_key(const void *record, const void *key)
 *	{
 *		return weir_key_equal(&((const struct meter *)record)->key, key);
 *	}
 *
 *	uint32_t id = weir_hash_table_find(table, key->hash, has_key, key);
 *
 *	if (id) {
 *		weir_hash_table_touch(table, id);
 *	} else {
 *		if (table->n == table->capacity)
 *			weir_hash_table_remove(table, weir_hash_table_oldest(table));
 *		id = weir_hash_table_add(table, key->hash);
 *		*(struct meter *)weir_hash_table_record(table, id) = (struct meter){ *key };
 *	}
 *
 * A record has an id from 1 to the capacity, and 0 means none. Its id and address
 * stay the same until it is removed. Records are also kept in order of age, for
 * eviction, expiry and visiting them all.
 *
 * Hashes must be well mixed, and keyed with a secret if a sender chooses the keys.
 * Colliding hashes never lose a record, but they make searches linear.
 *
 * The search itself is index.h, which a caller that lays out its own records can
 * use directly. For what may be forgotten at any time, cache.h takes less memory.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/base/index.h"

struct weir_hash_entry {
	uint32_t cell;          /* in the index, or WEIR_INDEX_NO_CELL */
	uint32_t next_overflow; /* among the entries that have no cell */
	uint32_t older, newer;  /* a ring through entry 0; `newer` also links the free entries */
};

struct weir_hash_table {
	uint32_t n, capacity; /* the caller may read these two */
	uint32_t first_free, first_overflow;
	size_t record_bytes;
	struct weir_index index;
	struct weir_hash_entry *entries; /* by id */
	char *records;                   /* by id */
	const struct weir_allocator *allocator;
};

/* Returns 0 or -ENOMEM. The capacity may be 0, and at most WEIR_INDEX_ENTRIES_MAX. */
int weir_hash_table_init(struct weir_hash_table *table, uint32_t capacity, size_t record_bytes,
			 const struct weir_allocator *allocator);

/* Accepts a zeroed table, and one whose init failed. */
void weir_hash_table_release(struct weir_hash_table *table);

WEIR_INLINE void *weir_hash_table_record(const struct weir_hash_table *table, uint32_t id)
{
	return table->records + id * table->record_bytes;
}

struct weir_hash_search {
	bool (*has_key)(const void *record, const void *key);
	const void *key;
};

static inline bool weir_hash_search_matches(const void *table, uint32_t id, const void *wanted)
{
	const struct weir_hash_search *search = wanted;

	return search->has_key(weir_hash_table_record(table, id), search->key);
}

/* The id of the record with this hash for which has_key(record, key) holds, or 0. */
WEIR_INLINE uint32_t weir_hash_table_find(const struct weir_hash_table *table, uint64_t hash,
					  bool (*has_key)(const void *record, const void *key),
					  const void *key)
{
	const struct weir_hash_search search = { has_key, key };
	uint32_t id =
		weir_index_find(&table->index, hash, weir_hash_search_matches, table, &search);

	if (weir_likely(id || !table->first_overflow))
		return id;
	id = table->first_overflow;
	while (id && !has_key(weir_hash_table_record(table, id), key))
		id = table->entries[id].next_overflow;
	return id;
}

/*
 * Adds the newest record and returns its id, or 0 if the table is full. The
 * caller has found that the key is absent, and must now fill in the whole record.
 */
uint32_t weir_hash_table_add(struct weir_hash_table *table, uint64_t hash);

/* The record stays readable until the next add. */
void weir_hash_table_remove(struct weir_hash_table *table, uint32_t id);

/* Makes a record the newest. */
void weir_hash_table_touch(struct weir_hash_table *table, uint32_t id);

/* The record that was added or touched next after this one, or 0. */
static inline uint32_t weir_hash_table_newer(const struct weir_hash_table *table, uint32_t id)
{
	return table->entries[id].newer;
}

/* 0 if the table is empty. */
static inline uint32_t weir_hash_table_oldest(const struct weir_hash_table *table)
{
	return weir_hash_table_newer(table, 0);
}
