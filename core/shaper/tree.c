/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tree of classes. Each class has three accounts, and a packet is charged to them after it has
 * left, at every level.
 *
 * - Its rate: it sleeps until it has paid for what it has sent.
 * - Its min: the time at which that is next due. The child that is longest due goes first. If the
 *   parent cannot keep up, its clock for mins falls behind, and all are scaled down alike.
 * - Its weight: when no min is due, the child with the earliest tag goes (start-time fair
 * queueing). What a min has paid for is not charged here too, so the two add up.
 */
#include "core/shaper/lineup.h"

#include "core/pacer/pacer.h"

#define TAG_PER_BYTE (1U << 24) /* at weight 1 */

/* No tag is ever this far ahead of its clock, so one that seems to be is behind. */
#define TAG_LEAD_MAX (1ULL << 44)

/* A min that is later than this and two of its packets is not made up for. */
#define MIN_PATIENCE weir_ticks(100 * WEIR_NS_PER_MS)

#define SEATS(s, tier) ((struct seats){ (s), (tier) })

WEIR_INLINE bool wants_to_send(const struct class *class)
{
	return class->has_turns ||
	       (class->is_parent &&
		(class->express || !lineup_is_empty(&class->lineups[BY_WEIGHT])));
}

/* A class that was idle has saved nothing up, but goes before those that are busy. */
WEIR_INLINE uint64_t tag_on_return(const struct class *parent, uint64_t tag)
{
	return tag - parent->clock <= TAG_LEAD_MAX ? tag : parent->clock - 1;
}

/* Where a child that was idle joins the lineup for mins. */
WEIR_INLINE uint64_t mins_served(struct class *parent, uint64_t now)
{
	if (lineup_is_empty(&parent->lineups[BY_MIN]))
		parent->mins_served = now - parent->lag;
	return parent->mins_served;
}

WEIR_INLINE uint32_t weight_at_top(const struct class *class)
{
	return class->parent == WEIR_CLASS_ROOT ? TAG_PER_BYTE / class->tag_per_byte : 0;
}

WEIR_INLINE void unseat(struct weir_shaper *s, uint32_t id, struct class *class,
			struct class *parent)
{
	if (class->state == CLASS_ASLEEP) {
		lineup_remove(SEATS(s, BY_WEIGHT), &s->timers, id);
	} else if (class->state == CLASS_READY) {
		lineup_remove(SEATS(s, BY_WEIGHT), &parent->lineups[BY_WEIGHT], id);
		if (weir_price_is_set(class->min))
			lineup_remove(SEATS(s, BY_MIN), &parent->lineups[BY_MIN], id);
		s->ready_weight -= weight_at_top(class);
	}
	class->state = CLASS_IDLE;
}

/* For a class that is not seated. */
WEIR_INLINE void seat(struct weir_shaper *s, uint32_t id, struct class *class, struct class *parent,
		      uint64_t now)
{
	if (!wants_to_send(class))
		return;
	if (class->paid > now) {
		class->state = CLASS_ASLEEP;
		lineup_add(SEATS(s, BY_WEIGHT), &s->timers, id, class->paid);
		return;
	}
	class->state = CLASS_READY;
	class->tag = tag_on_return(parent, class->tag);
	lineup_add(SEATS(s, BY_WEIGHT), &parent->lineups[BY_WEIGHT], id, class->tag);
	if (weir_price_is_set(class->min)) {
		const uint64_t served = mins_served(parent, now);

		lineup_add(SEATS(s, BY_MIN), &parent->lineups[BY_MIN], id,
			   WEIR_MAX(class->seats[BY_MIN].key, served));
	}
	s->ready_weight += weight_at_top(class);
}

/* `since` is when the change took place. Idle time before that earns a rate nothing. */
static void settle(struct weir_shaper *s, uint32_t id, uint64_t since)
{
	const uint64_t now = weir_ticks(s->now_ns);

	while (id != WEIR_CLASS_ROOT) {
		struct class *const class = class_at(s, id), *const parent =
								     class_at(s, class->parent);
		const bool was_ready = class->state == CLASS_READY;

		if (was_ready == (wants_to_send(class) && class->paid <= now) &&
		    (was_ready || class->state == CLASS_ASLEEP))
			return;
		if (class->state == CLASS_IDLE)
			class->paid = WEIR_MAX(class->paid, since);
		unseat(s, id, class, parent);
		seat(s, id, class, parent, now);
		if (was_ready == (class->state == CLASS_READY))
			return;
		id = class->parent;
	}
}

void weir_shaper_settle(struct weir_shaper *s, uint32_t id)
{
	settle(s, id, weir_ticks(s->now_ns));
}

void weir_shaper_give_turns(struct weir_shaper *s, uint32_t id)
{
	struct class *const class = class_at(s, id);

	class->has_turns = true;
	if (class->is_parent)
		class->own_tag = tag_on_return(class, class->own_tag);
	weir_shaper_settle(s, id);
}

