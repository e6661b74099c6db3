/* SPDX-License-Identifier: BSD-3-Clause */
/* Arrivals, and who pays when the budget is passed. */
#include "core/base/rng.h"
#include "core/shaper/records.h"

/* The search for a crowd's longest member looks at this many. */
#define SEARCH_MEMBERS 8

/* The group of all the keys that triage holds to a share. */
#define RATIONED_GROUP 0x9e3779b97f4a7c15ULL

static bool group_matches(const void *groups, uint32_t id, const void *hash)
{
	return ((const struct group *)groups)[id].hash == *(const uint64_t *)hash;
}

static uint32_t join_group(struct weir_shaper *s, uint32_t class, uint64_t hash)
{
	uint32_t id;

	hash = weir_multiply_fold(hash + class, 0xa4093822299f31d1ULL);
	id = weir_index_find(&s->group_index, hash, group_matches, s->groups, &hash);
	if (id == NONE) {
		id = s->free_groups;
		s->free_groups = s->groups[id].member.turn.links.next;
		s->groups[id] = (struct group){ .member.turn.word = PLACE_IDLE,
						.hash = hash,
						.cell = weir_index_add(&s->group_index, hash, id) };
		s->n_empty++;
	}
	if (place_of(&s->groups[id].member) == PLACE_IDLE)
		turns_join_as_new(group_turns(s, class_at(s, class)), id);
	s->groups[id].n_keys++;
	return id;
}

/* Makes an idle key a member. `pkt` is one of its packets. */
WEIR_INLINE void key_joins(struct weir_shaper *s, uint32_t id, void *pkt, bool rationed)
{
	struct key *const key = &s->keys[id];

	if (s->params.queues.fair)
		key->group =
			join_group(s, key->class,
				   rationed ? RATIONED_GROUP : s->hooks.group(s->hooks.ctx, pkt));
	key->member.turn.word = WEIR_RELIEVER_QUANTUM_BYTES << PLACE_BITS;
	turns_join(key_turns(s, crowd_of(s, key)), id, rationed ? PLACE_OLD : PLACE_NEW);
}

void weir_shaper_move_key(struct weir_shaper *s, uint32_t id, uint32_t class)
{
	struct key *const key = &s->keys[id];
	const uint32_t held = key->member.held;

	if (s->params.priority)
		set_urgent(s, id, false);
	key_loses(s, id, held);
	key_leaves(s, id);
	key->class = class;
	key_joins(s, id, s->slots[key->newest].item.pkt, false);
	key_gains(s, id, held);
	review_urgency(s, id);
}

/* NONE if the index is full around its hash, which takes hashes that were made to collide. */
WEIR_INLINE uint32_t create_key(struct weir_shaper *s, const struct weir_key_digest *digest,
				uint32_t class, void *pkt, bool rationed)
{
	const uint32_t id = s->free_keys, tick = recent_tick(s->now_ns);
	const uint32_t cell = weir_index_add(&s->key_index, digest->hash, id);
	struct key *const key = &s->keys[id];

	if (weir_unlikely(cell == WEIR_INDEX_NO_CELL))
		return NONE;
	s->free_keys = key->member.turn.links.next;
	s->n_empty++;
	*key = (struct key){ .words = { digest->words[0], digest->words[1] },
			     .class = class,
			     .cell = cell,
			     .tick = tick - 1 };
	if (rationed || !s->params.queues.newcomers_ppm ||
	    recent_see(&s->recent, digest->hash, tick)) {
		key_joins(s, id, pkt, rationed);
		return id;
	}
	key->member.turn.word = PLACE_NEWCOMER;
	ring_append(NEWCOMERS(s), &class_at(s, class)->newcomers, id);
	class_at(s, class)->n_newcomers++;
	s->n_newcomers++;
	return id;
}

/* The record for an arrival of a key that has one already, or NONE if that had to go. */
WEIR_INLINE uint32_t update_key(struct weir_shaper *s, uint32_t id,
				const struct weir_key_digest *digest, uint32_t class)
{
	struct key *const key = &s->keys[id];

	if (s->params.queues.newcomers_ppm && key->tick != (uint16_t)recent_tick(s->now_ns)) {
		key->tick = recent_tick(s->now_ns);
		recent_keep(&s->recent, digest->hash, recent_tick(s->now_ns));
	}
	if (weir_likely(key->class == class && place_of(&key->member) != PLACE_NEWCOMER))
		return id;
	if (!key->member.held) {
		free_key(s, id);
		return NONE;
	}
	weir_shaper_move_key(s, id, class);
	return id;
}

WEIR_INLINE void store(struct weir_shaper *s, uint32_t id, struct slot slot)
{
	struct key *const key = &s->keys[id];
	uint32_t at;

	s->held_bytes += item_bytes(&slot.item);
	if (key->member.held >= s->limits.count) {
		at = s->slots[key->newest].next;
		slot.next = s->slots[at].next;
		s->held_bytes -= item_bytes(&s->slots[at].item);
		drop(s, key->class, s->slots[at], WEIR_DROP_RELIEVED);
	} else {
		at = s->free_slots;
		s->free_slots = s->slots[at].next;
		slot.next = at;
		if (key->member.held) {
			slot.next = s->slots[key->newest].next;
			s->slots[key->newest].next = at;
		}
		s->held++;
		key_gains(s, id, 1);
	}
	s->slots[key->newest = at] = slot;
	review_urgency(s, id);
	/* Its owner may have earned some credit since it was last turned away. */
	if (key->urgent && s->urgencies[id].express_at == NONE)
		join_express(s, id, WEIR_CLASS_ROOT);
}

