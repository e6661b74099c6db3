/* SPDX-License-Identifier: BSD-3-Clause */
/* Valves with `complete reply`. Requests go from port 0 to 1, and replies from 2 to 3. */
#include "tests/engine/rig.h"

#define MS WEIR_NS_PER_MS

static void configure(const char *valve, const char *tx)
{
	rig_change("stage add in rx port 0; stage add r relieve count 100;"
		   "stage add v valve complete reply %s; stage add out tx port 1 %s;"
		   "connect in r v out; stage add back rx port 2; stage add s shed control x;"
		   "stage add home tx port 3; connect back s home",
		   valve, tx);
}

static void a_reply_admits_the_next_request(void **state)
{
	configure("threshold 2", "");
	rig_offer(0, 1, 1);
	rig_offer(0, 2, 1);
	rig_offer(0, 3, 2);
	rig_reply(2, 9);
	rig_offer(2, 1, 1); /* the same direction is no reply */
	rig_expect(1, "1:1 2:1");
	rig_reply(2, 2);
	rig_expect(1, "1:1 2:1 3:1");
	rig_reply(2, 2);
	assert_int_equal(rig_stats()->held, 1);
	assert_int_equal(rig_counter("v", "replies"), 1);
}

static void a_reply_counts_even_if_it_is_shed(void **state)
{
	configure("threshold 1", "");
	rig_set_shed("x", WEIR_PPM);
	rig_offer(0, 1, 2);
	rig_reply(2, 1);
	rig_expect(1, "1:1 1:2");
	rig_expect(3, "");
}

static void lost_replies_time_out_from_transmission(void **state)
{
	configure("threshold 1 timeout 100ms", "");
	rig.ports[1].allowance = 0;
	rig_offer(0, 1, 3);
	rig_run(500 * MS);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(3);
	assert_int_equal(rig.ports[1].log[1].at_ns - RIG_START_NS, 600 * MS);
	assert_int_equal(rig.ports[1].log[2].at_ns - RIG_START_NS, 700 * MS);
	assert_int_equal(rig_counter("v", "timeouts"), 3);
}

static void a_reply_completes_the_oldest_request(void **state)
{
	configure("threshold 2 timeout 100ms", "");
	rig_offer(0, 1, 1);
	rig_run(60 * MS);
	rig_offer(0, 1, 1);
	rig_reply(2, 1);
	rig_run(99 * MS);
	assert_int_equal(rig_counter("v", "in_flight"), 1);
	rig_run(MS);
	assert_int_equal(rig_counter("v", "in_flight"), 0);
}

static void a_reply_before_the_wire_time_ends_completes_once(void **state)
{
	configure("threshold 1 timeout 100ms", "rate 1mbit");
	rig_offer(0, 1, 1);
	rig_offer(0, 2, 2);
	rig_reply(2, 1);
	rig_run(50 * MS);
	rig_expect(1, "1:1 2:1");
	assert_int_equal(rig_counter("v", "in_flight"), 1);
}

static void per_key_holds_back_only_the_client_that_is_waiting(void **state)
{
	configure("threshold 8 per-key 1", "");
	rig_offer(0, 1, 3);
	rig_offer(0, 2, 2);
	rig_expect(1, "1:1 2:1");
	rig_change("set stage v threshold 9");
	rig_reply(2, 2);
	rig_expect(1, "1:1 2:1 2:2");
}

static void a_valve_that_reopens_earns_the_link_no_burst(void **state)
{
	configure("threshold 5 timeout 100ms", "rate 1mbit");
	rig_offer(0, 1, 5);
	rig_offer(0, 2, 5);
	rig_run(50 * MS);
	for (unsigned i = 0; i < 5; i++)
		rig_reply(2, 1);
	rig_drain(15);
	for (unsigned i = 5; i < 10; i++)
		assert_int_equal(rig.ports[1].log[i].at_ns - RIG_START_NS, (45 + i) * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(a_reply_admits_the_next_request),
		RIG_STEPPED(a_reply_counts_even_if_it_is_shed),
		RIG_STEPPED(lost_replies_time_out_from_transmission),
		RIG_STEPPED(a_reply_completes_the_oldest_request),
		RIG_STEPPED(a_reply_before_the_wire_time_ends_completes_once),
		RIG_STEPPED(per_key_holds_back_only_the_client_that_is_waiting),
		RIG_STEPPED(a_valve_that_reopens_earns_the_link_no_burst),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
