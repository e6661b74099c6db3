/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a shaper is made of.
 *
 *   tree.c     which class sends next, and what that costs it and those above it
 *   lineup.h   the order of siblings, and of the classes that wait for their rates
 *   records.h  keys and groups, as they gain and lose packets
 *   arrive.c   arrivals, and who pays when the budget is passed
 *   depart.c   which packet of a class leaves
 */
#pragma once

#include "core/base/index.h"
#include "core/reliever/codel.h"
#include "core/reliever/item.h"
#include "core/reliever/lengths.h"
#include "core/reliever/recent.h"
#include "core/reliever/turn.h"
#include "core/shaper/shaper.h"

#include <assert.h>

/* Classes are allocated in chunks, so that adding one moves none. */
#define CHUNK_CLASSES 256U
#define CHUNKS ((WEIR_CLASS_IDS - 1) / CHUNK_CLASSES + 1)

/* The packets of a key form a circle, in which the oldest follows the newest. */
struct slot {
	struct weir_reliever_item item;
	uint32_t next;
	uint32_t wire_bytes : 23, n_pkts : 7, marked : 1, doubtful : 1;
};

/* What keys and groups begin with. */
struct member {
	struct turn turn; /* in a free record, links.next is the next free one */
	uint32_t held;
	struct links holders;
};

/* The members directly inside a class or a group. */
struct crowd {
	uint32_t turns[2];
	/* The ring of those that have packets. Its first is, or lately was, the longest. */
	uint32_t holders;
	/* Priority is kept by classes, or else by groups. */
	uint32_t urgent;    /* the ring of keys whose oldest packet is marked */
	float credit_bytes; /* its share of what was lately sent, less what was sent first */
	uint32_t credit_time;
};

struct key {
	struct member member;
	uint64_t words[2];
	uint32_t newest;
	uint32_t class, group; /* a newcomer has no group */
	uint32_t cell;
	uint8_t codel_phase;
	bool urgent;
	uint16_t tick; /* in which `recent` last saw it */
};
static_assert(sizeof(struct key) == WEIR_CACHE_LINE_BYTES, "a key takes one cache line");

/* A key's part in priority. */
struct urgency {
	struct links urgent, express;
	uint32_t express_at; /* the class in whose ring it is, or NONE */
};

struct group {
	struct member member;
	struct crowd keys;
	uint64_t hash; /* of the group and its class */
	uint32_t cell, n_keys;
};

enum tier {
	BY_WEIGHT, /* a class that is asleep uses this seat for the timers */
	BY_MIN,
	TIERS
};

/* A place in a lineup. */
struct seat {
	uint64_t key;
	uint32_t child, next, prev;
	uint32_t where;
};

struct lineup {
	uint32_t root;
	uint32_t first, last;
};

enum class_state {
	CLASS_UNDEFINED,
	CLASS_IDLE,   /* nothing in or below it may be sent */
	CLASS_ASLEEP, /* something could, but for its own rate */
	CLASS_READY,  /* it is in its parent's lineups */
};

struct class
{
	/* Its own packets. They compete with its children as one of weight 1. */
	struct crowd crowd;
	uint32_t span; /* that `use` is of */
	uint8_t state;
	bool has_turns;                /* the crowd or the newcomers may have something to send */
	bool is_parent;                /* or once was */
	uint8_t tier : 1, in_turn : 1; /* how the packet that is leaving was chosen */
	uint8_t grace_used : 6;        /* by protected packets, in `span` and since one had room */
	struct weir_class_counts counts;

	struct weir_class_use use, last_use;
	uint32_t newcomers, n_newcomers;
	float newcomers_credit;
	uint32_t express; /* the ring of urgent keys that may leave before their turn */
	uint64_t own_tag;
	uint64_t mins_served; /* as a parent: when the last min that it served was due */

	/* As a child. */
	_Alignas(WEIR_CACHE_LINE_BYTES) uint32_t parent;
	uint32_t tag_per_byte;
	struct weir_price rate, min;
	uint64_t paid; /* the tick from which its rate lets it send */
	uint64_t tag;  /* what it has sent by weight */
	struct seat seats[TIERS];

	/* As a parent. */
	struct lineup lineups[TIERS];
	uint64_t clock; /* the tag of the last child that sent in its turn */
	uint64_t lag;   /* how far it has fallen behind its children's mins, in ticks */
};
static_assert(sizeof(struct class) == 4UL * WEIR_CACHE_LINE_BYTES,
	      "a class takes four cache lines");

struct weir_shaper {
	struct weir_shaper_params params;
	struct weir_shaper_limits limits;
	struct weir_reliever_hooks hooks;
	uint64_t now_ns; /* as of the last call that was told */

