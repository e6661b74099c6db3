/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded simulations of a bank of workers, a round a second. */
#include "core/balance/balancer.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define LEASES WEIR_BALANCER_LEASES
#define WORKERS_MAX 8
#define SEEDS 100

static struct {
	struct weir_balancer balancer;
	struct weir_balancer_settings settings;
	struct weir_rng rng;
	uint64_t now_ns;
	double offered_pps[LEASES];
	unsigned n_workers;
	struct {
		double capacity_pps; /* at 100% cpu; 0 if it sends no reports */
		double memory;       /* reported if above 0 */
		bool fails, down;
		struct weir_worker metrics;
	} workers[WORKERS_MAX];
	struct weir_balancer_worker seats[WORKERS_MAX];
} sim;

static void begin(unsigned n_workers, uint64_t seed, double lease_pps, double capacity_pps)
{
	memset(&sim, 0, sizeof(sim));
	sim.settings = WEIR_BALANCER_DEFAULTS;
	sim.rng.state = seed;
	sim.balancer.rng.state = ~seed;
	sim.n_workers = n_workers;
	for (unsigned i = 0; i < LEASES; i++) {
		sim.balancer.owner[i] = i % n_workers;
		sim.offered_pps[i] = lease_pps;
	}
	for (unsigned w = 0; w < n_workers; w++) {
		sim.workers[w].capacity_pps = capacity_pps;
		sim.workers[w].metrics = (struct weir_worker){
			.n_metrics = 2,
			.metrics = { { "cpu", .limit_state = WEIR_LIMIT_SET, .limit = 100 },
				     { "memory", .limit_state = WEIR_LIMIT_SET, .limit = 100 } },
		};
	}
}

static double load_pps(unsigned worker)
{
	double sum = 0;

	for (unsigned i = 0; i < LEASES; i++)
		sum += sim.balancer.owner[i] == worker ? sim.offered_pps[i] : 0;
	return sum;
}

static double cpu(unsigned worker)
{
	return fmin(100, 100 * load_pps(worker) / sim.workers[worker].capacity_pps);
}

static unsigned leases_of(unsigned worker)
{
	unsigned n = 0;

	for (unsigned i = 0; i < LEASES; i++)
		n += sim.balancer.owner[i] == worker;
	return n;
}

static double with_noise(double value, double share)
{
	return value * (1 + share * (weir_rng_below(&sim.rng, 2001) / 1000.0 - 1));
}

static void report(unsigned w)
{
	struct weir_worker *worker = &sim.workers[w].metrics;

	worker->updated = true;
	worker->update_ns = sim.now_ns;
	weir_metric_append(&worker->metrics[0],
			   sim.workers[w].fails ? WEIR_SAMPLE_FAILED : with_noise(cpu(w), 0.02),
			   0.5);
	if (sim.workers[w].memory > 0)
		weir_metric_append(&worker->metrics[1], sim.workers[w].memory, 0.5);
}

/* Returns the number of moves. */
static unsigned run(unsigned seconds)
{
	unsigned moved = 0;

	while (seconds--) {
		uint64_t pkts[LEASES];

		sim.now_ns += WEIR_NS_PER_S;
		for (unsigned i = 0; i < LEASES; i++)
			pkts[i] = llround(with_noise(sim.offered_pps[i], 0.02));
		for (unsigned w = 0; w < sim.n_workers; w++) {
			if (sim.workers[w].capacity_pps > 0)
				report(w);
			sim.seats[w].name = "ids";
			sim.seats[w].metrics = &sim.workers[w].metrics;
			sim.seats[w].state =
				weir_worker_state(sim.seats[w].metrics, sim.workers[w].down,
						  sim.now_ns, sim.settings.expiry_ns);
		}
		weir_balancer_measure(&sim.balancer, &sim.settings, pkts, WEIR_NS_PER_S);
		moved += weir_balancer_rescue(&sim.balancer, &sim.settings, sim.seats,
					      sim.n_workers);
		moved +=
			weir_balancer_round(&sim.balancer, &sim.settings, sim.seats, sim.n_workers);
	}
	return moved;
}

