/* SPDX-License-Identifier: BSD-3-Clause */
/* Changes to a shaper, the walks through its keys, and what it tells of itself. */
#include "core/shaper/records.h"

#define SWEEP_PERIOD_NS (100 * WEIR_NS_PER_US)

/* The work of a walk's slice, in unused records. They lie side by side, and are cheap to pass. */
#define PACKET_WORK 16
#define SLICE_WORK (WEIR_BURST_MAX * PACKET_WORK)
#define SWEEP_WORK 128

/* Deals with some of a key's packets, and returns how many. It is called again unless that is 0. */
typedef unsigned visit_fn(struct weir_shaper *s, uint32_t id, void *ctx);

/* One slice of a walk. Returns true at the end, from which the next call starts again. */
static bool walk(struct weir_shaper *s, uint32_t *next, int work, visit_fn *visit, void *ctx)
{
	uint32_t id = s->held ? *next : s->n_records;

	while (id < s->n_records && work > 0) {
		const bool has_packets = s->keys[id].member.held;
		const unsigned n = has_packets ? visit(s, id, ctx) : 0;

		work -= has_packets ? (int)WEIR_MAX(n, 1) * PACKET_WORK : 1;
		id += !n;
	}
	flush_drops(s);
	*next = id < s->n_records ? id : 1;
	return id == s->n_records;
}

void weir_shaper_set_limits(struct weir_shaper *s, const struct weir_shaper_limits *limits)
{
	assert(limits->count >= 1);
	if (limits->count < s->limits.count && s->held)
		s->catch_up_next = 1;
	s->limits = *limits;
}

void weir_shaper_set_hooks(struct weir_shaper *s, const struct weir_reliever_hooks *hooks)
{
	if (s->hooks.blocked && s->held) {
		s->resume_all = true;
		s->catch_up_next = 1;
	}
	s->hooks = *hooks;
}

void weir_shaper_set_budget(struct weir_shaper *s, uint32_t budget)
{
	assert(budget >= WEIR_MAX(s->held, 1));
	s->params.queues.budget = budget;
}

static unsigned catch_up(struct weir_shaper *s, uint32_t id, void *ctx)
{
	if (s->keys[id].member.held > s->limits.count) {
		drop_oldest(s, id, WEIR_DROP_RELIEVED);
		return 1;
	}
	if (s->resume_all && place_of(&s->keys[id].member) == PLACE_PARKED)
		unpark(s, id);
	return 0;
}

bool weir_shaper_catch_up(struct weir_shaper *s)
{
	if (s->catch_up_next != NONE && !walk(s, &s->catch_up_next, SLICE_WORK, catch_up, NULL))
		return false;
	s->catch_up_next = NONE;
	s->resume_all = false;
	return true;
}

void weir_shaper_resume(struct weir_shaper *s, const struct weir_key_digest *key)
{
	const uint32_t id = find_key(s, key);

	if (id != NONE && place_of(&s->keys[id].member) == PLACE_PARKED)
		unpark(s, id);
}

static unsigned expire(struct weir_shaper *s, uint32_t id, void *n_expired)
{
	if (!item_is_older(&oldest_of(s, &s->keys[id])->item, s->limits.max_age_ns, s->now_ns))
		return 0;
	drop_oldest(s, id, WEIR_DROP_EXPIRED);
	++*(unsigned *)n_expired;
	return 1;
}

void weir_shaper_expire(struct weir_shaper *s, uint64_t now_ns)
{
	unsigned n_expired = 0;

	if (!s->limits.max_age_ns || now_ns - s->swept_ns < SWEEP_PERIOD_NS)
		return;
	s->now_ns = now_ns;
	walk(s, &s->sweep_next, SWEEP_WORK, expire, &n_expired);
	/* While it finds any, the next poll goes on at once. */
	if (!n_expired)
		s->swept_ns = now_ns;
}

struct taker {
	bool (*take)(void *ctx, void *pkt);
	void *ctx;
};

static unsigned extract(struct weir_shaper *s, uint32_t id, void *ctx)
{
	const struct taker *taker = ctx;

	if (!taker->take(taker->ctx, oldest_of(s, &s->keys[id])->item.pkt))
		return 0;
	take_oldest(s, id);
	return 1;
}

