/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Classes in the order of their seats' keys, which may wrap round. A class mostly comes back with
 * the latest key of all, and then joins a plain list. The others go in a pairing heap, and of two
 * equal keys the one in the heap goes first.
 */
#pragma once

#include "core/shaper/state.h"

enum {
	UNSEATED,
	IN_LIST,
	IN_HEAP
};

/* Which of their seats the classes of a lineup use. */
struct seats {
	const struct weir_shaper *shaper;
	enum tier tier;
};

WEIR_INLINE struct seat *seat_at(struct seats seats, uint32_t id)
{
	return &class_at(seats.shaper, id)->seats[seats.tier];
}

WEIR_INLINE bool is_before(uint64_t key, uint64_t other)
{
	return (int64_t)(key - other) < 0;
}

WEIR_INLINE bool lineup_is_empty(const struct lineup *lineup)
{
	return !(lineup->root | lineup->first);
}

WEIR_INLINE uint32_t lineup_first(struct seats seats, const struct lineup *lineup)
{
	if (lineup->root == NONE || lineup->first == NONE)
		return lineup->root | lineup->first;
	return is_before(seat_at(seats, lineup->first)->key, seat_at(seats, lineup->root)->key)
		       ? lineup->first
		       : lineup->root;
}

/*
 * Joins two heaps. A first child's `prev` is its parent; a root's links to siblings mean nothing.
 */
WEIR_INLINE uint32_t heap_join(struct seats seats, uint32_t one, uint32_t other)
{
	const bool swap = is_before(seat_at(seats, other)->key, seat_at(seats, one)->key);
	const uint32_t top = swap ? other : one, below = swap ? one : other;
	struct seat *const parent = seat_at(seats, top), *const child = seat_at(seats, below);

	child->prev = top;
	child->next = parent->child;
	seat_at(seats, parent->child)->prev = below; /* NONE has a record too */
	parent->child = below;
	return top;
}

/* Makes one heap of a list of siblings: in pairs from the left, and then from the right. */
static inline uint32_t heap_gather(struct seats seats, uint32_t first)
{
	uint32_t pairs = NONE, root;

	while (first != NONE) {
		const uint32_t second = seat_at(seats, first)->next;
		const uint32_t rest = second == NONE ? NONE : seat_at(seats, second)->next;
		const uint32_t pair = second == NONE ? first : heap_join(seats, first, second);

		seat_at(seats, pair)->next = pairs;
		pairs = pair;
		first = rest;
	}
	for (root = NONE; pairs != NONE;) {
		const uint32_t pair = pairs;

		pairs = seat_at(seats, pair)->next;
		root = root == NONE ? pair : heap_join(seats, pair, root);
	}
	return root;
}

WEIR_INLINE void lineup_add(struct seats seats, struct lineup *lineup, uint32_t id, uint64_t key)
{
	struct seat *const seat = seat_at(seats, id);

	if (lineup->first != NONE && is_before(key, seat_at(seats, lineup->last)->key)) {
		*seat = (struct seat){ key, .where = IN_HEAP };
		lineup->root = lineup->root == NONE ? id : heap_join(seats, lineup->root, id);
		return;
	}
	*seat = (struct seat){ key, .prev = lineup->last, .where = IN_LIST };
	*(lineup->first == NONE ? &lineup->first : &seat_at(seats, lineup->last)->next) = id;
	lineup->last = id;
}

/* The class need not be seated. */
WEIR_INLINE void lineup_remove(struct seats seats, struct lineup *lineup, uint32_t id)
{
	struct seat *const seat = seat_at(seats, id);
	const uint32_t prev = seat->prev, next = seat->next;

	if (seat->where == IN_LIST) {
		*(prev == NONE ? &lineup->first : &seat_at(seats, prev)->next) = next;
		*(next == NONE ? &lineup->last : &seat_at(seats, next)->prev) = prev;
	} else if (seat->where == IN_HEAP && id == lineup->root) {
		lineup->root = heap_gather(seats, seat->child);
	} else if (seat->where == IN_HEAP) {
		struct seat *const before = seat_at(seats, prev);

		*(before->child == id ? &before->child : &before->next) = next;
		seat_at(seats, next)->prev = prev;
		if (seat->child != NONE)
			lineup->root =
				heap_join(seats, lineup->root, heap_gather(seats, seat->child));
	}
	seat->where = UNSEATED;
}
