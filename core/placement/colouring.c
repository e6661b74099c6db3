/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The problem is NP-hard, but rules that people write are easy in one of a few
 * ways. Those are tried in order of cost: repair the guess; set aside vertices
 * with more colours than neighbours; look for a clique that is short of
 * colours. Only what is left is searched.
 */
#include "core/placement/colouring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define N WEIR_VERTICES_MAX
#define ROW_WORDS (N / 64)
#define FIRST_RUN_DEAD_ENDS 64

struct row {
	uint64_t words[ROW_WORDS];
};

struct search {
	const struct weir_colouring *problem;
	struct row adjacent[N];
	unsigned degree[N]; /* among the vertices not set aside */
	struct row hard;    /* the vertices not set aside */
	uint16_t aside[N];
	unsigned n_aside;

	weir_colours open[N];                 /* the list, less the neighbours' colours */
	weir_colours alike[WEIR_COLOURS_MAX]; /* the colours that are on just the same lists */
	struct row narrowed[N];               /* the neighbours that lost a colour to this vertex */
	struct row waiting;
	int16_t colours[N];
	uint64_t weight[N]; /* its degree, plus the dead ends that the vertex took part in */
	bool involved[N];
	int64_t dead_ends_left;
};

enum outcome {
	FOUND,
	NONE,
	INTERRUPTED,
};

static void row_flip(struct row *row, unsigned v)
{
	row->words[v / 64] ^= 1ULL << v % 64;
}

static bool row_has(const struct row *row, unsigned v)
{
	return row->words[v / 64] >> v % 64 & 1;
}

static struct row row_and(const struct row *a, const struct row *b)
{
	struct row both;

	for (unsigned i = 0; i < ROW_WORDS; i++)
		both.words[i] = a->words[i] & b->words[i];
	return both;
}

/* The first member that is at least v, or N. */
static unsigned row_next(const struct row *row, unsigned v)
{
	for (; v < N; v = (v | 63) + 1) {
		const uint64_t rest = row->words[v / 64] >> v % 64;

		if (rest)
			return v + __builtin_ctzll(rest);
	}
	return N;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): v is a name to declare */
#define FOR_ROW(v, row) for (unsigned v = row_next(row, 0); (v) < N; (v) = row_next(row, (v) + 1))

/* Keeps what is right of the guess and gives each other vertex its first free colour. */
static bool repair(const struct weir_colouring *problem, int16_t *colours)
{
	for (unsigned v = 0; v < problem->n_vertices; v++) {
		const int guess = problem->colours[v];
		const bool listed = guess >= 0 && problem->lists[v] & weir_colour_bit(guess);

		colours[v] = listed ? guess : WEIR_NO_COLOUR;
	}
	for (unsigned e = 0; e < problem->n_edges; e++)
		if (colours[problem->edges[e][0]] == colours[problem->edges[e][1]])
			colours[problem->edges[e][1]] = WEIR_NO_COLOUR;

	for (unsigned v = 0; v < problem->n_vertices; v++) {
		weir_colours open = problem->lists[v];

		if (colours[v] >= 0)
			continue;
		for (unsigned e = 0; e < problem->n_edges; e++) {
			const uint16_t *ends = problem->edges[e];
			const int taken = colours[ends[ends[0] == v]];

			if ((ends[0] == v || ends[1] == v) && taken >= 0)
				open &= ~weir_colour_bit(taken);
		}
		if (!open)
			return false;
		colours[v] = weir_colours_first(open);
	}
	return true;
}

static void link_vertices(struct search *s)
{
	for (unsigned e = 0; e < s->problem->n_edges; e++) {
		const unsigned a = s->problem->edges[e][0], b = s->problem->edges[e][1];

		if (row_has(&s->adjacent[a], b))
			continue;
		row_flip(&s->adjacent[a], b);
		row_flip(&s->adjacent[b], a);
		s->degree[a]++;
		s->degree[b]++;
	}
	for (unsigned v = 0; v < s->problem->n_vertices; v++) {
		row_flip(&s->hard, v);
		s->open[v] = s->problem->lists[v];
		s->colours[v] = WEIR_NO_COLOUR;
	}
}

/* A vertex with more colours than neighbours can be coloured last, whatever they take. */
static void set_aside_easy(struct search *s)
{
	unsigned before;

	do {
		before = s->n_aside;
		FOR_ROW(v, &s->hard) {
			if (weir_colours_count(s->open[v]) <= s->degree[v])
				continue;
			row_flip(&s->hard, v);
			s->aside[s->n_aside++] = v;
			FOR_ROW(u, &s->adjacent[v])
				s->degree[u]--;
		}
	} while (s->n_aside != before);
}

static void colour_easy(struct search *s)
{
	while (s->n_aside) {
		const unsigned v = s->aside[--s->n_aside];
		weir_colours open = s->problem->lists[v];

		FOR_ROW(u, &s->adjacent[v])
			if (s->colours[u] >= 0)
				open &= ~weir_colour_bit(s->colours[u]);
		s->colours[v] = weir_colours_first(open);
	}
}

/* One step of bipartite matching: finds v a colour of its own, moving others if need be. */
static bool match(struct search *s, unsigned v, int16_t *holder, weir_colours *tried)
{
	--*s->problem->steps;
	for (weir_colours rest = s->open[v] & ~*tried; rest; rest &= rest - 1) {
		if (holder[weir_colours_first(rest)] < 0) {
			holder[weir_colours_first(rest)] = v;
			return true;
		}
	}
	while (s->open[v] & ~*tried) {
		const unsigned colour = weir_colours_first(s->open[v] & ~*tried);

		*tried |= weir_colour_bit(colour);
		if (match(s, holder[colour], holder, tried)) {
			holder[colour] = v;
			return true;
		}
	}
	return false;
}