static double distance_from_mean(void)
{
	return fabs(cpu(0) - cpu(1)) / (cpu(0) + cpu(1));
}

/* One is at 90% either because it is slower, or because its leases are busier. */
static void begin_90_and_30(uint64_t seed, bool slower)
{
	begin(2, seed, 300, 128000);
	if (slower)
		sim.workers[0].capacity_pps /= 3;
	for (unsigned i = 0; i < LEASES && !slower; i += 2)
		sim.offered_pps[i] *= 3;
}

static void consumers_at_90_and_30_meet_and_come_to_rest(void **state)
{
	unsigned slowest_s = 0;
	double worst = 0;

	for (unsigned seed = 0; seed < SEEDS; seed++) {
		unsigned seconds = 0;

		begin_90_and_30(seed, seed % 2);
		assert_float_equal(cpu(0), 90, 0.01);
		assert_float_equal(cpu(1), 30, 0.01);
		for (; seconds < 20 && distance_from_mean() > 0.15; seconds++)
			run(1);
		slowest_s = WEIR_MAX(slowest_s, seconds);
		run(20 - seconds);
		worst = fmax(worst, distance_from_mean());
		assert_int_equal(run(60), 0);
	}
	print_message("within 15%% after %u s; %.1f%% from the mean at 20 s\n", slowest_s,
		      100 * worst);
	assert_true(worst <= 0.15);
}

static void a_decision_comes_with_its_reason(void **state)
{
	begin_90_and_30(1, true);
	sim.workers[0].metrics.metrics[0].limit = 80;
	run(1);
	assert_string_equal(sim.seats[0].decision.action, "gave 25 leases");
	assert_string_equal(sim.seats[1].decision.action, "took 25 leases");
	assert_non_null(strstr(sim.seats[0].decision.reason, "over its limit of 80"));
}

static double busiest_over_mean(void)
{
	double sum = 0, most = 0;

	for (unsigned w = 0; w < sim.n_workers; w++) {
		sum += load_pps(w);
		most = fmax(most, load_pps(w));
	}
	return most * sim.n_workers / sum;
}

/* Hashes 10,000 flows to leases, and returns the largest lease over a worker's mean load. */
static double offer_zipf(double exponent, double total_pps)
{
	double sum = 0, most = 0;

	for (unsigned rank = 1; rank <= 10000; rank++) {
		const double weight = pow(rank, -exponent);

		sim.offered_pps[weir_rng_below(&sim.rng, LEASES)] += weight;
		sum += weight;
	}
	for (unsigned i = 0; i < LEASES; i++) {
		most = fmax(most, sim.offered_pps[i]);
		sim.offered_pps[i] *= total_pps / sum;
	}
	return most * sim.n_workers / sum;
}

static void zipf_load_is_spread_as_far_as_its_largest_lease_allows(void **state)
{
	static const double exponents[] = { 0.8, 1.0, 1.2 };

	for (unsigned e = 0; e < WEIR_LENGTH(exponents); e++) {
		double hashed = 0, balanced = 0, worst = 0, largest = 0;

		for (unsigned seed = 0; seed < SEEDS; seed++) {
			double bound;

			/* Half of the banks report their cpu. */
			begin(8, seed, 0, seed % 2 ? 500000 : 0);
			bound = offer_zipf(exponents[e], 1000000);
			largest += bound / SEEDS;
			hashed += busiest_over_mean() / SEEDS;
			run(60);
			balanced += busiest_over_mean() / SEEDS;
			worst = fmax(worst, busiest_over_mean());
			if (busiest_over_mean() > fmax(1.15, bound * 1.001))
				fail_msg("exponent %.1f, seed %u: %.3f, with a lease of %.3f",
					 exponents[e], seed, busiest_over_mean(), bound);
		}
		print_message(
			"Zipf %.1f: busiest/mean %.2f (worst %.2f); static hashing %.2f; largest lease %.2f\n",
			exponents[e], balanced, worst, hashed, largest);
	}
}

static void an_elephant_stays_put_while_the_rest_make_way(void **state)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		begin(2 + seed % 7, seed, 100, seed % 2 ? 100000 : 0);
		sim.offered_pps[0] = 40000;
		for (unsigned second = 0; second < 60; second++) {
			run(1);
			assert_int_equal(sim.balancer.owner[0], 0);
		}
		assert_int_equal(leases_of(0), 1);
	}
}

