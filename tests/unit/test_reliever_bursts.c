/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the reliever promises for bursts, with slack, and with many more keys than records.
 * The order of events within a burst is its own affair, so each burst is judged as a whole.
 */
#include "tests/unit/unit.h"

#include <string.h>

#include "core/base/rng.h"
#include "core/reliever/reliever.h"

enum {
	KEYS = 1500,
	STEPS = 400,
	SEEDS = 256,
};

/* A packet is its key and its number within that key, packed into the pointer. */
union packet {
	void *pointer;
	struct {
		uint32_t key, number;
	};
};

/* A key holds the packets from `gone` up to `arrived`. */
struct key {
	uint32_t gone, arrived;
	struct {
		uint32_t arrived, relieved, over_budget;
		uint32_t end; /* past the highest number dropped */
	} in_burst;
};

static struct {
	struct weir_reliever_params params;
	struct weir_reliever *reliever;
	struct weir_rng rng;
	uint32_t n_keys, n_groups;
	uint64_t now_ns;
	bool rations;
	struct key keys[KEYS];
} t;

static unsigned early_drops;

static uint64_t mix(uint64_t value)
{
	return weir_rng_u64(&(struct weir_rng){ value });
}

static uint32_t member_of(uint32_t key)
{
	return t.params.fair ? key % t.n_groups : key;
}

static uint32_t bytes_of(uint32_t key)
{
	return 60 + mix(key) % 1455;
}

static uint32_t held_by(const struct key *key)
{
	return key->arrived - key->gone;
}

static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
	for (unsigned i = 0; i < n; i++) {
		const union packet packet = { pkts[i] };
		struct key *key = &t.keys[packet.key];

		key->in_burst.relieved += reason == WEIR_DROP_RELIEVED;
		key->in_burst.over_budget += reason == WEIR_DROP_BUDGET;
		key->in_burst.end = WEIR_MAX(key->in_burst.end, packet.number + 1);
	}
}

static uint64_t on_group(void *ctx, void *pkt)
{
	return mix(member_of((union packet){ pkt }.key));
}

/* Each key has lost only its oldest packets, and to `count` only those beyond it. */
static void check_keys(void)
{
	for (struct key *key = t.keys; key < t.keys + t.n_keys; key++) {
		const uint32_t lost = key->in_burst.relieved + key->in_burst.over_budget;

		if (key->in_burst.relieved)
			assert_true(held_by(key) - key->in_burst.relieved >= t.params.count);
		key->gone += lost;
		if (lost)
			assert_int_equal(key->in_burst.end, key->gone);
		assert_true(held_by(key) <= t.params.count);
	}
}

/* Only the longest members have paid for the budget, and only from their longest queues. */
static void check_who_paid(void)
{
	static struct {
		uint32_t held, arrived, longest_queue;
	} members[KEYS];
	uint32_t longest = 0;

	memset(members, 0, sizeof(members));
	for (uint32_t id = 0; id < t.n_keys; id++) {
		const uint32_t member = member_of(id), held = held_by(&t.keys[id]);

		members[member].held += held;
		members[member].arrived += t.keys[id].in_burst.arrived;
		members[member].longest_queue = WEIR_MAX(members[member].longest_queue, held);
		longest = WEIR_MAX(longest, members[member].held);
	}
	for (uint32_t id = 0; id < t.n_keys; id++) {
		const uint32_t member = member_of(id);

		if (!t.keys[id].in_burst.over_budget)
			continue;
		assert_true(members[member].held + 1 >= longest);
		if (t.n_keys / t.n_groups < WEIR_RELIEVER_SEARCH_KEYS)
			assert_true(held_by(&t.keys[id]) + members[member].arrived + 1 >=
				    members[member].longest_queue);
	}
}

static void check_budget(void)
{
	uint32_t held = 0, over_budget = 0;
	uint64_t bytes = 0;

	for (const struct key *key = t.keys; key < t.keys + t.n_keys; key++) {
		held += held_by(key);
		bytes += (uint64_t)held_by(key) * bytes_of(key - t.keys);
		over_budget += key->in_burst.over_budget;
	}
	assert_int_equal(weir_reliever_held(t.reliever), held);
	assert_int_equal(weir_reliever_held_bytes(t.reliever), bytes);
	assert_in_range(held, over_budget ? t.params.budget - t.params.slack : 0, t.params.budget);
	early_drops += over_budget && held < t.params.budget;
}

