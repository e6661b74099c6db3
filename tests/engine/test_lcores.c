/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbered packets across real lcores, more of them than there are CPUs.
 * WEIR_PACKETS sets how many cross each shape, for builds that are slow.
 */
#include "dpdk_app/engine/capture.h"
#include "dpdk_app/engine/flow_tap.h"
#include "tests/engine/rig.h"

#include <stdlib.h>

/* Within the reliever's budget, so that it has no reason to drop. */
#define STEP_PKTS 8000

static uint64_t n_packets = 1000000, n_offered;
static struct weir_rng rng;

#define PIPELINE                                                                                   \
	"stage add in rx port 0; stage add s shed control x;"                                      \
	"stage add r relieve count 30000 budget 30000; stage add v valve threshold auto;"          \
	"stage add out tx port 1; connect in s r v out;"

static uint64_t sent(void)
{
	return rig_stats()->sent;
}

/* Offers packets in steps, and calls `between` while each step is on its way. */
static void cross(uint64_t n, unsigned n_steps, void (*between)(unsigned step))
{
	n_offered = rig_stats()->received;
	for (unsigned step = 0; step < n_steps; step++) {
		const uint64_t part = n / n_steps + (step < n % n_steps);

		assert_true(part <= STEP_PKTS);
		rig_stream(0, 0, 960, part);
		if (between)
			between(step);
		/* A reliever never slows its input, so the source has to. */
		RIG_AWAIT(sent() >= n_offered);
		n_offered += part;
	}
	rig_drain(n_offered);
	assert_int_equal(sent(), n_offered);
}

static void cross_all(void (*between)(unsigned step))
{
	cross(n_packets, n_packets / 4000, between);
}

static void a_pipeline_with_no_rules_runs_on_one_lcore(void **state)
{
	rig_change(PIPELINE);
	assert_int_equal(rig_lcore_of("in", 0), rig_lcore_of("out", 0));
	cross_all(NULL);
}

static void a_pipeline_may_be_split_at_each_edge(void **state)
{
	static const char *const edges[][2] = {
		{ "in", "s" }, { "s", "r" }, { "r", "v" }, { "v", "out" }
	};

	for (unsigned i = 0; i < WEIR_LENGTH(edges); i++) {
		rig_forget();
		rig_change(PIPELINE "isolate %s %s", edges[i][0], edges[i][1]);
		assert_int_not_equal(rig_lcore_of(edges[i][0], 0), rig_lcore_of(edges[i][1], 0));
		cross_all(NULL);
	}
}

static void a_pipeline_may_be_split_at_every_edge_at_once(void **state)
{
	rig_change(PIPELINE "isolate in s; isolate s r; isolate r v; isolate v out");
	cross_all(NULL);
}

static void shuffle_leases(unsigned step)
{
	rig_shuffle_leases(&rng);
}

static void three_channels_keep_order_while_leases_move(void **state)
{
	struct weir_leases leases;
	uint64_t dispatched = 0;

	rig_change(PIPELINE "parallel p width 3 key flow s r v; set stage out rate 2mpps");
	assert_int_not_equal(rig_lcore_of("r", 0), rig_lcore_of("r", 1));
	assert_int_not_equal(rig_lcore_of("r", 1), rig_lcore_of("r", 2));
	assert_int_equal(rig_stage("in")->channels, 1);
	cross_all(shuffle_leases);
	weir_engine_leases(rig.engine, 0, &leases);
	for (unsigned i = 0; i < WEIR_LEASES; i++)
		dispatched += leases.pkts[i];
	assert_in_range(dispatched, n_packets / 2, n_packets);
}

static void with_rss_each_channel_has_its_own_queues(void **state)
{
	struct weir_leases leases;

	rig.ports[0].max_queues = rig.ports[1].max_queues = 3;
	rig_change(PIPELINE "parallel p width 3 key flow s r v; set stage out rate 2mpps");
	weir_engine_leases(rig.engine, 0, &leases);
	assert_true(leases.rss);
	for (unsigned channel = 0; channel < 3; channel++) {
		assert_int_equal(rig_lcore_of("in", channel), rig_lcore_of("r", channel));
		assert_int_equal(rig_lcore_of("out", channel), rig_lcore_of("r", channel));
	}
	cross_all(shuffle_leases);
	/* However slow the machine, the channels together cannot have beaten the rate. */
	assert_true(rig_stats()->forwarding_ns >= n_packets * 500);

	rig_forget();
	rig_change(PIPELINE "parallel p width 2 key flow s r v");
	assert_int_equal(rig_stage("in")->channels, 1);
	cross(n_packets / 10, 25, NULL);
}

