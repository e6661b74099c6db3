/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random calls on a shaper with random options. Whatever they are, every packet comes out once and
 * in its key's order, the counts add up, and in the end every record is free again.
 */
#include "core/base/rng.h"
#include "core/shaper/state.h"
#include "tests/unit/unit.h"

#include <string.h>

#define IDS 12
#define KEYS 300
#define PKTS 20000

static struct bench {
	struct weir_shaper *shaper;
	struct weir_shaper_params params;
	struct weir_rng rng;
	uint64_t now_ns;
	uint32_t parents[IDS]; /* NONE: not defined */
	bool blocked[KEYS];
	struct packet {
		unsigned key;
		bool out;
	} pkts[PKTS], *last_sent[KEYS];
	unsigned n_in, n_out, n_sent, n_dropped;
	struct weir_class_counts of_deleted;
} b;

static unsigned pick(unsigned n)
{
	return weir_rng_below(&b.rng, n);
}

static struct weir_key_digest digest_of(unsigned key)
{
	return (struct weir_key_digest){ { key }, weir_rng_u64(&(struct weir_rng){ key }) };
}

static void comes_out(struct packet *pkt)
{
	assert_false(pkt->out);
	pkt->out = true;
	b.n_out++;
}

static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
	for (unsigned i = 0; i < n; i++)
		comes_out(pkts[i]);
	b.n_dropped += n;
}

static uint64_t group_of(void *ctx, void *pkt)
{
	return digest_of(((struct packet *)pkt)->key % 23).hash;
}

static bool mark(void *ctx, void *pkt)
{
	return pick(2);
}

static bool is_blocked(void *ctx, void *pkt)
{
	return b.blocked[((struct packet *)pkt)->key];
}

static const struct weir_reliever_hooks hooks = { NULL, on_drop, group_of, mark, is_blocked };

static void arrive(void)
{
	struct weir_reliever_item items[WEIR_BURST_MAX];
	struct weir_key_digest keys[WEIR_BURST_MAX];
	uint32_t classes[WEIR_BURST_MAX];
	const unsigned n = 1 + pick(pick(2) ? 4 : WEIR_BURST_MAX);
	const uint64_t marked = weir_rng_u64(&b.rng), rationed = pick(8) ? 0 : weir_rng_u64(&b.rng);

	for (unsigned i = 0; i < n; i++) {
		struct packet *pkt = &b.pkts[b.n_in++];

		pkt->key = pick(1 + pick(KEYS));
		items[i] = weir_reliever_item_of(pkt, b.now_ns, 60 + pick(3000));
		keys[i] = digest_of(pkt->key);
		classes[i] = !b.params.classes
				     ? WEIR_CLASS_ROOT
				     : WEIR_CLASS_OTHER +
					       (pkt->key + !pick(20)) % (IDS - WEIR_CLASS_OTHER);
	}
	weir_shaper_enqueue(
		b.shaper,
		&(struct weir_shaper_arrivals){ n, items, keys, classes, NULL, marked, rationed },
		b.now_ns);
	assert_in_range(weir_shaper_held(b.shaper), 0, b.params.queues.budget);
}

static void depart(unsigned most)
{
	struct packet *pkts[WEIR_BURST_MAX];
	const unsigned n = (pick(8) ? weir_shaper_dequeue : weir_shaper_dequeue_new)(
		b.shaper, b.now_ns, (void **)pkts, most);

	for (unsigned i = 0; i < n; i++) {
		assert_false(b.blocked[pkts[i]->key]);
		assert_true(!b.last_sent[pkts[i]->key] || pkts[i] > b.last_sent[pkts[i]->key]);
		comes_out(b.last_sent[pkts[i]->key] = pkts[i]);
	}
	b.n_sent += n;
}

static struct weir_rate random_rate(void)
{
	return (struct weir_rate){ pick(2) ? 0 : 1000000ULL << pick(8) };
}

static void change_class(void)
{
	const uint32_t id = WEIR_CLASS_FIRST + pick(IDS - WEIR_CLASS_FIRST), parent = pick(id);
	bool is_leaf = b.parents[id];

	for (unsigned other = 0; other < IDS; other++)
		is_leaf &= b.parents[other] != id;
	if (is_leaf && !pick(3)) {
		while (!weir_shaper_undefine(b.shaper, id, &b.of_deleted, b.now_ns))
			depart(1);
		b.parents[id] = NONE;
		return;
	}
	b.parents[id] = b.parents[parent] ? parent : WEIR_CLASS_ROOT;
	weir_shaper_define(b.shaper, id,
			   &(struct weir_class_plan){ b.parents[id], 1 + pick(5), random_rate(),
						      random_rate() },
			   b.now_ns);
}

