/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reliever against a naive model, over seeded random operations. The model
 * keeps plain arrays and searches them. Where the rules allow a choice (which of
 * several longest queues loses, which keys a sweep reaches), it checks that the
 * reliever's choice is allowed and then follows it. Packets arrive one at a time;
 * test_reliever_bursts.c has bursts, slack and a shortage of records.
 */
#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

#include "core/base/rng.h"
#include "core/base/util.h"
#include "core/reliever/reliever.h"

enum {
	KEYS = 40,
	GROUPS = 5,
	MEMBERS = KEYS + GROUPS, /* groups are numbered after the keys */
	MAX_BUDGET = 150,
	STEPS = 1500,
	SEEDS = 384,
	TIME_UNIT_NS = 1024, /* CoDel's resolution */
	TICK_SHIFT = 27,     /* that of the memory of keys, which holds for eight ticks */
};
#define INTERVAL (100 * WEIR_NS_PER_MS / TIME_UNIT_NS)

struct packet {
	int key, group;
	uint32_t bytes;
	uint64_t arrival_ns;
	bool has_ecn;
	int outcome, expected_outcome;
	bool marked, expected_mark;
};

/* An outcome is a drop reason or one of these. */
enum {
	HELD = WEIR_DROP_COUNT,
	SENT,
	EXTRACTED
};

struct list {
	int n, items[MEMBERS];
};

struct turns {
	struct list new, old;
};

struct member {
	bool exists;
	int deficit;
	struct turns turns; /* of a group */
	int group;          /* of a key; -1 for none */
	int n;
	struct packet *queue[MAX_BUDGET + 1];
	bool dropping;
	uint64_t above_until, drop_next;
	unsigned count, last_count;
};

static struct model {
	struct weir_reliever_params params;
	struct member members[MEMBERS];
	struct turns root;
	struct list newcomers;
	int groups[KEYS]; /* of each key's packets, until the next drain */
	int64_t credit;
	uint64_t seen_ns[KEYS];
	bool blocked[KEYS];
	bool is_sweeping;
	uint64_t now_ns;
	struct packet packets[STEPS * 8];
	unsigned n_packets;
} m;

static unsigned outcomes_seen[EXTRACTED + 1];

static bool list_remove(struct list *list, int item)
{
	for (int i = 0; i < list->n; i++)
		if (list->items[i] == item) {
			memmove(&list->items[i], &list->items[i + 1],
				(--list->n - i) * sizeof(int));
			return true;
		}
	return false;
}

static bool list_has(struct list list, int item)
{
	return list_remove(&list, item);
}

static void list_add(struct list *list, int item)
{
	list->items[list->n++] = item;
}

static struct turns *turns_of(int id)
{
	return m.members[id].group < 0 ? &m.root : &m.members[m.members[id].group].turns;
}

static bool takes_turns(int id)
{
	return list_has(turns_of(id)->new, id) || list_has(turns_of(id)->old, id);
}

static void leave_turns(int id)
{
	list_remove(&turns_of(id)->new, id);
	list_remove(&turns_of(id)->old, id);
}

static void join_turns(int id, bool as_new)
{
	const int group = m.members[id].group;

	list_add(as_new ? &turns_of(id)->new : &turns_of(id)->old, id);
	if (group < 0 || takes_turns(group))
		return;
	list_add(as_new ? &m.root.new : &m.root.old, group);
	if (as_new)
		m.members[group].deficit = 1514;
}

/* Keys with state, or their packets: of one group, of no group (-1), or all (MEMBERS). */
static unsigned total(int group, bool of_packets)
{
	unsigned sum = 0;

	for (int id = 0; id < KEYS; id++)
		if (m.members[id].exists && (group == MEMBERS || m.members[id].group == group))
			sum += of_packets ? m.members[id].n : 1;
	return sum;
}

static unsigned members_with_packets(void)
{
	unsigned n = 0;

	for (int id = 0; id < MEMBERS; id++)
		if (m.params.fair)
			n += id >= KEYS && total(id, true);
		else
			n += m.members[id].n && !list_has(m.newcomers, id);
	return n;
}

static void create(int id)
{
	m.members[id] = (struct member){ .exists = true, .deficit = 1514, .group = -1 };
}

static void forget(int id, bool with_group)
{
	const int group = m.members[id].group;

	leave_turns(id);
	list_remove(&m.newcomers, id);
	m.members[id].exists = false;
	if (group >= 0 && !total(group, false) && (with_group || !takes_turns(group))) {
		leave_turns(group);
		m.members[group].exists = false;
	}
}

static struct packet *take(int id, int index, int outcome)
{
	struct member *key = &m.members[id];
	struct packet *packet = key->queue[index];
	const bool at_once = outcome == WEIR_DROP_BUDGET || outcome == EXTRACTED;

