/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices and clocks that misbehave. Each case ends with exact counts, and recovers unaided. */
#include "dpdk_app/run/run.h"
#include "tests/engine/rig.h"

#include <stdlib.h>

#define MS WEIR_NS_PER_MS

static void configure(const char *threshold, const char *tx)
{
	rig_change("stage add in rx port 0; stage add r relieve count 1000 budget 1000;"
		   "stage add v valve threshold %s; stage add out tx port 1 %s; connect in r v out",
		   threshold, tx);
}

static void short_counts_lose_nothing(void **state)
{
	configure("32", "");
	rig.ports[1].most_per_call = 3;
	rig_stream(0, 0, 16, 900);
	rig_drain(900);
	assert_int_equal(rig_stats()->sent, 900);
}

static void a_stall_earns_no_burst(void **state)
{
	configure("8", "rate 1mbit");
	rig.ports[1].allowance = 2;
	rig_offer(0, 1, 20);
	rig_run(3000 * MS);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(20);
	for (unsigned i = 2; i < 20; i++)
		assert_int_equal(rig.ports[1].log[i].at_ns - RIG_START_NS, (2998 + i) * MS);
}

static void a_packet_refused_for_ever_is_dropped_and_the_rest_go(void **state)
{
	configure("2", "");
	rig.ports[1].poison = (struct rig_packet){ 1, 2 };
	rig_offer(0, 1, 5);
	rig_run(100 * MS);
	rig_expect(1, "1:1 1:3 1:4 1:5");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_TX_ERROR], 1);
}

static void a_refused_protected_packet_does_not_hold_up_the_others(void **state)
{
	configure("2", "");
	rig.ports[1].poison = (struct rig_packet){ RIG_ARP, 1 };
	rig_offer(0, RIG_ARP, 1);
	rig_offer(0, 1, 3);
	rig_run(100 * MS);
	rig_expect(1, "1:1 1:2 1:3");
}

static void with_nothing_behind_it_a_refused_packet_goes_after_ten_seconds(void **state)
{
	configure("1", "");
	rig.ports[1].poison = (struct rig_packet){ 1, 1 };
	rig_offer(0, 1, 3);
	rig_run(9900 * MS);
	assert_int_equal(rig_stats()->held, 3);
	rig_run(200 * MS);
	rig_expect(1, "1:2 1:3");
}

static void a_frame_too_long_for_the_port_is_counted(void **state)
{
	configure("2", "");
	rig.wire.ports[1].max_frame_bytes = rig.frame_bytes - 1;
	rig_offer(0, 1, 3);
	rig.wire.ports[1].max_frame_bytes = rig.frame_bytes;
	rig_offer(0, 1, 1);
	rig_expect(1, "1:4");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_TX_ERROR], 3);
}

static void a_link_flap_drops_what_meets_it(void **state)
{
	configure("2", "rate 1mbit");
	rig_offer(0, 1, 10);
	rig_run(2 * MS);
	rig.wire.ports[1].link_down = true;
	rig_run(MS);
	rig_offer(0, RIG_ARP, 1);
	rig.wire.ports[1].link_down = false;
	rig_offer(0, 1, 1);
	rig_drain(12);
	rig_expect(1, "1:1 1:2 1:3 1:11");
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_LINK_DOWN], 8);
}

static void with_every_buffer_held_arp_passes_once_tx_moves(void **state)
{
	configure("auto", "");
	rig.ports[1].allowance = 0;
	rig_stream(0, 0, 512, 20000);
	rig_run(MS);
	rig_offer(0, RIG_BGP, 2000);
	rig_offer(0, RIG_ARP, 1);
	assert_int_equal(rig_stats()->dropped[WEIR_DROP_BUDGET], 20000 - 1002);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(22001);
	assert_int_equal(rig.ports[1].last_number[RIG_ARP], 1);
}

static void an_empty_pool_stops_rx_until_buffers_return(void **state)
{
	const unsigned size = rig.pool->size;
	struct rte_mbuf **hoard = calloc(size, sizeof(*hoard));
	unsigned n = 0;

	configure("2", "rate 1mbit");
	rig_offer(0, 1, 5);
	rig.ports[1].allowance = 0;
	while ((hoard[n] = rte_pktmbuf_alloc(rig.pool)))
		n++;
	rig_stream(0, 0, 4, 100);
	rig_run(10 * MS);
	assert_int_equal(rig_stats()->received, 5);
	rig.ports[1].allowance = RIG_ANY;
	rig_drain(105);
	assert_int_equal(rig_stats()->sent, 105);
	rte_pktmbuf_free_bulk(hoard, n);
	free(hoard);
}

static void clocks_may_cross_their_powers_of_two(void **state)
{
	static const unsigned bits[] = { 42, 48, 53, 58, 62, 63 };

	rig_change("stage add in rx port 0; stage add out tx port 1 rate 1mbit;"
		   "stage add r relieve count 100 max-age 20ms fair src-ip newcomers 25%%;"
		   "stage add v valve threshold 2; connect in r v out");
	for (unsigned i = 0; i < WEIR_LENGTH(bits); i++) {
		rig.now_ns = (1ULL << bits[i]) - 10 * MS;
		rig_offer(0, 1, 40);
		rig_run(100 * MS);
		assert_int_equal(rig_stats()->sent, 21 * (i + 1));
		assert_int_equal(rig_stats()->dropped[WEIR_DROP_EXPIRED], 19 * (i + 1));
	}
}

static void the_audit_fails_on_one_packet_too_many_or_too_few(void **state)
{
	struct weir_stats stats;

	configure("2", "rate 1mbit");
	rig_offer(0, 1, 1100);
	rig_run(10 * MS);
	stats = *rig_stats();
	assert_true(stats.sent && stats.held && stats.dropped[WEIR_DROP_RELIEVED]);
	assert_int_equal(weir_run_audit(&stats), WEIR_EXIT_GOOD);
	stats.sent++;
	assert_int_equal(weir_run_audit(&stats), WEIR_EXIT_FAILED);
	stats.received += 2;
	assert_int_equal(weir_run_audit(&stats), WEIR_EXIT_FAILED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_STEPPED(short_counts_lose_nothing),
		RIG_STEPPED(a_stall_earns_no_burst),
		RIG_STEPPED(a_packet_refused_for_ever_is_dropped_and_the_rest_go),
		RIG_STEPPED(a_refused_protected_packet_does_not_hold_up_the_others),
		RIG_STEPPED(with_nothing_behind_it_a_refused_packet_goes_after_ten_seconds),
		RIG_STEPPED(a_frame_too_long_for_the_port_is_counted),
		RIG_STEPPED(a_link_flap_drops_what_meets_it),
		RIG_STEPPED(with_every_buffer_held_arp_passes_once_tx_moves),
		RIG_STEPPED(an_empty_pool_stops_rx_until_buffers_return),
		RIG_STEPPED(clocks_may_cross_their_powers_of_two),
		RIG_STEPPED(the_audit_fails_on_one_packet_too_many_or_too_few),
	};

	return cmocka_run_group_tests(tests, rig_start_eal, rig_stop_eal);
}
