/* SPDX-License-Identifier: BSD-3-Clause */
/* The general hash table against a naive model: a list of keys, oldest first. */
#include "core/base/hash_table.h"
#include "core/base/rng.h"
#include "tests/unit/counting_allocator.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

#define CAPACITY_MAX 300

struct model {
	struct weir_hash_table table;
	uint64_t hash_mask;
	struct {
		uint64_t key;
		uint32_t id;
	} items[CAPACITY_MAX];
	unsigned n;
};

static bool has_key(const void *record, const void *key)
{
	return *(const uint64_t *)record == *(const uint64_t *)key;
}

static uint64_t mix(uint64_t key)
{
	return weir_rng_u64(&(struct weir_rng){ key });
}

static void take_out(struct model *model, unsigned i)
{
	memmove(&model->items[i], &model->items[i + 1], (--model->n - i) * sizeof(model->items[0]));
}

static void append(struct model *model, uint64_t key, uint32_t id)
{
	model->items[model->n].key = key;
	model->items[model->n++].id = id;
}

static void step(struct model *model, uint64_t key, bool removes)
{
	struct weir_hash_table *table = &model->table;
	const uint64_t hash = mix(key) & model->hash_mask;
	uint32_t id = weir_hash_table_find(table, hash, has_key, &key);
	unsigned i = 0;

	while (i < model->n && model->items[i].key != key)
		i++;
	assert_int_equal(id, i < model->n ? model->items[i].id : 0);
	if (id && removes) {
		take_out(model, i);
		weir_hash_table_remove(table, id);
		assert_true(has_key(weir_hash_table_record(table, id), &key));
	} else if (id) {
		take_out(model, i);
		append(model, key, id);
		weir_hash_table_touch(table, id);
	} else if (model->n == table->capacity) {
		assert_int_equal(weir_hash_table_add(table, hash), 0);
	} else {
		id = weir_hash_table_add(table, hash);
		assert_in_range(id, 1, table->capacity);
		*(uint64_t *)weir_hash_table_record(table, id) = key;
		append(model, key, id);
	}
}

static void assert_order(const struct model *model)
{
	uint32_t id = weir_hash_table_oldest(&model->table);

	for (unsigned i = 0; i < model->n; i++, id = weir_hash_table_newer(&model->table, id))
		assert_int_equal(id, model->items[i].id);
	assert_int_equal(id, 0);
	assert_int_equal(model->table.n, model->n);
}

static void it_behaves_as_the_model_whatever_the_hashes_are(void **state)
{
	const uint32_t capacities[] = { 0, 1, 8, 9, 40, CAPACITY_MAX };
	const uint64_t hash_masks[] = { ~0ULL, 1ULL << 63 | 1 << 24, 0 };
	struct weir_rng rng = { 1 };

	for (size_t c = 0; c < WEIR_LENGTH(capacities); c++) {
		for (size_t h = 0; h < WEIR_LENGTH(hash_masks); h++) {
			struct model model = { .hash_mask = hash_masks[h] };

			assert_int_equal(weir_hash_table_init(&model.table, capacities[c],
							      sizeof(uint64_t), NULL),
					 0);
			for (unsigned i = 0; i < 10000; i++) {
				step(&model, weir_rng_below(&rng, 2 * capacities[c] + 2),
				     weir_rng_below(&rng, 2));
				assert_order(&model);
			}
			weir_hash_table_release(&model.table);
		}
	}
}

static void a_full_table_that_evicts_the_oldest_needs_no_linear_search(void **state)
{
	const uint32_t capacity = 50000;
	struct weir_hash_table table;

	assert_int_equal(weir_hash_table_init(&table, capacity, sizeof(uint64_t), NULL), 0);
	for (uint64_t key = 0; key < 20 * capacity; key++) {
		if (table.n == capacity) {
			const uint64_t oldest = key - capacity;
			const uint32_t id = weir_hash_table_oldest(&table);

			assert_int_equal(
				weir_hash_table_find(&table, mix(oldest), has_key, &oldest), id);
			weir_hash_table_remove(&table, id);
		}
		*(uint64_t *)weir_hash_table_record(&table, weir_hash_table_add(&table, mix(key))) =
			key;
		assert_int_equal(table.first_overflow, 0);
	}
	weir_hash_table_release(&table);
}

static void memory_comes_from_the_allocator_and_goes_back_if_some_is_refused(void **state)
{
	int status = -ENOMEM;

	for (unsigned granted = 0; status == -ENOMEM; granted++) {
		struct counting_allocator memory = counting_allocator(granted);
		struct weir_hash_table table;

		status = weir_hash_table_init(&table, 1000, 100, &memory.allocator);
		if (status)
			assert_int_equal(memory.n_held, 0);
		else
			assert_in_range(memory.bytes, 1000 * 100, 1000 * (100 + 26));
		weir_hash_table_release(&table);
		assert_int_equal(memory.n_held, 0);
	}
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_behaves_as_the_model_whatever_the_hashes_are),
		cmocka_unit_test(a_full_table_that_evicts_the_oldest_needs_no_linear_search),
		cmocka_unit_test(memory_comes_from_the_allocator_and_goes_back_if_some_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
