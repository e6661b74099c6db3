/* SPDX-License-Identifier: BSD-3-Clause */
/* Large backlogs: where a change puts them, and how little of one a single round handles. */
#include "dpdk_app/engine/lcore.h"
#include "tests/engine/rig.h"

#define MS WEIR_NS_PER_MS
#define BACKLOG 20000
#define LIGHT_FLOW 900

/* Several stages may each handle a slice in one round, and a reliever a few. */
#define MOST_IN_A_ROUND (4 * WEIR_SLICE_PKTS)

static uint64_t dropped(void)
{
	return weir_drops_sum(rig_stats()->dropped);
}

/* Twenty seconds of traffic wait in `r`. */
static void fill(const char *options)
{
	rig_change("stage add in rx port 0; stage add r relieve count %u budget %u %s;"
		   "stage add v valve threshold 2; stage add out tx port 1 rate 1mbit;"
		   "connect in r v out",
		   BACKLOG, BACKLOG + 100, options);
	rig_stream(0, 0, 8, BACKLOG);
	rig_run(0);
	assert_int_equal(rig_stats()->held, BACKLOG - 1);
}

static void a_light_flow_leaves_within(uint64_t limit_ns)
{
	rig_offer(0, LIGHT_FLOW, 1);
	rig_run(limit_ns);
	assert_int_equal(rig.ports[1].last_number[LIGHT_FLOW], 1);
}

static void a_renamed_reliever_gets_the_backlog(void **state)
{
	fill("");
	rig_change("stage del r; stage add q relieve count 20000 budget 20100; connect in q v");
	assert_int_equal(rig_stage("q")->held_pkts, BACKLOG - 2);
	a_light_flow_leaves_within(200 * MS);
	rig_drain(BACKLOG + 1);
	assert_int_equal(dropped(), 0);
}

static void so_does_that_of_a_wholly_new_pipeline_which_applies_its_max_age(void **state)
{
	fill("");
	rig_forget();
	rig_change("stage add a rx port 0; stage add b shed control x;"
		   "stage add c relieve count 20000 budget 20100 max-age 50ms;"
		   "stage add d valve threshold 2; stage add e tx port 1 rate 1mbit;"
		   "connect a b c d e");
	rig_run(60 * MS);
	assert_int_equal(rig_stats()->held, 0);
	/* One left by the old tx, and the new one starts 51 in 50 ms. */
	assert_int_equal(rig_stats()->sent, 52);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_EXPIRED], BACKLOG - 52);
}

static void the_pool_need_not_cover_a_backlog_twice(void **state)
{
	rig.ports[1].allowance = 0;
	rig_change("stage add in rx port 0; stage add r relieve count 40000 budget 40000;"
		   "stage add out tx port 1; connect in r out");
	rig_stream(0, 0, 4, 40000);
	rig_run(MS);
	rig_change("stage del r; stage add q relieve count 40000 budget 40000; connect in q out");
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(40000);
	assert_int_equal(dropped(), 0);
}

static void a_fork_sorts_a_backlog_among_its_relievers(void **state)
{
	fill("");
	rig_change("stage del r; stage add b branch match \"src port 10000\";"
		   "stage add one relieve count 20000 budget 20000;"
		   "stage add rest relieve count 20000 budget 20000;"
		   "connect in b one v; connect b rest v");
	assert_in_range(rig_stage("one")->held_pkts, BACKLOG / 10, BACKLOG / 6);
	rig_drain(BACKLOG);
	assert_int_equal(dropped(), 0);
}

static void a_backlog_does_not_go_to_the_other_direction(void **state)
{
	fill("");
	rig_change("stage add back rx port 1; stage add q relieve count 20000 budget 20000;"
		   "stage add home tx port 0; connect back q home; stage del r reconnect");
	assert_int_equal(rig_stage("q")->counters.in_pkts, 0);
}

/* `first` is empty, but the packets that wait in `second` are newer than those of `r`. */
static void nor_does_it_go_behind_newer_packets(void **state)
{
	rig_change("stage add in rx port 0; stage add first relieve count 100;"
		   "stage add second relieve count 100; stage add w valve threshold 10;"
		   "stage add r relieve count 100; stage add v valve threshold 2;"
		   "stage add out tx port 1 rate 1mbit; connect in first second w r v out");
	rig_stream(0, 0, 1, 50);
	rig_run(0);
	assert_true(!rig_stage("first")->held_pkts && rig_stage("second")->held_pkts &&
		    rig_stage("r")->held_pkts);
	rig_change("stage del r reconnect");
	rig_drain(50);
	assert_int_equal(rig.ports[1].sent, 50);
}

