/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the member of a parent that holds the most packets, exactly, while most
 * arrivals and departures cost one comparison.
 *
 * Each member with packets has a rank, an upper bound on what it holds. Members
 * of equal rank form a run, in the order in which they joined it. The first of a
 * run links to the next shorter run, and the parent to the longest. A member
 * that shrinks stays where it is, and one that outgrows its rank joins the top
 * run. Only the search for a victim corrects ranks, from the top down, so each
 * correction is paid for by an earlier arrival or departure. It walks the runs,
 * which are few: dropping from the longest queue levels the queues.
 */
#pragma once

#include "core/reliever/state.h"

/* In `shorter`: the node is not the first of its run. */
#define RANK_FOLLOWER UINT32_MAX
#define RANK_NEAR_RUNS 4

WEIR_INLINE void rank_remove(struct node *nodes, struct node *parent, uint32_t id)
{
	struct node *const node = &nodes[id];

	if (node->shorter != RANK_FOLLOWER) {
		const uint32_t next = node->links[RING_RANK].next;
		uint32_t *link = &parent->longest;

		while (*link != id)
			link = &nodes[*link].shorter;
		nodes[next].shorter = node->shorter;
		*link = next == id ? node->shorter : next;
	}
	ring_unlink(nodes, RING_RANK, id);
	node->rank = 0;
}

/* Joins the run at link if its rank covers the node, or else starts a run above it. */
WEIR_INLINE void rank_insert(struct node *nodes, uint32_t *link, uint32_t id)
{
	struct node *const node = &nodes[id];
	const uint32_t run = *link;

	/* The root's rank is 0, so the end of the list needs no test of its own. */
	if (nodes[run].rank >= node->held) {
		node->rank = nodes[run].rank;
		node->shorter = RANK_FOLLOWER;
		ring_link(nodes, RING_RANK, run, id);
	} else {
		node->rank = node->held;
		node->shorter = run;
		node->links[RING_RANK].prev = id;
		node->links[RING_RANK].next = id;
		*link = id;
	}
}

/*
 * Where a member with its first packet goes: among its equals if they are near the top.
 * A flood of short queues would otherwise leave one search a correction for each.
 */
WEIR_INLINE uint32_t *rank_first_link(struct node *nodes, struct node *parent)
{
	uint32_t *link = &parent->longest;

	for (unsigned depth = 0; depth < RANK_NEAR_RUNS; depth++, link = &nodes[*link].shorter)
		if (nodes[*link].rank <= 1)
			return link;
	return &parent->longest;
}

/* Counts one more packet for a member. */
WEIR_INLINE void rank_grow(struct node *nodes, struct node *parent, uint32_t id)
{
	struct node *const node = &nodes[id];

	if (++node->held <= node->rank)
		return;
	if (!node->rank) {
		rank_insert(nodes, rank_first_link(nodes, parent), id);
		return;
	}
	rank_remove(nodes, parent, id);
	rank_insert(nodes, &parent->longest, id);
}

/* Sends the first of the top run to the end of that run. */
WEIR_INLINE void rank_rotate(struct node *nodes, struct node *parent)
{
	struct node *const first = &nodes[parent->longest];
	const uint32_t shorter = first->shorter;

	parent->longest = first->links[RING_RANK].next;
	first->shorter = RANK_FOLLOWER;
	nodes[parent->longest].shorter = shorter;
}

/* True if no member is longer than this one would be with one more packet. May miss a case. */
WEIR_INLINE bool rank_would_lead(const struct node *nodes, const struct node *parent,
				 const struct node *node)
{
	return node->held + 1 >= nodes[parent->longest].rank;
}

/* Some member must hold a packet. Of equals, the one that has been ranked longest. */
WEIR_INLINE uint32_t rank_longest(struct node *nodes, struct node *parent)
{
	for (;;) {
		const uint32_t id = parent->longest;
		uint32_t *link = &parent->longest;

		if (nodes[id].held == nodes[id].rank)
			return id;
		rank_remove(nodes, parent, id);
		while (nodes[*link].rank > nodes[id].held)
			link = &nodes[*link].shorter;
		rank_insert(nodes, link, id);
	}
}
