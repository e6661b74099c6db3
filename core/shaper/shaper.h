/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shaper is a reliever (core/reliever/reliever.h) with a tree of classes above its groups and
 * keys, and with priority. Unlike a reliever it may hold packets although the output is free, and
 * it has to see every packet. docs/reference/classes.md gives the rules.
 *
 * One lcore owns a shaper. Functions without a comment are as their namesakes for a reliever.
 */
#pragma once

#include "core/pacer/price.h"
#include "core/reliever/reliever.h"
#include "core/shaper/class.h"

/* A class's use is measured over spans of about a second. */
#define WEIR_SHAPER_SPAN_BITS 30

struct weir_shaper;

struct weir_shaper_params {
	struct weir_reliever_params queues;
	/*
	 * If not, all packets are of WEIR_CLASS_ROOT, and with `fair` priority is within a group.
	 */
	bool classes;
	bool priority;
	bool use_of_all_time; /* not of a span */
};

/* What can change under traffic. */
struct weir_shaper_limits {
	uint32_t count;
	uint64_t max_age_ns;
	uint32_t priority_ppm;
	struct weir_framing framing;
};

/* Up to WEIR_BURST_MAX packets. */
struct weir_shaper_arrivals {
	unsigned n;
	const struct weir_reliever_item *items;
	const struct weir_key_digest *keys;
	/* One that is not defined stands for `other`. A key's packets follow its latest one. */
	const uint32_t *classes;
	const struct weir_load
		*loads;    /* NULL if each item is one packet; else up to WEIR_BURST_MAX */
	uint64_t marked;   /* bits of those with priority */
	uint64_t rationed; /* see weir_reliever_enqueue_rationed */
	uint64_t doubtful; /* see the hook `doom` */
};

/* It starts with the root and `other`. NULL when out of memory. */
struct weir_shaper *weir_shaper_create(const struct weir_shaper_params *params,
				       const struct weir_reliever_hooks *hooks);
void weir_shaper_destroy(struct weir_shaper *shaper);

/*
 * Makes room for the classes below this number. It allocates, but touches nothing that is in use,
 * so another thread may call it. False when out of memory.
 */
bool weir_shaper_reserve(struct weir_shaper *shaper, uint32_t n_ids);

/* Adds or changes a class, for which there is room. Its parent is defined, and is not below it. */
void weir_shaper_define(struct weir_shaper *shaper, uint32_t id, const struct weir_class_plan *plan,
			uint64_t now_ns);

/*
 * Deletes a class that has no children, and gives its packets to `other`. Call it until it returns
 * true; it has then added what the class counted to *counts.
 */
bool weir_shaper_undefine(struct weir_shaper *shaper, uint32_t id, struct weir_class_counts *counts,
			  uint64_t now_ns);

/* Adds a class's own figures, without its children's. `use` is of the last whole span. */
void weir_shaper_read(const struct weir_shaper *shaper, uint32_t id, uint64_t now_ns,
		      struct weir_class_counts *counts, struct weir_class_use *use);

void weir_shaper_enqueue(struct weir_shaper *shaper, const struct weir_shaper_arrivals *arrivals,
			 uint64_t now_ns);

/*
 * For a protected packet, which waits elsewhere: charges it to its class as sent. False if that
 * would take the class far past its share, or if it must_follow one that waits here. It must then
 * be enqueued like any other.
 */
bool weir_shaper_pass(struct weir_shaper *shaper, uint32_t class, uint32_t bytes, bool must_follow,
		      uint64_t now_ns);

/* For a packet that was dropped before it came here. */
void weir_shaper_count_drop(struct weir_shaper *shaper, uint32_t class, uint64_t now_ns);

/* For packets that it has dropped, and that were sent after all. Their class is charged. */
void weir_shaper_count_undropped(struct weir_shaper *shaper, uint32_t class, uint32_t bytes,
				 struct weir_load load, uint64_t now_ns);

/* Whether a class, or one above it, owes more than a largest datagram. A hook may ask this. */
bool weir_shaper_is_far_ahead(const struct weir_shaper *shaper, uint32_t class);

/* Hands over up to max packets: fewer if the rest must wait, or if it is cut short. */
unsigned weir_shaper_dequeue(struct weir_shaper *shaper, uint64_t now_ns, void **pkts,
			     unsigned max);

/* The same, but only those that have priority, or without classes are of a new member. */
unsigned weir_shaper_dequeue_new(struct weir_shaper *shaper, uint64_t now_ns, void **pkts,
				 unsigned max);

bool weir_shaper_cut_short(const struct weir_shaper *shaper);

/* When the next class that is held back by its rate may send, or WEIR_NEVER. */
uint64_t weir_shaper_next_ns(const struct weir_shaper *shaper);

void weir_shaper_set_limits(struct weir_shaper *shaper, const struct weir_shaper_limits *limits);
void weir_shaper_set_hooks(struct weir_shaper *shaper, const struct weir_reliever_hooks *hooks);
void weir_shaper_set_budget(struct weir_shaper *shaper, uint32_t budget);
void weir_shaper_drop_one(struct weir_shaper *shaper);
bool weir_shaper_catch_up(struct weir_shaper *shaper);
void weir_shaper_resume(struct weir_shaper *shaper, const struct weir_key_digest *key);
void weir_shaper_expire(struct weir_shaper *shaper, uint64_t now_ns);
bool weir_shaper_extract(struct weir_shaper *shaper, bool (*take)(void *ctx, void *pkt), void *ctx);

/* Those that take() takes count as dropped. */
bool weir_shaper_sift(struct weir_shaper *shaper, bool (*take)(void *ctx, void *pkt), void *ctx);

uint64_t weir_shaper_holds(const struct weir_shaper *shaper, const struct weir_key_digest *keys,
			   unsigned n);

/* The newest packet of a key, or NULL. */
void *weir_shaper_newest(const struct weir_shaper *shaper, const struct weir_key_digest *key);

uint32_t weir_shaper_held(const struct weir_shaper *shaper);
uint64_t weir_shaper_held_bytes(const struct weir_shaper *shaper);

/* With classes, the weights of those at the top that want to send. They include their newcomers. */
uint32_t weir_shaper_members(const struct weir_shaper *shaper);
uint32_t weir_shaper_newcomers(const struct weir_shaper *shaper);

uint32_t weir_shaper_contenders(const struct weir_shaper *shaper);
