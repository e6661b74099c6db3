/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A reliever takes every packet that it is offered and decides which are lost.
 * It keeps the newest `count` packets of each key and `budget` packets in all,
 * and serves keys by deficit round robin, newly active ones first. Order within
 * a key is kept. docs/reference/relief.md gives the rules.
 *
 * One lcore owns a reliever. All memory is allocated at creation, and a packet
 * is never read. While nothing is held the caller may let packets go round the
 * reliever without telling it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/allocator.h"
#include "core/base/drop.h"
#include "core/base/util.h"
#include "core/key/flow_key.h"

#define WEIR_RELIEVER_MAX_BUDGET (1U << 24)
/* No call drops, or passes over, more than about this many packets or keys. */
#define WEIR_RELIEVER_STEPS 128
/* Past this many keys, the search for a group's longest queue takes the longest so far. */
#define WEIR_RELIEVER_SEARCH_KEYS 64
#define WEIR_RELIEVER_QUANTUM_BYTES 1514
#define WEIR_RELIEVER_BYTES_BITS 16

struct weir_reliever;

struct weir_reliever_params {
	uint32_t count;         /* packets per key, at least 1 */
	uint32_t budget;        /* packets in all, from 1 to WEIR_RELIEVER_MAX_BUDGET */
	uint64_t max_age_ns;    /* 0: no limit */
	uint32_t newcomers_ppm; /* 0: off */
	uint32_t slack; /* once it has been over budget, it may drop with this much room left */
	bool fair;
	bool key_implies_group; /* which saves asking for the group of a key that comes back */
	bool codel;
	const struct weir_allocator *allocator;
};

/* No hook may call back into the reliever. */
struct weir_reliever_hooks {
	void *ctx;
	/* Takes over up to WEIR_BURST_MAX packets, before the call that dropped them returns. */
	void (*drop)(void *ctx, void **pkts, unsigned n, enum weir_drop reason);
	/* With `fair`: a keyed hash of the packet's group. Asked as a key gets state. */
	uint64_t (*group)(void *ctx, void *pkt);
	/* With `codel`: marks congestion, or returns false if the packet has no ECN. */
	bool (*mark)(void *ctx, void *pkt);
	/*
	 * Optional. Asked before a packet leaves: true parks its key, with its
	 * packets, until weir_reliever_resume().
	 */
	bool (*blocked)(void *ctx, void *pkt);
	/*
	 * For a shaper's `doubtful` packets, before one leaves: a reason to drop it, plus one; or
	 * 0.
	 */
	unsigned (*doom)(void *ctx, void *pkt);
};

struct weir_reliever_item {
	void *pkt;
	uint64_t stamp;
};

/* More than 65535 bytes count as that. Ages are right for 39 hours. */
WEIR_INLINE struct weir_reliever_item weir_reliever_item_of(void *pkt, uint64_t arrival_ns,
							    uint32_t bytes)
{
	return (struct weir_reliever_item){ pkt, arrival_ns << WEIR_RELIEVER_BYTES_BITS |
							 WEIR_MIN(bytes, UINT16_MAX) };
}

/* A slack that spares most searches, and that a budget of this size does not miss. */
static inline uint32_t weir_reliever_slack(uint32_t budget)
{
	return budget < 2048 ? 0 : WEIR_MIN(budget / 64, 2 * WEIR_BURST_MAX);
}

/* Returns NULL when out of memory. */
struct weir_reliever *weir_reliever_create(const struct weir_reliever_params *params,
					   const struct weir_reliever_hooks *hooks);

/* Packets that are still held are forgotten, so extract them first. */
void weir_reliever_destroy(struct weir_reliever *reliever);

/*
 * These take effect at once for arrivals, and for what is held as
 * weir_reliever_catch_up is called. The other parameters, `codel` among them,
 * decide what is allocated: extract into a new reliever to change them.
 */
void weir_reliever_set_limits(struct weir_reliever *reliever, uint32_t count, uint64_t max_age_ns);

/* Also has weir_reliever_catch_up resume every key that the former `blocked` hook parked. */
void weir_reliever_set_hooks(struct weir_reliever *reliever,
			     const struct weir_reliever_hooks *hooks);

