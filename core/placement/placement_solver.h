/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * State shared by the parts of the placement solver.
 *
 * Stages are merged into groups, first by rule and then by preference. A group
 * is named by its first stage, and each of its channels runs on one lcore.
 * Throughout, every group has a fallback lcore such that putting all its
 * channels there would meet the rules. A preference is granted only if
 * fallbacks still exist afterwards, so none can spoil a solvable problem.
 */
#pragma once

#include "core/placement/colouring.h"
#include "core/placement/placement.h"

struct weir_place_group {
	unsigned width;
	const char *region; /* whose channels it has, if its width is above 1 */
};

struct weir_place_solver {
	const struct weir_place_problem *problem;
	uint16_t group[WEIR_PLACE_STAGES_MAX];

	/* By group. Lcores are indexes into the problem's list. */
	struct weir_place_group groups[WEIR_PLACE_STAGES_MAX];
	weir_colours allowed[WEIR_PLACE_STAGES_MAX];
	int16_t fallback[WEIR_PLACE_STAGES_MAX];

	uint16_t (*conflicts)[2]; /* each isolate rule, as two groups */
	int64_t steps;
};

static inline unsigned weir_place_width(const struct weir_place_stage *stage)
{
	return stage->replicated ? stage->width : 1;
}

/* Makes one group of two, and changes nothing else. */
void weir_place_merge(struct weir_place_solver *solver, unsigned a, unsigned b);

/* Finds fallbacks for the present groups, as weir_colouring_solve does. */
int weir_place_find_fallbacks(struct weir_place_solver *solver, bool *conflicting);

/* Forms the groups that the rules demand, and their first fallbacks. */
int weir_place_apply_rules(struct weir_place_solver *solver, const struct weir_notes *notes,
			   struct weir_err *err);

/* Writes the rule of each place, once its lcores are chosen. */
void weir_place_explain(const struct weir_place_solver *solver, struct weir_place *places);
