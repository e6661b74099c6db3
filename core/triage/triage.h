/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Triage chooses the losses when more sources overload a link than fair queueing can tell apart.
 * docs/reference/triage.md gives the rules.
 *
 *   gate.h      on each lcore: samples the traffic, and admits packets by a plan
 *   triage.c    the planner: says when there is a flood, and makes the plans
 *   usual.h     what calm traffic is like
 *   present.h   what traffic is like now
 *   tree.h      tells the two apart, and shares out the link
 *   capacity.h  how much that link takes
 *   episodes.h  the record of floods, which explain.h puts into words
 *
 * The functions here are the planner's. Only one thread at a time may call them, and it may be any.
 */
#pragma once

#include "core/base/units.h"
#include "core/triage/episodes.h"
#include "core/triage/gate.h"

struct weir_triage;

/* The reliever that is triaged for, and what limits its output. */
struct weir_triage_setting {
	unsigned n_channels;
	uint32_t budget; /* of all channels */
	uint64_t max_age_ns;
	struct weir_rate rate; /* if one is known. Even if not, `packets` says what counts. */
	uint32_t overhead_bytes;
	bool turns_by_source; /* all the flows of one share a turn */
};

/* Returns NULL when out of memory. */
struct weir_triage *weir_triage_create(uint64_t seed, weir_flood_fn *on_flood, void *ctx);

/* It must have no gates left. */
void weir_triage_destroy(struct weir_triage *triage);

/* What has been learned stays. */
void weir_triage_set(struct weir_triage *triage, const struct weir_triage_setting *setting);

/* Puts a gate in zeroed memory to work. It may be freed after it has been removed. */
void weir_triage_add_gate(struct weir_triage *triage, struct weir_gate *gate);
void weir_triage_remove_gate(struct weir_triage *triage, struct weir_gate *gate);

/* Ends a flood, if there is one, because planning is to stop for a time. */
void weir_triage_rest(struct weir_triage *triage);

/* Does what is due, and returns when more will be. A late call does no harm. */
uint64_t weir_triage_plan(struct weir_triage *triage, uint64_t now_ns);

/* Copies the last floods, the latest first, and returns how many. */
unsigned weir_triage_floods(struct weir_triage *triage, struct weir_flood floods[WEIR_FLOODS_KEPT]);

/* It may be changed only while there are no gates. */
struct weir_usual *weir_triage_usual(struct weir_triage *triage);
