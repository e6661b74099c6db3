/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/sketch.h"

#include "core/base/util.h"

/* A new key chooses among eight entries that lie this far apart. */
#define VICTIM_STRIDE (WEIR_SKETCH_KEYS / 8)

static bool has_hash(const void *sketch, uint32_t id, const void *hash)
{
	return ((const struct weir_sketch *)sketch)->entries[id - 1].key.hash ==
	       *(const uint64_t *)hash;
}

/* Not among neighbours, since entries fill in order and the first keys are often all heavy. */
static unsigned choose_victim(const struct weir_sketch *sketch, uint64_t hash)
{
	unsigned lightest = hash % VICTIM_STRIDE;

	for (unsigned i = lightest + VICTIM_STRIDE; i < WEIR_SKETCH_KEYS; i += VICTIM_STRIDE)
		if (sketch->ranks[i] < sketch->ranks[lightest])
			lightest = i;
	return lightest;
}

/* Returns the new entry's id, or 0 if so many hashes collide that the index has no room. */
static uint32_t add_entry(struct weir_sketch *sketch, struct weir_index *index,
			  const struct weir_key *key)
{
	const bool full = sketch->n_used == WEIR_SKETCH_KEYS;
	const unsigned i = full ? choose_victim(sketch, key->hash) : sketch->n_used;
	const uint32_t cell = weir_index_add(index, key->hash, i + 1);

	if (cell == WEIR_INDEX_NO_CELL)
		return 0;
	if (full)
		weir_index_remove(index, sketch->cells[i]);
	else
		sketch->n_used++;
	sketch->cells[i] = cell;
	sketch->entries[i] = (struct weir_sketch_entry){ .key = *key };
	return i + 1;
}

void weir_sketch_add(struct weir_sketch *sketch, const struct weir_key *key, uint64_t pkts,
		     uint64_t bytes)
{
	struct weir_index index = { sketch->buckets, sketch->ids, WEIR_SKETCH_BUCKETS };
	uint32_t id = weir_index_find(&index, key->hash, has_hash, sketch, &key->hash);

	if (!id)
		id = add_entry(sketch, &index, key);
	if (!id)
		return;
	sketch->ranks[id - 1] += pkts;
	sketch->entries[id - 1].pkts += pkts;
	sketch->entries[id - 1].bytes += bytes;
}
