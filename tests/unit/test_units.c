/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/rng.h"
#include "core/base/units.h"
#include "tests/unit/language.h"

static void fractions_are_read_exactly(void **state)
{
	const struct {
		const char *text;
		uint32_t ppm;
	} cases[] = { { "0.3", 300000 },     { "30%", 300000 },
		      { ".5", 500000 },      { "1", 1000000 },
		      { "100.0%", 1000000 }, { "0", 0 },
		      { "0.0001%", 1 },      { "0.6666666", 666667 },
		      { "0.29", 290000 },    { "0.100000000000000005551115123", 100000 } };
	uint32_t ppm;

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		assert_ok(weir_fraction_parse(cases[i].text, &ppm, &err));
		assert_int_equal(ppm, cases[i].ppm);
	}
}

static void a_fraction_outside_0_to_1_is_refused(void **state)
{
	const char *const bad[] = {
		"1.000001", "101%", "-0.1", "nan",  "inf", "0,3",       "1e-1",
		"",         ".",    "%",    "30%%", "0x1", "0.0000001", "18446744073709551616"
	};
	uint32_t ppm;

	for (size_t i = 0; i < WEIR_LENGTH(bad); i++)
		assert_refused(weir_fraction_parse(bad[i], &ppm, &err), bad[i]);
	assert_refused(weir_fraction_parse("30", &ppm, &err), "did you mean 30%?");
}

static void rates_count_in_powers_of_1000(void **state)
{
	const struct {
		const char *text;
		struct weir_rate rate;
	} cases[] = { { "7bit", { 7 } },
		      { "1.5kbit", { 1500 } },
		      { "10MBit", { 10000000 } },
		      { "400gbit", { 400000000000 } },
		      { "3pps", { 3, true } },
		      { "10Kpps", { 10000, true } },
		      { "14.88mpps", { 14880000, true } } };
	struct weir_rate rate;

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		assert_ok(weir_rate_parse(cases[i].text, &rate, &err));
		assert_int_equal(rate.per_s, cases[i].rate.per_s);
		assert_int_equal(rate.packets, cases[i].rate.packets);
	}
	assert_refused(weir_rate_parse("100", &rate, &err),
		       "bit, kbit, mbit, gbit, pps, kpps or mpps");
	assert_refused(weir_rate_parse("10mbps", &rate, &err), "mbit");
	assert_refused(weir_rate_parse("mbit", &rate, &err), "not a rate");
	assert_refused(weir_rate_parse("0mbit", &rate, &err), "from 1bit");
	assert_refused(weir_rate_parse("18446744074gbit", &rate, &err), "to 10000gbit");
}

static void times_need_a_unit(void **state)
{
	uint64_t ns;

	assert_ok(weir_time_parse("0.5us", &ns, &err));
	assert_int_equal(ns, 500);
	assert_ok(weir_time_parse("5MS", &ns, &err));
	assert_int_equal(ns, 5000000);
	assert_ok(weir_time_parse("1.5min", &ns, &err));
	assert_int_equal(ns, 90000000000);
	assert_string_equal(weir_time_format(ns).text, "90s");
	assert_string_equal(weir_time_format(2 * ns).text, "3min");
	assert_string_equal(weir_time_format(2500000).text, "2.5ms");
	assert_refused(weir_time_parse("5", &ns, &err), "us, ms, s, min, h or d");
	assert_ok(weir_time_parse("1.5h", &ns, &err));
	assert_string_equal(weir_time_format(ns).text, "90min");
	assert_ok(weir_time_parse("2D", &ns, &err));
	assert_int_equal(ns, 2 * 86400 * WEIR_NS_PER_S);
	assert_refused(weir_time_parse("0s", &ns, &err), "above 0");
	assert_refused(weir_time_parse("18446744074s", &ns, &err), "a year");
}

static void numbers_keep_to_their_range(void **state)
{
	const char *const bad[] = {
		"0", "11", "-1", "+5", "5x", "5.0", "", "18446744073709551621"
	};
	uint64_t number;
	int32_t hundredths;

	for (size_t i = 0; i < WEIR_LENGTH(bad); i++)
		assert_refused(weir_number_parse(bad[i], 1, 10, &number, &err), "from 1 to 10");
	assert_ok(weir_number_parse("010", 1, 10, &number, &err));
	assert_int_equal(number, 10);
	assert_ok(weir_hundredths_parse("41.555", &hundredths, &err));
	assert_int_equal(hundredths, 4156);
	assert_ok(weir_hundredths_parse("-1", &hundredths, &err));
	assert_int_equal(hundredths, -100);
	assert_refused(weir_hundredths_parse("21474836.48", &hundredths, &err), "too large");
	assert_refused(weir_hundredths_parse("4,5", &hundredths, &err), "not a number");
}

/* A value of any magnitude, often a round one. */
static uint64_t any_value(struct weir_rng *rng, uint64_t max)
{
	uint64_t value = 1 + (weir_rng_u64(rng) >> weir_rng_below(rng, 64)) % max;

	for (unsigned zeros = weir_rng_below(rng, 10); zeros && value <= max / 10; zeros--)
		value *= 10;
	return value;
}

static void what_is_formatted_parses_back_the_same(void **state)
{
	struct weir_rng rng = { 1 };

	for (unsigned i = 0; i < 20000; i++) {
		const struct weir_rate rate = { any_value(&rng, WEIR_RATE_MAX), i & 1 };
		const uint64_t ns = any_value(&rng, WEIR_TIME_MAX_NS);
		const uint32_t ppm = any_value(&rng, WEIR_PPM);
		struct weir_rate rate_back;
		uint64_t ns_back;
		uint32_t ppm_back;

		assert_ok(weir_rate_parse(weir_rate_format(rate).text, &rate_back, &err));
		assert_int_equal(rate_back.per_s, rate.per_s);
		assert_int_equal(rate_back.packets, rate.packets);
		assert_ok(weir_time_parse(weir_time_format(ns).text, &ns_back, &err));
		assert_int_equal(ns_back, ns);
		assert_ok(weir_fraction_parse(weir_fraction_format(ppm).text, &ppm_back, &err));
		assert_int_equal(ppm_back, ppm);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fractions_are_read_exactly),
		cmocka_unit_test(a_fraction_outside_0_to_1_is_refused),
		cmocka_unit_test(rates_count_in_powers_of_1000),
		cmocka_unit_test(times_need_a_unit),
		cmocka_unit_test(numbers_keep_to_their_range),
		cmocka_unit_test(what_is_formatted_parses_back_the_same),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