static void two_elephants_part_once(void **state)
{
	unsigned moves = 0;

	begin(4, 1, 100, 0);
	sim.offered_pps[0] = sim.offered_pps[4] = 30000;
	for (unsigned second = 0; second < 120; second++) {
		const uint8_t a = sim.balancer.owner[0], b = sim.balancer.owner[4];

		run(1);
		moves += (a != sim.balancer.owner[0]) + (b != sim.balancer.owner[4]);
	}
	assert_int_equal(moves, 1);
	assert_true(load_pps(sim.balancer.owner[0]) == 30000);
}

static void an_idle_system_moves_nothing(void **state)
{
	begin(3, 1, 0, 0);
	assert_int_equal(run(30), 0);

	begin(3, 1, 0, 1000);
	sim.workers[0].memory = 3;
	sim.workers[1].memory = 1;
	assert_int_equal(run(30), 0);

	begin(2, 1, 0, 0);
	for (unsigned i = 0; i < LEASES; i += 2)
		sim.offered_pps[i] = 1000;
	assert_true(run(1) > 0);
	memset(sim.offered_pps, 0, sizeof(sim.offered_pps));
	assert_int_equal(run(30), 0);
}

static void a_busy_worker_without_traffic_gives_one_lease_at_a_time(void **state)
{
	begin(2, 1, 0, 1000);
	sim.workers[0].memory = 90;
	sim.workers[1].memory = 30;
	assert_int_equal(run(7), 3);
	assert_int_equal(leases_of(0), 125);
}

static void only_a_possible_bottleneck_forbids_a_move(void **state)
{
	begin_90_and_30(1, true);
	sim.workers[0].memory = sim.workers[1].memory = 15;
	run(20);
	assert_true(distance_from_mean() <= 0.15);

	begin_90_and_30(1, true);
	sim.workers[0].memory = sim.workers[1].memory = 70;
	assert_int_equal(run(20), 0);
	assert_string_equal(sim.seats[0].decision.action,
			    "kept its leases, as none fits elsewhere");
}

static void nobody_is_lifted_over_a_limit(void **state)
{
	begin_90_and_30(1, false);
	sim.workers[1].metrics.metrics[0].limit = 40;
	run(1);
	assert_in_range(lround(cpu(1)), 38, 41);
}

static void a_worker_that_never_reported_gets_its_share_of_throughput(void **state)
{
	for (unsigned start = 0; start < 2; start++) {
		begin(3, 1, 300, 100000);
		sim.workers[2].capacity_pps = 0;
		for (unsigned i = 0; i < LEASES; i++)
			sim.balancer.owner[i] = start ? 2 : i % 2;
		run(40);
		assert_in_range(leases_of(2), 76, 94);
	}
}

static void a_failing_worker_neither_gives_nor_receives(void **state)
{
	for (unsigned failing = 0; failing < 2; failing++) {
		begin_90_and_30(1, true);
		sim.workers[failing].fails = true;
		assert_int_equal(run(20), 0);
		assert_string_equal(weir_worker_state_name(sim.seats[failing].state), "failing");

		sim.workers[failing].fails = false;
		sim.workers[failing].metrics.metrics[0].limit_state = WEIR_LIMIT_EMPTY;
		sim.workers[!failing].down = true;
		assert_int_equal(run(20), 0);
		assert_int_equal(sim.seats[failing].state, WEIR_WORKER_INVALID);
	}
}

static void a_worker_that_falls_silent_loses_its_leases_until_it_is_back(void **state)
{
	begin(4, 1, 100, 20000);
	run(3);
	sim.workers[3].capacity_pps = 0;
	assert_int_equal(run(5), 0);
	assert_int_equal(run(1), 64);
	for (unsigned w = 0; w < 3; w++)
		assert_in_range(leases_of(w), 82, 88);
	assert_string_equal(sim.seats[3].decision.reason, "it stopped reporting");

	sim.workers[3].capacity_pps = 20000;
	run(40);
	assert_in_range(leases_of(3), 56, 64);
}

