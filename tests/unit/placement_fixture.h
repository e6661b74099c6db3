/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds placement problems. Stage N is named sN, and the lcore at index N has id N + 1. */
#pragma once

#include "core/placement/placement.h"

#include <stdio.h>
#include <string.h>

#define FIXTURE_PAIRS_MAX 16384
#define FIXTURE_TAGS_MAX 4

enum pair_kind {
	EDGE,
	COLOCATE,
	ISOLATE,
	TIE,
	TOGETHER,
	PAIR_KINDS,
};

static struct {
	struct weir_place_problem problem;
	struct weir_place_stage stages[WEIR_PLACE_STAGES_MAX];
	struct weir_place_lcore lcores[WEIR_PLACE_LCORES_MAX];
	char names[WEIR_PLACE_STAGES_MAX][16];
	const char *stage_tags[WEIR_PLACE_STAGES_MAX][FIXTURE_TAGS_MAX];
	const char *lcore_tags[WEIR_PLACE_LCORES_MAX][FIXTURE_TAGS_MAX];
	struct weir_place_pair pairs[PAIR_KINDS][FIXTURE_PAIRS_MAX];
	struct weir_place places[WEIR_PLACE_STAGES_MAX];
	struct weir_err err, note;
} fx;

static inline void begin(unsigned n_stages, unsigned n_lcores)
{
	fx.problem = (struct weir_place_problem){ fx.stages, n_stages, fx.lcores, n_lcores };
	for (unsigned i = 0; i < n_stages; i++) {
		snprintf(fx.names[i], sizeof(fx.names[i]), "s%u", i);
		fx.stages[i] =
			(struct weir_place_stage){ fx.names[i], fx.stage_tags[i], .numa_node = -1 };
	}
	for (unsigned i = 0; i < n_lcores; i++)
		fx.lcores[i] = (struct weir_place_lcore){ i + 1, fx.lcore_tags[i] };
}

static inline void pair(enum pair_kind kind, unsigned a, unsigned b)
{
	struct weir_place_pairs *lists[] = { &fx.problem.edges, &fx.problem.colocate,
					     &fx.problem.isolate, &fx.problem.ties,
					     &fx.problem.together };

	lists[kind]->pairs = fx.pairs[kind];
	fx.pairs[kind][lists[kind]->n++] = (struct weir_place_pair){ a, b, "they share a queue" };
}

static inline void chain(unsigned first, unsigned last)
{
	for (unsigned i = first; i < last; i++)
		pair(EDGE, i, i + 1);
}

static inline void replicate(const char *region, unsigned width, unsigned first, unsigned last)
{
	for (unsigned i = first; i <= last; i++) {
		fx.stages[i].region = region;
		fx.stages[i].replicated = true;
		fx.stages[i].width = width;
	}
}

static inline void tag_stage(unsigned stage, const char *tag)
{
	fx.stage_tags[stage][fx.stages[stage].n_tags++] = tag;
}

static inline void tag_lcore(unsigned id, const char *tag)
{
	fx.lcore_tags[id - 1][fx.lcores[id - 1].n_tags++] = tag;
}

static inline void keep_note(void *ctx, const char *text)
{
	weir_err_set(&fx.note, "%s", text);
}

static inline int solve(void)
{
	const struct weir_notes notes = { keep_note };

	fx.note.text[0] = '\0';
	return weir_place_solve(&fx.problem, fx.places, &notes, &fx.err);
}