bool weir_shaper_extract(struct weir_shaper *s, bool (*take)(void *ctx, void *pkt), void *ctx)
{
	return walk(s, &s->extract_next, SLICE_WORK, extract, &(struct taker){ take, ctx });
}

/* Takes the oldest packet that is refused, of the first few. */
static unsigned sift(struct weir_shaper *s, uint32_t id, void *ctx)
{
	const struct taker *taker = ctx;
	const struct key *const key = &s->keys[id];
	uint32_t before = key->newest;

	for (unsigned n = 1; n <= WEIR_MIN(key->member.held, PACKET_WORK); n++) {
		const uint32_t at = s->slots[before].next;

		if (taker->take(taker->ctx, s->slots[at].item.pkt)) {
			count_drop(s, class_at(s, key->class), s->slots[at].n_pkts);
			take_after(s, id, before);
			return n;
		}
		before = at;
	}
	return 0;
}

bool weir_shaper_sift(struct weir_shaper *s, bool (*take)(void *ctx, void *pkt), void *ctx)
{
	return walk(s, &s->sift_next, SLICE_WORK, sift, &(struct taker){ take, ctx });
}

/* Moves or frees one of a class's keys or groups. False if it has none. */
static bool clear_one(struct weir_shaper *s, struct class *class)
{
	const bool fair = s->params.queues.fair;
	const uint32_t first = class->crowd.holders ?: turns_first(group_turns(s, class));
	struct crowd *const crowd = fair ? &s->groups[first].keys : &class->crowd;
	const uint32_t id = class->newcomers ?: crowd->holders ?: turns_first(key_turns(s, crowd));

	if (class->express != NONE)
		leave_express(s, class->express);
	else if (id != NONE && s->keys[id].member.held)
		weir_shaper_move_key(s, id, WEIR_CLASS_OTHER);
	else if (id != NONE)
		free_key(s, id);
	else if (first != NONE)
		free_group(s, class, first);
	else
		return false;
	return true;
}

bool weir_shaper_undefine(struct weir_shaper *s, uint32_t id, struct weir_class_counts *counts,
			  uint64_t now_ns)
{
	struct class *const class = class_at(s, id);

	s->now_ns = now_ns;
	for (unsigned steps = WEIR_BURST_MAX; steps; steps--) {
		if (!clear_one(s, class)) {
			weir_class_counts_add(counts, &class->counts);
			weir_shaper_prune(s, id);
			return true;
		}
	}
	return false;
}

void weir_shaper_read(const struct weir_shaper *s, uint32_t id, uint64_t now_ns,
		      struct weir_class_counts *counts, struct weir_class_use *use)
{
	const struct class *const class = class_at(s, id);
	const uint32_t age = s->params.use_of_all_time ? 1 : span_at(now_ns) - class->span;

	weir_class_counts_add(counts, &class->counts);
	if (use && age <= 1)
		weir_class_use_add(use, age ? &class->use : &class->last_use);
}

uint64_t weir_shaper_holds(const struct weir_shaper *s, const struct weir_key_digest *keys,
			   unsigned n)
{
	uint64_t held = 0;

	for (unsigned i = 0; i < n; i++)
		held |= (uint64_t) !!s->keys[find_key(s, &keys[i])].member.held << i;
	return held;
}

void *weir_shaper_newest(const struct weir_shaper *s, const struct weir_key_digest *digest)
{
	const struct key *const key = &s->keys[find_key(s, digest)];

	return key->member.held ? s->slots[key->newest].item.pkt : NULL;
}

uint32_t weir_shaper_held(const struct weir_shaper *s)
{
	return s->held;
}

uint64_t weir_shaper_held_bytes(const struct weir_shaper *s)
{
	return s->held_bytes;
}

uint32_t weir_shaper_members(const struct weir_shaper *s)
{
	return s->params.classes ? s->ready_weight : s->n_members;
}

uint32_t weir_shaper_newcomers(const struct weir_shaper *s)
{
	return s->params.classes ? 0 : s->n_newcomers;
}

uint32_t weir_shaper_contenders(const struct weir_shaper *s)
{
	return s->n_members + s->n_newcomers;
}
