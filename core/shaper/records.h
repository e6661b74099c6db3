/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keys and groups, as they gain and lose packets. A key is a member of its group, or without `fair`
 * of its class. A newcomer is neither: it stands in its class's line. As in a reliever, a member
 * that empties keeps its record until its next turn among the busy ones.
 */
#pragma once

#include "core/shaper/state.h"

#define KEY_HOLDERS(s) RING((s)->keys, member.holders)
#define GROUP_HOLDERS(s) RING((s)->groups, member.holders)
#define NEWCOMERS(s) RING((s)->keys, member.turn.links)
#define URGENT(s) RING((s)->urgencies, urgent)
#define EXPRESS(s) RING((s)->urgencies, express)

WEIR_INLINE enum place place_of(const struct member *member)
{
	return turn_place(&member->turn);
}

WEIR_INLINE struct turns key_turns(const struct weir_shaper *s, struct crowd *crowd)
{
	return (struct turns){ RING(s->keys, member.turn.links), crowd->turns };
}

WEIR_INLINE struct turns group_turns(const struct weir_shaper *s, struct class *class)
{
	return (struct turns){ RING(s->groups, member.turn.links), class->crowd.turns };
}

/* The one that a key is a member of. */
WEIR_INLINE struct crowd *crowd_of(const struct weir_shaper *s, const struct key *key)
{
	return key->group == NONE ? &class_at(s, key->class)->crowd : &s->groups[key->group].keys;
}

/* The one within which its marked packets go first. */
WEIR_INLINE struct crowd *owner_of(const struct weir_shaper *s, const struct key *key)
{
	return s->params.classes ? &class_at(s, key->class)->crowd : crowd_of(s, key);
}

WEIR_INLINE struct slot *oldest_of(const struct weir_shaper *s, const struct key *key)
{
	return &s->slots[s->slots[key->newest].next];
}

WEIR_INLINE bool key_matches(const void *keys, uint32_t id, const void *digest)
{
	return weir_key_digest_equal(((const struct key *)keys)[id].words, digest);
}

WEIR_INLINE uint32_t find_key(const struct weir_shaper *s, const struct weir_key_digest *digest)
{
	return weir_index_find(&s->key_index, digest->hash, key_matches, s->keys, digest);
}

/* The class that an arrival really goes to. */
WEIR_INLINE uint32_t defined_class(const struct weir_shaper *s, uint32_t id)
{
	return weir_likely(class_at(s, id)->state != CLASS_UNDEFINED) ? id : WEIR_CLASS_OTHER;
}

/* Priority. */

static inline void leave_express(struct weir_shaper *s, uint32_t id)
{
	struct urgency *const urgency = &s->urgencies[id];

	if (urgency->express_at != NONE)
		ring_remove(EXPRESS(s), &class_at(s, urgency->express_at)->express, id);
	urgency->express_at = NONE;
}

static inline void join_express(struct weir_shaper *s, uint32_t id, uint32_t class)
{
	leave_express(s, id);
	ring_append(EXPRESS(s), &class_at(s, class)->express, id);
	s->urgencies[id].express_at = class;
}

static inline void set_urgent(struct weir_shaper *s, uint32_t id, bool urgent)
{
	struct key *const key = &s->keys[id];

	if (urgent == key->urgent)
		return;
	key->urgent = urgent;
	if (urgent) {
		ring_append(URGENT(s), &owner_of(s, key)->urgent, id);
		join_express(s, id, WEIR_CLASS_ROOT);
	} else {
		ring_remove(URGENT(s), &owner_of(s, key)->urgent, id);
		leave_express(s, id);
	}
}

/* After a key's oldest packet or its place has changed. */
WEIR_INLINE void review_urgency(struct weir_shaper *s, uint32_t id)
{
	const struct key *const key = &s->keys[id];

	if (s->params.priority)
		set_urgent(s, id,
			   key->member.held && place_of(&key->member) <= PLACE_OLD &&
				   oldest_of(s, key)->marked);
}

/* Counts. */

WEIR_INLINE struct member *member_at(struct ring holders, uint32_t id)
{
	return (struct member *)((char *)ring_at(holders, id) - offsetof(struct member, holders));
}

/* `first` is the ring's, and `top` says that the member is directly in its class. */
WEIR_INLINE void member_gains(struct weir_shaper *s, struct ring holders, uint32_t *first,
			      struct member *member, uint32_t id, uint32_t n, bool top)
{
	if (!member->held) {
		ring_append(holders, first, id);
		s->n_empty--;
		s->n_members += top;
	}
	member->held += n;
	if (*first != id && member->held > member_at(holders, *first)->held)
		*first = id;
}

WEIR_INLINE void member_loses(struct weir_shaper *s, struct ring holders, uint32_t *first,
			      struct member *member, uint32_t id, uint32_t n, bool top)
{
	member->held -= n;
	if (!member->held) {
		ring_remove(holders, first, id);
		s->n_empty++;
		s->n_members -= top;
	}
}

