/* SPDX-License-Identifier: BSD-3-Clause */
/* The reliever's promises, one by one. test_reliever_model.c checks how they combine. */
#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

#include "core/base/rng.h"
#include "core/reliever/state.h"
#include "core/reliever/verdict.h"

#define MS WEIR_NS_PER_MS
#define COUNTED_KEYS 8 /* higher keys are counted together, as key 0 */

/* A packet is its key, its group and a serial number, packed into the pointer. */
union packet {
	void *pointer;
	struct {
		uint32_t key;
		uint16_t group, serial;
	};
};

static struct bench {
	struct weir_reliever *reliever;
	uint64_t now_ns;
	uint16_t serial;
	uint32_t bytes;
	uint64_t hash_mask;
	uint32_t blocked_key;
	bool has_ecn;
	unsigned marks;
	unsigned drops[WEIR_DROP_COUNT], lost[COUNTED_KEYS], sent[COUNTED_KEYS];
} b;

static union packet unpack(void *pointer)
{
	return (union packet){ pointer };
}

static unsigned counter_of(void *pointer)
{
	return unpack(pointer).key < COUNTED_KEYS ? unpack(pointer).key : 0;
}

static uint64_t mix(uint64_t value)
{
	return weir_rng_u64(&(struct weir_rng){ value });
}

static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
	assert_in_range(n, 1, WEIR_BURST_MAX);
	b.drops[reason] += n;
	for (unsigned i = 0; i < n; i++)
		b.lost[counter_of(pkts[i])]++;
}

static uint64_t on_group(void *ctx, void *pkt)
{
	return mix(unpack(pkt).group) & b.hash_mask;
}

static bool on_mark(void *ctx, void *pkt)
{
	b.marks += b.has_ecn;
	return b.has_ecn;
}

static bool on_blocked(void *ctx, void *pkt)
{
	return unpack(pkt).key == b.blocked_key;
}

static int stop(void **state)
{
	weir_reliever_destroy(b.reliever);
	b.reliever = NULL;
	return 0;
}

static void start_with(struct weir_reliever_params params)
{
	stop(NULL);
	b = (struct bench){ .now_ns = 5 * WEIR_NS_PER_S, .bytes = 1514, .hash_mask = UINT64_MAX };
	b.reliever = weir_reliever_create(
		&params,
		&(struct weir_reliever_hooks){ NULL, on_drop, on_group, on_mark, on_blocked });
	assert_non_null(b.reliever);
}
#define start(...) start_with((struct weir_reliever_params){ __VA_ARGS__ })

static struct weir_key_digest key_of(uint32_t key)
{
	return (struct weir_key_digest){ { 0, key }, mix(key) & b.hash_mask };
}

static struct weir_reliever_item item_of(uint32_t key, uint16_t group)
{
	const union packet packet = { .key = key, .group = group, .serial = ++b.serial };

	return weir_reliever_item_of(packet.pointer, b.now_ns, b.bytes);
}

static void offer(uint32_t key, uint16_t group, unsigned n)
{
	const struct weir_key_digest value = key_of(key);

	while (n--) {
		const struct weir_reliever_item item = item_of(key, group);

		weir_reliever_enqueue(b.reliever, &item, &value, 1, b.now_ns);
	}
}

/* The serial number of the next packet, or 0. */
static unsigned next(void)
{
	void *pkt;

	if (!weir_reliever_dequeue(b.reliever, b.now_ns, &pkt, 1))
		return 0;
	b.sent[counter_of(pkt)]++;
	return unpack(pkt).serial;
}

static void serve(unsigned n)
{
	while (n--)
		assert_int_not_equal(next(), 0);
}

static void expect_rest(const unsigned *serials)
{
	do
		assert_int_equal(next(), *serials);
	while (*serials++);
}
#define expect(...) expect_rest((const unsigned[]){ __VA_ARGS__, 0 })

