/* SPDX-License-Identifier: BSD-3-Clause */
/* The two lists of RFC 8290. The reliever has a pair for its members, and a group for its keys. */
#pragma once

#include "core/reliever/state.h"

struct turns {
	struct ring ring;
	uint32_t *first; /* by place */
};

WEIR_INLINE struct turns turns_of_groups(struct weir_reliever *r)
{
	return (struct turns){ RING(r->groups, turn.links), r->turns };
}

/* Those of a group's keys, or with NONE of the keys that are members themselves. */
WEIR_INLINE struct turns turns_of_keys(struct weir_reliever *r, uint32_t group)
{
	return (struct turns){ RING(r->keys, turn.links),
			       group == NONE ? r->turns : r->groups[group].turns };
}

WEIR_INLINE struct turn *turn_at(struct turns turns, uint32_t id)
{
	return (struct turn *)ring_at(turns.ring, id);
}

WEIR_INLINE void turns_join(struct turns turns, uint32_t id, enum place place)
{
	turn_set_place(turn_at(turns, id), place);
	ring_append(turns.ring, &turns.first[place], id);
}

WEIR_INLINE void turns_join_as_new(struct turns turns, uint32_t id)
{
	turn_at(turns, id)->word = WEIR_RELIEVER_QUANTUM_BYTES << PLACE_BITS | PLACE_NEW;
	ring_append(turns.ring, &turns.first[PLACE_NEW], id);
}

/* It need not be on either list. */
WEIR_INLINE void turns_leave(struct turns turns, uint32_t id, enum place place)
{
	struct turn *const turn = turn_at(turns, id);

	if (turn_place(turn) <= PLACE_OLD)
		ring_remove(turns.ring, &turns.first[turn_place(turn)], id);
	turn_set_place(turn, place);
}

/* Makes the first of the old list idle. */
WEIR_INLINE void turns_end(struct turns turns, uint32_t id)
{
	ring_remove_first(turns.ring, &turns.first[PLACE_OLD], id);
	turn_set_place(turn_at(turns, id), PLACE_IDLE);
}

/* Sends the first of either list to the end of the old one. */
WEIR_INLINE void turns_pass(struct turns turns, uint32_t id)
{
	if (turn_place(turn_at(turns, id)) == PLACE_OLD) {
		turns.first[PLACE_OLD] = ring_at(turns.ring, id)->next;
	} else {
		ring_remove_first(turns.ring, &turns.first[PLACE_NEW], id);
		turns_join(turns, id, PLACE_OLD);
	}
}

WEIR_INLINE uint32_t turns_first(struct turns turns)
{
	const uint32_t first_new = turns.first[PLACE_NEW], first_old = turns.first[PLACE_OLD];

	return first_new != NONE ? first_new : first_old;
}

/* The first that has some deficit left, or NONE. */
WEIR_INLINE uint32_t turns_next(struct turns turns)
{
	for (;;) {
		const uint32_t id = turns_first(turns);

		if (id == NONE || turn_deficit(turn_at(turns, id)) > 0)
			return id;
		turn_add_deficit(turn_at(turns, id), WEIR_RELIEVER_QUANTUM_BYTES);
		turns_pass(turns, id);
	}
}

/* Gives an idle key state, and lets it go first. */
WEIR_INLINE void key_wake(struct weir_reliever *r, uint32_t id, uint32_t group)
{
	r->keys[id].codel_phase = CODEL_UNUSED;
	r->n_keys++;
	turns_join_as_new(turns_of_keys(r, group), id);
}

/* The same, but it goes last. */
WEIR_INLINE void key_wake_as_old(struct weir_reliever *r, uint32_t id, uint32_t group)
{
	r->keys[id].codel_phase = CODEL_UNUSED;
	r->keys[id].turn.word = WEIR_RELIEVER_QUANTUM_BYTES << PLACE_BITS | PLACE_OLD;
	r->n_keys++;
	turns_join(turns_of_keys(r, group), id, PLACE_OLD);
}

/* Lets a key's group go first, if that is idle. */
WEIR_INLINE void group_wake(struct weir_reliever *r, uint32_t group)
{
	if (turn_place(&r->groups[group].turn) == PLACE_IDLE) {
		r->n_groups++;
		turns_join_as_new(turns_of_groups(r), group);
	}
}

/* Ends the state of a group, if it has any. */
WEIR_INLINE void group_rest(struct weir_reliever *r, uint32_t group)
{
	r->n_groups -= turn_place(&r->groups[group].turn) != PLACE_IDLE;
	turns_leave(turns_of_groups(r), group, PLACE_IDLE);
}

/* Ends the state of a key that has no packets and is no newcomer. */
WEIR_INLINE void key_rest(struct weir_reliever *r, uint32_t id)
{
	turns_leave(turns_of_keys(r, r->keys[id].group), id, PLACE_IDLE);
	r->n_keys--;
}

WEIR_INLINE void key_park(struct weir_reliever *r, uint32_t id)
{
	turns_leave(turns_of_keys(r, r->keys[id].group), id, PLACE_PARKED);
}

WEIR_INLINE void key_resume(struct weir_reliever *r, uint32_t id)
{
	const uint32_t group = r->keys[id].group;

	turns_join(turns_of_keys(r, group), id, PLACE_OLD);
	if (group != NONE && turn_place(&r->groups[group].turn) == PLACE_IDLE) {
		r->n_groups++;
		turns_join(turns_of_groups(r), group, PLACE_OLD);
	}
}
