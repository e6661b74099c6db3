/* SPDX-License-Identifier: BSD-3-Clause */
/* The record of floods, for people. Nothing in it decides what is dropped. */
#pragma once

#include "core/triage/explain.h"

#define WEIR_FLOODS_KEPT 8

struct weir_flood {
	bool active;
	uint64_t start_ns, end_ns; /* the end is the latest moment of overload */
	double offered, room;      /* in those moments, in cost */
	struct weir_explanation explanation;
};

/* Told once of each flood soon after it has begun, and once when it has ended. */
typedef void weir_flood_fn(void *ctx, const struct weir_flood *flood);

/* Set the first two, and zero the rest. */
struct weir_episodes {
	weir_flood_fn *on_flood;
	void *ctx;
	uint64_t n;
	bool announced;
	struct weir_flood floods[WEIR_FLOODS_KEPT];
	struct weir_reservoir refused, spared; /* in the latest, and mostly in its last seconds */
};

static inline struct weir_flood *weir_episodes_latest(struct weir_episodes *episodes)
{
	return &episodes->floods[(episodes->n - 1) % WEIR_FLOODS_KEPT];
}

/* The mean load, as a multiple of what the link takes. */
static inline double weir_flood_times_link(const struct weir_flood *flood)
{
	return flood->offered / flood->room;
}

/*
 * Each of these two adds a moment of overload: what was offered in it, and what there was room for.
 */
void weir_episodes_begin(struct weir_episodes *episodes, uint64_t now_ns, double offered,
			 double room);
void weir_episodes_extend(struct weir_episodes *episodes, uint64_t now_ns, double offered,
			  double room, const struct weir_reservoir *usual);

/* For each sample during a flood, with the chance of its leaf. */
void weir_episodes_note(struct weir_episodes *episodes, const struct weir_sample *sample,
			double pkts, float chance, struct weir_rng *rng);

void weir_episodes_end(struct weir_episodes *episodes, const struct weir_reservoir *usual);

/* Copies the last floods, the latest first, and returns how many. */
unsigned weir_episodes_list(struct weir_episodes *episodes, const struct weir_reservoir *usual,
			    struct weir_flood floods[WEIR_FLOODS_KEPT]);
