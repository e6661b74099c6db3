/* SPDX-License-Identifier: BSD-3-Clause */
/* Departures: whose turn it is (RFC 8290, at each level of the tree), and what may still leave. */
#include "core/reliever/codel.h"
#include "core/reliever/queue.h"

/* A packet that has waited is out of the caches, and its taker starts with these two lines. */
WEIR_INLINE void pkt_prefetch(const void *pkt)
{
	__builtin_prefetch(pkt);
	__builtin_prefetch((const char *)pkt + WEIR_CACHE_LINE_BYTES);
}

/* With many short queues, a turn would start with two misses in a row: key, then slot. */
WEIR_INLINE void next_turns_prefetch(const struct weir_reliever *r, const struct node *key)
{
	const struct node *const next = &r->nodes[key->links[RING_TURN].next];

	__builtin_prefetch(&r->slots[next->oldest]);
	__builtin_prefetch(&r->nodes[next->links[RING_TURN].next]);
}

WEIR_INLINE void move_to_old(struct node *nodes, struct node *parent, uint32_t id)
{
	if (nodes[id].place == PLACE_OLD) {
		parent->turns[PLACE_OLD] = nodes[id].links[RING_TURN].next;
	} else {
		turns_remove(nodes, id);
		turns_append(nodes, id, PLACE_OLD);
	}
}

WEIR_INLINE void park(struct node *nodes, uint32_t id)
{
	turns_remove(nodes, id);
	nodes[id].place = PLACE_PARKED;
}

/* The first member that has some deficit left, or NONE. */
WEIR_INLINE uint32_t whose_turn(struct node *nodes, struct node *parent)
{
	for (;;) {
		const uint32_t id = parent->turns[PLACE_NEW] != NONE ? parent->turns[PLACE_NEW]
								     : parent->turns[PLACE_OLD];

		if (id == NONE || nodes[id].deficit_bytes > 0)
			return id;
		nodes[id].deficit_bytes += WEIR_RELIEVER_QUANTUM_BYTES;
		move_to_old(nodes, parent, id);
	}
}

/* Ends the turn of a member with nothing to send. A new one waits out a round on the old list. */
WEIR_INLINE void skip_turn(struct weir_reliever *r, struct node *parent, uint32_t id)
{
	if (r->nodes[id].place == PLACE_NEW)
		move_to_old(r->nodes, parent, id);
	else if (id >= r->first_key)
		key_release_emptied(r, id, KEEP_TURN);
	else if (r->nodes[id].n_keys)
		park(r->nodes, id);
	else
		group_release(r, id);
}

/* The key in the tree that sends next. NONE if there is none, or if the steps run out. */
WEIR_INLINE uint32_t next_known_key(struct weir_reliever *r)
{
	struct node *const nodes = r->nodes;
	uint32_t id, member;

	while ((id = whose_turn(nodes, &nodes[ROOT])) != NONE) {
		if (id < r->first_key) {
			while ((member = whose_turn(nodes, &nodes[id])) != NONE) {
				if (nodes[member].held)
					return member;
				skip_turn(r, &nodes[id], member);
				if (!--r->steps_left)
					return NONE;
			}
		} else if (nodes[id].held) {
			return id;
		}
		skip_turn(r, &nodes[ROOT], id);
		if (!--r->steps_left)
			break;
	}
	return NONE;
}

/* Newcomers spend credit only while known keys wait, and earn it back but never save it up. */
WEIR_INLINE void *send_newcomer(struct weir_reliever *r, bool known_waits)
{
	const struct slot *const slot = &r->slots[r->nodes[r->newcomers].oldest];
	const int64_t bytes = slot->bytes;

	pkt_prefetch(slot->pkt);
	if (known_waits)
		r->newcomers_credit -= bytes * (WEIR_PPM - r->params.newcomers_ppm);
	return queue_pop(r, r->newcomers, FORGET);
}

/* Neither max-age nor CoDel has anything to say about packets that arrived after this. */
WEIR_INLINE uint64_t young_after_ns(const struct weir_reliever *r, uint64_t now_ns)
{
	uint64_t age_ns = r->params.max_age_ns ? r->params.max_age_ns : WEIR_NEVER;

	if (r->params.codel)
		age_ns = WEIR_MIN(age_ns, CODEL_TARGET_NS);
	return now_ns - WEIR_MIN(age_ns, now_ns);
}

