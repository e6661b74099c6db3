/* SPDX-License-Identifier: BSD-3-Clause */
/* The reliever has a pair of lists (turn.h) for its members, and a group has one for its keys. */
#pragma once

#include "core/reliever/state.h"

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