void weir_shaper_wake(struct weir_shaper *s)
{
	const uint64_t now = weir_ticks(s->now_ns);
	uint32_t id;

	while (s->steps_left && (id = lineup_first(SEATS(s, BY_WEIGHT), &s->timers)) != NONE) {
		struct class *const class = class_at(s, id);

		if (class->paid > now)
			return;
		s->steps_left--;
		if (!s->params.queues.fair)
			__builtin_prefetch(&s->keys[class->crowd.holders]);
		__builtin_prefetch(&class->use);
		unseat(s, id, class, class_at(s, class->parent));
		settle(s, id, class->paid);
	}
}

uint64_t weir_shaper_next_ns(const struct weir_shaper *s)
{
	const uint32_t id = lineup_first(SEATS(s, BY_WEIGHT), &s->timers);

	return id == NONE ? WEIR_NEVER : (class_at(s, id)->paid - 1) / WEIR_TICKS_PER_NS + 1;
}

/*
 * Each of the next few siblings in a lineup gets one step further: class, member, newest, oldest.
 */
WEIR_INLINE void prefetch_turns(const struct weir_shaper *s, const struct class *class,
				enum tier tier)
{
	const struct class *const second = class_at(s, class->seats[tier].next);
	const struct class *const third = class_at(s, second->seats[tier].next);
	const struct class *const fourth = class_at(s, third->seats[tier].next);
	const struct class *const fifth = class_at(s, fourth->seats[tier].next);

	__builtin_prefetch(fifth);
	__builtin_prefetch(&fifth->parent);
	__builtin_prefetch(&second->use);
	if (s->params.queues.fair) {
		__builtin_prefetch(&s->groups[fourth->crowd.holders]);
		__builtin_prefetch(&s->keys[s->groups[third->crowd.holders].keys.holders]);
		return;
	}
	__builtin_prefetch(&s->keys[fourth->crowd.holders]);
	__builtin_prefetch(&s->slots[s->keys[third->crowd.holders].newest]);
	__builtin_prefetch(&s->slots[s->slots[s->keys[second->crowd.holders].newest].next]);
}

uint32_t weir_shaper_choose(struct weir_shaper *s)
{
	const uint64_t now = weir_ticks(s->now_ns);
	uint32_t id = WEIR_CLASS_ROOT;

	for (struct class *class = class_at(s, id); class->is_parent && !class->express;) {
		uint32_t next = lineup_first(SEATS(s, BY_MIN), &class->lineups[BY_MIN]);
		enum tier tier = BY_MIN;

		if (next != NONE)
			class->mins_served =
				WEIR_MIN(class_at(s, next)->seats[BY_MIN].key, now - class->lag);
		if (next == NONE || class_at(s, next)->seats[BY_MIN].key > now - class->lag) {
			tier = BY_WEIGHT;
			next = lineup_first(SEATS(s, BY_WEIGHT), &class->lineups[BY_WEIGHT]);
			if (next == NONE ||
			    (class->has_turns && is_before(class->own_tag, class_at(s, next)->tag)))
				break;
		}
		class = class_at(s, id = next);
		class->tier = tier;
		class->in_turn = true;
		if (!class->is_parent && class->seats[tier].where == IN_LIST)
			prefetch_turns(s, class, tier);
	}
	return id == WEIR_CLASS_ROOT && !class_at(s, id)->has_turns && !class_at(s, id)->express
		       ? NONE
		       : id;
}

/* Whether a class is at most room_bytes ahead of its share. Notes which account it would use. */
static bool has_room(const struct weir_shaper *s, struct class *class, uint32_t room_bytes)
{
	struct class *const parent = class_at(s, class->parent);
	const uint64_t now = weir_ticks(s->now_ns);

	if (class->paid > now + weir_price_ticks(class->rate, room_bytes))
		return false;
	class->tier = weir_price_is_set(class->min) &&
		      class->seats[BY_MIN].key <=
			      mins_served(parent, now) + weir_price_ticks(class->min, room_bytes);
	/* With nobody to go ahead of, it is the class's turn. */
	class->in_turn = class->tier == BY_WEIGHT && !parent->has_turns &&
			 lineup_is_empty(&parent->lineups[BY_WEIGHT]);
	return class->tier == BY_MIN || class->in_turn ||
	       !is_before(parent->clock + (uint64_t)room_bytes * class->tag_per_byte,
			  tag_on_return(parent, class->tag));
}

uint32_t weir_shaper_forbids(struct weir_shaper *s, uint32_t id, uint32_t top, uint32_t wire_bytes,
			     uint32_t lead_bytes)
{
	const uint32_t own = id, room_bytes = lead_bytes - WEIR_MIN(lead_bytes, wire_bytes);
	uint32_t highest = NONE;

	for (; id != top; id = class_at(s, id)->parent) {
		if (id == WEIR_CLASS_ROOT) /* it has been moved from under `top` */
			return own;
		if (!has_room(s, class_at(s, id), room_bytes))
			highest = id;
	}
	return highest;
}