	/* Arrays of n_records, of which the first is never used. */
	uint32_t n_records;
	struct key *keys;
	struct codel *codels;
	struct urgency *urgencies;
	struct group *groups;
	struct slot *slots;
	struct weir_index key_index, group_index;
	struct recent recent;
	uint32_t free_keys, free_groups, free_slots;
	/* Keys and groups without packets, which await their turn. So many may. */
	uint32_t n_empty, most_empty;

	struct lengths lengths; /* the packets of each class */
	struct lineup timers;
	uint32_t ready_weight; /* of the root's children */
	uint32_t held, n_members, n_newcomers;
	uint64_t held_bytes;

	uint32_t sweep_next, extract_next, sift_next, catch_up_next;
	bool resume_all;
	unsigned steps_left;
	uint64_t swept_ns;

	enum weir_drop drop_reason;
	unsigned n_drops;
	void *drops[WEIR_BURST_MAX];

	uint32_t n_chunks;
	struct class *chunks[CHUNKS];
};

WEIR_INLINE struct class *class_at(const struct weir_shaper *s, uint32_t id)
{
	return &s->chunks[id / CHUNK_CLASSES][id % CHUNK_CLASSES];
}

WEIR_INLINE uint32_t *class_held(const struct weir_shaper *s, uint32_t id)
{
	return &s->lengths.levels[0][id];
}

WEIR_INLINE uint32_t span_at(uint64_t now_ns)
{
	return now_ns >> WEIR_SHAPER_SPAN_BITS;
}

/* Brings a class into the present span. */
WEIR_INLINE void keep_span(const struct weir_shaper *s, struct class *class)
{
	const uint32_t span = span_at(s->now_ns);

	if (weir_likely(class->span == span))
		return;
	if (!s->params.use_of_all_time) {
		class->last_use =
			class->span + 1 == span ? class->use : (struct weir_class_use){ 0 };
		class->use = (struct weir_class_use){ 0 };
	}
	class->span = span;
	class->grace_used = 0;
}

WEIR_INLINE struct weir_class_use *present_use(const struct weir_shaper *s, struct class *class)
{
	keep_span(s, class);
	return &class->use;
}

WEIR_INLINE void count_drop(const struct weir_shaper *s, struct class *class, unsigned n)
{
	class->counts.dropped_pkts += n;
	present_use(s, class)->dropped_pkts += n;
}

WEIR_INLINE void count_sent(const struct weir_shaper *s, struct class *class, uint32_t bytes,
			    struct weir_load load, int64_t delay_ns)
{
	struct weir_class_use *const use = present_use(s, class);

	class->counts.sent_pkts += load.n_pkts;
	class->counts.sent_bytes += bytes;
	class->counts.delay_ns += delay_ns * load.n_pkts;
	use->wire_bytes += load.wire_bytes;
	use->longest_delay_ns = WEIR_MAX(use->longest_delay_ns, (float)delay_ns);
}

WEIR_INLINE void flush_drops(struct weir_shaper *s)
{
	if (s->n_drops)
		s->hooks.drop(s->hooks.ctx, s->drops, s->n_drops, s->drop_reason);
	s->n_drops = 0;
}

WEIR_INLINE void drop(struct weir_shaper *s, uint32_t class, struct slot slot,
		      enum weir_drop reason)
{
	if (weir_unlikely(s->n_drops == WEIR_BURST_MAX || reason != s->drop_reason))
		flush_drops(s);
	s->drop_reason = reason;
	s->drops[s->n_drops++] = slot.item.pkt;
	count_drop(s, class_at(s, class), slot.n_pkts);
}

/* tree.c */

/* Puts a class, and those above it, where they belong now that what it could send has changed. */
void weir_shaper_settle(struct weir_shaper *s, uint32_t id);

/* Wakes the classes whose time has come, as far as the steps go. */
void weir_shaper_wake(struct weir_shaper *s);

/* The class that is to send one of its own packets or of its express ring, or NONE. */
uint32_t weir_shaper_choose(struct weir_shaper *s);

/*
 * Whether a packet of a class may leave before its turn, if that puts no class below `top` more
 * than lead_bytes ahead. Returns NONE if so, and otherwise the highest class that forbids it.
 */
uint32_t weir_shaper_forbids(struct weir_shaper *s, uint32_t id, uint32_t top, uint32_t wire_bytes,
			     uint32_t lead_bytes);

/* Charges a packet to a class and all above it, after one of the last two has allowed it. */
void weir_shaper_charge(struct weir_shaper *s, uint32_t id, struct weir_load load, bool in_turn);

/* Lets a class's own packets compete with its children. */
void weir_shaper_give_turns(struct weir_shaper *s, uint32_t id);

/* Takes a class without children, keys or groups out of the tree. */
void weir_shaper_prune(struct weir_shaper *s, uint32_t id);
