/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded simulations of a consumer whose reading is late, noisy and stops at 100. */
#include "core/base/rng.h"
#include "core/base/util.h"
#include "core/shed/auto_shed.h"
#include "tests/unit/unit.h"

#include <math.h>

#define LIMIT 80
#define MAX_PPM 900000
#define DELAY_MAX_S 2

struct consumer {
	struct weir_rng rng;
	unsigned delay_s; /* beyond the second that a sample covers */
	double overhead;  /* the part of its load that shedding does not touch */
	double history[DELAY_MAX_S + 1];
	uint32_t ppm;
};

/* Runs for a second, and returns the true reading in it. */
static double run_second(struct consumer *c, double offered)
{
	const double noise = 0.97 + weir_rng_below(&c->rng, 601) / 10000.0;

	for (unsigned i = DELAY_MAX_S; i; i--)
		c->history[i] = c->history[i - 1];
	c->history[0] =
		fmin(100, noise * (c->overhead + offered * (1 - (double)c->ppm / WEIR_PPM)));
	c->ppm = weir_auto_shed_step(c->ppm, MAX_PPM, c->history[c->delay_s], LIMIT);
	return c->history[0];
}

static void tripled_load_is_brought_under_the_limit_and_then_let_go(void **state)
{
	unsigned slowest_s = 0, release_s = 0;
	double lowest = 100, widest = 0;

	for (unsigned seed = 0; seed < 300; seed++) {
		struct consumer c = { { seed }, seed % (DELAY_MAX_S + 1), seed % 2 * 10 };
		const double usual = 30 + seed % 41 - c.overhead / 2;
		double least_ppm = WEIR_PPM, most_ppm = 0;

		for (unsigned s = 0; s < 10; s++)
			run_second(&c, usual);
		assert_int_equal(c.ppm, 0);

		for (unsigned s = 1; s <= 120; s++) {
			const double reading = run_second(&c, 3 * usual);

			lowest = fmin(lowest, reading);
			if (reading < 65 || reading > 85)
				slowest_s = WEIR_MAX(slowest_s, s);
			if (s > 20) {
				least_ppm = fmin(least_ppm, c.ppm);
				most_ppm = fmax(most_ppm, c.ppm);
			}
		}
		widest = fmax(widest, (most_ppm - least_ppm) / WEIR_PPM);

		for (unsigned s = 1; s <= 60; s++) {
			run_second(&c, usual);
			if (c.ppm)
				release_s = WEIR_MAX(release_s, s + 1);
		}
	}
	print_message(
		"within 65..85 after %u s, lowest %.1f; the fraction then varies by %.3f; 0 after %u s\n",
		slowest_s, lowest, widest, release_s);
	assert_true(slowest_s < 15);
	assert_true(widest < 0.1);
	assert_true(release_s <= 30);
}

static void load_within_the_limit_is_not_shed(void **state)
{
	uint32_t ppm = 300000;

	assert_int_equal(weir_auto_shed_step(0, MAX_PPM, LIMIT, LIMIT), 0);
	assert_true(weir_auto_shed_step(0, MAX_PPM, LIMIT + 0.1, LIMIT) > 0);
	for (unsigned s = 0; s < 30; s++)
		ppm = weir_auto_shed_step(ppm, MAX_PPM, 78 * (1 - (double)ppm / WEIR_PPM), LIMIT);
	assert_int_equal(ppm, 0);
}

static void the_fraction_stops_at_its_maximum_and_comes_back(void **state)
{
	static const uint32_t maxima[] = { 0, 500000, WEIR_PPM };

	for (unsigned i = 0; i < WEIR_LENGTH(maxima); i++) {
		uint32_t ppm = WEIR_PPM / 4;

		for (unsigned s = 0; s < 100; s++)
			ppm = weir_auto_shed_step(ppm, maxima[i], 100, 100);
		assert_in_range(maxima[i] - ppm, 0, maxima[i] == WEIR_PPM ? 1000 : 0);
		for (unsigned s = 0; s < 30; s++)
			ppm = weir_auto_shed_step(ppm, maxima[i], 0, 100);
		assert_int_equal(ppm, 0);
	}
}

static void one_odd_sample_does_little(void **state)
{
	assert_int_equal(weir_auto_shed_step(600000, MAX_PPM, -1, LIMIT), 600000);
	assert_int_equal(weir_auto_shed_step(600000, MAX_PPM, 0, LIMIT), 480000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tripled_load_is_brought_under_the_limit_and_then_let_go),
		cmocka_unit_test(load_within_the_limit_is_not_shed),
		cmocka_unit_test(the_fraction_stops_at_its_maximum_and_comes_back),
		cmocka_unit_test(one_odd_sample_does_little),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
