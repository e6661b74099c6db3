/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/util.h"
#include "core/key/picker.h"
#include "core/key/sketch.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static void heavy_keys_survive_a_flood_of_single_packets(void **state)
{
	struct weir_sketch *sketch = calloc(1, sizeof(*sketch));
	struct weir_rng rng = { 1 };
	unsigned found = 0;

	for (uint64_t i = 0; i < 1000000; i++) {
		const uint64_t number = i % 10 ? i + 20 : i / 10 % 20;
		const struct weir_key key = { weir_rng_u64(&(struct weir_rng){ number }),
					      2,
					      { number } };

		weir_sketch_add(sketch, &key, 1, 64 + weir_rng_below(&rng, 2));
	}
	for (unsigned i = 0; i < WEIR_SKETCH_KEYS; i++) {
		const struct weir_sketch_entry *entry = &sketch->entries[i];
		const bool heavy = entry->key.words[0] < 20;

		assert_in_range(entry->pkts, heavy ? 4900 : 1, heavy ? 5000 : 1);
		assert_in_range(entry->bytes, 64 * entry->pkts, 65 * entry->pkts);
		found += heavy;
	}
	assert_int_equal(found, 20);
	free(sketch);
}

static void add(struct weir_sketch *sketch, uint64_t number, uint64_t pkts)
{
	const struct weir_key key = { weir_rng_u64(&(struct weir_rng){ number }), 2, { number } };

	weir_sketch_add(sketch, &key, pkts, 64 * pkts);
}

static void counts_are_exact_up_to_the_last_key_and_in_a_copy(void **state)
{
	static struct weir_sketch sketch, copy;

	for (uint64_t number = 0; number < WEIR_SKETCH_KEYS; number++)
		add(&sketch, number, number + 1);
	copy = sketch;
	for (uint64_t number = 0; number < WEIR_SKETCH_KEYS; number++)
		add(&copy, number, 5000);
	for (unsigned i = 0; i < WEIR_SKETCH_KEYS; i++) {
		assert_int_equal(sketch.entries[i].pkts, sketch.entries[i].key.words[0] + 1);
		assert_int_equal(copy.entries[i].pkts, copy.entries[i].key.words[0] + 5001);
	}
}

static void heavy_keys_that_came_first_all_stay(void **state)
{
	static struct weir_sketch sketch;
	unsigned found = 0;

	for (uint64_t number = 0; number < 200000; number++)
		add(&sketch, number, number < 500 ? 1000 : 1);
	for (unsigned i = 0; i < WEIR_SKETCH_KEYS; i++)
		found += sketch.entries[i].pkts == 1000;
	assert_int_equal(found, 500);
}

/* Offers packets for a second. Returns the samples taken, and checks their total weight. */
static unsigned sample_a_second(struct weir_picker *picker, uint64_t *now_ns, uint64_t pps)
{
	uint64_t weight = 0;
	unsigned samples = 0;

	for (uint64_t i = picker->skip; i < pps; i += picker->skip + 1, samples++)
		weight += weir_picker_take(picker, *now_ns + i * WEIR_NS_PER_S / pps);
	*now_ns += WEIR_NS_PER_S;
	assert_in_range(weight, pps * 95 / 100, pps * 105 / 100);
	return samples;
}

static void the_picker_sees_all_at_low_rates_and_few_at_high_ones(void **state)
{
	struct weir_picker picker = { 0 };
	uint64_t now_ns = WEIR_NS_PER_S;

	assert_int_equal(sample_a_second(&picker, &now_ns, 10000), 10000);
	assert_in_range(sample_a_second(&picker, &now_ns, 20000000), 5000, 40000);
	assert_in_range(sample_a_second(&picker, &now_ns, 20000000), 5000, 25000);
	now_ns += 10000 * WEIR_NS_PER_S;
	weir_picker_take(&picker, now_ns);
	assert_int_equal(sample_a_second(&picker, &now_ns, 1000), 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(heavy_keys_survive_a_flood_of_single_packets),
		cmocka_unit_test(counts_are_exact_up_to_the_last_key_and_in_a_copy),
		cmocka_unit_test(heavy_keys_that_came_first_all_stay),
		cmocka_unit_test(the_picker_sees_all_at_low_rates_and_few_at_high_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
