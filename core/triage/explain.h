/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Describes what triage refuses, as tcpdump expressions. A tree's own paths will not do: they
 * change all the time, and test a history that no other tool knows.
 */
#pragma once

#include "core/triage/pattern.h"
#include "core/triage/reservoir.h"

#define WEIR_FLOOD_PARTS 8

struct weir_explanation {
	unsigned n_parts;
	struct weir_flood_part {
		char expression[WEIR_PATTERN_TEXT_SIZE];
		double of_drops;
		double of_usual;   /* not a number if nothing is known of calm traffic */
	} parts[WEIR_FLOOD_PARTS]; /* the largest first */
};

/* An expression is made narrow enough to miss what it can of the usual and the spared. */
void weir_explain(struct weir_explanation *explanation, const struct weir_reservoir *refused,
		  const struct weir_reservoir *usual, const struct weir_reservoir *spared);