static void the_newest_packets_of_a_key_are_kept(void **state)
{
	start(.count = 3, .budget = 100);
	offer(1, 0, 8);
	expect(6, 7, 8);
	assert_int_equal(b.drops[WEIR_DROP_RELIEVED], 5);
	assert_int_equal(weir_reliever_keys(b.reliever), 0);
}

static void offer_rationed(uint32_t key, uint16_t group)
{
	const struct weir_key_digest value = key_of(key);
	const struct weir_reliever_item item = item_of(key, group);

	weir_reliever_enqueue_rationed(b.reliever, &item, &value, 1, 1, b.now_ns);
}

static void rationed_keys_share_one_turn_and_are_no_newcomers(void **state)
{
	start(.count = 100, .budget = 1000, .fair = true, .key_implies_group = true,
	      .newcomers_ppm = 250000);
	for (uint32_t key = 100; key < 300; key++)
		offer_rationed(key, key);
	assert_int_equal(weir_reliever_contenders(b.reliever), 1);
	offer(1, 1, 50);
	serve(100);
	assert_int_equal(b.sent[1], 50);
}

static void without_groups_a_rationed_key_goes_last(void **state)
{
	start(.count = 100, .budget = 1000);
	offer_rationed(1, 0);
	offer(2, 0, 1);
	expect(2, 1);
}

static void a_key_leaves_the_rationed_group_once_it_has_no_state(void **state)
{
	start(.count = 100, .budget = 1000, .fair = true, .key_implies_group = true);
	offer_rationed(1, 1);
	offer(1, 1, 1);
	expect(1, 2);
	offer_rationed(2, 2);
	offer_rationed(3, 3);
	offer(1, 1, 1);
	expect(3, 5, 4);
}

static bool take_if_odd(void *ctx, void *pkt)
{
	return unpack(pkt).serial % 2;
}

static void sifting_takes_packets_from_anywhere_in_a_queue(void **state)
{
	start(.count = 100, .budget = 100, .newcomers_ppm = 250000);
	offer(1, 0, 7);
	offer(2, 0, 1);
	offer(3, 0, 1);
	while (!weir_reliever_sift(b.reliever, take_if_odd, NULL))
		;
	offer(1, 0, 1);
	assert_int_equal(weir_reliever_held_bytes(b.reliever), 5 * 1514);
	expect(8, 2, 4, 6, 10);
}

static void keys_share_bytes_not_packets(void **state)
{
	start(.count = 2000, .budget = 4000);
	offer(1, 0, 200);
	b.bytes = 1514 / 2;
	offer(2, 0, 200);
	serve(150);
	assert_int_equal(b.sent[1], 50);
	assert_int_equal(b.sent[2], 100);
}

static void a_new_key_goes_first_but_only_once_a_round(void **state)
{
	start(.count = 10, .budget = 100);
	b.bytes = 1000;
	offer(1, 0, 10);
	serve(3);
	b.bytes = 1514;
	offer(2, 0, 1);
	assert_int_equal(next(), 11);
	offer(2, 0, 1);
	assert_int_equal(next(), 4);
}

static void asked_for_new_members_it_sends_one_turn_of_each_and_no_more(void **state)
{
	void *pkts[WEIR_BURST_MAX];

	start(.count = 10, .budget = 100, .fair = true, .newcomers_ppm = 250000);
	offer(1, 1, 10);
	serve(2);
	offer(2, 2, 5);
	offer(3, 3, 1);
	assert_int_equal(weir_reliever_dequeue_new(b.reliever, b.now_ns, pkts, WEIR_BURST_MAX), 1);
	assert_int_equal(unpack(pkts[0]).key, 2);
	assert_int_equal(weir_reliever_dequeue_new(b.reliever, b.now_ns, pkts, WEIR_BURST_MAX), 0);
	serve(13);
}

