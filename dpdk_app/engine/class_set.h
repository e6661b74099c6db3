/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The running classes: one tree, and a shaper for each channel of each reliever that has classes.
 * The control thread edits the tree, and each lcore brings its own shapers into line between two
 * rounds.
 */
#pragma once

#include "config/classes.h"
#include "config/stage_type.h"
#include "core/packet/frame.h"
#include "core/shaper/shaper.h"

#include <sys/queue.h>

struct rte_mbuf;
struct weir_lcore_set;
struct weir_node;

/* A shaper that follows the tree. */
struct weir_class_user {
	struct weir_shaper *shaper;
	const struct weir_node *node;
	enum weir_direction direction;
	LIST_ENTRY(weir_class_user) link;
};

struct weir_class_figures {
	struct weir_class_counts counts[WEIR_DIRECTIONS];
	struct weir_class_use use[WEIR_DIRECTIONS];
};

struct weir_class_set {
	const struct weir_class_map *_Atomic map;

	/* The rest is the control thread's. */
	struct weir_classes *tree; /* whose edits take effect at once */
	struct weir_class_observer observer;
	struct weir_lcore_set *lcores;
	uint64_t seed;
	LIST_HEAD(, weir_class_user) users;
	uint32_t n_reserved;
	struct weir_class_past {
		struct weir_class_counts
			retired[WEIR_DIRECTIONS]; /* by shapers and children that are gone */
		struct weir_class_counts cleared[WEIR_DIRECTIONS];
	} * past;
};

/* On lcores: the class of each packet. */
void weir_class_set_classify(const struct weir_class_set *set, enum weir_class_side side,
			     enum weir_link link, struct rte_mbuf *const *pkts, unsigned n,
			     uint32_t *ids);

int weir_class_set_init(struct weir_class_set *set, struct weir_lcore_set *lcores,
			const struct weir_allocator *allocator, uint64_t seed,
			struct weir_err *err);
void weir_class_set_release(struct weir_class_set *set);

/* Gives a shaper that no lcore has yet all the classes. False when out of memory. */
bool weir_class_set_join(struct weir_class_set *set, struct weir_class_user *user);

/* Keeps the counts of one that no lcore has any more. */
void weir_class_set_leave(struct weir_class_set *set, struct weir_class_user *user);

/*
 * An empty tree that may replace the running one, which must not change meanwhile. NULL without
 * memory.
 */
struct weir_classes *weir_class_set_draft(const struct weir_class_set *set);

/* Does all of replacing that can fail. */
int weir_class_set_prepare(struct weir_class_set *set, const struct weir_classes *draft,
			   struct weir_err *err);

/* Takes over the draft. Classes that keep their names keep their packets, debts and counts. */
void weir_class_set_replace(struct weir_class_set *set, struct weir_classes *draft);

/*
 * The figures of `top` and all below it, by number, for the caller to free. Each includes those of
 * its children. Fails if an lcore does not answer.
 */
int weir_class_set_read(struct weir_class_set *set, uint32_t top, bool since_cleared,
			struct weir_class_figures **figures, struct weir_err *err);

void weir_class_set_clear(struct weir_class_set *set);
