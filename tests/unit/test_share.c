/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels on a simulated wire, which has room for one packet of each at a time. */
#include "tests/unit/unit.h"

#include <string.h>

#include "core/pacer/share.h"

#define CHANNELS 3
#define PACKET_NS (100 * WEIR_NS_PER_US)

static struct weir_share_table table;
static struct channel {
	struct weir_share share;
	uint32_t members;
	double newcomers;
	bool stalled, in_flight;
	unsigned sent;
} channels[CHANNELS];
static uint64_t now_ns;
static unsigned wire_turn, idle_packets;

static int start(void **state)
{
	memset(&table, 0, sizeof(table));
	/* The clocks wrap during each test. */
	table.pace = -(1ULL << 36);
	now_ns = WEIR_NS_PER_S;
	for (unsigned i = 0; i < CHANNELS; i++)
		channels[i] = (struct channel){ .share = { &table, i, CHANNELS } };
	return 0;
}

static void poll_channel(struct channel *channel)
{
	const bool has_packets = channel->members || channel->newcomers > 0;

	weir_share_look(&channel->share, has_packets, now_ns);
	if (has_packets && !channel->in_flight && !weir_share_is_ahead(&channel->share)) {
		weir_share_charge(&channel->share, 1000, channel->members, channel->newcomers);
		channel->in_flight = true;
	}
	weir_share_report(&channel->share, channel->members, has_packets && channel->in_flight,
			  now_ns);
}

static void carry_one_packet(void)
{
	for (unsigned tries = 0; tries < CHANNELS; tries++) {
		struct channel *channel = &channels[++wire_turn % CHANNELS];

		if (channel->in_flight) {
			channel->in_flight = false;
			channel->sent++;
			return;
		}
	}
	idle_packets++;
}

/* Counts afresh what each sends in the time of this many packets. */
static void run(unsigned packets)
{
	idle_packets = 0;
	for (unsigned i = 0; i < CHANNELS; i++)
		channels[i].sent = 0;
	for (; packets; packets--, now_ns += PACKET_NS) {
		for (unsigned i = 0; i < 2 * CHANNELS; i++)
			if (!channels[i % CHANNELS].stalled)
				poll_channel(&channels[i % CHANNELS]);
		carry_one_packet();
	}
}

static void expect_sent(unsigned channel, unsigned packets)
{
	assert_in_range(channels[channel].sent, packets * 0.98, packets * 1.02);
}

static void channels_send_in_proportion_to_their_members(void **state)
{
	channels[0].members = 1;
	channels[1].members = 4;
	channels[2].members = 15;
	run(20000);
	expect_sent(0, 1000);
	expect_sent(1, 4000);
	expect_sent(2, 15000);
	assert_int_equal(idle_packets, 0);
}

static void an_idle_channel_takes_nothing_and_saves_nothing_up(void **state)
{
	channels[0].members = 1;
	run(10000);
	assert_int_equal(idle_packets, 0);
	channels[1].members = 1;
	run(200);
	expect_sent(0, 100);
}

static void a_stalled_channel_holds_up_nobody_and_is_owed_nothing(void **state)
{
	channels[0].members = 10;
	channels[1].members = 10;
	run(1000);
	channels[1].stalled = true;
	run(10000);
	assert_in_range(idle_packets, 0, WEIR_SHARE_SILENCE_NS / PACKET_NS);
	channels[1].stalled = false;
	run(200);
	expect_sent(0, 100);
}

static void a_short_stall_is_made_up_for(void **state)
{
	channels[0].members = channels[1].members = 1;
	run(1000);
	channels[1].stalled = true;
	run(300);
	channels[1].stalled = false;
	run(1000);
	expect_sent(1, 645);
}

static void newcomers_on_every_channel_count_only_once(void **state)
{
	channels[0].members = 1;
	for (unsigned i = 0; i < CHANNELS; i++)
		channels[i].newcomers = 0.3;
	run(13000);
	expect_sent(0, 11000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(channels_send_in_proportion_to_their_members, start),
		cmocka_unit_test_setup(an_idle_channel_takes_nothing_and_saves_nothing_up, start),
		cmocka_unit_test_setup(a_stalled_channel_holds_up_nobody_and_is_owed_nothing,
				       start),
		cmocka_unit_test_setup(a_short_stall_is_made_up_for, start),
		cmocka_unit_test_setup(newcomers_on_every_channel_count_only_once, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
