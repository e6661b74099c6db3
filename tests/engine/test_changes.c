/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes of configuration while packets are queued. */
#include "tests/engine/rig.h"

#define MS WEIR_NS_PER_MS

/* Leaves 100 packets of two flows spread over the reliever, the FIFO and the wire. */
static void fill(void)
{
	rig_change("stage add in rx port 0; stage add r relieve count 100;"
		   "stage add v valve threshold 10; stage add out tx port 1 rate 1mbit;"
		   "connect in r v out");
	for (unsigned i = 0; i < 50; i++) {
		rig_offer(0, 1, 1);
		rig_offer(0, 2, 1);
	}
	assert_int_equal(rig_stage("r")->held_pkts, 90);
}

static void all_arrive(unsigned n)
{
	rig_drain(n);
	assert_int_equal(rig.ports[1].sent, n);
}

static void new_options_keep_packets_counters_and_pace(void **state)
{
	static const char *const changes[] = {
		"set stage r count 99",    "set stage r key src-ip",    "set stage r budget 500",
		"set stage v threshold 3", "set stage v per-key 1",     "set stage out queue 2",
		"set stage r fair dst-ip", "set stage v threshold off",
	};

	fill();
	for (unsigned i = 0; i < WEIR_LENGTH(changes); i++) {
		rig_run(5 * MS / 2);
		rig_change("%s", changes[i]);
	}
	all_arrive(100);
	assert_int_equal(rig_stage("r")->counters.in_pkts, 100);
	for (unsigned i = 0; i < 100; i++)
		assert_int_equal(rig.ports[1].log[i].at_ns - RIG_START_NS, i * MS);
}

static void a_lower_count_drops_the_oldest_as_relieved(void **state)
{
	fill();
	rig_change("set stage r count 5");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_RELIEVED], 80);
}

static void a_new_threshold_counts_what_is_in_flight(void **state)
{
	fill();
	rig_change("set stage v threshold 30");
	assert_int_equal(rig_counter("v", "in_flight"), 30);
	rig_change("set stage v threshold 2");
	rig_run(40 * MS);
	assert_int_equal(rig_counter("v", "in_flight"), 2);
}

static void a_new_rate_applies_at_once(void **state)
{
	fill();
	rig_change("set stage out rate 1bit");
	rig_run(MS);
	rig_change("set stage out rate 10mbit");
	rig_run(10 * MS);
	assert_int_equal(rig.ports[1].sent, 100);
}

static void a_deleted_stage_hands_its_packets_on(void **state)
{
	fill();
	rig_change("stage del r; stage del v; connect in out");
	rig_offer(0, 1, 10);
	all_arrive(110);
}

static void a_loose_end_makes_its_sender_wait(void **state)
{
	fill();
	rig_change("disconnect v out");
	rig_offer(0, RIG_ARP, 1);
	rig_run(500 * MS);
	assert_int_equal(rig_stats()->sent, 10);
	rig_change("disconnect r v");
	rig_change("disconnect in r");
	rig_offer(0, 1, 5);
	rig_change("stage del r");
	rig_change("stage del v");
	rig_change("connect in out");
	all_arrive(106);
}

static void a_wholly_new_pipeline_inherits_by_port(void **state)
{
	fill();
	rig_forget();
	rig_change("stage add a rx port 0; stage add b tx port 1 rate 1mbit; connect a b");
	rig_offer(0, 1, 10);
	assert_in_range(rig.ports[1].sent, 1, 2);
	all_arrive(110);
}

static void with_no_tx_left_packets_go_straight_to_their_port(void **state)
{
	fill();
	rig.ports[1].allowance = 59;
	rig_change("stage del out; stage del v; stage del r");
	assert_int_equal(rig_stats()->sent, 60);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_TX_ERROR], 40);
}

static void a_valve_does_not_wait_for_packets_that_are_now_before_it(void **state)
{
	rig_change("stage add in rx port 0; stage add r relieve count 100;"
		   "stage add v valve threshold 8; stage add out tx port 1; connect in v r");
	rig_offer(0, 1, 20);
	rig_change("disconnect in v; disconnect v r; connect in r v out");
	all_arrive(20);
}