static void an_absurd_length_costs_a_bounded_number_of_turns(void **state)
{
	start(.count = 1000, .budget = 2000);
	b.bytes = UINT32_MAX;
	offer(1, 0, 3);
	b.bytes = 1514;
	offer(2, 0, 1000);
	serve(60);
	assert_int_equal(b.sent[1], 2);
}

static void over_budget_the_longest_queue_loses_its_oldest(void **state)
{
	start(.count = 10, .budget = 5);
	offer(1, 0, 4);
	offer(2, 0, 2);
	offer(3, 0, 1);
	expect(3, 5, 7, 4, 6);
	assert_int_equal(b.drops[WEIR_DROP_BUDGET], 2);
}

static void with_more_keys_than_budget_the_newest_stay(void **state)
{
	for (int fair = 0; fair <= 1; fair++) {
		start(.count = 1, .budget = 3, .fair = fair);
		for (uint32_t key = 1; key <= 1000; key++)
			offer(key, key, 1);
		assert_int_equal(weir_reliever_keys(b.reliever), 3);
		expect(998, 999, 1000);
	}
}

static void packets_past_max_age_never_leave(void **state)
{
	start(.count = 10, .budget = 10, .max_age_ns = MS);
	offer(1, 0, 2);
	b.now_ns++;
	offer(1, 0, 2);
	b.now_ns += MS;
	assert_int_equal(next(), 3);
	b.now_ns -= 2 * MS; /* a clock that is behind the arrival's */
	expect(4);
	assert_int_equal(b.drops[WEIR_DROP_EXPIRED], 2);
}

static void the_sweep_frees_old_packets_with_no_dequeue(void **state)
{
	start(.count = 1000, .budget = 1000, .max_age_ns = 50 * MS);
	for (uint32_t key = 1; key <= 1000; key++)
		offer(key, 0, 1);
	offer(1, 0, 200);
	for (int ms = 1; ms <= 70; ms++) {
		b.now_ns += MS;
		weir_reliever_expire(b.reliever, b.now_ns);
		if (ms == 50)
			assert_int_equal(weir_reliever_held(b.reliever), 1000);
	}
	assert_int_equal(b.drops[WEIR_DROP_EXPIRED], 1000);
}

static void only_a_blocked_key_waits(void **state)
{
	const struct weir_key_digest key =
		(start(.count = 10, .budget = 10, .fair = true), key_of(1));

	b.blocked_key = 1;
	offer(1, 0, 2);
	offer(2, 0, 2);
	expect(3, 4);
	b.blocked_key = 0;
	assert_int_equal(next(), 0);
	weir_reliever_resume(b.reliever, &key);
	expect(1, 2);
}

static void groups_share_output_and_budget_before_keys_do(void **state)
{
	start(.count = 1000, .budget = 200, .fair = true);
	for (uint32_t i = 0; i < 1000; i++) {
		offer(100 + i % 50, 1, 1);
		offer(1, 2, 1);
	}
	assert_in_range(b.lost[1], 899, 901);
	serve(100);
	assert_int_equal(b.sent[1], 50);
}

static void among_thousands_of_groups_one_with_many_keys_gets_one_share(void **state)
{
	start(.count = 1024, .budget = 8192, .fair = true);
	for (uint32_t source = 0; source < 3500; source++)
		offer(100 + source, 100 + source, 2);
	for (uint32_t flow = 0; flow < 200; flow++)
		offer(10000 + flow, 1, 2);
	for (unsigned round = 1; round <= 2; round++) {
		for (unsigned source = 0; source < 3500; source++)
			assert_int_equal(next(), 2 * source + round);
		assert_true(next() > 7000);
	}
}

static void a_key_that_comes_back_joins_the_group_of_its_new_packet(void **state)
{
	start(.count = 100, .budget = 100, .fair = true);
	offer(1, 1, 1);
	expect(1);
	offer(2, 2, 20);
	offer(3, 3, 20);
	offer(1, 3, 20);
	serve(20);
	assert_int_equal(b.sent[2], 10);
}

