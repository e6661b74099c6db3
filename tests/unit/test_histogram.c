/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/histogram.h"
#include "core/base/util.h"
#include "tests/unit/unit.h"

static void any_delay_comes_back_within_seven_percent(void **state)
{
	for (uint64_t ns = WEIR_NS_PER_US; ns < 1800 * WEIR_NS_PER_S; ns += ns / 37) {
		struct weir_histogram histogram = { 0 };

		weir_histogram_add(&histogram, ns, 1);
		assert_in_range(weir_histogram_percentile_ns(&histogram, 0.5), ns * 93 / 100,
				ns * 107 / 100);
	}
}

static void percentiles_follow_the_counts(void **state)
{
	struct weir_histogram histogram = { 0 };

	assert_int_equal(weir_histogram_percentile_ns(&histogram, 0.99), 0);
	weir_histogram_add(&histogram, 0, 90);
	weir_histogram_add(&histogram, WEIR_NS_PER_MS, 9);
	assert_int_equal(histogram.sum_ns, 9 * WEIR_NS_PER_MS);
	weir_histogram_add(&histogram, WEIR_NEVER / 2, 1);
	assert_int_equal(weir_histogram_count(&histogram), 100);
	assert_int_equal(weir_histogram_percentile_ns(&histogram, 0.9), 0);
	assert_in_range(weir_histogram_percentile_ns(&histogram, 0.99), 930000, 1070000);
	assert_true(weir_histogram_percentile_ns(&histogram, 1) > 1800 * WEIR_NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_delay_comes_back_within_seven_percent),
		cmocka_unit_test(percentiles_follow_the_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