/*
 * Sends a known key's oldest packet and, to save choosing the key again, those
 * behind it that are sure to be next. Returns how many.
 */
WEIR_INLINE unsigned send_run(struct weir_reliever *r, uint32_t id, uint64_t young_ns, void **pkts,
			      unsigned max)
{
	struct node *const key = &r->nodes[id], *const parent = &r->nodes[key->parent];
	const bool one_only = r->hooks.blocked || r->newcomers != NONE || r->newcomers_credit < 0 ||
			      key->codel_phase > CODEL_BELOW;
	const unsigned most = one_only ? 1 : WEIR_MIN(max, key->held);
	const int32_t deficit_bytes = key->parent == ROOT
					      ? key->deficit_bytes
					      : WEIR_MIN(key->deficit_bytes, parent->deficit_bytes);
	struct slot *last, *next = &r->slots[key->oldest];
	int32_t bytes = 0;
	unsigned n = 0;

	do {
		last = next;
		next = &r->slots[last->next];
		pkt_prefetch(last->pkt);
		pkts[n++] = last->pkt;
		bytes += last->bytes;
	} while (n < most && bytes < deficit_bytes && next->arrival_ns > young_ns);

	key->deficit_bytes -= bytes;
	if (key->parent != ROOT)
		parent->deficit_bytes -= bytes;
	if (r->newcomers_credit < 0)
		r->newcomers_credit += (int64_t)bytes * r->params.newcomers_ppm;
	queue_cut(r, id, last, n, KEEP_TURN);
	return n;
}

unsigned weir_reliever_dequeue(struct weir_reliever *r, uint64_t now_ns, void **pkts, unsigned max)
{
	const uint64_t young_ns = young_after_ns(r, now_ns);
	unsigned n = 0;

	/* Sending a packet may take a few steps of its own, for the key that it empties. */
	r->steps_left = WEIR_RELIEVER_STEPS + 4 * max;
	while (n < max && r->steps_left) {
		const uint32_t known = next_known_key(r);
		const bool newcomer_goes =
			r->newcomers != NONE && (known == NONE || r->newcomers_credit >= 0);
		const uint32_t id = newcomer_goes ? r->newcomers : known;

		if (id == NONE || !r->steps_left)
			break;

		struct node *const key = &r->nodes[id];
		const struct slot *const slot = &r->slots[key->oldest];

		next_turns_prefetch(r, key);
		r->steps_left--;
		if (weir_unlikely(slot_is_expired(r, slot, now_ns))) {
			drops_add(r, queue_pop(r, id, KEEP_TURN), WEIR_DROP_EXPIRED);
		} else if (r->hooks.blocked && r->hooks.blocked(r->hooks.ctx, slot->pkt)) {
			/* A blocked key has sent before, so it is no newcomer. */
			if (newcomer_goes)
				weir_reliever_promote(r, id);
			park(r->nodes, id);
		} else if (r->params.codel && codel_signals(r, key, slot->arrival_ns, now_ns) &&
			   !r->hooks.mark(r->hooks.ctx, slot->pkt)) {
			drops_add(r, queue_pop(r, id, KEEP_TURN), WEIR_DROP_CODEL);
		} else if (newcomer_goes) {
			pkts[n++] = send_newcomer(r, known != NONE);
		} else {
			n += send_run(r, id, young_ns, &pkts[n], max - n);
		}
	}
	drops_flush(r, WEIR_DROP_EXPIRED);
	drops_flush(r, WEIR_DROP_CODEL);
	return n;
}

bool weir_reliever_cut_short(const struct weir_reliever *r)
{
	return !r->steps_left;
}

void weir_reliever_resume(struct weir_reliever *r, const struct weir_key *key)
{
	const uint32_t id = key_find(r, key);

	if (id != NONE && r->nodes[id].place == PLACE_PARKED)
		key_activate(r->nodes, id, PLACE_OLD);
}