static void without_a_reliever_a_backlog_has_a_quarter_second(void **state)
{
	fill("");
	rig_change("stage del r reconnect");
	assert_non_null(strstr(rig.notes, "'r' held 19998 packets"));
	a_light_flow_leaves_within(252 * MS);
	assert_int_equal(rig_stats()->sent, 251 + 1);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_ORPHANED], BACKLOG - 251);
}

static void that_also_holds_for_what_has_entered_a_fifo(void **state)
{
	fill("");
	rig_change("stage del r reconnect; stage del v reconnect");
	a_light_flow_leaves_within(252 * MS);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_ORPHANED], BACKLOG - 251);
}

static void orphans_still_keep_to_their_max_age(void **state)
{
	fill("max-age 20ms");
	rig_change("stage del r reconnect");
	rig_run(22 * MS);
	assert_int_equal(rig_stats()->sent, 21);
	assert_int_equal(rig_stats()->held, 0);
}

/* Runs single rounds until nothing is held, with a packet the other way in each. */
static void drain_beside_the_other_direction(void)
{
	for (uint64_t held = rig_stats()->held, round = 1; held; round++) {
		const uint64_t before = held;

		assert_true(round < BACKLOG);
		rig_stream(2, 100, 1, 1);
		rig.now_ns += MS;
		weir_engine_round(rig.engine, rig.now_ns);
		held = rig_stats()->held;
		assert_in_range(before - held, 0, MOST_IN_A_ROUND);
		assert_int_equal(rig.ports[3].sent, round);
	}
}

static void change_between_rounds(const char *commands)
{
	rig_change("stage add back rx port 2; stage add home tx port 3; connect back home");
	rig.holds_still = true;
	rig_change("%s", commands);
	assert_true(rig_stats()->held > BACKLOG / 2);
}

static void rate_off_drains_a_reliever_a_slice_at_a_time(void **state)
{
	fill("");
	change_between_rounds("set stage out rate off");
	drain_beside_the_other_direction();
	assert_int_equal(rig.ports[1].sent, BACKLOG);
}

static void a_backlog_expires_a_slice_at_a_time(void **state)
{
	fill("");
	change_between_rounds("set stage r max-age 1ms");
	drain_beside_the_other_direction();
	assert_in_range(rig_stats()->dropped[WEIR_DROP_EXPIRED], BACKLOG - 4, BACKLOG);
}

static void fill_fifo(void)
{
	rig_change("stage add in rx port 0; stage add out tx port 1 rate 1mbit queue %u;"
		   "connect in out",
		   BACKLOG);
	rig_stream(0, 0, 8, BACKLOG);
	rig_run(0);
}

static void rate_off_drains_a_fifo_a_slice_at_a_time(void **state)
{
	fill_fifo();
	change_between_rounds("set stage out rate off");
	drain_beside_the_other_direction();
	assert_int_equal(rig.ports[1].sent, BACKLOG);
}

static void a_lost_link_empties_a_fifo_a_slice_at_a_time(void **state)
{
	fill_fifo();
	change_between_rounds("");
	rig.wire.ports[1].link_down = true;
	drain_beside_the_other_direction();
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_LINK_DOWN], BACKLOG - 1);
}

static void packets_that_bypass_has_overtaken_are_not_sent(void **state)
{
	fill("");
	rig.now_ns += 500 * MS;
	rig.wire.overtaken_ns = rig.now_ns;
	rig_offer(0, 1, 1);
	rig_drain(BACKLOG + 1);
	assert_int_equal(rig.ports[1].sent, 2);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_OVERTAKEN], BACKLOG - 1);
}

/* On real lcores, with the output stalled. */

static void give_all_leases_to(unsigned channel)
{
	uint8_t owner[WEIR_LEASES];
	struct weir_err err;

	memset(owner, (int)channel, sizeof(owner));
	assert_int_equal(weir_engine_move_leases(rig.engine, 0, owner, &err), 0);
}

/* Fills three channels of `r` with about nine tenths of their budget. */
static void fill_region(const char *key)
{
	rig.ports[1].allowance = 0;
	rig_change("stage add in rx port 0; stage add r relieve count 30000 budget 30000 key %s;"
		   "stage add v valve threshold 3; stage add out tx port 1; connect in r v out;"
		   "parallel p width 3 key flow r v",
		   key);
	rig_stream(0, 0, 960, 24000);
	RIG_AWAIT(rig_stats()->received == 24000);
}

static void all_arrive(uint64_t n)
{
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(n);
	assert_int_equal(rig.ports[1].sent, n);
}

static void a_lease_move_drops_nothing_that_the_budget_has_room_for(void **state)
{
	fill_region("flow");
	give_all_leases_to(0);
	give_all_leases_to(2);
	all_arrive(24000);
}