static void set_blocked(unsigned key, bool blocked)
{
	const struct weir_key_digest digest = digest_of(key);

	b.blocked[key] = blocked;
	if (!blocked)
		weir_shaper_resume(b.shaper, &digest);
}

static bool take_some(void *n_counted, void *pkt)
{
	if (pick(3))
		return false;
	comes_out(pkt);
	++*(unsigned *)n_counted;
	return true;
}

static void set_limits(void)
{
	weir_shaper_set_limits(b.shaper, &(struct weir_shaper_limits){
						 1 + pick(100), pick(2) * 50 * WEIR_NS_PER_MS,
						 1 + pick(WEIR_PPM) });
}

static void do_upkeep(void)
{
	switch (pick(5)) {
	case 0:
		weir_shaper_extract(b.shaper, take_some, &(unsigned){ 0 });
		break;
	case 1:
		weir_shaper_sift(b.shaper, take_some, &b.n_dropped);
		break;
	case 2:
		set_limits();
		break;
	case 3:
		weir_shaper_set_hooks(b.shaper, &hooks);
		break;
	default:
		weir_shaper_expire(b.shaper, b.now_ns);
		weir_shaper_catch_up(b.shaper);
	}
}

static void drain(void)
{
	for (unsigned key = 0; key < KEYS; key++)
		set_blocked(key, false);
	for (unsigned calls = 0; weir_shaper_held(b.shaper) || b.shaper->n_empty; calls++) {
		assert_in_range(calls, 0, 10 * PKTS);
		depart(WEIR_BURST_MAX);
		if (weir_shaper_next_ns(b.shaper) != WEIR_NEVER)
			b.now_ns = WEIR_MAX(b.now_ns, weir_shaper_next_ns(b.shaper));
	}
}

static void assert_all_is_free(void)
{
	const struct weir_shaper *s = b.shaper;
	struct weir_class_counts counts = b.of_deleted;
	unsigned n_keys = 1, n_groups = 1;

	for (uint32_t id = s->free_keys; id != NONE; id = s->keys[id].member.turn.links.next)
		n_keys++;
	for (uint32_t id = s->free_groups; id != NONE; id = s->groups[id].member.turn.links.next)
		n_groups++;
	assert_int_equal(n_keys, s->n_records);
	assert_int_equal(n_groups, b.params.queues.fair ? s->n_records : 1);
	assert_int_equal(weir_shaper_contenders(s) + weir_shaper_held_bytes(s), 0);
	for (uint32_t id = WEIR_CLASS_ROOT; id < IDS; id++)
		weir_shaper_read(s, id, b.now_ns, &counts, NULL);
	assert_int_equal(counts.sent_pkts, b.n_sent);
	assert_int_equal(counts.dropped_pkts, b.n_dropped);
}

static void run_seed(uint64_t seed)
{
	memset(&b, 0, sizeof(b));
	b.rng.state = seed;
	b.now_ns = 1000 * WEIR_NS_PER_S;
	b.params = (struct weir_shaper_params){
		{ .budget = 1 + pick(1 << pick(12)),
		  .newcomers_ppm = (seed & 1) * WEIR_PPM / 4,
		  .fair = seed & 2,
		  .codel = seed & 4 },
		.classes = seed & 8,
		.priority = seed & 16,
	};
	b.shaper = weir_shaper_create(&b.params, &hooks);
	set_limits();
	while (b.n_in + WEIR_BURST_MAX <= PKTS) {
		b.now_ns += pick(1 << pick(26));
		arrive();
		for (unsigned left = pick(4); left; left--)
			depart(1 + pick(16));
		if (b.params.classes && !pick(4))
			change_class();
		set_blocked(pick(20), !pick(4));
		if (!pick(4))
			do_upkeep();
		assert_int_equal(weir_shaper_held(b.shaper), b.n_in - b.n_out);
	}
	drain();
	assert_int_equal(b.n_out, b.n_in);
	assert_all_is_free();
	weir_shaper_destroy(b.shaper);
}

static void random_calls_lose_no_packet_and_no_record(void **state)
{
	for (uint64_t seed = 0; seed < 256; seed++)
		run_seed(seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		random_calls_lose_no_packet_and_no_record) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
