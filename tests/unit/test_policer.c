/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/rng.h"
#include "core/police/policer.h"
#include "tests/unit/unit.h"

#define START_NS (1000 * WEIR_NS_PER_S)
#define BURST_NS (100 * WEIR_NS_PER_MS)
#define PPS(n) ((struct weir_rate){ (n), .packets = true })

static struct weir_policer *policer;
static unsigned n_untracked;

static void begin(uint32_t keys, struct weir_rate rate)
{
	weir_policer_destroy(policer);
	policer = weir_policer_create(NULL, keys);
	weir_policer_set_rate(policer, rate, BURST_NS);
	n_untracked = 0;
}

static int end(void **state)
{
	weir_policer_destroy(policer);
	return 0;
}

static bool passes(uint64_t key, uint32_t bytes, uint64_t since_start_ns)
{
	const uint64_t hash = weir_rng_u64(&(struct weir_rng){ key });
	const struct weir_police_verdicts verdicts =
		weir_policer_judge(policer, 1, 0, &hash, &bytes, START_NS + since_start_ns);

	n_untracked += verdicts.untracked;
	return !verdicts.refused;
}

static unsigned send_evenly(unsigned n, uint32_t bytes, uint64_t from_ns, uint64_t span_ns)
{
	unsigned n_passed = 0;

	for (unsigned i = 0; i < n; i++)
		n_passed += passes(1, bytes, from_ns + i * span_ns / n);
	return n_passed;
}

static void a_burst_is_its_time_of_the_rate_and_at_least_one_frame(void **state)
{
	begin(16, PPS(1000));
	assert_int_equal(send_evenly(500, 100, 0, 0), 100);
	assert_int_equal(send_evenly(500, 100, 60 * WEIR_NS_PER_S, 0), 100);
	begin(16, (struct weir_rate){ 8000 });
	assert_int_equal(send_evenly(5, 1500, 0, 0), 1);
}

static void a_key_gets_its_rate_however_far_it_is_over(void **state)
{
	for (unsigned offered = 90; offered < 100000; offered = offered * 3 / 2) {
		begin(16, (struct weir_rate){ 80000 });
		assert_in_range(send_evenly(offered, 1000, 0, 10 * WEIR_NS_PER_S),
				WEIR_MIN(offered, 100), 102);
	}
}

static void new_keys_neither_free_a_heavy_key_nor_harm_a_light_one(void **state)
{
	enum {
		KEYS = 1024,
		EACH = 50,
		SECONDS = 20,
		RATE = 10,
		/* Each stays in debt for a tenth of a second. */
		NEW_A_SECOND = 10 * KEYS * RATE,
	};
	unsigned heavy[EACH] = { 0 };

	begin(KEYS, PPS(RATE));
	for (uint64_t i = 0; i < (uint64_t)SECONDS * NEW_A_SECOND; i++) {
		const uint64_t now_ns = i * WEIR_NS_PER_S / NEW_A_SECOND;
		const uint64_t heavy_key = i % (NEW_A_SECOND / (10 * RATE)),
			       light_key = i % (NEW_A_SECOND / (RATE - 1));

		assert_true(passes(1000 + i, 100, now_ns));
		if (heavy_key < EACH)
			heavy[heavy_key] += passes(heavy_key, 100, now_ns);
		if (light_key < EACH)
			assert_true(passes(EACH + light_key, 100, now_ns));
	}
	assert_true(n_untracked > SECONDS * NEW_A_SECOND / 2);
	for (unsigned i = 0; i < EACH; i++)
		assert_in_range(heavy[i], SECONDS * RATE * 9 / 10, SECONDS * RATE * 11 / 10);
}

static void it_holds_as_many_heavy_keys_as_it_was_made_for(void **state)
{
	begin(100000, PPS(1));
	for (unsigned key = 0; key < 100000; key++)
		passes(key, 100, 0);
	assert_in_range(n_untracked, 0, 30);
}

static void a_debt_from_a_lower_rate_does_not_outlast_it(void **state)
{
	begin(16, (struct weir_rate){ 8 });
	assert_true(passes(1, 1500, 0));
	weir_policer_set_rate(policer, PPS(1000), BURST_NS);
	assert_in_range(send_evenly(2000, 1500, 0, WEIR_NS_PER_S), 990, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_is_its_time_of_the_rate_and_at_least_one_frame),
		cmocka_unit_test(a_key_gets_its_rate_however_far_it_is_over),
		cmocka_unit_test(new_keys_neither_free_a_heavy_key_nor_harm_a_light_one),
		cmocka_unit_test(it_holds_as_many_heavy_keys_as_it_was_made_for),
		cmocka_unit_test(a_debt_from_a_lower_rate_does_not_outlast_it),
	};

	return cmocka_run_group_tests(tests, NULL, end);
}