static void channels_on_one_lcore_take_turns_on_the_wire(void **state)
{
	rig.ports[0].max_queues = rig.ports[1].max_queues = 3;
	rig_change(PIPELINE "parallel p width 3 key flow in s r v out; set stage out rate 200pps;"
			    "set lcore 1 tags only; tag in only; colocate in s r v out");
	rig_stream(0, 0, 3, 3000);
	RIG_AWAIT(rig.ports[1].last_number[1] >= 20 && rig.ports[1].last_number[2] >= 20 &&
		  rig.ports[1].last_number[0] >= 20);
	/* One after the other, the third channel would have had to wait for 2000. */
	assert_in_range(rig.ports[1].sent, 60, 1500);
}

/* On one lcore, since a channel that the machine leaves without a CPU rightly loses its share. */
static void channels_with_a_queue_each_share_the_wire_by_their_keys(void **state)
{
	uint32_t least = UINT32_MAX, most = 0;

	rig.ports[0].max_queues = rig.ports[1].max_queues = 3;
	rig_change(PIPELINE "parallel p width 3 key flow in s r v out; set stage out rate 4000pps;"
			    "set lcore 1 tags only; tag in only; colocate in s r v out;"
			    "set balancer every off");
	for (unsigned queue = 0; queue < 3; queue++) {
		rig.ports[0].queues[queue].n_flows = 1 + 3 * queue;
		rig.ports[0].queues[queue].left = 1400 * (1ULL + 3ULL * queue);
	}
	RIG_AWAIT(rig.ports[1].sent >= 9600);
	for (unsigned queue = 0; queue < 3; queue++)
		for (unsigned key = 0; key <= 3 * queue; key++) {
			const uint32_t sent = rig.ports[1].last_number[queue + 3 * key];

			least = WEIR_MIN(least, sent);
			most = WEIR_MAX(most, sent);
		}
	assert_in_range(most, least, least * 1.2);
}

static uint64_t plan_and_read(struct weir_capture *capture)
{
	weir_engine_plan(rig.engine);
	for (const struct weir_captured *packet; (packet = weir_capture_next(capture));)
		assert_int_equal(packet->len, rig.frame_bytes);
	return rig_stats()->dropped[WEIR_DROP_TRIAGED];
}

/* This thread plans, and also reads taps, while leases move. */
static void channels_triage_and_keep_order(void **state)
{
	struct weir_flow_stats heaviest;
	struct weir_capture *capture;
	struct weir_flow_tap *flows;
	struct weir_err err;

	rig_change("stage add in rx port 0; stage add r relieve count 64 fair src-ip triage on;"
		   "stage add v valve threshold auto; stage add out tx port 1 rate 2kpps;"
		   "connect in r v out; parallel p width 2 key src-ip r v");
	assert_int_equal(
		weir_capture_create(rig.engine, WEIR_TAP_DROPPED, WEIR_NONE, NULL, &capture, &err),
		0);
	assert_int_equal(weir_flow_tap_create(rig.engine, WEIR_TAP_RECEIVED, 1,
					      &(struct weir_key_spec){ WEIR_KEY_TTL }, &flows,
					      &err),
			 0);
	rig.ports[0].most_per_poll = 4;
	rig_stream(0, 0, 1000, UINT32_MAX);
	for (uint64_t step = 1; step <= 10; step++) {
		RIG_AWAIT(plan_and_read(capture) > 5000 * step);
		rig_shuffle_leases(&rng);
	}
	assert_int_equal(rig_counter("r", "flooded"), 1);
	assert_int_equal(weir_flow_tap_read(flows, &heaviest, 1), 1);
	assert_true(heaviest.pkts > rig_stage("r")->counters.in_pkts / 2);
	weir_flow_tap_destroy(flows);
	weir_capture_destroy(capture);
}

static void move_stages(unsigned step)
{
	static const char *const names[] = { "in", "s", "r", "v", "out" };
	char rules[512];
	unsigned at = 0;

	for (unsigned lcore = 1; lcore <= RIG_WORKERS; lcore++)
		at += sprintf(rules + at, "set lcore %u tags t%u;", lcore, lcore);
	for (unsigned i = 0; i < WEIR_LENGTH(names); i++)
		at += sprintf(rules + at, "tag %s t%u;", names[i],
			      1 + weir_rng_below(&rng, RIG_WORKERS));
	rig_forget();
	rig_change(PIPELINE "set stage out rate 2mpps; %s", rules);
}

static void stages_move_in_flight_with_their_queues(void **state)
{
	move_stages(0);
	cross_all(move_stages);
}

