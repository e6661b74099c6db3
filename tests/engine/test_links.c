/* SPDX-License-Identifier: BSD-3-Clause */
/* Ports with the habits of real NICs: links of a speed, rings that hide a queue, vector drivers. */
#include "tests/engine/rig.h"

#define MS WEIR_NS_PER_MS
#define US WEIR_NS_PER_US

/* With Ethernet's overhead, 8 ms at 1 Mbit/s. */
#define FRAME_BYTES 976
#define FRAME_NS(mbit) (8 * MS / (mbit))

enum {
	FLOOD = 1,
	LIGHT
};

#define PORTS "stage add in rx port 0; stage add out tx port 1 "
#define RELIEVER "; stage add r relieve count 1024 max-age 5ms"
#define PIPELINE RELIEVER "; stage add v valve threshold auto; connect in r v out"

/* Offers this many times what a link of `mbit` carries, with a light flow at a tenth of that. */
static void overload(unsigned mbit, unsigned times, unsigned n_slots)
{
	rig.frame_bytes = FRAME_BYTES;
	for (unsigned i = 0; i < n_slots * times; i++) {
		rig_offer(0, i % (10 * times) == 3 ? LIGHT : FLOOD, 1);
		rig_run(FRAME_NS(mbit) / times);
	}
}

struct outcome {
	unsigned n, n_light;
	uint64_t longest_ns; /* from arrival to the true start on the wire */
};

/* Of the packets that arrived from a time on. */
static struct outcome outcome_since(unsigned port, uint64_t since_ns)
{
	struct outcome outcome = { 0 };

	assert_in_range(rig.ports[port].sent, 1, RIG_LOG);
	for (unsigned i = 0; i < rig.ports[port].sent; i++) {
		const struct rig_packet *packet = &rig.ports[port].log[i];

		if (packet->made_ns < since_ns)
			continue;
		outcome.n++;
		outcome.n_light += packet->flow == LIGHT;
		outcome.longest_ns = WEIR_MAX(outcome.longest_ns, packet->at_ns - packet->made_ns);
	}
	return outcome;
}

/* Overloads the link for 2000 frame times. It stays busy, and the ring hides nothing. */
static void expect_no_hidden_queue(unsigned mbit)
{
	const uint64_t start_ns = rig.now_ns;
	struct outcome outcome;

	overload(mbit, 3, 2000);
	rig_run(10 * MS);
	outcome = outcome_since(1, start_ns);
	assert_in_range(outcome.longest_ns, 0, 5 * MS + 250 * US);
	assert_int_equal(outcome.n_light, 200);
	assert_in_range(outcome.n, 1970, 2000 + 5 * MS / FRAME_NS(mbit) + 1);
}

static void a_slow_link_keeps_its_queue_in_the_reliever(void **state)
{
	rig_set_link(1, 10, 10);
	rig_change(PORTS PIPELINE);
	expect_no_hidden_queue(10);
	assert_int_equal(weir_engine_link_pace(rig.engine, 1), 9900000);
}

static void pace_off_leaves_the_queue_to_the_ring(void **state)
{
	rig_set_link(1, 100, 100);
	rig_change(PORTS "pace off" PIPELINE);
	overload(100, 3, 2000);
	assert_true(outcome_since(1, 0).longest_ns > (RIG_RING - 32) * FRAME_NS(100));
}

static void a_rate_above_the_link_gives_way_to_it(void **state)
{
	rig_set_link(1, 100, 100);
	rig_change(PORTS "rate 900mbit" PIPELINE);
	expect_no_hidden_queue(100);
	rig_change("set stage out rate 100mbit");
	assert_int_equal(weir_engine_link_pace(rig.engine, 1), 99000000);
	rig_change("set stage out rate 50mbit");
	assert_int_equal(weir_engine_link_pace(rig.engine, 1), 0);
	/* This one is the stricter for short frames. */
	rig_change("set stage out rate 110mbit overhead 200");
	assert_int_equal(weir_engine_link_pace(rig.engine, 1), 0);
}

static void a_rate_beside_the_pace_takes_its_part_of_the_link(void **state)
{
	rig.frame_bytes = FRAME_BYTES;
	rig_set_link(1, 100, 100);
	rig_change(PORTS PIPELINE "; stage add in2 rx port 2; stage add out2 tx port 1 rate 30mbit;"
				  "stage add r2 relieve count 4; stage add v2 valve threshold auto;"
				  "connect in2 r2 v2 out2");
	for (unsigned i = 0; i < 4000; i++) {
		rig_offer(0, FLOOD, 1);
		rig_offer(2, LIGHT, 1);
		rig_run(FRAME_NS(100));
	}

	const struct outcome outcome = outcome_since(1, 0);

	assert_in_range(outcome.longest_ns, 0, 5 * MS + 500 * US);
	assert_in_range(outcome.n, 3950, 4000);
	assert_in_range(outcome.n_light, 1195, 1205);
}

static void the_pace_follows_the_speed(void **state)
{
	rig_set_link(0, 0, 1000);
	rig_set_link(1, 1000, 1000);
	rig_change(PORTS PIPELINE);
	assert_int_equal(weir_engine_link_pace(rig.engine, 1), 0);
	rig_set_link(1, 10, 10);
	expect_no_hidden_queue(10);
	rig_set_link(1, 100, 100);
	expect_no_hidden_queue(100);
}