static void idle_leases_leave_a_dead_link_evenly_and_return(void **state)
{
	for (unsigned busy = 0; busy < 2; busy++) {
		begin(4, 1, 0, 0);
		for (unsigned i = 0; i < 3 && busy; i++)
			sim.offered_pps[i] = 1000 + i;
		sim.workers[3].down = true;
		assert_int_equal(run(10), 64);
		for (unsigned w = 0; w < 3; w++)
			assert_in_range(leases_of(w), 83, 88);
		sim.workers[3].down = false;
		assert_int_equal(run(10), 64);
		assert_int_equal(leases_of(3), 64);
	}
}

static void disturb(void)
{
	const unsigned w = weir_rng_below(&sim.rng, sim.n_workers);

	sim.workers[w].down = !weir_rng_below(&sim.rng, 5);
	sim.workers[w].fails = !weir_rng_below(&sim.rng, 5);
	sim.workers[w].capacity_pps = 10000 * weir_rng_below(&sim.rng, 4);
	sim.workers[w].memory = weir_rng_below(&sim.rng, 100);
	sim.offered_pps[weir_rng_below(&sim.rng, LEASES)] = 1U << weir_rng_below(&sim.rng, 15);
}

static void whatever_happens_only_healthy_workers_receive(void **state)
{
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		begin(1 + seed % WORKERS_MAX, seed, seed % 3 * 20, 0);
		for (unsigned second = 0; second < 60; second++) {
			const struct weir_balancer before = sim.balancer;
			bool any_healthy = false;

			disturb();
			run(1);
			for (unsigned w = 0; w < sim.n_workers; w++)
				any_healthy |= sim.seats[w].state <= WEIR_WORKER_UNREPORTED;
			for (unsigned i = 0; i < LEASES; i++) {
				const unsigned from = before.owner[i], to = sim.balancer.owner[i];
				const enum weir_worker_state was = sim.seats[from].state;

				assert_true(to < sim.n_workers);
				if (to != from)
					assert_true(sim.seats[to].state <= WEIR_WORKER_UNREPORTED);
				if (was > WEIR_WORKER_UNREPORTED)
					assert_int_equal(to != from,
							 any_healthy && was >= WEIR_WORKER_EXPIRED);
			}
		}
	}
}

static void settings_bound_what_moves(void **state)
{
	begin_90_and_30(1, true);
	sim.settings.max_leases = 140;
	run(20);
	assert_int_equal(leases_of(1), 140);

	begin_90_and_30(1, true);
	sim.settings.every_rounds = 0;
	assert_int_equal(run(20), 0);

	begin_90_and_30(1, true);
	sim.settings.threshold_ppm = 600000;
	assert_int_equal(run(20), 0);

	begin_90_and_30(1, true);
	sim.settings.damping_ppm = 1;
	assert_int_equal(run(1), 1);
	sim.settings.overshoot = false;
	assert_int_equal(run(20), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(consumers_at_90_and_30_meet_and_come_to_rest),
		cmocka_unit_test(a_decision_comes_with_its_reason),
		cmocka_unit_test(zipf_load_is_spread_as_far_as_its_largest_lease_allows),
		cmocka_unit_test(an_elephant_stays_put_while_the_rest_make_way),
		cmocka_unit_test(two_elephants_part_once),
		cmocka_unit_test(an_idle_system_moves_nothing),
		cmocka_unit_test(a_busy_worker_without_traffic_gives_one_lease_at_a_time),
		cmocka_unit_test(only_a_possible_bottleneck_forbids_a_move),
		cmocka_unit_test(nobody_is_lifted_over_a_limit),
		cmocka_unit_test(a_worker_that_never_reported_gets_its_share_of_throughput),
		cmocka_unit_test(a_failing_worker_neither_gives_nor_receives),
		cmocka_unit_test(a_worker_that_falls_silent_loses_its_leases_until_it_is_back),
		cmocka_unit_test(idle_leases_leave_a_dead_link_evenly_and_return),
		cmocka_unit_test(whatever_happens_only_healthy_workers_receive),
		cmocka_unit_test(settings_bound_what_moves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