	memmove(&key->queue[index], &key->queue[index + 1], (--key->n - index) * sizeof(packet));
	packet->expected_outcome = outcome;
	if (!key->n && (at_once || !takes_turns(id)))
		forget(id, at_once);
	return packet;
}

static void make_known(int id)
{
	list_remove(&m.newcomers, id);
	if (m.params.fair) {
		m.members[id].group = m.members[id].queue[0]->group;
		if (!m.members[m.members[id].group].exists)
			create(m.members[id].group);
	}
	join_turns(id, true);
}

static void follow_eviction(bool arrival_is_known)
{
	const int share = WEIR_MAX(m.params.budget * m.params.newcomers_ppm / WEIR_PPM, 1);
	int victim = 0;

	if (m.newcomers.n > share || total(MEMBERS, true) - m.newcomers.n == arrival_is_known) {
		take(m.newcomers.items[0], 0, WEIR_DROP_BUDGET);
		return;
	}
	while (!m.members[victim].n || m.members[victim].queue[0]->outcome != WEIR_DROP_BUDGET)
		assert_true(++victim < KEYS);

	const int group = m.members[victim].group;

	assert_false(list_has(m.newcomers, victim));
	for (int id = 0; id < KEYS; id++)
		assert_true(m.members[id].group != group || m.members[id].n <= m.members[victim].n);
	for (int other = KEYS; other < MEMBERS; other++)
		assert_true(total(other, true) <= total(group, true));
	take(victim, 0, WEIR_DROP_BUDGET);
}

static void model_enqueue(struct packet *packet)
{
	const int id = packet->key;
	struct member *key = &m.members[id];
	const bool had_state = key->exists;
	const bool is_known = had_state || !m.params.newcomers_ppm ||
			      (m.now_ns >> TICK_SHIFT) - (m.seen_ns[id] >> TICK_SHIFT) <= 8;

	m.seen_ns[id] = m.now_ns;
	if (!had_state)
		create(id);
	key->queue[key->n++] = packet;
	if (!is_known)
		list_add(&m.newcomers, id);
	else if (!had_state || list_has(m.newcomers, id))
		make_known(id);
	if (key->n > (int)m.params.count)
		take(id, 0, WEIR_DROP_RELIEVED);
	else if (total(MEMBERS, true) > m.params.budget)
		follow_eviction(is_known);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int next_key(struct turns *turns)
{
	while (turns->new.n || turns->old.n) {
		const bool is_new = turns->new.n;
		const int id = is_new ? turns->new.items[0] : turns->old.items[0];
		struct member *member = &m.members[id];
		const bool is_spent = member->deficit <= 0;

		if (is_spent) {
			member->deficit += 1514;
		} else {
			const int key = id >= KEYS ? next_key(&member->turns) : member->n ? id : -1;

			if (key >= 0)
				return key;
		}
		leave_turns(id);
		if (is_spent || is_new)
			list_add(&turns->old, id);
		else if (id < KEYS || !total(id, false))
			forget(id, false);
	}
	return -1;
}

static bool codel_signals(struct member *key)
{
	const uint64_t now = m.now_ns / TIME_UNIT_NS;

	if (m.now_ns - key->queue[0]->arrival_ns < 5 * WEIR_NS_PER_MS || key->n == 1) {
		key->above_until = 0;
		key->dropping = false;
		return false;
	}
	if (!key->above_until)
		key->above_until = now + INTERVAL;
	if (now < key->above_until || (key->dropping && now < key->drop_next))
		return false;
	if (key->dropping) {
		key->count++;
	} else {
		const unsigned delta = key->count - key->last_count;

		key->count = delta > 1 && now < key->drop_next + 16 * INTERVAL ? delta : 1;
		key->last_count = key->count;
		key->drop_next = now;
		key->dropping = true;
	}
	key->drop_next += (uint64_t)((uint32_t)INTERVAL / sqrt(key->count));
	return true;
}

static bool is_expired(const struct packet *packet)
{
	return m.params.max_age_ns && m.now_ns - packet->arrival_ns > m.params.max_age_ns;
}

static struct packet *model_dequeue(void)
{
	for (;;) {
		const int known = next_key(&m.root);
		const bool is_newcomer = m.newcomers.n && (known < 0 || m.credit >= 0);
		const int id = is_newcomer ? m.newcomers.items[0] : known;

		if (id < 0)
			return NULL;
		struct member *key = &m.members[id];
		struct packet *head = key->queue[0];

		if (is_expired(head)) {
			take(id, 0, WEIR_DROP_EXPIRED);
			continue;
		}
		if (m.blocked[id]) {
			if (is_newcomer)
				make_known(id);
			leave_turns(id);
			continue;
		}
		if (m.params.codel && codel_signals(key) &&
		    !(head->expected_mark = head->has_ecn &&
					    m.now_ns - head->arrival_ns < 200 * WEIR_NS_PER_MS)) {
			take(id, 0, WEIR_DROP_CODEL);
			continue;
		}
		if (is_newcomer && known >= 0)
			m.credit -= (int64_t)head->bytes * (WEIR_PPM - m.params.newcomers_ppm);
		if (!is_newcomer && m.credit < 0)
			m.credit += (int64_t)head->bytes * m.params.newcomers_ppm;
		key->deficit -= (int)head->bytes;
		if (key->group >= 0)
			m.members[key->group].deficit -= (int)head->bytes;
		return take(id, 0, SENT);
	}
}

static void settle(struct packet *packet, int outcome)
{
	assert_int_equal(packet->outcome, HELD);
	packet->outcome = outcome;
	outcomes_seen[outcome]++;
}

static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
	for (unsigned i = 0; i < n; i++) {
		struct packet *packet = pkts[i];

		settle(packet, reason);
		if (m.is_sweeping)
			assert_true(is_expired(take(packet->key, 0, WEIR_DROP_EXPIRED)));
	}
}

