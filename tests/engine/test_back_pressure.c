/* SPDX-License-Identifier: BSD-3-Clause */
/* Room, valves, relievers and protected traffic, packet by packet. */
#include "tests/engine/rig.h"

#define MS WEIR_NS_PER_MS
#define PORTS "stage add in rx port 0; stage add out tx port 1 "

static void a_stalled_output_gets_the_first_and_the_newest(void **state)
{
	rig_change(PORTS "; stage add r relieve count 3; stage add v valve threshold 1;"
			 "connect in r v out");
	rig.ports[1].allowance = 0;
	rig_offer(0, 1, 8);
	rig_run(2000 * MS);
	assert_int_equal(rig_stats()->held, 4);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(8);
	rig_expect(1, "1:1 1:6 1:7 1:8");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_RELIEVED], 4);
	assert_int_equal(rig_counter("v", "closed_ns"), 2000 * MS);
}

static void a_valve_alone_stops_rx_and_loses_nothing(void **state)
{
	rig_change(PORTS "rate 1mbit; stage add v valve threshold 4; connect in v out");
	rig_offer(0, 1, 500);
	assert_int_equal(rig_stats()->received, 4);
	rig_drain(500);
	assert_int_equal(rig_stats()->sent, 500);
	assert_int_equal(rig.ports[1].log[499].at_ns - RIG_START_NS, 499 * MS);
}

static void arp_passes_a_closed_valve_uncounted(void **state)
{
	rig_change(PORTS "; stage add r relieve count 8;"
			 "stage add v valve threshold 1 complete reply; connect in r v out");
	rig_offer(0, RIG_ARP, 1);
	rig_offer(0, 1, 3);
	rig_offer(0, RIG_ARP, 2);
	rig_expect(1, "arp:1 1:1 arp:2 arp:3");
	assert_int_equal(rig_counter("v", "in_flight"), 1);
}

static void only_the_blocked_key_waits_straight_after_a_reliever(void **state)
{
	rig_change(PORTS "rate 1mbit; stage add r relieve count 2;"
			 "stage add v valve threshold off per-key 1; connect in r v out");
	rig_offer(0, 1, 4);
	rig_offer(0, 2, 2);
	rig_offer(0, 3, 1);
	assert_int_equal(rig_counter("v", "in_flight"), 3);
	rig_drain(7);
	rig_expect(1, "1:1 2:1 3:1 1:3 2:2 1:4");
}

static void anywhere_else_a_blocked_key_stops_all_input(void **state)
{
	rig_change(PORTS "rate 1mbit; stage add v valve threshold off per-key 2; connect in v out");
	rig_offer(0, 1, 2);
	rig_offer(0, 2, 1);
	assert_int_equal(rig_stats()->received, 2);
	rig_run(MS);
	assert_int_equal(rig_stats()->received, 3);
	rig_drain(3);
}

static void a_dropped_packet_completes_at_every_valve(void **state)
{
	rig_change(PORTS "; stage add v valve threshold 1; stage add w valve threshold 2 per-key 1;"
			 "stage add s shed control x initial 1; connect in v w s out");
	rig_offer(0, 1, 10);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_SHED], 10);
	assert_int_equal(rig_counter("v", "in_flight") + rig_counter("w", "in_flight"), 0);
}

static void nothing_older_than_max_age_leaves_after_a_stall(void **state)
{
	rig_change(PORTS
		   "; stage add r relieve count 8 max-age 10ms; stage add v valve threshold 2;"
		   "connect in r v out");
	rig.ports[1].allowance = 0;
	rig_offer(0, 1, 5);
	rig_run(8 * MS);
	rig_offer(0, 1, 1);
	rig_run(3 * MS);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(6);
	rig_expect(1, "1:6");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_EXPIRED], 5);
}

static void protected_packets_do_not_expire(void **state)
{
	rig_change(PORTS "; stage add r relieve count 8 max-age 10ms; connect in r out");
	rig.ports[1].allowance = 0;
	rig_offer(0, RIG_ARP, 1);
	rig_offer(0, 1, 1);
	rig_run(20 * MS);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(2);
	rig_expect(1, "arp:1");
}