static void the_pool_must_also_cover_what_a_deleted_stage_leaves(void **state)
{
	const char *swap = "stage del r; stage add q relieve count 1 budget 40000; connect in out";
	struct weir_err err;

	rig.ports[1].allowance = 0;
	rig_change("stage add in rx port 0; stage add r relieve count 40000 budget 40000;"
		   "stage add out tx port 1; connect in r out");
	rig_stream(0, 0, 4, 40000);
	rig_run(MS);
	assert_int_not_equal(rig_try(swap, &err), 0);
	rig.ports[1].allowance = RIG_ANY;
	all_arrive(40000);
	assert_int_equal(rig_try(swap, &err), 0);
}

static void a_refused_change_changes_nothing(void **state)
{
	static const char *const refusals[][2] = {
		{ "set stage r budget 100000", "--total-num-mbufs" },
		{ "set stage out port 9", "no port 9" },
		{ "stage add b branch match \"port eleventy\"", "stage b" },
		{ "set protect \"tcp and\"", "set protect" },
	};
	struct weir_err err;

	fill();
	for (unsigned i = 0; i < WEIR_LENGTH(refusals); i++) {
		assert_int_not_equal(rig_try(refusals[i][0], &err), 0);
		assert_non_null(strstr(err.text, refusals[i][1]));
		assert_int_equal(rig_stage("r")->held_pkts, 90);
	}
	all_arrive(100);
}

static void a_path_with_too_many_valves_is_refused(void **state)
{
	struct weir_err err;

	rig_change("stage add v0 valve threshold 1");
	for (unsigned i = 1; i < 8; i++)
		rig_change("stage add v%u valve threshold 1; connect v%u v%u", i, i - 1, i);
	assert_int_not_equal(rig_try("stage add v8 valve threshold 1; connect v7 v8", &err), 0);
	assert_non_null(strstr(err.text, "at most 8 valves"));
	rig_change("stage add in rx port 0; stage add out tx port 1 rate 1mbit;"
		   "connect in v0; connect v7 out");
	rig_offer(0, 1, 20);
	all_arrive(20);
}

static void a_tunnel_keeps_its_order_when_the_valve_behind_its_class_goes(void **state)
{
	rig.mixed = true;
	rig_change(
		"set parser tunnels all; stage add in rx port 0; stage add out tx port 1 rate 1mbit queue 1;"
		"stage add r relieve count 8 classes up; stage add v valve threshold off per-key 1;"
		"connect in r v out");
	rig_offer(0, 1, 6);
	rig_change("stage del v reconnect");
	rig_offer(0, 1, 2);
	rig_drain(8);
	rig_expect(1, "1:1 1:2 1:3 1:4 1:5 1:6 1:7 1:8");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(a_tunnel_keeps_its_order_when_the_valve_behind_its_class_goes),
		RIG_STEPPED(new_options_keep_packets_counters_and_pace),
		RIG_STEPPED(a_lower_count_drops_the_oldest_as_relieved),
		RIG_STEPPED(a_new_threshold_counts_what_is_in_flight),
		RIG_STEPPED(a_new_rate_applies_at_once),
		RIG_STEPPED(a_deleted_stage_hands_its_packets_on),
		RIG_STEPPED(a_loose_end_makes_its_sender_wait),
		RIG_STEPPED(a_wholly_new_pipeline_inherits_by_port),
		RIG_STEPPED(with_no_tx_left_packets_go_straight_to_their_port),
		RIG_STEPPED(a_valve_does_not_wait_for_packets_that_are_now_before_it),
		RIG_STEPPED(the_pool_must_also_cover_what_a_deleted_stage_leaves),
		RIG_STEPPED(a_refused_change_changes_nothing),
		RIG_STEPPED(a_path_with_too_many_valves_is_refused),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