/* Feeds one key a packet every millisecond behind a standing queue, up to its next signal. */
static unsigned ms_to_next_signal(void)
{
	const unsigned signals = b.marks + b.drops[WEIR_DROP_CODEL];
	unsigned ms = 0;

	while (ms < 1000 && b.marks + b.drops[WEIR_DROP_CODEL] == signals) {
		b.now_ns += MS;
		offer(1, 0, 1);
		serve(1);
		ms++;
	}
	return ms;
}

static void codel_signals_at_the_times_of_its_control_law(void **state)
{
	for (int has_ecn = 0; has_ecn <= 1; has_ecn++) {
		double due_ms = 105, elapsed_ms = 0;

		start(.count = 100, .budget = 100, .codel = true);
		b.has_ecn = has_ecn;
		offer(1, 0, 50);
		for (int count = 1; count <= 20; count++) {
			elapsed_ms += ms_to_next_signal();
			assert_true(fabs(elapsed_ms - due_ms) <= 1);
			due_ms += 100 / sqrt(count);
		}
		assert_int_equal(b.marks, has_ecn ? 20 : 0);
		assert_int_equal(b.drops[WEIR_DROP_CODEL], has_ecn ? 0 : 20);
	}
}

static void a_sender_that_ignores_marks_is_dropped_from(void **state)
{
	start(.count = 10000, .budget = 10000, .codel = true);
	b.has_ecn = true;
	for (int ms = 0; ms < 40000; ms += 10) {
		b.now_ns += 10 * MS;
		offer(1, 0, 1 + (ms % 50 == 0));
		serve(1);
		assert_in_range(weir_reliever_held(b.reliever), 0, 49);
	}
	assert_true(b.marks > 0);
}

static void codel_leaves_a_short_queue_alone(void **state)
{
	start(.count = 100, .budget = 100, .codel = true);
	offer(1, 0, 4);
	assert_int_equal(ms_to_next_signal(), 1000);
}

static void codel_never_drops_the_only_packet_of_a_key(void **state)
{
	start(.count = 100, .budget = 100, .codel = true);
	offer(1, 0, 50);
	ms_to_next_signal();
	b.now_ns += 60 * WEIR_NS_PER_S;
	expect(b.serial);
}

static void newcomers_get_their_share_and_what_is_left_idle(void **state)
{
	start(.count = 1000, .budget = 1000, .newcomers_ppm = 250000);
	offer(1, 0, 300);
	for (uint32_t key = 100; key < 400; key++)
		offer(key, 0, 1);
	serve(400);
	assert_int_equal(b.sent[0], 100);
	serve(200);
}

static void newcomers_keep_their_share_of_the_budget(void **state)
{
	start(.count = 1000, .budget = 100, .newcomers_ppm = 250000);
	offer(1, 0, 500);
	for (uint32_t key = 100; key < 600; key++)
		offer(key, 0, 1);
	serve(100);
	assert_int_equal(b.sent[0], 25);
	assert_int_equal(b.sent[1], 75);
}

/* Floods with one-shot keys, then says whether a packet of key 1 overtakes them. */
static bool is_known_after(uint64_t idle_ns, uint32_t flood)
{
	start(.count = 10, .budget = 100, .newcomers_ppm = 250000);
	offer(1, 0, 1);
	expect(1);
	offer(1, 0, 1);
	expect(2);
	b.now_ns += idle_ns;
	for (uint32_t key = 100; key < 100 + flood; key++)
		offer(key, 0, 1);
	offer(1, 0, 1);
	for (int i = 0; i < 20; i++)
		next();
	return b.sent[1] == 3;
}

static void a_key_stays_known_for_a_second_whatever_the_flood(void **state)
{
	assert_true(is_known_after(1000 * MS, 200000));
	assert_false(is_known_after(1250 * MS, 100));
}