static void protected_packets_wait_in_the_reliever_by_protocol(void **state)
{
	rig_change(PORTS "rate 1mbit; stage add r relieve count 1; stage add v valve threshold 2;"
			 "connect in r v out");
	rig_offer(0, RIG_BGP, 100);
	rig_offer(0, RIG_ARP, 1);
	assert_int_equal(rig_stage("out")->held_pkts, 2);
	rig_run(4 * MS);
	assert_int_equal(rig.ports[1].last_number[RIG_ARP], 1);
}

static void several_inputs_are_served_in_turn(void **state)
{
	unsigned counts[3] = { 0 };

	rig_change(PORTS "rate 1mbit; stage add in2 rx port 2; stage add in3 rx port 3;"
			 "stage add a relieve count 500; stage add b relieve count 500;"
			 "stage add v valve threshold 1; connect in a v out; connect in2 b v;"
			 "connect in3 v");
	rig_offer(0, 0, 200);
	rig_offer(2, 1, 200);
	rig_offer(3, 2, 200);
	rig_drain(600);
	for (unsigned i = 0; i < 300; i++)
		counts[rig.ports[1].log[i].flow]++;
	for (unsigned flow = 0; flow < 3; flow++)
		assert_in_range(counts[flow], 99, 101);
}

static void a_full_output_stalls_a_branch_unless_it_has_a_reliever(void **state)
{
	rig_change(PORTS
		   "queue 1; stage add rest tx port 2;"
		   "stage add b branch match \"src port 10001\"; connect in b out; connect b rest");
	rig.ports[1].allowance = 0;
	rig_offer(0, 1, 3);
	rig_offer(0, 2, 1);
	rig_expect(2, "");
	rig_change("stage add r relieve count 1; disconnect b out; connect b r out");
	rig_expect(2, "2:1");
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(4);
	rig_expect(1, "1:1 1:3");
	assert_int_equal(rig_counter("b", "matched"), 3);
}

static void flood_with_protected_traffic(unsigned threshold)
{
	unsigned counts[RIG_FLOWS] = { 0 };

	rig_change(PORTS "rate 1mbit; stage add r relieve count 8; stage add v valve threshold %u;"
			 "connect in r v out",
		   threshold);
	for (unsigned ms = 0; ms < 5000; ms++) {
		rig_offer(0, RIG_BGP, 5);
		rig_offer(0, 1, 2);
		rig_offer(0, RIG_ARP, ms % 100 == 0);
		rig_run(MS);
	}
	assert_in_range(rig.ports[1].sent, 5000, 5001);
	for (unsigned i = 0; i < 5000; i++)
		counts[rig.ports[1].log[i].flow]++;
	assert_int_equal(counts[RIG_ARP], 50);
	assert_in_range(counts[1], 4400, 4500);
	assert_true(rig_stats()->dropped[WEIR_DROP_PROTECTED_FULL] > 0);
}

static void a_protected_flood_gets_a_tenth_and_spares_arp(void **state)
{
	flood_with_protected_traffic(2);
}

static void the_tenth_holds_with_one_packet_in_flight(void **state)
{
	flood_with_protected_traffic(1);
}

static void protected_traffic_uses_a_link_that_is_otherwise_idle(void **state)
{
	rig_change(PORTS "rate 1mbit; stage add r relieve count 1; stage add v valve threshold 2;"
			 "connect in r v out");
	rig_offer(0, RIG_BGP, 400);
	rig_drain(400);
	assert_int_equal(rig.ports[1].log[399].at_ns - RIG_START_NS, 399 * MS);
}

static void past_its_allowance_a_protocol_is_ordinary(void **state)
{
	rig_change(PORTS "; stage add s shed control x initial 1; stage add t shed control x;"
			 "connect in s t out; set protect default limit 100pps");
	rig_offer(0, RIG_BGP, 300);
	rig_offer(0, RIG_ARP, 5);
	assert_int_equal(rig_stats()->sent, 105);
	rig_change("set protect \"src port 10007\"");
	rig_offer(0, 7, 2);
	rig_offer(0, 8, 2);
	assert_int_equal(rig_stats()->sent, 107);
	rig_change("set protect none");
	rig_offer(0, RIG_ARP, 5);
	assert_int_equal(rig_stats()->sent, 107);
}

