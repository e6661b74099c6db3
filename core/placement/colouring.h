/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * List colouring: give each vertex a colour from its own list, so that the ends
 * of every edge differ. For placement, vertices are groups of stages, colours
 * are lcores and edges are isolate rules.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WEIR_COLOURS_MAX 128
#define WEIR_VERTICES_MAX 1024
#define WEIR_NO_COLOUR (-1)

/* A set of colours, one bit each. */
typedef unsigned __int128 weir_colours;

static inline weir_colours weir_colour_bit(unsigned colour)
{
	return (weir_colours)1 << colour;
}

static inline unsigned weir_colours_count(weir_colours set)
{
	return __builtin_popcountll((uint64_t)set) + __builtin_popcountll((uint64_t)(set >> 64));
}

/* The set must not be empty. */
static inline unsigned weir_colours_first(weir_colours set)
{
	return (uint64_t)set ? __builtin_ctzll((uint64_t)set)
			     : 64 + __builtin_ctzll((uint64_t)(set >> 64));
}

struct weir_colouring {
	unsigned n_vertices, n_edges;
	const weir_colours *lists;
	const uint16_t (*edges)[2]; /* no loops; repeats are harmless */
	int16_t *colours;  /* in: a guess, or WEIR_NO_COLOUR; out: the answer, on success only */
	bool *conflicting; /* optional; out, on failure: the vertices that cannot all be coloured */
	int64_t *steps;    /* what is left of the limit on searching */
};

/*
 * Returns 0, -EINVAL if there is no colouring, -E2BIG if the steps ran out, or
 * -ENOMEM. A guess that is nearly right is repaired without spending steps.
 */
int weir_colouring_solve(const struct weir_colouring *problem);