static void line_rate_between_equal_ports_loses_nothing(void **state)
{
	rig_set_link(0, 0, 100);
	rig_set_link(1, 100, 100);
	rig_change(PORTS PIPELINE);
	overload(100, 1, RIG_LOG);
	assert_int_equal(rig_stats()->sent, RIG_LOG);
	assert_int_equal(outcome_since(1, 0).longest_ns, 0);
}

static void two_ports_into_one_of_their_speed_share_its_pace(void **state)
{
	rig.frame_bytes = FRAME_BYTES;
	for (unsigned port = 0; port < 3; port++)
		rig_set_link(port, 100, 100);
	rig_change(PORTS PIPELINE
		   "; stage add in2 rx port 2; stage add out2 tx port 1;"
		   "stage add r2 relieve count 64 max-age 5ms; stage add v2 valve threshold auto;"
		   "connect in2 r2 v2 out2");
	for (unsigned i = 0; i < 4000; i++) {
		rig_offer(0, FLOOD, 1);
		rig_offer(2, LIGHT, 1);
		rig_run(FRAME_NS(100));
	}

	const struct outcome outcome = outcome_since(1, 0);

	assert_in_range(outcome.longest_ns, 0, 5 * MS + 250 * US);
	assert_in_range(outcome.n, 3950, 4000);
	assert_in_range(outcome.n_light, 1950, 2030);

	/* A sender that has gone must not keep its place in the turns. */
	rig_change("stage del in2; stage del r2; stage del v2; stage del out2");
	rig_change("stage add in3 rx port 3; stage add out3 tx port 1; connect in3 out3");
	rig_run(10 * MS);
	expect_no_hidden_queue(100);
}

static void a_ring_that_has_filled_is_drained(void **state)
{
	rig_set_link(1, 100, 100);
	rig_change(PORTS "pace off" PIPELINE);
	overload(100, 3, 1000);
	rig_change("set stage out pace auto");
	overload(100, 3, 3 * RIG_RING);
	rig_run(10 * MS);
	expect_no_hidden_queue(100);
}

static void a_late_lcore_does_not_fill_the_ring(void **state)
{
	rig_set_link(1, 100, 100);
	rig_change(PORTS "; stage add r relieve count 1024; stage add v valve threshold auto;"
			 "connect in r v out");
	overload(100, 3, 200);
	rig.now_ns += 8 * MS;
	rig_run(0);
	assert_in_range(rig.ports[1].link.free_ns - rig.now_ns, 1, 250 * US + FRAME_NS(100));
}

/* A device that takes one packet at a time, and of which weir knows no speed. */
static void expect_loss_by_flow(void)
{
	rig.frame_bytes = FRAME_BYTES;
	for (unsigned i = 0; i < 6000; i++) {
		if (i % 3 == 0)
			rig.ports[1].allowance = 1;
		rig_offer(0, i % 30 == 4 ? LIGHT : FLOOD, 1);
		rig_run(FRAME_NS(10) / 3);
	}
	assert_in_range(outcome_since(1, 0).n_light, 198, 200);

	/* Once the device keeps up, the FIFO has its length again. */
	rig.ports[1].allowance = RIG_ANY;
	for (unsigned i = 0; i < 20; i++)
		rig_run(MS);
	rig.ports[1].allowance = 0;
	rig_offer(0, FLOOD, 2);
	rig_offer(0, LIGHT, 2);
	assert_int_equal(rig_stage("r")->held_pkts, 0);
}

static void expiry_in_tx_is_not_blind_to_flows(void **state)
{
	rig_change(PORTS RELIEVER "; stage add v valve threshold 64; connect in r v out");
	expect_loss_by_flow();
}

static void nor_is_it_without_a_valve(void **state)
{
	rig_change(PORTS RELIEVER "; connect in r out");
	expect_loss_by_flow();
}

static void a_vector_driver_forwards_with_small_bursts(void **state)
{
	rig.ports[0].rx_multiple = rig.wire.ports[0].least_burst = 8;
	rig_change(PORTS PIPELINE);
	rig_stream(0, 0, 16, 1000);
	rig_drain(1000);
	assert_int_equal(rig_stats()->sent, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(a_slow_link_keeps_its_queue_in_the_reliever),
		RIG_STEPPED(pace_off_leaves_the_queue_to_the_ring),
		RIG_STEPPED(a_rate_above_the_link_gives_way_to_it),
		RIG_STEPPED(a_rate_beside_the_pace_takes_its_part_of_the_link),
		RIG_STEPPED(the_pace_follows_the_speed),
		RIG_STEPPED(line_rate_between_equal_ports_loses_nothing),
		RIG_STEPPED(two_ports_into_one_of_their_speed_share_its_pace),
		RIG_STEPPED(a_ring_that_has_filled_is_drained),
		RIG_STEPPED(a_late_lcore_does_not_fill_the_ring),
		RIG_STEPPED(expiry_in_tx_is_not_blind_to_flows),
		RIG_STEPPED(nor_is_it_without_a_valve),
		cmocka_unit_test_setup_teardown(a_vector_driver_forwards_with_small_bursts,
						rig_setup_small_bursts, rig_teardown),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
