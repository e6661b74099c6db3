/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests/unit/bare_frames.h"
#include "tests/unit/frames.h"
#include "tests/unit/shedding.h"
#include "tests/unit/unit.h"

#include <math.h>

static const struct weir_key_spec connection = { .parts = WEIR_KEY_CONNECTION };

struct burst {
	struct frame store[WEIR_BURST_MAX];
	struct weir_frame frames[WEIR_BURST_MAX];
};

/* Frame i is hex with the number first + i written at offset. */
static const struct weir_frame *number_frames(struct burst *burst, const char *hex, unsigned offset,
					      unsigned first)
{
	burst->store[0] = frame_of(hex);
	for (unsigned i = 0; i < WEIR_BURST_MAX; i++) {
		struct frame *frame = &burst->store[i];

		*frame = burst->store[0];
		frame->data[offset] = (first + i) >> 8;
		frame->data[offset + 1] = first + i;
		burst->frames[i] = (struct weir_frame){ frame->data, frame->len };
	}
	return burst->frames;
}

static struct burst one, two;

static const struct weir_frame *plain_flows(unsigned first)
{
	return number_frames(&one, MACS "0800" IP4("11") UDP, WEIR_PLAIN4_PORTS, first);
}

static struct weir_shedder shedder_of(const struct weir_key_spec *by, uint64_t salt, uint64_t seed)
{
	struct weir_shedder shedder;

	weir_shedder_init(&shedder, by, salt, WEIR_LINK_ETHERNET, seed);
	return shedder;
}

static void assert_within_4_sigma(unsigned count, unsigned trials, double chance)
{
	if (fabs(count - trials * chance) > 4 * sqrt(trials * chance * (1 - chance)))
		fail_msg("%u of %u at a chance of %g", count, trials, chance);
}

static void random_shedding_lands_within_4_sigma(void **state)
{
	const int32_t fractions[] = { 500, 10000, 300000, 500000, 999000 };
	const unsigned sizes[] = { 1, 25, 64 };
	const struct weir_frame *frames = plain_flows(0);

	for (size_t i = 0; i < WEIR_LENGTH(fractions) * WEIR_LENGTH(sizes); i++) {
		struct weir_shedder shedder = shedder_of(NULL, 0, i);
		const unsigned n = sizes[i % 3];
		const int32_t ppm = fractions[i / 3];
		unsigned total = 0, dropped = 0;

		for (; total < 100000; total += n)
			dropped += __builtin_popcountll(shed_frames(&shedder, frames, n, ppm));
		assert_within_4_sigma(dropped, total, ppm / 1e6);
	}
}

static void draws_are_independent_and_follow_the_seed(void **state)
{
	struct weir_shedder a = shedder_of(NULL, 0, 1), same = a, b = shedder_of(NULL, 0, 2);
	const struct weir_frame *frames = plain_flows(0);
	unsigned neighbours = 0, in_a_row = 0, across_seeds = 0, at[WEIR_BURST_MAX] = { 0 };
	uint64_t last = 0;

	for (int round = 0; round < 4000; round++) {
		const uint64_t drops = shed_frames(&a, frames, 64, 300000);

		assert_int_equal(drops, shed_frames(&same, frames, 64, 300000));
		neighbours += __builtin_popcountll(drops & drops >> 1 & 0x5555555555555555);
		in_a_row += round % 2 ? __builtin_popcountll(drops & last) : 0;
		across_seeds += __builtin_popcountll(drops & shed_frames(&b, frames, 64, 300000));
		for (int i = 0; i < 64; i++)
			at[i] += drops >> i & 1;
		last = drops;
	}
	assert_within_4_sigma(neighbours, 4000 * 32, 0.09);
	assert_within_4_sigma(in_a_row, 2000 * 64, 0.09);
	assert_within_4_sigma(across_seeds, 4000 * 64, 0.09);
	for (int i = 0; i < 64; i++)
		assert_within_4_sigma(at[i], 4000, 0.3);
}

static void none_and_all_are_exact_and_draw_nothing(void **state)
{
	const struct weir_frame *frames = plain_flows(0);

	for (int by_key = 0; by_key < 2; by_key++) {
		struct weir_shedder shedder = shedder_of(by_key ? &connection : NULL, 0, 1);
		const uint64_t before = shedder.rng.state;

		assert_int_equal(shed_frames(&shedder, frames, 64, 0), 0);
		assert_int_equal(shed_frames(&shedder, frames, 64, INT32_MIN), 0);
		assert_int_equal(shed_frames(&shedder, frames, 64, WEIR_PPM), ~0ULL);
		assert_int_equal(shed_frames(&shedder, frames, 5, INT32_MAX), 0x1f);
		assert_int_equal(shed_frames(&shedder, frames, 0, 300000), 0);
		assert_int_equal(weir_shedder_draw(&shedder, 5, weir_shed_cutoff(INT32_MAX)), 0x1f);
		assert_int_equal(weir_shedder_draw(&shedder, 5, weir_shed_cutoff(-1)), 0);
		assert_int_equal(shedder.rng.state, before);
	}
	assert_int_equal(weir_shed_cutoff(WEIR_PPM), 1ULL << 32);
}