static void keys_that_take_turns_in_one_bucket_become_known(void **state)
{
	start(.count = 10, .budget = 100, .newcomers_ppm = 250000);
	b.hash_mask = 0xfffffffc;
	for (uint32_t key = 1; key <= 2; key++) {
		offer(key, 0, 1);
		serve(1);
	}
	b.hash_mask = UINT64_MAX;
	for (uint32_t key = 100; key < 150; key++)
		offer(key, 0, 1);
	b.hash_mask = 0xfffffffc;
	offer(1, 0, 1);
	offer(2, 0, 1);
	for (int i = 0; i < 10; i++)
		next();
	assert_int_equal(b.sent[1] + b.sent[2], 4);
}

static void colliding_hashes_cost_packets_but_never_mix_keys_up(void **state)
{
	start(.count = 2, .budget = 4096);
	b.hash_mask = 0;
	for (uint32_t key = 100; key < 1100; key++) {
		offer(key, 0, 2);
		if (key % 2)
			serve(2);
	}
	assert_in_range(weir_reliever_keys(b.reliever), 1, WEIR_INDEX_WAYS * WEIR_INDEX_MAX_PROBES);
	assert_int_equal(b.drops[WEIR_DROP_RELIEVED], 0);
	serve(weir_reliever_held(b.reliever));
	assert_int_equal(b.sent[0] + b.drops[WEIR_DROP_BUDGET], 2000);
}

static void a_full_table_loses_no_key_to_collisions(void **state)
{
	for (uint32_t budget = 16; budget <= 2048; budget *= 2) {
		start(.count = 1, .budget = budget);
		for (uint32_t key = 1; key <= 30000; key++) {
			offer(key, 0, 1);
			assert_int_equal(weir_reliever_held(b.reliever), WEIR_MIN(key, budget));
		}
		for (uint32_t key = 30000; key > 30000 - budget; key--)
			offer(key, 0, 1);
		assert_int_equal(b.drops[WEIR_DROP_RELIEVED], budget);
	}
}

static void a_reliever_takes_at_most_128_bytes_a_packet_or_160_with_every_option(void **state)
{
	start(.count = 8, .budget = 8192);
	assert_in_range(weir_reliever_memory_bytes(b.reliever), 8192 * sizeof(void *), 8192 * 128);
	start(.count = 8, .budget = 8192, .fair = true, .codel = true, .newcomers_ppm = 250000);
	assert_in_range(weir_reliever_memory_bytes(b.reliever), 8192 * sizeof(void *), 8192 * 160);
}

static void vector_and_portable_tag_searches_agree(void **state)
{
	struct weir_rng rng = { 1 };

	for (int round = 0; round < 1000; round++) {
		struct weir_index_bucket bucket = { .passed = weir_rng_below(&rng, 4) * 85 };
		const uint8_t tag = weir_rng_below(&rng, 4) * 85;

		for (int way = 0; way < WEIR_INDEX_WAYS; way++)
			bucket.tags[way] = weir_rng_below(&rng, 4) * 85;
		assert_int_equal(weir_index_ways(&bucket, tag),
				 weir_index_ways_portable(&bucket, tag));
	}
}

static void other_vector_searches_agree_with_their_portable_twins(void **state)
{
	struct weir_rng rng = { 1 };

	for (int round = 0; round < 10000; round++) {
		const uint32_t near = weir_rng_below(&rng, 4) << 30;
		uint32_t row[LENGTHS_ROW];
		uint8_t verdicts[WEIR_BURST_MAX];
		struct recent_bucket bucket;

		for (size_t i = 0; i < LENGTHS_ROW; i++)
			row[i] = near + weir_rng_below(&rng, 80) - 40;
		for (size_t i = 0; i < WEIR_BURST_MAX; i++)
			verdicts[i] = weir_rng_below(&rng, VERDICTS);
		memcpy(&bucket, row, sizeof(bucket));
		assert_int_equal(row_equals(row, near), row_equals_portable(row, near));
		assert_int_equal(recent_holds(&bucket, near), recent_holds_portable(&bucket, near));
		assert_int_equal(weir_lanes_with(verdicts, GROWS),
				 weir_lanes_with_portable(verdicts, GROWS));
	}
}