/* Does a bounded part of what those two left to do. True when nothing is left. */
bool weir_reliever_catch_up(struct weir_reliever *reliever);

/* Any budget from what is held now, and at least 1, up to the one that it was created with. */
void weir_reliever_set_budget(struct weir_reliever *reliever, uint32_t budget);

/* Drops what it would drop if it were over its budget. It holds more than one packet. */
void weir_reliever_drop_one(struct weir_reliever *reliever);

/* Takes all n packets, WEIR_BURST_MAX at most. keys[i] is the key of items[i]. */
void weir_reliever_enqueue(struct weir_reliever *reliever, const struct weir_reliever_item *items,
			   const struct weir_key_digest *keys, unsigned n, uint64_t now_ns);

/*
 * The same, with a bit in `rationed` for each packet of a kind that is held to a share. Such a
 * packet is no newcomer. If its key has no state, the key does not go first, and with `fair` it
 * joins one group with all others like it. A standing queue of them then delays nobody else.
 */
void weir_reliever_enqueue_rationed(struct weir_reliever *reliever,
				    const struct weir_reliever_item *items,
				    const struct weir_key_digest *keys, unsigned n,
				    uint64_t rationed, uint64_t now_ns);

/*
 * Hands over up to max packets; fewer only when the rest are parked, or when it
 * has run out of steps, which weir_reliever_cut_short then says. Ages are taken
 * at now_ns, which need not be later than every arrival.
 */
unsigned weir_reliever_dequeue(struct weir_reliever *reliever, uint64_t now_ns, void **pkts,
			       unsigned max);

/* The same, but only from newly active members. Any others wait, and so do newcomers. */
unsigned weir_reliever_dequeue_new(struct weir_reliever *reliever, uint64_t now_ns, void **pkts,
				   unsigned max);

bool weir_reliever_cut_short(const struct weir_reliever *reliever);

/* Lets a parked key take turns again. Does nothing for any other key. */
void weir_reliever_resume(struct weir_reliever *reliever, const struct weir_key_digest *key);

/*
 * Frees packets past max-age that no dequeue reaches. Call it on every poll: it
 * looks at a few keys, and only now and then.
 */
void weir_reliever_expire(struct weir_reliever *reliever, uint64_t now_ns);

/*
 * One slice of a walk through all keys. take() is shown a key's packets, oldest
 * first, until it declines one. Those that it takes, at most WEIR_BURST_MAX in a
 * slice, are the caller's. Returns true when the walk has ended; the next call
 * starts another. Keys that get their first packet during a walk may be missed.
 */
bool weir_reliever_extract(struct weir_reliever *reliever, bool (*take)(void *ctx, void *pkt),
			   void *ctx);

/*
 * The same in a walk of its own, which may be left off at any time. take() is shown the packets
 * behind one that it declines too. Those of a long queue may be shown again, or not at all.
 */
bool weir_reliever_sift(struct weir_reliever *reliever, bool (*take)(void *ctx, void *pkt),
			void *ctx);

/* A bit for each of up to WEIR_BURST_MAX keys, set if it has packets of that key. */
uint64_t weir_reliever_holds(const struct weir_reliever *reliever,
			     const struct weir_key_digest *keys, unsigned n);

uint32_t weir_reliever_held(const struct weir_reliever *reliever);
uint64_t weir_reliever_held_bytes(const struct weir_reliever *reliever);

/* Groups that have packets, or without `fair` such keys. Newcomers are not among them. */
uint32_t weir_reliever_members(const struct weir_reliever *reliever);

uint32_t weir_reliever_newcomers(const struct weir_reliever *reliever);

/* Keys that have state: those with packets, and emptied ones that await their turn. */
uint32_t weir_reliever_keys(const struct weir_reliever *reliever);

/* Newcomers, and the groups that have state; without `fair`, the keys. */
uint32_t weir_reliever_contenders(const struct weir_reliever *reliever);

size_t weir_reliever_memory_bytes(const struct weir_reliever *reliever);
