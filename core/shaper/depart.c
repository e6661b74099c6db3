/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Departures: which packet of the chosen class leaves.
 *
 * A key is urgent while its oldest packet is marked. If its owner has credit, it goes first in the
 * owner's turn. That turn may be many milliseconds away on a slow plan, so the key also stands in
 * an express ring, from which it may leave earlier by a packet or two. The owner is charged as
 * ever, and so gains nothing in the long run. A key that is only held up by a class further up
 * moves to that class's ring, and leaves in its next turn.
 */
#include "core/shaper/records.h"

/* How far ahead of its share a class or a group may get: a full frame, and a few short ones. */
#define PRIORITY_LEAD_BYTES 2600
#define PROTECTED_LEAD_BYTES 6200

/*
 * A large datagram alone can put it further ahead, and its siblings' mins can leave it no share at
 * all. Hellos then still have this much in each span, until a rate is owed that many datagrams.
 */
#define GRACE_UNITS 32
#define GRACE_UNIT_BYTES 128
#define GRACE_DEBT_DATAGRAMS 3

/* Credit fades with this time constant. Its times are in units of 1024 ns. */
#define CREDIT_TIME_SHIFT 10
#define CREDIT_MEMORY ((float)(100 * WEIR_NS_PER_MS >> CREDIT_TIME_SHIFT))

/* A key whose oldest packet is to leave. */
struct choice {
	uint32_t key;
	bool first;   /* by priority */
	bool in_turn; /* of its class */
};

static void earn_credit(const struct weir_shaper *s, struct crowd *owner, uint32_t wire_bytes,
			bool first)
{
	const uint32_t now = s->now_ns >> CREDIT_TIME_SHIFT;
	const float kept = CREDIT_MEMORY / (CREDIT_MEMORY + (float)(now - owner->credit_time));

	owner->credit_time = now;
	owner->credit_bytes =
		owner->credit_bytes * kept +
		(float)wire_bytes * ((float)s->limits.priority_ppm / WEIR_PPM - (float)first);
}

WEIR_INLINE bool has_credit(const struct weir_shaper *s, const struct crowd *owner)
{
	return owner->credit_bytes > 0 || s->limits.priority_ppm == WEIR_PPM;
}

/* Its urgent keys take turns. */
WEIR_INLINE uint32_t next_urgent(const struct weir_shaper *s, struct crowd *owner)
{
	const uint32_t id = owner->urgent;

	if (weir_likely(id == NONE) || !has_credit(s, owner))
		return NONE;
	owner->urgent = s->urgencies[id].urgent.next;
	return id;
}

/* The first key of a class's express ring, if it may leave now. Otherwise it leaves the ring. */
static uint32_t next_express(struct weir_shaper *s, uint32_t at)
{
	const uint32_t id = class_at(s, at)->express;
	const struct key *const key = &s->keys[id];
	const uint32_t wire_bytes = oldest_of(s, key)->wire_bytes;
	uint32_t forbids = key->class;

	if (has_credit(s, owner_of(s, key)) &&
	    (s->params.classes || key->group == NONE ||
	     (int32_t)wire_bytes - turn_deficit(&s->groups[key->group].member.turn) <=
		     PRIORITY_LEAD_BYTES - WEIR_RELIEVER_QUANTUM_BYTES))
		forbids = weir_shaper_forbids(s, key->class, at, wire_bytes, PRIORITY_LEAD_BYTES);
	if (forbids == NONE) {
		join_express(s, id, at);
		return id;
	}
	if (forbids == key->class) {
		leave_express(s, id);
	} else {
		join_express(s, id, forbids);
		weir_shaper_settle(s, forbids);
	}
	weir_shaper_settle(s, at);
	return NONE;
}

/* The next key of a crowd that has a packet. NONE if there is none, or the steps run out. */
WEIR_INLINE uint32_t next_key(struct weir_shaper *s, struct crowd *crowd)
{
	const struct turns turns = key_turns(s, crowd);
	uint32_t id;

	while ((id = turns_next(turns, &s->steps_left)) != NONE && !s->keys[id].member.held) {
		if (!s->steps_left)
			return NONE;
		s->steps_left--;
		if (place_of(&s->keys[id].member) == PLACE_NEW)
			turns_pass(turns, id);
		else
			free_key(s, id);
	}
	return id;
}

