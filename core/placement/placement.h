/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Placement gives every channel of every stage an lcore.
 *
 * Rules are hard. `colocate` is symmetric and transitive. It holds per channel
 * for a group of replicated stages of one region; any other group shares one
 * lcore with all its replicas. A group needs every tag of every member.
 * `isolate` keeps all replicas of one stage off the lcores of the other.
 *
 * The rest is preference. A connected pipeline, or one channel of a region,
 * runs on one lcore. Those spread out, near their ports, and channels choose
 * before the stages around them.
 *
 * The same problem always gets the same answer.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>

#define WEIR_PLACE_STAGES_MAX 1024
#define WEIR_PLACE_LCORES_MAX 128
#define WEIR_PLACE_WIDTH_MAX 64

struct weir_place_stage {
	const char *name;
	const char *const *tags;
	unsigned n_tags;
	const char *region; /* its name, or NULL */
	bool replicated;    /* has `width` channels; otherwise one, even in a region */
	unsigned width;     /* equal for the replicated stages of a region */
	int numa_node;      /* of its port; -1 for no preference */
	unsigned weight;    /* expected cost, in any unit; 0 counts as 1 */
};

struct weir_place_lcore {
	unsigned id;
	const char *const *tags; /* `numaN` is implied */
	unsigned n_tags;
	int numa_node; /* -1 if unknown */
};

/* Two stages, by index. `colocate A B C` is the pairs A B and B C. */
struct weir_place_pair {
	unsigned a, b;
	const char *reason; /* ties only: a clause such as "they share a queue of port 0" */
};

struct weir_place_pairs {
	const struct weir_place_pair *pairs;
	unsigned n;
};

struct weir_place_problem {
	const struct weir_place_stage *stages;
	unsigned n_stages;
	const struct weir_place_lcore *lcores; /* the workers; the earlier wins a tie */
	unsigned n_lcores;

	struct weir_place_pairs edges;
	struct weir_place_pairs colocate, isolate;
	struct weir_place_pairs ties;     /* as colocate, but the engine's own need */
	struct weir_place_pairs together; /* edges to cut last: a reliever and its valve */
};

/* Where one stage runs. */
struct weir_place {
	unsigned n_channels;
	unsigned lcore[WEIR_PLACE_WIDTH_MAX]; /* an lcore's id for each channel */
	char rule[256]; /* the rules, or else the preference, that put it there */
};

/*
 * Fills one place for each stage. Returns -EINVAL if the rules cannot be met,
 * naming the stages and the tag or rule at fault, and -E2BIG past a limit.
 * Meeting isolate rules is graph colouring, so the search has a limit too: after
 * a fraction of a second's worth of steps it gives up, and says so.
 */
int weir_place_solve(const struct weir_place_problem *problem, struct weir_place *places,
		     const struct weir_notes *notes, struct weir_err *err);