static void offer_burst(void)
{
	const unsigned n = 1 + weir_rng_below(&t.rng, WEIR_BURST_MAX);
	struct weir_reliever_item items[WEIR_BURST_MAX];
	struct weir_key_digest digests[WEIR_BURST_MAX];

	for (uint32_t id = 0; id < t.n_keys; id++)
		memset(&t.keys[id].in_burst, 0, sizeof(t.keys[id].in_burst));
	for (unsigned i = 0; i < n; i++) {
		const uint32_t among = WEIR_MAX(t.n_keys >> weir_rng_below(&t.rng, 8), 1);
		const uint32_t id = weir_rng_below(&t.rng, among);
		const union packet packet = { .key = id, .number = t.keys[id].arrived++ };

		t.keys[id].in_burst.arrived++;
		items[i] = weir_reliever_item_of(packet.pointer, t.now_ns, bytes_of(id));
		digests[i] = (struct weir_key_digest){ { id, 1 }, mix(id) };
	}
	if (t.rations && n % 2)
		weir_reliever_enqueue_rationed(t.reliever, items, digests, n, weir_rng_u64(&t.rng),
					       t.now_ns);
	else
		weir_reliever_enqueue(t.reliever, items, digests, n, t.now_ns);
	check_keys();
	check_budget();
	if (!t.params.newcomers_ppm && !t.rations)
		check_who_paid();
}

static void serve(unsigned max)
{
	void *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_reliever_dequeue(t.reliever, t.now_ns, pkts, max);

	for (unsigned i = 0; i < n; i++) {
		const union packet packet = { pkts[i] };

		assert_int_equal(packet.number, t.keys[packet.key].gone++);
	}
	assert_true(n == max || !weir_reliever_held(t.reliever) ||
		    weir_reliever_cut_short(t.reliever));
}

static void run(uint64_t seed)
{
	memset(&t, 0, sizeof(t));
	t.rng = (struct weir_rng){ seed };
	t.n_keys = 1 + weir_rng_below(&t.rng, seed & 1 ? KEYS : 100);
	t.n_groups = 1 + weir_rng_below(&t.rng, 1 + weir_rng_below(&t.rng, t.n_keys));
	t.params.count = 1 + weir_rng_below(&t.rng, seed & 2 ? 8 : 1000);
	t.params.budget = 1 + weir_rng_below(&t.rng, 1 + weir_rng_below(&t.rng, 1000));
	t.params.slack = seed & 4 ? t.params.budget / 8 : 0;
	t.params.newcomers_ppm = seed & 8 ? 250000 : 0;
	t.params.fair = seed & 16;
	t.params.key_implies_group = seed & 32;
	t.rations = seed >= 192;
	t.reliever = weir_reliever_create(&t.params,
					  &(struct weir_reliever_hooks){ NULL, on_drop, on_group });

	const unsigned most_served = 1 + weir_rng_below(&t.rng, WEIR_BURST_MAX);

	for (unsigned step = 0; step < STEPS; step++) {
		t.now_ns += weir_rng_below(&t.rng, 40 * WEIR_NS_PER_MS);
		offer_burst();
		serve(weir_rng_below(&t.rng, most_served + 1));
	}
	for (unsigned step = 0; step < KEYS; step++)
		serve(WEIR_BURST_MAX);
	for (uint32_t id = 0; id < t.n_keys; id++)
		assert_int_equal(held_by(&t.keys[id]), 0);
	assert_int_equal(weir_reliever_keys(t.reliever), 0);
	assert_int_equal(weir_reliever_contenders(t.reliever), 0);
	weir_reliever_destroy(t.reliever);
}

static void bursts_keep_order_count_and_budget_and_the_longest_pay(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		run(seed);
	assert_true(early_drops > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bursts_keep_order_count_and_budget_and_the_longest_pay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