static void reshape(unsigned step)
{
	static const char *const shapes[] = {
		"",
		"parallel p width 3 key flow s r v",
		"parallel p width 2 key src-ip r v out",
		"stage del r; connect s v; isolate s v",
		"stage del v; stage del s; connect in r out",
		"set stage r key src-ip fair src-ip; set stage v threshold 64 per-key 4 key src-ip",
		"stage del out; stage add other tx port 1; connect v other",
		"disconnect s r; stage add t shed control y; connect s t r; isolate t r",
	};

	rig_forget();
	rig_change(PIPELINE "set stage out rate 1mpps; %s",
		   shapes[weir_rng_below(&rng, WEIR_LENGTH(shapes))]);
}

static void a_thousand_changes_lose_no_packet(void **state)
{
	reshape(0);
	cross(n_packets, n_packets / 1000, reshape);
}

static void stop_and_start(unsigned step)
{
	struct weir_err err;

	weir_engine_stop(rig.engine);
	rig_stats();
	assert_int_equal(weir_engine_start(rig.engine, &err), 0);
}

static void stopping_keeps_what_is_held(void **state)
{
	rig_change(PIPELINE "isolate r v; set stage out rate 1mpps");
	cross(40000, 20, stop_and_start);
}

static void a_ring_never_becomes_a_second_queue(void **state)
{
	rig.ports[1].allowance = 0;
	rig_change(PIPELINE "set stage r count 3; set stage v threshold 1; isolate r v;"
			    "isolate s r; isolate v out");
	rig_stream(0, 5, 1, 100000);
	RIG_AWAIT(rig_stats()->received == 100000 && rig_stats()->held <= 4 &&
		  rig_stage("out")->held_pkts == 1 && rig_counter("v", "in_flight") == 1);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_RELIEVED], 100000 - 4);
	assert_int_equal(rig_stage("v")->held_pkts, 0);

	rig_stream(2, RIG_ARP, 1, 10);
	rig_change("stage add in2 rx port 2; connect in2 r");
	RIG_AWAIT(rig_stage("out")->held_pkts == 11);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(100010);
	assert_int_equal(rig.ports[1].last_number[5], 100000);
}

static void replies_may_come_in_on_another_lcore(void **state)
{
	rig.ports[2].streams_replies = true;
	rig_change("stage add in rx port 0; stage add out tx port 1;"
		   "stage add v valve threshold 16 complete reply timeout 60min; connect in v out;"
		   "stage add back rx port 2; stage add home tx port 3; connect back home;"
		   "isolate back v; isolate v out");
	rig_stream(0, 5, 1, 2000);
	for (unsigned answered = 0; answered < 2000; answered += 16) {
		RIG_AWAIT(rig.ports[1].sent > answered + 15);
		assert_int_equal(rig.ports[1].sent, answered + 16);
		rig_stream(2, 5, 1, 16);
	}
	rig_drain(4000);
	assert_int_equal(rig_counter("v", "replies"), 2000);
}

/* They reach an idle reliever already too old, and pass it without being read. */
static void protected_packets_do_not_expire_in_a_ring(void **state)
{
	rig_change("stage add in rx port 0; stage add r relieve count 8 max-age 1us;"
		   "stage add out tx port 1; connect in r out; isolate in r;"
		   "stage add data rx port 1; connect data r; isolate data r");
	rig_stream(0, RIG_ARP, 1, 5000);
	rig_drain(5000);
	assert_int_equal(rig.ports[1].sent, 5000);
	rig_stream(1, 1, 1, 5000);
	rig_drain(10000);
	assert_in_range(rig_stats()->dropped[WEIR_DROP_EXPIRED], 1, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_LIVE(protected_packets_do_not_expire_in_a_ring),
		RIG_LIVE(a_pipeline_with_no_rules_runs_on_one_lcore),
		RIG_LIVE(a_pipeline_may_be_split_at_each_edge),
		RIG_LIVE(a_pipeline_may_be_split_at_every_edge_at_once),
		RIG_LIVE(three_channels_keep_order_while_leases_move),
		RIG_LIVE(with_rss_each_channel_has_its_own_queues),
		RIG_LIVE(channels_on_one_lcore_take_turns_on_the_wire),
		RIG_LIVE(channels_with_a_queue_each_share_the_wire_by_their_keys),
		RIG_LIVE(channels_triage_and_keep_order),
		RIG_LIVE(stages_move_in_flight_with_their_queues),
		RIG_LIVE(a_thousand_changes_lose_no_packet),
		RIG_LIVE(stopping_keeps_what_is_held),
		RIG_LIVE(a_ring_never_becomes_a_second_queue),
		RIG_LIVE(replies_may_come_in_on_another_lcore),
	};
	const char *wanted = getenv("WEIR_PACKETS");

	if (wanted)
		n_packets = strtoull(wanted, NULL, 10);
	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
