/* SPDX-License-Identifier: BSD-3-Clause */
/* Departures: whose turn it is (RFC 8290, among members and within a group), and what may leave. */
#include "core/reliever/records.h"

/* A new key or group that has nothing to send waits out a round on the old list. */
WEIR_INLINE void end_empty_keys_turn(struct weir_reliever *r, struct turns turns, uint32_t id)
{
	if (turn_place(&r->keys[id].turn) == PLACE_NEW) {
		turns_pass(turns, id);
	} else {
		turns_end(turns, id);
		r->n_keys--;
	}
}

WEIR_INLINE void end_empty_groups_turn(struct weir_reliever *r, uint32_t group)
{
	if (turn_place(&r->groups[group].turn) == PLACE_NEW) {
		turns_pass(turns_of_groups(r), group);
	} else {
		turns_end(turns_of_groups(r), group);
		r->n_groups--;
	}
}

/* The next key on these lists that has a packet. NONE if there is none, or the steps run out. */
WEIR_INLINE uint32_t next_key(struct weir_reliever *r, struct turns turns)
{
	uint32_t id;

	while ((id = turns_next(turns, &r->steps_left)) != NONE && !r->keys[id].held) {
		end_empty_keys_turn(r, turns, id);
		if (!--r->steps_left)
			return NONE;
	}
	return id;
}

/* The same among all keys but the newcomers. */
WEIR_INLINE uint32_t next_known_key(struct weir_reliever *r, bool fair)
{
	const struct turns turns = turns_of_groups(r);
	uint32_t group;

	if (!fair)
		return next_key(r, turns_of_keys(r, NONE));
	while ((group = turns_next(turns, &r->steps_left)) != NONE) {
		const uint32_t id = next_key(r, turns_of_keys(r, group));

		if (id != NONE || !r->steps_left)
			return id;
		end_empty_groups_turn(r, group);
		if (!--r->steps_left)
			break;
	}
	return NONE;
}

/* With many short queues, a turn would start with several misses in a row. */
WEIR_INLINE void prefetch_next_turns(struct weir_reliever *r, const struct key *key, bool fair)
{
	if (fair) {
		const struct group *const next = &r->groups[r->groups[key->group].turn.links.next];

		__builtin_prefetch(&r->keys[key->turn.links.next]);
		__builtin_prefetch(&r->keys[next->turns[next->turns[PLACE_NEW] == NONE]]);
		__builtin_prefetch(&r->groups[next->turn.links.next]);
	} else {
		const struct key *const next = &r->keys[key->turn.links.next];

		__builtin_prefetch(&r->slots[queue_oldest(r, next)]);
		__builtin_prefetch(&r->keys[next->turn.links.next]);
	}
}

/* Neither max-age nor CoDel has anything to say about a packet that is younger than this. */
WEIR_INLINE int64_t young_age_ns(const struct weir_reliever *r)
{
	const uint64_t age_ns = r->params.codel ? CODEL_TARGET_NS : INT64_MAX;

	return (int64_t)(r->params.max_age_ns ? WEIR_MIN(r->params.max_age_ns, age_ns) : age_ns);
}

/* One call of weir_reliever_dequeue. */
struct outflow {
	void **pkts, **end;
	uint64_t now_ns;
	int64_t young_ns;
	bool only_new;
};

/* Newcomers spend credit only while known keys wait, and earn it back but never save it up. */
WEIR_INLINE void send_newcomers(struct weir_reliever *r, struct outflow *out, bool known_waits)
{
	const int64_t price = known_waits ? WEIR_PPM - r->params.newcomers_ppm : 0;
	const struct weir_reliever_item *item = &r->slots[r->keys[r->newcomers].newest];

	do {
		r->newcomers_credit -= price * item_bytes(item);
		*out->pkts++ = newcomer_pop(r, r->newcomers);
		item = &r->slots[r->keys[r->newcomers].newest];
	} while (out->pkts < out->end && r->newcomers != NONE && !known_waits &&
		 !r->hooks.blocked && !item_is_expired(r, item, out->now_ns));
}

/*
 * Sends a known key's oldest packet and, to save choosing it again, those that are sure to follow.
 */
WEIR_INLINE void send_run(struct weir_reliever *r, struct outflow *out, uint32_t id, bool fair)
{
	struct key *const key = &r->keys[id];
	struct turn *const group = fair ? &r->groups[key->group].turn : NULL;
	const bool one_only = r->hooks.blocked || key->codel_phase > CODEL_BELOW;
	const size_t most = one_only ? 1 : WEIR_MIN(out->end - out->pkts, key->held);
	const int64_t owed = -r->newcomers_credit;
	int64_t most_bytes = turn_deficit(&key->turn), bytes = 0;
	uint32_t last, next = queue_oldest(r, key);
	size_t n = 0;

	if (fair)
		most_bytes = WEIR_MIN(most_bytes, turn_deficit(group));
	if (owed > 0)
		most_bytes = WEIR_MIN(most_bytes, (owed - 1) / r->params.newcomers_ppm + 1);
	do {
		last = next;
		next = r->next_slots[last];
		out->pkts[n++] = r->slots[last].pkt;
		bytes += item_bytes(&r->slots[last]);
	} while (n < most && bytes < most_bytes &&
		 item_age_ns(&r->slots[next], out->now_ns) < out->young_ns);

	out->pkts += n;
	r->held_bytes -= bytes;
	turn_add_deficit(&key->turn, (int32_t)-bytes);
	if (fair)
		turn_add_deficit(group, (int32_t)-bytes);
	if (owed > 0)
		r->newcomers_credit += bytes * r->params.newcomers_ppm;
	queue_cut(r, id, last, n, KEEP_TURN);
}