/* Grows a clique from v. Backtracking would take factorial time to see that one cannot fit. */
static bool clique_is_short(struct search *s, unsigned v)
{
	struct row candidates = s->hard;
	int16_t holder[WEIR_COLOURS_MAX];

	memset(holder, 0xff, sizeof(holder));
	while (v < N) {
		weir_colours tried = 0;
		unsigned next = N;

		if (!match(s, v, holder, &tried)) {
			s->involved[v] = true;
			for (; tried; tried &= tried - 1)
				s->involved[holder[weir_colours_first(tried)]] = true;
			return true;
		}
		candidates = row_and(&candidates, &s->adjacent[v]);
		FOR_ROW(u, &candidates) {
			--*s->problem->steps;
			if (next == N || s->degree[u] > s->degree[next])
				next = u;
		}
		v = next;
	}
	return false;
}

static void find_alike_colours(struct search *s)
{
	for (unsigned colour = 0; colour < WEIR_COLOURS_MAX; colour++) {
		s->alike[colour] = ~(weir_colours)0;
		FOR_ROW(v, &s->hard)
			s->alike[colour] &=
				s->open[v] & weir_colour_bit(colour) ? s->open[v] : ~s->open[v];
	}
}

/* The vertex with the fewest open colours for its weight, or N when all are coloured. */
static unsigned most_constrained(struct search *s)
{
	unsigned best = N, best_open = 0;

	FOR_ROW(v, &s->waiting) {
		const unsigned open = weir_colours_count(s->open[v]);

		--*s->problem->steps;
		if (open <= 1)
			return v;
		if (best == N || open * s->weight[best] < best_open * s->weight[v]) {
			best = v;
			best_open = open;
		}
	}
	return best;
}

/* Takes v's colour from its waiting neighbours. Returns false if one is left with none. */
static bool narrow(struct search *s, unsigned v, weir_colours bit)
{
	const struct row neighbours = row_and(&s->adjacent[v], &s->waiting);

	s->narrowed[v] = (struct row){ 0 };
	*s->problem->steps -= ROW_WORDS;
	FOR_ROW(u, &neighbours) {
		--*s->problem->steps;
		if (!(s->open[u] & bit))
			continue;
		s->open[u] &= ~bit;
		row_flip(&s->narrowed[v], u);
		if (!s->open[u]) {
			s->weight[u]++;
			s->weight[v]++;
			s->involved[u] = true;
			s->dead_ends_left--;
			return false;
		}
	}
	return true;
}

static enum outcome descend(struct search *s, weir_colours used)
{
	const unsigned v = most_constrained(s);
	enum outcome outcome = NONE;

	if (v == N)
		return FOUND;
	if (s->dead_ends_left < 0 || *s->problem->steps < 0)
		return INTERRUPTED;

	s->involved[v] = true;
	row_flip(&s->waiting, v);
	for (weir_colours untried = s->open[v]; untried && outcome == NONE;) {
		const unsigned colour = weir_colours_first(untried);
		const weir_colours bit = weir_colour_bit(colour);

		/* If an unused colour fails, so do the unused ones like it. */
		untried &= used & bit ? ~bit : ~(s->alike[colour] & ~used);
		s->colours[v] = colour;
		if (narrow(s, v, bit))
			outcome = descend(s, used | bit);
		FOR_ROW(u, &s->narrowed[v])
			s->open[u] |= bit;
	}
	row_flip(&s->waiting, v);
	return outcome;
}

/* A restart tries the heaviest vertices first. Each run may take longer, so one finishes. */
static int search(struct search *s)
{
	enum outcome outcome = INTERRUPTED;

	link_vertices(s);
	set_aside_easy(s);
	FOR_ROW(v, &s->hard) {
		if (clique_is_short(s, v))
			return -EINVAL;
		s->weight[v] = s->degree[v];
	}
	find_alike_colours(s);
	s->waiting = s->hard;
	for (int64_t run = FIRST_RUN_DEAD_ENDS; outcome == INTERRUPTED; run += run / 2) {
		if (*s->problem->steps < 0 && run > FIRST_RUN_DEAD_ENDS)
			return -E2BIG;
		memset(s->involved, 0, sizeof(s->involved));
		s->dead_ends_left = run;
		outcome = descend(s, 0);
	}
	if (outcome == NONE)
		return -EINVAL;
	colour_easy(s);
	return 0;
}

int weir_colouring_solve(const struct weir_colouring *problem)
{
	const size_t colours_size = problem->n_vertices * sizeof(*problem->colours);
	int16_t repaired[N];
	struct search *s;
	int rc;

	if (repair(problem, repaired)) {
		memcpy(problem->colours, repaired, colours_size);
		return 0;
	}
	if (*problem->steps < 0)
		return -E2BIG;
	s = calloc(1, sizeof(*s));
	if (!s)
		return -ENOMEM;
	*problem->steps -= problem->n_edges + sizeof(*s) / 64;
	s->problem = problem;
	rc = search(s);
	if (!rc)
		memcpy(problem->colours, s->colours, colours_size);
	else if (problem->conflicting)
		memcpy(problem->conflicting, s->involved, problem->n_vertices * sizeof(bool));
	free(s);
	return rc;
}