/* The same among all of a class's keys but the newcomers. */
WEIR_INLINE struct choice next_known(struct weir_shaper *s, struct class *class)
{
	const struct turns turns = group_turns(s, class);
	uint32_t id = next_urgent(s, &class->crowd), at;

	if (id != NONE)
		return (struct choice){ id, .first = true };
	if (!s->params.queues.fair)
		return (struct choice){ next_key(s, &class->crowd) };
	for (; s->steps_left && (at = turns_next(turns, &s->steps_left)) != NONE;
	     s->steps_left -= !!s->steps_left) {
		struct group *const group = &s->groups[at];

		if ((id = next_urgent(s, &group->keys)) != NONE)
			return (struct choice){ id, .first = true };
		/* As if it had one more key, so that it outlasts its last. */
		group->n_keys++;
		id = next_key(s, &group->keys);
		group->n_keys--;
		if (id != NONE)
			break;
		if (turns_first(key_turns(s, &group->keys)) != NONE)
			continue;
		if (!group->n_keys &&
		    (place_of(&group->member) == PLACE_OLD || s->n_empty > s->most_empty))
			free_group(s, class, at);
		else if (place_of(&group->member) == PLACE_NEW)
			turns_pass(turns, at);
		else
			turns_end(turns, at);
	}
	return (struct choice){ id };
}

/* Clears the empty members out of a class's way, and notes if that leaves it with none. */
WEIR_INLINE struct choice next_own(struct weir_shaper *s, struct class *class)
{
	struct choice choice = next_known(s, class);

	if (s->params.queues.newcomers_ppm && class->newcomers != NONE && !choice.first &&
	    (choice.key == NONE || class->newcomers_credit >= 0))
		choice.key = class->newcomers;
	class->has_turns = choice.key != NONE || class->crowd.turns[PLACE_NEW] != NONE ||
			   class->crowd.turns[PLACE_OLD] != NONE;
	choice.in_turn = true;
	return choice;
}

/* If so, the key's oldest packet has been dropped. That may follow from a drop just before. */
static bool is_doomed(struct weir_shaper *s, uint32_t id)
{
	unsigned doom;

	flush_drops(s);
	doom = s->hooks.doom(s->hooks.ctx, oldest_of(s, &s->keys[id])->item.pkt);
	if (doom)
		drop_oldest(s, id, doom - 1);
	return doom;
}

/* False if the key's oldest packet has been dropped instead, or has to wait. */
WEIR_INLINE bool may_leave(struct weir_shaper *s, uint32_t id)
{
	struct key *const key = &s->keys[id];
	const struct weir_reliever_item *const item = &oldest_of(s, key)->item;
	const int64_t age_ns = item_age_ns(item, s->now_ns);

	if (weir_unlikely(oldest_of(s, key)->doubtful) && is_doomed(s, id))
		return false;
	if (weir_unlikely(item_is_older(item, s->limits.max_age_ns, s->now_ns))) {
		drop_oldest(s, id, WEIR_DROP_EXPIRED);
		return false;
	}
	if (s->hooks.blocked && s->hooks.blocked(s->hooks.ctx, item->pkt)) {
		if (place_of(&key->member) == PLACE_NEWCOMER)
			weir_shaper_move_key(s, id, key->class);
		turns_leave(key_turns(s, crowd_of(s, key)), id, PLACE_PARKED);
		review_urgency(s, id);
		return false;
	}
	if (!s->params.queues.codel ||
	    !codel_signals(&key->codel_phase, &s->codels[id], key->member.held, age_ns,
			   s->now_ns) ||
	    (age_ns < CODEL_MARK_AGE_MAX_NS && s->hooks.mark(s->hooks.ctx, item->pkt)))
		return true;
	drop_oldest(s, id, WEIR_DROP_CODEL);
	return false;
}

/* Newcomers spend credit only while known keys wait, and earn it back but never save it up. */
static void charge_newcomers(const struct weir_shaper *s, struct class *class, uint32_t wire_bytes,
			     bool newcomer)
{
	const float share = (float)s->params.queues.newcomers_ppm / WEIR_PPM;

	if (newcomer ? class->crowd.holders != NONE && class->newcomers_credit >= 0
		     : class->newcomers_credit < 0)
		class->newcomers_credit += (float)wire_bytes * (share - (float)newcomer);
}

WEIR_INLINE void *send(struct weir_shaper *s, struct choice choice)
{
	struct key *const key = &s->keys[choice.key];
	const uint32_t id = key->class, wire_bytes = oldest_of(s, key)->wire_bytes;
	const struct weir_load load = { wire_bytes, oldest_of(s, key)->n_pkts };
	const bool newcomer = place_of(&key->member) == PLACE_NEWCOMER;
	struct class *const class = class_at(s, id);

	if (!choice.first)
		turn_add_deficit(&key->member.turn, -(int32_t)wire_bytes);
	if (key->group != NONE && !(choice.first && s->params.classes))
		turn_add_deficit(&s->groups[key->group].member.turn, -(int32_t)wire_bytes);
	if (s->params.priority)
		earn_credit(s, owner_of(s, key), wire_bytes, choice.first);
	if (s->params.queues.newcomers_ppm)
		charge_newcomers(s, class, wire_bytes, newcomer);

	const struct weir_reliever_item item = take_oldest(s, choice.key).item;

	pkt_prefetch(item.pkt);
	count_sent(s, class, item_bytes(&item), load, WEIR_MAX(item_age_ns(&item, s->now_ns), 0));
	if (!*class_held(s, id))
		next_own(s, class);
	weir_shaper_charge(s, id, load, choice.in_turn);
	return item.pkt;
}