static uint64_t on_group(void *ctx, void *pkt)
{
	return ((struct packet *)pkt)->group;
}

static bool on_mark(void *ctx, void *pkt)
{
	struct packet *packet = pkt;

	return packet->marked = packet->has_ecn;
}

static bool on_blocked(void *ctx, void *pkt)
{
	return m.blocked[((struct packet *)pkt)->key];
}

static bool on_extract(void *rng, void *pkt)
{
	struct packet *packet = pkt;

	assert_ptr_equal(m.members[packet->key].queue[0], packet);
	if (weir_rng_below(rng, 3))
		return false;
	settle(take(packet->key, 0, EXTRACTED), EXTRACTED);
	return true;
}

/* Keys differ in one word only. They crowd the first buckets and share three tags. */
static struct weir_key_digest key_of(int id)
{
	return (struct weir_key_digest){
		{ id % 4, id / 4 },
		(uint64_t)id << 54 | (uint64_t)(id % 3) << 24 | (uint64_t)id << 12,
	};
}

static void regroup(struct weir_rng *rng)
{
	const unsigned n_groups = 1 + weir_rng_below(rng, GROUPS);

	for (int id = 0; id < KEYS; id++)
		m.groups[id] = KEYS + weir_rng_below(rng, n_groups);
}

static void step_enqueue(struct weir_reliever *reliever, struct weir_rng *rng, unsigned n_keys)
{
	struct packet *packet = &m.packets[m.n_packets++];

	*packet = (struct packet){
		.key = weir_rng_below(rng, 1 + weir_rng_below(rng, n_keys)),
		.bytes = 60 + weir_rng_below(rng, 140 << weir_rng_below(rng, 7)),
		.arrival_ns = m.now_ns,
		.has_ecn = weir_rng_below(rng, 2),
		.outcome = HELD,
		.expected_outcome = HELD,
	};
	const struct weir_key_digest key = key_of(packet->key);
	const struct weir_reliever_item item =
		weir_reliever_item_of(packet, m.now_ns, packet->bytes);

	packet->group = m.groups[packet->key];
	weir_reliever_enqueue(reliever, &item, &key, 1, m.now_ns);
	model_enqueue(packet);
}

static void step_dequeue(struct weir_reliever *reliever, unsigned max)
{
	void *pkts[MAX_BUDGET + 1];
	const unsigned n = weir_reliever_dequeue(reliever, m.now_ns, pkts, max);

	for (unsigned i = 0; i < n; i++) {
		assert_ptr_equal(pkts[i], model_dequeue());
		settle(pkts[i], SENT);
	}
	if (n < max)
		assert_null(model_dequeue());
}

static void step_block(struct weir_reliever *reliever, int id, bool blocked)
{
	const struct weir_key_digest key = key_of(id);

	m.blocked[id] = blocked;
	if (blocked)
		return;
	weir_reliever_resume(reliever, &key);
	if (m.members[id].exists && !takes_turns(id) && !list_has(m.newcomers, id))
		join_turns(id, false);
}

static void step_expire(struct weir_reliever *reliever)
{
	m.is_sweeping = true;
	weir_reliever_expire(reliever, m.now_ns);
	m.is_sweeping = false;
}

static void step_set_count(struct weir_reliever *reliever, uint32_t count)
{
	m.params.count = count;
	weir_reliever_set_limits(reliever, count, m.params.max_age_ns);
	while (!weir_reliever_catch_up(reliever))
		;
	for (int id = 0; id < KEYS; id++)
		while (m.members[id].n > (int)count)
			take(id, 0, WEIR_DROP_RELIEVED);
}