static void a_round_of_long_packets_is_spread_over_calls(void **state)
{
	enum {
		N_KEYS = 4000
	};
	unsigned sent = 0, empty_calls = 0;
	void *pkt;

	start(.count = 2, .budget = 2 * N_KEYS);
	b.bytes = 9000;
	for (unsigned key = 1; key <= N_KEYS; key++)
		offer(key, 0, 2);
	while (weir_reliever_held(b.reliever)) {
		const unsigned n = weir_reliever_dequeue(b.reliever, b.now_ns, &pkt, 1);

		assert_true(n || weir_reliever_cut_short(b.reliever));
		sent += n;
		empty_calls += !n;
	}
	assert_int_equal(sent, 2 * N_KEYS);
	/* Every key needs five more quanta before its second packet. */
	assert_true(empty_calls >= 4 * N_KEYS / (WEIR_RELIEVER_STEPS + 5));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_packets_of_a_key_are_kept),
		cmocka_unit_test(rationed_keys_share_one_turn_and_are_no_newcomers),
		cmocka_unit_test(without_groups_a_rationed_key_goes_last),
		cmocka_unit_test(a_key_leaves_the_rationed_group_once_it_has_no_state),
		cmocka_unit_test(sifting_takes_packets_from_anywhere_in_a_queue),
		cmocka_unit_test(keys_share_bytes_not_packets),
		cmocka_unit_test(a_new_key_goes_first_but_only_once_a_round),
		cmocka_unit_test(asked_for_new_members_it_sends_one_turn_of_each_and_no_more),
		cmocka_unit_test(an_absurd_length_costs_a_bounded_number_of_turns),
		cmocka_unit_test(over_budget_the_longest_queue_loses_its_oldest),
		cmocka_unit_test(with_more_keys_than_budget_the_newest_stay),
		cmocka_unit_test(packets_past_max_age_never_leave),
		cmocka_unit_test(the_sweep_frees_old_packets_with_no_dequeue),
		cmocka_unit_test(only_a_blocked_key_waits),
		cmocka_unit_test(groups_share_output_and_budget_before_keys_do),
		cmocka_unit_test(among_thousands_of_groups_one_with_many_keys_gets_one_share),
		cmocka_unit_test(a_key_that_comes_back_joins_the_group_of_its_new_packet),
		cmocka_unit_test(codel_signals_at_the_times_of_its_control_law),
		cmocka_unit_test(a_sender_that_ignores_marks_is_dropped_from),
		cmocka_unit_test(codel_leaves_a_short_queue_alone),
		cmocka_unit_test(codel_never_drops_the_only_packet_of_a_key),
		cmocka_unit_test(newcomers_get_their_share_and_what_is_left_idle),
		cmocka_unit_test(newcomers_keep_their_share_of_the_budget),
		cmocka_unit_test(a_key_stays_known_for_a_second_whatever_the_flood),
		cmocka_unit_test(keys_that_take_turns_in_one_bucket_become_known),
		cmocka_unit_test(colliding_hashes_cost_packets_but_never_mix_keys_up),
		cmocka_unit_test(a_full_table_loses_no_key_to_collisions),
		cmocka_unit_test(
			a_reliever_takes_at_most_128_bytes_a_packet_or_160_with_every_option),
		cmocka_unit_test(a_round_of_long_packets_is_spread_over_calls),
		cmocka_unit_test(vector_and_portable_tag_searches_agree),
		cmocka_unit_test(other_vector_searches_agree_with_their_portable_twins),
	};

	return cmocka_run_group_tests(tests, NULL, stop);
}