static unsigned dequeue(struct weir_shaper *s, uint64_t now_ns, void **pkts, unsigned max,
			bool only_new)
{
	const struct class *const root = class_at(s, WEIR_CLASS_ROOT);
	unsigned n = 0;
	uint32_t id;

	s->now_ns = now_ns;
	s->steps_left = 2 * WEIR_RELIEVER_STEPS;
	weir_shaper_wake(s);
	s->steps_left = WEIR_RELIEVER_STEPS + 8 * max;
	while (n < max && s->steps_left && (id = weir_shaper_choose(s)) != NONE) {
		struct class *const class = class_at(s, id);
		const bool express = s->params.priority && class->express != NONE;

		if (only_new && root->express == NONE && root->crowd.turns[PLACE_NEW] == NONE)
			break;
		s->steps_left--;

		const struct choice choice =
			express ? (struct choice){ next_express(s, id), true } : next_own(s, class);

		if (choice.key == NONE)
			weir_shaper_settle(s, id);
		else if (may_leave(s, choice.key))
			pkts[n++] = send(s, choice);
	}
	if (weir_shaper_next_ns(s) <= now_ns)
		s->steps_left = 0;
	flush_drops(s);
	return n;
}

unsigned weir_shaper_dequeue(struct weir_shaper *s, uint64_t now_ns, void **pkts, unsigned max)
{
	return dequeue(s, now_ns, pkts, max, false);
}

unsigned weir_shaper_dequeue_new(struct weir_shaper *s, uint64_t now_ns, void **pkts, unsigned max)
{
	return dequeue(s, now_ns, pkts, max, true);
}

bool weir_shaper_cut_short(const struct weir_shaper *s)
{
	return !s->steps_left;
}

static void charge_out_of_turn(struct weir_shaper *s, uint32_t id, struct weir_load load)
{
	for (uint32_t at = id; at != WEIR_CLASS_ROOT; at = class_at(s, at)->parent) {
		class_at(s, at)->tier = BY_WEIGHT;
		class_at(s, at)->in_turn = false;
	}
	weir_shaper_charge(s, id, load, false);
}

/* Whether a class, or one above it, owes its rate more than n of the largest datagrams. */
static bool owes(const struct weir_shaper *s, uint32_t id, unsigned n)
{
	const struct weir_load largest = { UINT16_MAX, WEIR_BURST_MAX };

	for (; id != WEIR_CLASS_ROOT; id = class_at(s, id)->parent)
		if (class_at(s, id)->paid >
		    weir_ticks(s->now_ns) + n * weir_price_of_load(class_at(s, id)->rate, largest))
			return true;
	return false;
}

static bool take_grace(struct weir_shaper *s, uint32_t id, uint32_t wire_bytes)
{
	struct class *const class = class_at(s, id);
	const uint32_t units = (wire_bytes - 1) / GRACE_UNIT_BYTES + 1;

	keep_span(s, class);
	if (class->grace_used + units > GRACE_UNITS || owes(s, id, GRACE_DEBT_DATAGRAMS))
		return false;
	class->grace_used += units;
	return true;
}

bool weir_shaper_pass(struct weir_shaper *s, uint32_t class_id, uint32_t bytes, bool must_follow,
		      uint64_t now_ns)
{
	const struct weir_load load = { weir_wire_bytes(&s->limits.framing, bytes), 1 };
	const uint32_t id = defined_class(s, class_id);
	struct class *const class = class_at(s, id);
	/* What belongs to no class is protected as it is without classes. */
	const bool is_limited = id >= WEIR_CLASS_FIRST;

	s->now_ns = now_ns;
	if (is_limited && must_follow)
		return false;
	if (weir_shaper_forbids(s, id, WEIR_CLASS_ROOT, load.wire_bytes, PROTECTED_LEAD_BYTES) ==
	    NONE) {
		class->grace_used = 0;
		weir_shaper_charge(s, id, load, false);
	} else if (is_limited) {
		if (!take_grace(s, id, load.wire_bytes))
			return false;
		charge_out_of_turn(s, id, load);
	}
	count_sent(s, class, bytes, load, 0);
	return true;
}

void weir_shaper_count_undropped(struct weir_shaper *s, uint32_t id, uint32_t bytes,
				 struct weir_load load, uint64_t now_ns)
{
	struct class *const class = class_at(s, id = defined_class(s, id));
	struct weir_class_use *use;

	s->now_ns = now_ns;
	use = present_use(s, class);
	class->counts.dropped_pkts -= WEIR_MIN(load.n_pkts, class->counts.dropped_pkts);
	use->dropped_pkts -= WEIR_MIN(load.n_pkts, use->dropped_pkts);
	count_sent(s, class, bytes, load, 0);
	charge_out_of_turn(s, id, load);
}

bool weir_shaper_is_far_ahead(const struct weir_shaper *s, uint32_t id)
{
	return owes(s, defined_class(s, id), 1);
}