static void assert_fragments_agree(const char *first, const char *last, unsigned id_offset)
{
	struct weir_shedder a = shedder_of(NULL, 0, 1), b = shedder_of(NULL, 0, 2);
	unsigned dropped = 0;

	for (unsigned id = 0; id < 6400; id += 64) {
		const uint64_t drops =
			shed_frames(&a, number_frames(&one, first, id_offset, id), 64, 300000);

		assert_int_equal(drops, shed_frames(&b, number_frames(&two, last, id_offset, id),
						    64, 300000));
		dropped += __builtin_popcountll(drops);
	}
	assert_within_4_sigma(dropped, 6400, 0.3);
}

static void the_fragments_of_a_datagram_share_a_verdict(void **state)
{
	assert_fragments_agree(MACS "0800 45000000 00002000 40110000" ADDRS4 UDP,
			       MACS "0800 45000000 000000b9 40110000" ADDRS4 TCP, 18);
	assert_fragments_agree(MACS "86dd" IP6("2c") "1100 0001 00000000" UDP,
			       MACS "86dd" IP6("2c") "3b00 05a8 00000000" TCP, 60);
}

static void both_directions_and_all_machines_shed_the_same_connections(void **state)
{
	struct weir_shedder here = shedder_of(&connection, 7, 1),
			    there = shedder_of(&connection, 7, 2);
	const char *const reply = MACS "8100 0005 0800 45000000 00000000 40110000 0a000002 0a000001"
				       "0035 0000 00080000";
	unsigned dropped = 0;

	for (unsigned port = 0; port < 1 << 16; port += 64) {
		const uint64_t drops = shed_frames(&here, plain_flows(port), 64, 300000);

		assert_int_equal(drops, shed_frames(&there, number_frames(&two, reply, 40, port),
						    64, 300000));
		dropped += __builtin_popcountll(drops);
	}
	assert_within_4_sigma(dropped, 1 << 16, 0.3);
}

static void raising_the_fraction_never_readmits_a_key(void **state)
{
	struct weir_shedder shedder = shedder_of(&connection, 0, 1);
	const struct weir_frame *frames = plain_flows(0);
	uint64_t before = 0;

	for (int32_t ppm = 0; ppm <= WEIR_PPM; ppm += 250) {
		const uint64_t drops = shed_frames(&shedder, frames, 64, ppm);

		assert_int_equal(before & ~drops, 0);
		before = drops;
	}
}

static void salts_and_leases_choose_independently(void **state)
{
	struct weir_shedder a = shedder_of(&connection, 0, 1), b = shedder_of(&connection, 1, 1);
	unsigned both = 0, in_lease[256] = { 0 }, dropped_in_lease[256] = { 0 };

	for (unsigned port = 0; port < 1 << 16; port += 64) {
		const struct weir_frame *frames = plain_flows(port);
		const uint64_t drops = shed_frames(&a, frames, 64, 500000);

		both += __builtin_popcountll(drops & shed_frames(&b, frames, 64, 500000));
		for (int i = 0; i < 64; i++) {
			struct weir_key key;

			key_of_frame(&a.keyer, frames[i].data, frames[i].len, &key);
			in_lease[weir_key_lease(&key)]++;
			dropped_in_lease[weir_key_lease(&key)] += drops >> i & 1;
		}
	}
	assert_within_4_sigma(both, 1 << 16, 0.25);
	for (int lease = 0; lease < 256; lease++)
		assert_within_4_sigma(dropped_in_lease[lease], in_lease[lease], 0.5);
}

static void the_loop_for_plain_frames_gives_the_same_verdicts(void **state)
{
	const unsigned parts[] = { WEIR_KEY_FLOW, WEIR_KEY_CONNECTION, WEIR_KEY_SRC_PORT,
				   WEIR_KEY_CONNECTION | WEIR_KEY_VLAN };
	const struct weir_frame *frames = plain_flows(0);
	const uint8_t *data[WEIR_BURST_MAX];

	for (unsigned i = 0; i < WEIR_BURST_MAX; i++) {
		one.store[i].data[WEIR_PLAIN4_ADDRS + 3] =
			1 + i % 3; /* below, at and above the peer */
		data[i] = frames[i].data;
	}
	for (size_t i = 0; i < WEIR_LENGTH(parts); i++) {
		struct weir_shedder shedder = shedder_of(&(struct weir_key_spec){ parts[i] }, 0, 1);
		uint64_t judged = ~0ULL;
		const uint64_t drops = weir_shedder_drops_plain4(&shedder, data, WEIR_BURST_MAX,
								 weir_shed_cutoff(500000), &judged);

		assert_int_equal(drops,
				 shed_frames(&shedder, frames, WEIR_BURST_MAX, 500000) & judged);
		assert_true(drops && drops != judged);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_shedding_lands_within_4_sigma),
		cmocka_unit_test(draws_are_independent_and_follow_the_seed),
		cmocka_unit_test(none_and_all_are_exact_and_draw_nothing),
		cmocka_unit_test(the_fragments_of_a_datagram_share_a_verdict),
		cmocka_unit_test(both_directions_and_all_machines_shed_the_same_connections),
		cmocka_unit_test(raising_the_fraction_never_readmits_a_key),
		cmocka_unit_test(salts_and_leases_choose_independently),
		cmocka_unit_test(the_loop_for_plain_frames_gives_the_same_verdicts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
