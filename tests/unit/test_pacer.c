/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/rng.h"
#include "core/pacer/pacer.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MS WEIR_NS_PER_MS
#define START_NS (1000 * WEIR_NS_PER_S)

static _Atomic uint64_t wire_free_ns;

/* Each packet takes a millisecond. */
static struct weir_pacer at_1kpps(void)
{
	struct weir_pacer pacer;

	wire_free_ns = 0;
	weir_pacer_init(&pacer, &wire_free_ns, 1000, true);
	return pacer;
}

static unsigned book(struct weir_pacer *pacer, uint64_t arrival_ns, uint64_t now_ns)
{
	struct weir_paced pkts[WEIR_BURST_MAX];

	for (unsigned i = 0; i < WEIR_BURST_MAX; i++)
		pkts[i] = (struct weir_paced){ arrival_ns, 100 };
	return weir_pacer_book(pacer, pkts, WEIR_BURST_MAX, now_ns);
}

/* The model: a packet starts when it has arrived and the one before has ended, in real numbers. */
static void packets_end_when_the_model_says(void **state)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		struct weir_rng rng = { seed };
		const double rate = pow(10, 3 + weir_rng_below(&rng, 8600) / 1000.0);
		const uint32_t mean_ns = (uint32_t)WEIR_MIN(8e9 * 800 / rate, 2e9) + 1;
		uint64_t arrival_ns = START_NS, now_ns = START_NS;
		long double end_ns = 0;
		struct weir_pacer pacer;

		wire_free_ns = 0;
		weir_pacer_init(&pacer, &wire_free_ns, rate, false);
		for (unsigned i = 0; i < 2000; i++) {
			struct weir_paced pkt = { arrival_ns, 60 + weir_rng_below(&rng, 1455) };

			end_ns = fmaxl(end_ns, arrival_ns) + 8e9L * pkt.bytes / rate;
			if (weir_pacer_free_ns(&pacer) > WEIR_MAX(now_ns, arrival_ns))
				assert_int_equal(weir_pacer_book(&pacer, &pkt, 1,
								 weir_pacer_free_ns(&pacer) - 1),
						 0);
			now_ns = WEIR_MAX(WEIR_MAX(now_ns, arrival_ns), weir_pacer_free_ns(&pacer));
			assert_int_equal(weir_pacer_book(&pacer, &pkt, 1, now_ns), 1);
			assert_true(fabsl(pkt.end_ns - end_ns) <= 2);
			arrival_ns += weir_rng_below(&rng, seed % 2 ? 2 * mean_ns : mean_ns);
		}
	}
}

static void a_late_caller_catches_up_within_a_limit(void **state)
{
	struct weir_pacer pacer = at_1kpps();

	assert_int_equal(book(&pacer, START_NS, START_NS), 1);
	assert_int_equal(book(&pacer, START_NS, START_NS + 5 * MS), 5);
	assert_int_equal(book(&pacer, START_NS, START_NS + 500 * MS),
			 1 + WEIR_PACER_CATCH_UP_NS / MS);
}

static void idle_time_earns_nothing(void **state)
{
	struct weir_pacer pacer = at_1kpps();

	assert_int_equal(book(&pacer, START_NS, START_NS), 1);
	assert_int_equal(book(&pacer, START_NS + 8 * MS, START_NS + 8 * MS), 1);
	/* Nor for packets that were held back elsewhere. */
	weir_pacer_idle(&pacer, START_NS + 8 * MS, START_NS + 8 * MS + 1);
	weir_pacer_idle(&pacer, START_NS + 8 * MS + 1, START_NS + 15 * MS);
	assert_int_equal(book(&pacer, START_NS, START_NS + 15 * MS), 1);
}

static void refused_packets_give_their_time_back(void **state)
{
	struct weir_pacer pacer = at_1kpps();
	struct weir_paced pkts[3] = { { START_NS }, { START_NS }, { START_NS } };

	assert_int_equal(weir_pacer_book(&pacer, pkts, 3, START_NS + 2 * MS), 3);
	weir_pacer_cancel(&pacer, pkts[2].end_ns, START_NS + 2 * MS);
	assert_int_equal(weir_pacer_free_ns(&pacer), START_NS + 2 * MS);
	assert_int_equal(book(&pacer, START_NS, START_NS + 2 * MS), 1);
}

static void a_run_is_booked_only_if_all_of_it_has_ended(void **state)
{
	struct weir_pacer pacer;
	struct weir_paced run = { START_NS, 5 * 125 };

	wire_free_ns = START_NS;
	weir_pacer_init(&pacer, &wire_free_ns, 1e6, false);
	assert_int_equal(weir_pacer_duration_ns(&pacer, 5, run.bytes), 5 * MS);
	assert_int_equal(weir_pacer_due(&pacer, 125, START_NS + 5 * MS - 1), 4);
	assert_false(weir_pacer_book_run(&pacer, &run, 5, START_NS + 5 * MS - 1));
	assert_true(weir_pacer_book_run(&pacer, &run, 5, START_NS + 5 * MS));
	assert_int_equal(weir_pacer_due(&pacer, 125, START_NS + 5 * MS), 0);
	run.arrival_ns = START_NS + 7 * MS;
	assert_false(weir_pacer_book_run(&pacer, &run, 5, START_NS + 11 * MS));
}

static void pacers_on_one_wire_share_one_rate(void **state)
{
	struct weir_pacer pacers[] = { at_1kpps(), at_1kpps(), at_1kpps() };
	struct weir_rng rng = { 1 };
	unsigned sent = 0;

	for (uint64_t now_ns = START_NS; now_ns < START_NS + 1000 * MS; now_ns += MS / 8)
		sent += book(&pacers[weir_rng_below(&rng, 3)], START_NS, now_ns);
	assert_int_equal(sent, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_end_when_the_model_says),
		cmocka_unit_test(a_late_caller_catches_up_within_a_limit),
		cmocka_unit_test(idle_time_earns_nothing),
		cmocka_unit_test(refused_packets_give_their_time_back),
		cmocka_unit_test(a_run_is_booked_only_if_all_of_it_has_ended),
		cmocka_unit_test(pacers_on_one_wire_share_one_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