static void nor_does_it_where_one_key_spans_leases(void **state)
{
	fill_region("proto");
	give_all_leases_to(1);
	all_arrive(24000);
}

static void nor_does_one_made_while_stopped(void **state)
{
	struct weir_err err;

	fill_region("flow");
	weir_engine_stop(rig.engine);
	give_all_leases_to(0);
	give_all_leases_to(1);
	assert_int_equal(weir_engine_start(rig.engine, &err), 0);
	all_arrive(24000);
}

static void nor_does_a_new_width(void **state)
{
	fill_region("flow");
	rig_change("clear parallel p; parallel p width 4 key proto r v");
	all_arrive(24000);
}

static void the_budget_holds_after_a_move_and_is_shared_again_once_it_drains(void **state)
{
	struct weir_rng rng = { 1 };
	uint64_t received = 24000;

	fill_region("flow");
	give_all_leases_to(0);
	rig_shuffle_leases(&rng);
	for (unsigned round = 0; round < 2; round++) {
		rig.ports[1].allowance = 0;
		rig_stream(0, 0, 960, 60000);
		received += 60000;
		RIG_AWAIT(rig_stats()->received == received && rig_stage("r")->held_pkts == 30000);
		rig.ports[1].allowance = RIG_ANY;
		rig_drain(received);
	}
}

static void new_keys_and_budgets_keep_a_backlog_in_order_under_traffic(void **state)
{
	static const char *const changes[] = { "key src-ip", "budget 50000", "key proto",
					       "fair src-ip", "key flow" };
	uint64_t received = BACKLOG;

	rig.ports[1].allowance = 0;
	rig_change("stage add in rx port 0; stage add r relieve count 50000 budget 45000;"
		   "stage add v valve threshold 2; stage add out tx port 1; connect in r v out");
	rig_stream(0, 0, 960, BACKLOG);
	for (unsigned i = 0; i < WEIR_LENGTH(changes); i++) {
		RIG_AWAIT(rig_stats()->received == received);
		rig.ports[0].most_per_poll = 2;
		rig_stream(0, 0, 960, 4000);
		received += 4000;
		rig_change("set stage r %s", changes[i]);
	}
	all_arrive(received);
}

static void a_live_connection_keeps_its_output_in_another_channel(void **state)
{
	uint8_t owner[WEIR_LEASES] = { 0 };
	struct weir_err err;

	rig_change("stage add in rx port 0; stage add b balance key flow; stage add one tx port 1;"
		   "stage add two tx port 2; connect in b one; connect b two;"
		   "parallel p width 2 key flow b");
	for (unsigned channel = 0; channel < 2; channel++) {
		memset(owner, (int)channel, sizeof(owner));
		for (unsigned table = 0; table < 2; table++)
			assert_int_equal(weir_engine_move_leases(rig.engine, table, owner, &err),
					 0);
		rig_stream(0, 5, 1, 10);
		rig_drain(10 * (channel + 1));
	}
	assert_int_equal(rig.ports[1].sent, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(a_renamed_reliever_gets_the_backlog),
		RIG_STEPPED(so_does_that_of_a_wholly_new_pipeline_which_applies_its_max_age),
		RIG_STEPPED(the_pool_need_not_cover_a_backlog_twice),
		RIG_STEPPED(a_fork_sorts_a_backlog_among_its_relievers),
		RIG_STEPPED(a_backlog_does_not_go_to_the_other_direction),
		RIG_STEPPED(nor_does_it_go_behind_newer_packets),
		RIG_STEPPED(without_a_reliever_a_backlog_has_a_quarter_second),
		RIG_STEPPED(that_also_holds_for_what_has_entered_a_fifo),
		RIG_STEPPED(orphans_still_keep_to_their_max_age),
		RIG_STEPPED(rate_off_drains_a_reliever_a_slice_at_a_time),
		RIG_STEPPED(a_backlog_expires_a_slice_at_a_time),
		RIG_STEPPED(rate_off_drains_a_fifo_a_slice_at_a_time),
		RIG_STEPPED(a_lost_link_empties_a_fifo_a_slice_at_a_time),
		RIG_STEPPED(packets_that_bypass_has_overtaken_are_not_sent),
		RIG_LIVE(a_lease_move_drops_nothing_that_the_budget_has_room_for),
		RIG_LIVE(nor_does_it_where_one_key_spans_leases),
		RIG_LIVE(nor_does_one_made_while_stopped),
		RIG_LIVE(nor_does_a_new_width),
		RIG_LIVE(the_budget_holds_after_a_move_and_is_shared_again_once_it_drains),
		RIG_LIVE(new_keys_and_budgets_keep_a_backlog_in_order_under_traffic),
		RIG_LIVE(a_live_connection_keeps_its_output_in_another_channel),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