/* Counts n more packets for a key, its group and its class. */
WEIR_INLINE void key_gains(struct weir_shaper *s, uint32_t id, uint32_t n)
{
	struct key *const key = &s->keys[id];
	struct class *const class = class_at(s, key->class);

	if (weir_unlikely(place_of(&key->member) == PLACE_NEWCOMER)) {
		key->member.held += n;
		s->n_empty--;
	} else {
		member_gains(s, KEY_HOLDERS(s), &crowd_of(s, key)->holders, &key->member, id, n,
			     key->group == NONE);
	}
	if (key->group != NONE)
		member_gains(s, GROUP_HOLDERS(s), &class->crowd.holders,
			     &s->groups[key->group].member, key->group, n, true);
	if ((*class_held(s, key->class) += n) > lengths_bound(&s->lengths, key->class))
		lengths_raise(&s->lengths, key->class);
	if (!class->has_turns)
		weir_shaper_give_turns(s, key->class);
}

WEIR_INLINE void key_loses(struct weir_shaper *s, uint32_t id, uint32_t n)
{
	struct key *const key = &s->keys[id];

	if (weir_unlikely(place_of(&key->member) == PLACE_NEWCOMER)) {
		key->member.held -= n;
		s->n_empty++;
	} else {
		member_loses(s, KEY_HOLDERS(s), &crowd_of(s, key)->holders, &key->member, id, n,
			     key->group == NONE);
	}
	if (key->group != NONE)
		member_loses(s, GROUP_HOLDERS(s), &class_at(s, key->class)->crowd.holders,
			     &s->groups[key->group].member, key->group, n, true);
	*class_held(s, key->class) -= n;
}

/* Records. */

/* It has no keys. */
static inline void free_group(struct weir_shaper *s, struct class *class, uint32_t id)
{
	struct group *const group = &s->groups[id];

	turns_leave(group_turns(s, class), id, PLACE_IDLE);
	if (group->cell != WEIR_INDEX_NO_CELL)
		weir_index_remove(&s->group_index, group->cell);
	group->member.turn.links.next = s->free_groups;
	s->free_groups = id;
	s->n_empty--;
}

/* Takes a key whose packets are not counted out of its group or line. */
WEIR_INLINE void key_leaves(struct weir_shaper *s, uint32_t id)
{
	struct key *const key = &s->keys[id];
	struct class *const class = class_at(s, key->class);
	struct group *const group = &s->groups[key->group];

	if (place_of(&key->member) == PLACE_NEWCOMER) {
		ring_remove(NEWCOMERS(s), &class->newcomers, id);
		class->n_newcomers--;
		s->n_newcomers--;
	}
	turns_leave(key_turns(s, crowd_of(s, key)), id, PLACE_IDLE);
	if (key->group != NONE && !--group->n_keys &&
	    (place_of(&group->member) == PLACE_IDLE || s->n_empty > s->most_empty))
		free_group(s, class, key->group);
	key->group = NONE;
}

/* It has no packets. */
WEIR_INLINE void free_key(struct weir_shaper *s, uint32_t id)
{
	struct key *const key = &s->keys[id];

	key_leaves(s, id);
	weir_index_remove(&s->key_index, key->cell);
	key->member.turn.links.next = s->free_keys;
	s->free_keys = id;
	s->n_empty--;
}

/* Takes the packet that follows the slot `before` from a key, which may then be gone. */
WEIR_INLINE struct slot take_after(struct weir_shaper *s, uint32_t id, uint32_t before)
{
	struct key *const key = &s->keys[id];
	const uint32_t at = s->slots[before].next;
	const struct slot slot = s->slots[at];

	s->slots[before].next = slot.next;
	if (at == key->newest)
		key->newest = before;
	s->slots[at].next = s->free_slots;
	s->free_slots = at;
	s->held--;
	s->held_bytes -= item_bytes(&slot.item);
	key_loses(s, id, 1);
	review_urgency(s, id);
	if (!key->member.held && (place_of(&key->member) > PLACE_OLD || s->n_empty > s->most_empty))
		free_key(s, id);
	return slot;
}

WEIR_INLINE struct slot take_oldest(struct weir_shaper *s, uint32_t id)
{
	return take_after(s, id, s->keys[id].newest);
}

WEIR_INLINE void drop_oldest(struct weir_shaper *s, uint32_t id, enum weir_drop reason)
{
	const uint32_t class = s->keys[id].class;

	drop(s, class, take_oldest(s, id), reason);
}

/* Lets a parked key take turns again. */
static inline void unpark(struct weir_shaper *s, uint32_t id)
{
	const struct key *const key = &s->keys[id];
	struct class *const class = class_at(s, key->class);

	turns_join(key_turns(s, crowd_of(s, key)), id, PLACE_OLD);
	if (key->group != NONE && place_of(&s->groups[key->group].member) == PLACE_IDLE)
		turns_join(group_turns(s, class), key->group, PLACE_OLD);
	review_urgency(s, id);
	if (!class->has_turns)
		weir_shaper_give_turns(s, key->class);
}

/* Makes a key with packets a member in this class, from wherever it was. In arrive.c. */
void weir_shaper_move_key(struct weir_shaper *s, uint32_t id, uint32_t class);