/* False if the key's oldest packet has been dropped instead, or has to wait. */
WEIR_INLINE bool may_leave(struct weir_reliever *r, const struct outflow *out, uint32_t id)
{
	struct key *const key = &r->keys[id];
	const struct weir_reliever_item *const item = &r->slots[queue_oldest(r, key)];
	const uint64_t now_ns = out->now_ns;
	const int64_t age_ns = item_age_ns(item, now_ns);

	if (age_ns < out->young_ns && !r->hooks.blocked && key->codel_phase <= CODEL_BELOW)
		return true;
	if (weir_unlikely(item_is_expired(r, item, now_ns))) {
		drops_add(r, queue_pop(r, id, KEEP_TURN), WEIR_DROP_EXPIRED);
		return false;
	}
	if (r->hooks.blocked && r->hooks.blocked(r->hooks.ctx, item->pkt)) {
		/* A blocked key has sent before, so it is no newcomer. */
		if (turn_place(&key->turn) == PLACE_NEWCOMER) {
			newcomer_leave(r, id);
			weir_reliever_admit(r, id);
		}
		key_park(r, id);
		return false;
	}
	if (!r->params.codel ||
	    !codel_signals(&key->codel_phase, &r->codels[id], key->held, age_ns, now_ns) ||
	    (age_ns < CODEL_MARK_AGE_MAX_NS && r->hooks.mark(r->hooks.ctx, item->pkt)))
		return true;
	drops_add(r, queue_pop(r, id, KEEP_TURN), WEIR_DROP_CODEL);
	return false;
}

/*
 * For a key that has just sent its last packet: does at once what the next search would do,
 * if that is plain. For light flows it nearly always is.
 */
WEIR_INLINE void finish_turn(struct weir_reliever *r, uint32_t id, bool fair)
{
	struct key *const key = &r->keys[id];

	if (!fair) {
		if (turn_deficit(&key->turn) > 0)
			end_empty_keys_turn(r, turns_of_keys(r, NONE), id);
		return;
	}

	struct group *const group = &r->groups[key->group];

	if (group->n_keys == 1 && turn_deficit(&group->turn) > 0) {
		group->turns[PLACE_NEW] = group->turns[PLACE_OLD] = NONE;
		turn_set_place(&key->turn, PLACE_IDLE);
		r->n_keys--;
		end_empty_groups_turn(r, key->group);
	}
}

WEIR_INLINE void dequeue(struct weir_reliever *r, struct outflow *out, bool fair)
{
	while (out->pkts < out->end && r->steps_left) {
		const uint32_t known = next_known_key(r, fair);
		const bool newcomer_goes = r->newcomers != NONE && !out->only_new &&
					   (known == NONE || r->newcomers_credit >= 0);
		const uint32_t id = newcomer_goes ? r->newcomers : known;

		if (id == NONE || !r->steps_left || (out->only_new && r->turns[PLACE_NEW] == NONE))
			return;
		r->steps_left--;
		if (!newcomer_goes)
			prefetch_next_turns(r, &r->keys[id], fair);
		if (!may_leave(r, out, id))
			continue;
		if (newcomer_goes) {
			send_newcomers(r, out, known != NONE);
			continue;
		}
		send_run(r, out, id, fair);
		if (!r->keys[id].held && out->pkts < out->end)
			finish_turn(r, id, fair);
	}
}

static unsigned dequeue_some(struct weir_reliever *restrict r, uint64_t now_ns, void **pkts,
			     unsigned max, bool only_new)
{
	struct outflow out = { pkts, pkts + max, now_ns, young_age_ns(r), only_new };

	/* Sending a packet may take a few steps of its own, for the key that it empties. */
	r->steps_left = WEIR_RELIEVER_STEPS + 4 * max;
	if (r->params.fair)
		dequeue(r, &out, true);
	else
		dequeue(r, &out, false);
	for (void **pkt = pkts; pkt < out.pkts; pkt++)
		pkt_prefetch(*pkt);
	drops_flush(r, WEIR_DROP_EXPIRED);
	drops_flush(r, WEIR_DROP_CODEL);
	return out.pkts - pkts;
}

unsigned weir_reliever_dequeue(struct weir_reliever *r, uint64_t now_ns, void **pkts, unsigned max)
{
	return dequeue_some(r, now_ns, pkts, max, false);
}

unsigned weir_reliever_dequeue_new(struct weir_reliever *r, uint64_t now_ns, void **pkts,
				   unsigned max)
{
	return dequeue_some(r, now_ns, pkts, max, true);
}

bool weir_reliever_cut_short(const struct weir_reliever *r)
{
	return !r->steps_left;
}

void weir_reliever_resume(struct weir_reliever *r, const struct weir_key_digest *key)
{
	const uint32_t id = key_find(r, key);

	if (id != NONE && turn_place(&r->keys[id].turn) == PLACE_PARKED)
		key_resume(r, id);
}