static void live_connections_stay_with_their_output(void **state)
{
	struct weir_leases leases;
	struct weir_err err;

	rig_change(PORTS "; stage add other tx port 2; stage add b balance key connection;"
			 "connect in b out; connect b other");
	weir_engine_leases(rig.engine, 0, &leases);
	assert_string_equal(leases.owners[1].worker, "other");
	memset(leases.owner, 0, sizeof(leases.owner));
	assert_int_equal(weir_engine_move_leases(rig.engine, 0, leases.owner, &err), 0);
	rig_offer(0, 1, 1);
	memset(leases.owner, 1, sizeof(leases.owner));
	assert_int_equal(weir_engine_move_leases(rig.engine, 0, leases.owner, &err), 0);
	rig_change("set stage out queue 99");
	rig_offer(0, 1, 1);
	rig_offer(0, 2, 1);
	rig.wire.ports[1].link_down = true;
	rig_offer(0, 1, 1);
	rig_expect(1, "1:1 1:2");
	rig_expect(2, "2:1 1:3");

	rig.wire.ports[1].link_down = false;
	rig_change("set stage b sticky off");
	memset(leases.owner, 0, sizeof(leases.owner));
	assert_int_equal(weir_engine_move_leases(rig.engine, 0, leases.owner, &err), 0);
	rig_offer(0, 2, 1);
	rig_expect(1, "1:1 1:2 2:2");
}

static void flows_are_listed_by_packets_and_by_drops(void **state)
{
	struct weir_flow_stats flows[4];

	rig_change(PORTS "; stage add s shed control x initial 1 match \"src port 10002\";"
			 "connect in s out");
	rig_offer(0, 1, 30);
	rig_offer(0, 2, 20);
	assert_int_equal(weir_engine_flows(rig.engine, WEIR_FLOWS_RECEIVED, flows, 4), 2);
	assert_int_equal(flows[0].pkts, 30);
	assert_int_equal(flows[1].bytes, 20 * rig.frame_bytes);
	assert_int_equal(weir_engine_flows(rig.engine, WEIR_FLOWS_DROPPED, flows, 4), 1);
	assert_int_equal(flows[0].pkts, 20);
	weir_engine_clear_flows(rig.engine);
	assert_int_equal(weir_engine_flows(rig.engine, WEIR_FLOWS_RECEIVED, flows, 4), 0);
}

static void a_series_of_shed_stages_keeps_one_burst_in_all(void **state)
{
	rig_change("stage add in rx port 0; stage add out tx port 1 queue 4;"
		   "stage add a shed control v; stage add b shed control v;"
		   "stage add c shed control v; connect in a b c out");
	rig.ports[1].allowance = 0;
	rig_stream(0, 0, 16, 1000);
	rig_run(10 * WEIR_NS_PER_MS);
	assert_in_range(rig_stats()->held, 4 + 1, 4 + WEIR_BURST_MAX);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(1000);
	assert_int_equal(rig_stats()->sent, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(a_stalled_output_gets_the_first_and_the_newest),
		RIG_STEPPED(a_valve_alone_stops_rx_and_loses_nothing),
		RIG_STEPPED(arp_passes_a_closed_valve_uncounted),
		RIG_STEPPED(only_the_blocked_key_waits_straight_after_a_reliever),
		RIG_STEPPED(anywhere_else_a_blocked_key_stops_all_input),
		RIG_STEPPED(a_dropped_packet_completes_at_every_valve),
		RIG_STEPPED(nothing_older_than_max_age_leaves_after_a_stall),
		RIG_STEPPED(protected_packets_do_not_expire),
		RIG_STEPPED(protected_packets_wait_in_the_reliever_by_protocol),
		RIG_STEPPED(several_inputs_are_served_in_turn),
		RIG_STEPPED(a_full_output_stalls_a_branch_unless_it_has_a_reliever),
		RIG_STEPPED(a_protected_flood_gets_a_tenth_and_spares_arp),
		RIG_STEPPED(the_tenth_holds_with_one_packet_in_flight),
		RIG_STEPPED(protected_traffic_uses_a_link_that_is_otherwise_idle),
		RIG_STEPPED(past_its_allowance_a_protocol_is_ordinary),
		RIG_STEPPED(live_connections_stay_with_their_output),
		RIG_STEPPED(flows_are_listed_by_packets_and_by_drops),
		RIG_STEPPED(a_series_of_shed_stages_keeps_one_burst_in_all),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