WEIR_INLINE void advance_clock(struct class *parent, uint64_t tag)
{
	if (is_before(parent->clock, tag))
		parent->clock = tag;
}

WEIR_INLINE void charge_rate(struct class *class, struct weir_load load, uint64_t now)
{
	const uint64_t cost = weir_price_of_load(class->rate, load);
	/* One that was kept waiting, by a late poll or by its siblings, may catch up a little. */
	const uint64_t allowed = class->state == CLASS_READY
					 ? WEIR_MAX(weir_ticks(WEIR_PACER_CATCH_UP_NS), 2 * cost)
					 : 0;

	class->paid = WEIR_MAX(class->paid, now - WEIR_MIN(now, allowed)) + cost;
}

/* The class is not in the lineup for mins. */
WEIR_INLINE void charge_min(struct class *class, struct class *parent, struct weir_load load,
			    uint64_t now)
{
	const uint64_t cost = weir_price_of_load(class->min, load);
	uint64_t *const due = &class->seats[BY_MIN].key;

	if (!class->in_turn)
		*due = WEIR_MAX(*due, parent->mins_served);
	else if (now - parent->lag > *due + MIN_PATIENCE + 2 * cost)
		parent->lag = now - (*due + MIN_PATIENCE + 2 * cost);
	*due += cost;
}

void weir_shaper_charge(struct weir_shaper *s, uint32_t id, struct weir_load load, bool in_turn)
{
	const uint64_t now = weir_ticks(s->now_ns);
	struct class *class = class_at(s, id), *parent;

	if (class->is_parent) {
		class->own_tag = tag_on_return(class, class->own_tag);
		if (in_turn)
			advance_clock(class, class->own_tag);
		class->own_tag += (uint64_t)load.wire_bytes * TAG_PER_BYTE;
	}
	for (; id != WEIR_CLASS_ROOT; id = class->parent, class = parent) {
		const enum tier tier = class->tier;
		const bool was_ready = class->state == CLASS_READY;

		parent = class_at(s, class->parent);
		if (weir_price_is_set(class->rate))
			charge_rate(class, load, now);

		const bool stays = was_ready && class->paid <= now && wants_to_send(class);

		if (stays)
			lineup_remove(SEATS(s, tier), &parent->lineups[tier], id);
		else
			unseat(s, id, class, parent);
		if (tier == BY_MIN) {
			charge_min(class, parent, load, now);
		} else {
			class->tag = tag_on_return(parent, class->tag);
			if (class->in_turn)
				advance_clock(parent, class->tag);
			class->tag += (uint64_t)load.wire_bytes * class->tag_per_byte;
		}
		if (stays)
			lineup_add(SEATS(s, tier), &parent->lineups[tier], id,
				   tier == BY_MIN ? class->seats[BY_MIN].key : class->tag);
		else
			seat(s, id, class, parent, now);
	}
}

static bool is_same_price(struct weir_price a, struct weir_price b)
{
	return a.of_byte == b.of_byte && a.of_packet == b.of_packet;
}

void weir_shaper_define(struct weir_shaper *s, uint32_t id, const struct weir_class_plan *plan,
			uint64_t now_ns)
{
	struct class *const class = class_at(s, id);
	const struct weir_price rate = weir_price_of(plan->rate), min = weir_price_of(plan->min);
	const uint32_t tag_per_byte = TAG_PER_BYTE / plan->weight, old_parent = class->parent;
	const bool moves = plan->parent != old_parent;

	if (!moves && tag_per_byte == class->tag_per_byte && is_same_price(rate, class->rate) &&
	    is_same_price(min, class->min))
		return;
	s->now_ns = now_ns;
	unseat(s, id, class, class_at(s, old_parent));
	/* What it owes at an old price is written off. That is one packet at most. */
	if (!is_same_price(rate, class->rate))
		class->paid = 0;
	if (moves || !is_same_price(min, class->min))
		class->seats[BY_MIN].key = 0;
	if (moves || tag_per_byte != class->tag_per_byte)
		class->tag = class_at(s, plan->parent)->clock;
	class->parent = plan->parent;
	class->tag_per_byte = tag_per_byte;
	class->rate = rate;
	class->min = min;
	class_at(s, plan->parent)->is_parent = true;
	weir_shaper_settle(s, id);
	if (old_parent != NONE)
		weir_shaper_settle(s, old_parent);
}

void weir_shaper_prune(struct weir_shaper *s, uint32_t id)
{
	struct class *const class = class_at(s, id);
	const uint32_t parent = class->parent;

	unseat(s, id, class, class_at(s, parent));
	*class = (struct class){ 0 };
	weir_shaper_settle(s, parent);
}
