/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the record of a key or of a group, or makes one. */
#pragma once

#include <string.h>

#include "core/reliever/queue.h"

WEIR_INLINE bool key_matches(const void *keys, uint32_t id, const void *digest)
{
	return weir_key_digest_equal(((const struct key *)keys)[id].words, digest);
}

WEIR_INLINE uint32_t key_find(const struct weir_reliever *r, const struct weir_key_digest *digest)
{
	return weir_index_find(&r->key_index, digest->hash, key_matches, r->keys, digest);
}

/* The same, with a record to try first. */
WEIR_INLINE uint32_t key_find_from(const struct weir_reliever *r,
				   const struct weir_key_digest *digest, uint32_t guess)
{
	if (guess != NONE && key_matches(r->keys, guess, digest) &&
	    r->keys[guess].cell != WEIR_INDEX_NO_CELL)
		return guess;
	return key_find(r, digest);
}

WEIR_INLINE bool group_matches(const void *groups, uint32_t id, const void *check)
{
	return ((const struct group *)groups)[id].check == *(const uint32_t *)check;
}

/* The key has no packets and no state. Its group ends with its last key. */
WEIR_INLINE void key_leave_group(struct weir_reliever *r, uint32_t id)
{
	const uint32_t group_id = r->keys[id].group;
	struct group *const group = &r->groups[group_id];

	if (r->keys[id].rank)
		rank_remove(r->keys, group, id);
	r->keys[id].group = NONE;
	if (--group->n_keys)
		return;
	group_rest(r, group_id);
	if (group->cell != WEIR_INDEX_NO_CELL)
		weir_index_remove(&r->group_index, group->cell);
	group->turn.links.next = r->free_groups;
	r->free_groups = group_id;
}

/* Stands for the hash of the one group that all rationed keys share. */
#define RATIONED_GROUP 0x5bd1e9955bd1e995ULL

WEIR_INLINE uint32_t group_check(uint64_t hash)
{
	return hash ^ hash >> 8;
}

WEIR_INLINE bool key_is_rationed(const struct weir_reliever *r, uint32_t id)
{
	return r->groups[r->keys[id].group].check == group_check(RATIONED_GROUP);
}

/* Puts a key without state into the group of this hash. */
WEIR_INLINE void key_join_group(struct weir_reliever *r, uint32_t id, uint64_t hash)
{
	const uint32_t check = group_check(hash);
	uint32_t group = r->keys[id].group;

	if (group != NONE) {
		if (weir_likely(r->groups[group].check == check))
			return;
		key_leave_group(r, id);
	}
	group = weir_index_find(&r->group_index, hash, group_matches, r->groups, &check);
	if (group == NONE) {
		group = r->free_groups;
		r->free_groups = r->groups[group].turn.links.next;
		r->groups[group] = (struct group){
			.turn.word = PLACE_IDLE,
			.cell = weir_index_add(&r->group_index, hash, group),
			.check = check,
		};
	}
	r->groups[group].n_keys++;
	r->keys[id].group = group;
}

/* The same for the group of its packet. */
WEIR_INLINE void key_join_own_group(struct weir_reliever *r, uint32_t id)
{
	const struct key *const key = &r->keys[id];

	if (key->group == NONE || !r->params.key_implies_group || key_is_rationed(r, id))
		key_join_group(r, id, r->hooks.group(r->hooks.ctx, r->slots[key->newest].pkt));
}

/* Takes a key out of the index. */
WEIR_INLINE void key_unlist(struct weir_reliever *r, uint32_t id)
{
	struct key *const key = &r->keys[id];

	if (weir_likely(key->cell != WEIR_INDEX_NO_CELL))
		weir_index_remove(&r->key_index, key->cell);
	key->cell = WEIR_INDEX_NO_CELL;
	key->mark = 0;
}

/* Takes a record from a key that has no packets. */
WEIR_INLINE void key_forget(struct weir_reliever *r, uint32_t id)
{
	if (turn_place(&r->keys[id].turn) != PLACE_IDLE)
		key_rest(r, id);
	if (r->keys[id].group != NONE)
		key_leave_group(r, id);
	key_unlist(r, id);
}

/* Frees a way in a full bucket. Only hashes that were made to collide lead here. */
static __attribute__((cold, unused)) void evict_from_bucket(struct weir_reliever *r, uint64_t hash)
{
	const uint32_t bucket = weir_index_home(&r->key_index, hash);
	const uint32_t id = *weir_index_id(&r->key_index, bucket, hash % WEIR_INDEX_WAYS);

	while (r->keys[id].held)
		drops_add(r, queue_pop(r, id, FORGET), WEIR_DROP_BUDGET);
	key_forget(r, id);
}

/* Records are taken in rotation, so an idle key keeps its own for as long as can be. */
WEIR_INLINE uint32_t next_vacant_record(struct weir_reliever *r)
{
	const uint32_t from = r->last_taken + 1;
	const uint8_t *vacant;

	if (weir_likely(from < r->n_records && !r->has_packets[from]))
		return r->last_taken = from;
	vacant = memchr(r->has_packets + from, false, r->n_records - from);
	if (!vacant)
		vacant = memchr(r->has_packets + 1, false, r->n_records - 1);
	return r->last_taken = vacant - r->has_packets;
}

/* Gives a record that is not in the index to this key. */
WEIR_INLINE void key_list(struct weir_reliever *r, uint32_t id,
			  const struct weir_key_digest *digest)
{
	uint32_t cell;

	while (weir_unlikely((cell = weir_index_add(&r->key_index, digest->hash, id)) ==
			     WEIR_INDEX_NO_CELL))
		evict_from_bucket(r, digest->hash);
	r->keys[id].cell = cell;
	memcpy(r->keys[id].words, digest->words, sizeof(digest->words));
}

/* The record is that of an idle key in no group. */
WEIR_INLINE uint32_t key_create(struct weir_reliever *r, const struct weir_key_digest *digest)
{
	const uint32_t id = next_vacant_record(r);

	key_forget(r, id);
	key_list(r, id, digest);
	return id;
}

/* Returns the oldest newcomer's packet. A new key takes its record and slot, at the line's end. */
WEIR_INLINE void *newcomer_replace(struct weir_reliever *r, const struct weir_reliever_item *item,
				   const struct weir_key_digest *digest)
{
	const uint32_t id = r->newcomers;
	void *const oldest = slot_exchange(r, &r->slots[r->keys[id].newest], item);

	r->newcomers = r->keys[id].turn.links.next;
	prefetch_line(r);
	key_unlist(r, id);
	key_list(r, id, digest);
	return oldest;
}

/* Makes a key with one packet and no state a member, or part of one. In enqueue.c. */
void weir_reliever_admit(struct weir_reliever *r, uint32_t id);