/* Of equally long members, a busy one pays before a new one, and that before an urgent key. */
WEIR_INLINE uint32_t longest_of(const struct weir_shaper *s, struct ring holders, uint32_t *first,
				bool keys)
{
	const uint32_t start = *first;
	uint32_t id = start, most = 0;

	for (unsigned left = SEARCH_MEMBERS; left; left--) {
		const struct member *const member = member_at(holders, id);
		const uint32_t score = 4 * member->held + 2 * !(keys && s->keys[id].urgent) +
				       (place_of(member) != PLACE_NEW);

		if (score >= most) {
			most = score;
			*first = id;
		}
		if ((id = member->holders.next) == start)
			break;
	}
	return *first;
}

/* The longest class pays, with its newcomers if they hold more than their share of it. */
static uint32_t find_victim(struct weir_shaper *s)
{
	const uint32_t id = s->params.classes ? lengths_greatest(&s->lengths) : WEIR_CLASS_ROOT;
	struct class *const class = class_at(s, id);
	struct crowd *crowd = &class->crowd;

	if (crowd->holders == NONE ||
	    (uint64_t) class->n_newcomers * WEIR_PPM >
		    (uint64_t)*class_held(s, id) * s->params.queues.newcomers_ppm)
		return class->newcomers;
	if (s->params.queues.fair)
		crowd = &s->groups[longest_of(s, GROUP_HOLDERS(s), &crowd->holders, false)].keys;
	return longest_of(s, KEY_HOLDERS(s), &crowd->holders, true);
}

/*
 * In passes, each of which finds its memory fetched by the one before. Out of line, gcc drops it.
 */
WEIR_INLINE void prefetch_records(const struct weir_shaper *s,
				  const struct weir_shaper_arrivals *arrivals)
{
	const unsigned n = arrivals->n;
	uint32_t ids[WEIR_BURST_MAX];

	for (unsigned i = 0; i < n; i++) {
		__builtin_prefetch(class_at(s, arrivals->classes[i]));
		__builtin_prefetch(&s->key_index.buckets[weir_index_home(&s->key_index,
									 arrivals->keys[i].hash)]);
	}
	for (unsigned i = 0; i < n; i++)
		__builtin_prefetch(
			&s->keys[ids[i] = weir_index_guess(&s->key_index, arrivals->keys[i].hash)]);
	for (unsigned i = 0; i < n; i++) {
		const struct class *const class = class_at(s, arrivals->classes[i]);

		__builtin_prefetch(&s->slots[ids[i] = s->keys[ids[i]].newest]);
		__builtin_prefetch(class->has_turns ? (const void *)&class->use : &class->parent);
	}
	for (unsigned i = 0; i < n; i++)
		__builtin_prefetch(&s->slots[s->slots[ids[i]].next]);
}

void weir_shaper_enqueue(struct weir_shaper *s, const struct weir_shaper_arrivals *arrivals,
			 uint64_t now_ns)
{
	s->now_ns = now_ns;
	prefetch_records(s, arrivals);
	for (unsigned i = 0; i < arrivals->n; i++) {
		const struct weir_reliever_item item = arrivals->items[i];
		const struct weir_key_digest *const digest = &arrivals->keys[i];
		const uint32_t class = defined_class(s, arrivals->classes[i]);
		const struct weir_load load =
			arrivals->loads ? arrivals->loads[i]
					: (struct weir_load){ weir_wire_bytes(&s->limits.framing,
									      item_bytes(&item)),
							      1 };
		const struct slot slot = { item, .wire_bytes = load.wire_bytes,
					   .n_pkts = load.n_pkts,
					   .marked = arrivals->marked >> i & 1,
					   .doubtful = arrivals->doubtful >> i & 1 };
		uint32_t id = find_key(s, digest);

		if (id != NONE)
			id = update_key(s, id, digest, class);
		if (id == NONE)
			id = create_key(s, digest, class, item.pkt, arrivals->rationed >> i & 1);
		if (weir_unlikely(id == NONE))
			drop(s, class, slot, WEIR_DROP_BUDGET);
		else
			store(s, id, slot);
	}
	while (s->held > s->params.queues.budget)
		drop_oldest(s, find_victim(s), WEIR_DROP_BUDGET);
	flush_drops(s);
}

void weir_shaper_count_drop(struct weir_shaper *s, uint32_t class, uint64_t now_ns)
{
	s->now_ns = now_ns;
	count_drop(s, class_at(s, defined_class(s, class)), 1);
}

void weir_shaper_drop_one(struct weir_shaper *s)
{
	drop_oldest(s, find_victim(s), WEIR_DROP_BUDGET);
	flush_drops(s);
}