static void drain(struct weir_reliever *reliever)
{
	for (int id = 0; id < KEYS; id++)
		step_block(reliever, id, false);
	step_dequeue(reliever, MAX_BUDGET + 1);
	assert_int_equal(weir_reliever_held(reliever), 0);
	assert_int_equal(weir_reliever_keys(reliever), 0);
}

static struct weir_reliever *start(uint64_t seed, struct weir_rng *rng)
{
	const struct weir_reliever_hooks hooks = { NULL, on_drop, on_group, on_mark,
						   seed & 64 ? on_blocked : NULL };

	memset(&m, 0, sizeof(m));
	/* CoDel's 32-bit clock wraps during the run. */
	m.now_ns = ((uint64_t)TIME_UNIT_NS << 32) - (uint64_t)500000 * TIME_UNIT_NS;
	m.params.count = 1 + weir_rng_below(rng, seed & 32 ? 4 : MAX_BUDGET);
	m.params.budget = 1 + weir_rng_below(rng, seed & 16 ? 12 : MAX_BUDGET);
	m.params.max_age_ns = seed & 8 ? (1 + weir_rng_below(rng, 60)) * WEIR_NS_PER_MS : 0;
	m.params.newcomers_ppm = seed & 4 ? 50000 * (1 + weir_rng_below(rng, 20)) : 0;
	m.params.fair = seed & 2;
	m.params.codel = seed & 1;
	m.params.key_implies_group = seed & 128;
	regroup(rng);

	/* With records to spare, no emptied key loses its state before its turn. */
	struct weir_reliever_params roomy = m.params;

	roomy.budget = WEIR_LENGTH(m.packets);

	struct weir_reliever *reliever = weir_reliever_create(&roomy, &hooks);

	weir_reliever_set_budget(reliever, m.params.budget);
	return reliever;
}

static void run(uint64_t seed)
{
	struct weir_rng rng = { seed };
	struct weir_reliever *reliever = start(seed, &rng);
	const unsigned n_keys = 1 + weir_rng_below(&rng, KEYS), load = 2 + weir_rng_below(&rng, 7);
	const unsigned pause = 1 + weir_rng_below(&rng, 4);

	for (unsigned step = 0; step < STEPS; step++) {
		const unsigned dice = weir_rng_below(&rng, 1000);

		m.now_ns += weir_rng_below(&rng, 2000) * TIME_UNIT_NS;
		for (unsigned n = weir_rng_below(&rng, load); n; n--)
			step_enqueue(reliever, &rng, n_keys);
		if (step % pause == 0)
			step_dequeue(reliever, weir_rng_below(&rng, 3 * pause));
		if (dice < 100) {
			step_block(reliever, weir_rng_below(&rng, n_keys), seed & 64 && dice < 20);
		} else if (dice < 150) {
			step_expire(reliever);
		} else if (dice < 155) {
			weir_reliever_extract(reliever, on_extract, &rng);
		} else if (dice < 158) {
			step_set_count(reliever, 1 + weir_rng_below(&rng, 2 * m.params.count));
		} else if (dice < 161) {
			drain(reliever);
			if (!m.params.key_implies_group)
				regroup(&rng);
			m.now_ns += (uint64_t)weir_rng_below(&rng, 2000000) * TIME_UNIT_NS;
		}
		assert_int_equal(weir_reliever_held(reliever), total(MEMBERS, true));
		assert_int_equal(weir_reliever_keys(reliever), total(MEMBERS, false));
		assert_int_equal(weir_reliever_members(reliever), members_with_packets());
		assert_int_equal(weir_reliever_newcomers(reliever), m.newcomers.n);
	}
	drain(reliever);
	for (unsigned i = 0; i < m.n_packets; i++) {
		assert_int_equal(m.packets[i].outcome, m.packets[i].expected_outcome);
		assert_int_equal(m.packets[i].marked, m.packets[i].expected_mark);
	}
	weir_reliever_destroy(reliever);
}

static void every_packet_meets_the_outcome_that_the_model_gives_it(void **state)
{
	static const int outcomes[] = {
		WEIR_DROP_RELIEVED, WEIR_DROP_BUDGET, WEIR_DROP_EXPIRED, WEIR_DROP_CODEL, SENT,
		EXTRACTED
	};

	for (uint64_t seed = 0; seed < SEEDS; seed++)
		run(seed);
	for (size_t i = 0; i < WEIR_LENGTH(outcomes); i++)
		assert_true(outcomes_seen[outcomes[i]] > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_packet_meets_the_outcome_that_the_model_gives_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
