/* SPDX-License-Identifier: BSD-3-Clause */
/* Deficit round robin over the two lists of RFC 8290, for any kind of record. */
#pragma once

#include "core/reliever/reliever.h"
#include "core/reliever/ring.h"

enum place {
	PLACE_NEW, /* the two lists of RFC 8290 */
	PLACE_OLD,
	PLACE_IDLE,     /* a key without state, or a group with no key on its lists */
	PLACE_PARKED,   /* a blocked key */
	PLACE_NEWCOMER, /* a key in the newcomers' line */
};

#define PLACE_BITS 3

/* What keys and groups begin with. */
struct turn {
	struct links links;
	/* The deficit in bytes, above the place. Bit fields would stall each load after a store. */
	int32_t word;
};

WEIR_INLINE enum place turn_place(const struct turn *turn)
{
	return turn->word & ((1 << PLACE_BITS) - 1);
}

WEIR_INLINE void turn_set_place(struct turn *turn, enum place place)
{
	turn->word += (int32_t)place - (int32_t)turn_place(turn);
}

WEIR_INLINE int32_t turn_deficit(const struct turn *turn)
{
	return turn->word >> PLACE_BITS;
}

WEIR_INLINE void turn_add_deficit(struct turn *turn, int32_t bytes)
{
	turn->word += bytes * (1 << PLACE_BITS);
}

struct turns {
	struct ring ring;
	uint32_t *first; /* by place */
};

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

/*
 * The first that has some deficit left. NONE if there is none, or the steps run out: after packets
 * longer than the quantum, it may take several rounds of the whole list.
 */
WEIR_INLINE uint32_t turns_next(struct turns turns, unsigned *steps_left)
{
	for (bool again = false;; again = true) {
		const uint32_t id = turns_first(turns);

		if (id == NONE || turn_deficit(turn_at(turns, id)) > 0)
			return id;
		if (weir_unlikely(again) && (!*steps_left || !--*steps_left))
			return NONE;
		turn_add_deficit(turn_at(turns, id), WEIR_RELIEVER_QUANTUM_BYTES);
		turns_pass(turns, id);
	}
}
