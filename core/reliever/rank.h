/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the longest queue of a group. Keys cost it next to nothing until it is asked.
 *
 * Each key with packets has a rank, an upper bound on what it holds. Keys of equal rank
 * form a run, in the order in which they joined it. The first of a run links to the next
 * shorter run, and the group to the longest. A key that shrinks stays where it is, and
 * one that outgrows its rank joins a top run of unknown lengths.
 *
 * A small group keeps all its keys in that run, and the search just compares them. In a
 * large one it corrects ranks from the top down, so each correction is paid for by an
 * earlier arrival or departure. It walks the runs, which are few: dropping from the
 * longest queue levels the queues.
 */
#pragma once

#include "core/reliever/state.h"

#define RANK_UNKNOWN UINT32_MAX
#define RANK_FOLLOWER UINT32_MAX /* in `shorter`: the key is not the first of its run */
#define RANK_SMALL_GROUP_KEYS 8

WEIR_INLINE void rank_remove(struct key *keys, struct group *group, uint32_t id)
{
	struct key *const key = &keys[id];

	if (key->shorter != RANK_FOLLOWER) {
		const uint32_t next = key->run.next;
		uint32_t *link = &group->longest;

		while (*link != id)
			link = &keys[*link].shorter;
		keys[next].shorter = key->shorter;
		*link = next == id ? key->shorter : next;
	}
	ring_unlink(RING(keys, run), id);
	key->rank = 0;
}

WEIR_INLINE void rank_insert(struct key *keys, struct group *group, uint32_t id, uint32_t rank)
{
	uint32_t *link = &group->longest;

	/* The unused first record has rank 0, so the end of the list needs no test of its own. */
	while (keys[*link].rank > rank)
		link = &keys[*link].shorter;
	keys[id].rank = rank;
	keys[id].shorter = RANK_FOLLOWER;
	if (keys[*link].rank != rank) {
		keys[id].shorter = *link;
		*link = NONE;
	}
	ring_append(RING(keys, run), link, id);
}

/* For a key that holds more than its rank. */
WEIR_INLINE void rank_outgrown(struct key *keys, struct group *group, uint32_t id)
{
	if (keys[id].rank)
		rank_remove(keys, group, id);
	rank_insert(keys, group, id, RANK_UNKNOWN);
}

/* For a key that has lost its last packet. No search has to pass over many such keys. */
WEIR_INLINE void rank_emptied(struct key *keys, struct group *group, uint32_t id)
{
	if (group->n_keys > RANK_SMALL_GROUP_KEYS && keys[id].rank)
		rank_remove(keys, group, id);
}

/* True only if no key of the group is longer than this one would be with one more packet. */
WEIR_INLINE bool rank_would_lead(const struct key *keys, const struct group *group, uint32_t id)
{
	return keys[id].held + 1 >= keys[group->longest].rank;
}

WEIR_INLINE uint32_t longer_of(const struct key *keys, uint32_t id, uint32_t other)
{
	return keys[other].held > keys[id].held ? other : id;
}

/* Some key of the group must hold a packet. */
static inline uint32_t rank_longest(struct key *keys, struct group *group)
{
	const uint32_t first = group->longest;
	uint32_t best = first;

	if (group->n_keys <= RANK_SMALL_GROUP_KEYS && keys[first].shorter == NONE) {
		for (uint32_t id = keys[first].run.next; id != first; id = keys[id].run.next)
			best = longer_of(keys, best, id);
		return best;
	}
	for (unsigned steps = WEIR_RELIEVER_SEARCH_KEYS; steps; steps--) {
		const uint32_t id = group->longest;

		if (keys[id].held == keys[id].rank)
			return id;
		best = longer_of(keys, best, id);
		rank_remove(keys, group, id);
		if (keys[id].held)
			rank_insert(keys, group, id, keys[id].held);
	}
	return longer_of(keys, best, keys[group->longest].shorter);
}
