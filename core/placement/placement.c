/* SPDX-License-Identifier: BSD-3-Clause */
/* The soft half of placement: fuses neighbouring stages, then spreads the groups over lcores. */
#include "core/placement/placement_solver.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* For all preferences together. After that, only those that need no search are granted. */
#define PREFERENCE_SEARCH_STEPS 2000000

/* Weights are scaled so that they still divide well among lcores and channels. */
#define WEIGHT_SCALE 65536

static_assert(WEIR_PLACE_STAGES_MAX <= WEIR_VERTICES_MAX, "a stage is a vertex");
static_assert(WEIR_PLACE_LCORES_MAX <= WEIR_COLOURS_MAX, "an lcore is a colour");

/* A group on its way to lcores. */
struct job {
	unsigned group, width;
	unsigned n_allowed;
	uint64_t weight;   /* of one channel */
	weir_colours near; /* allowed, and on its ports' node if any is */
	uint8_t lcore[WEIR_PLACE_WIDTH_MAX];
};

struct spread {
	struct job jobs[WEIR_PLACE_STAGES_MAX];
	unsigned n_jobs;
	uint64_t load[WEIR_PLACE_LCORES_MAX];
	uint64_t demand[WEIR_PLACE_LCORES_MAX]; /* the load to expect from jobs still to come */
};

void weir_place_merge(struct weir_place_solver *solver, unsigned a, unsigned b)
{
	const unsigned kept = WEIR_MIN(a, b), gone = WEIR_MAX(a, b);

	for (unsigned i = gone; i < solver->problem->n_stages; i++)
		if (solver->group[i] == gone)
			solver->group[i] = kept;
	solver->allowed[kept] &= solver->allowed[gone];
}

int weir_place_find_fallbacks(struct weir_place_solver *solver, bool *conflicting)
{
	const struct weir_place_pairs *isolate = &solver->problem->isolate;
	const struct weir_colouring colouring = {
		.n_vertices = solver->problem->n_stages,
		.n_edges = isolate->n,
		.lists = solver->allowed,
		.edges = solver->conflicts,
		.colours = solver->fallback,
		.conflicting = conflicting,
		.steps = &solver->steps,
	};

	for (unsigned i = 0; i < isolate->n; i++) {
		solver->conflicts[i][0] = solver->group[isolate->pairs[i].a];
		solver->conflicts[i][1] = solver->group[isolate->pairs[i].b];
		if (solver->conflicts[i][0] == solver->conflicts[i][1])
			return -EINVAL;
	}
	return weir_colouring_solve(&colouring);
}

static bool same_channels(const struct weir_place_group *a, const struct weir_place_group *b)
{
	return a->width == b->width && (a->width == 1 || !strcmp(a->region, b->region));
}

/* Puts two stages in one group, if the rules can still be met. */
static void try_to_fuse(struct weir_place_solver *solver, unsigned stage_a, unsigned stage_b)
{
	const unsigned a = solver->group[stage_a], b = solver->group[stage_b];
	const weir_colours allowed = solver->allowed[WEIR_MIN(a, b)];
	uint16_t before[WEIR_PLACE_STAGES_MAX];

	if (a == b || !same_channels(&solver->groups[a], &solver->groups[b]) ||
	    !(solver->allowed[a] & solver->allowed[b]))
		return;
	memcpy(before, solver->group, sizeof(before));
	weir_place_merge(solver, a, b);
	if (weir_place_find_fallbacks(solver, NULL)) {
		memcpy(solver->group, before, sizeof(before));
		solver->allowed[WEIR_MIN(a, b)] = allowed;
	}
}

static void fuse(struct weir_place_solver *solver)
{
	const struct weir_place_problem *problem = solver->problem;

	for (unsigned i = 0; i < problem->together.n; i++)
		try_to_fuse(solver, problem->together.pairs[i].a, problem->together.pairs[i].b);
	for (unsigned i = 0; i < problem->edges.n; i++)
		try_to_fuse(solver, problem->edges.pairs[i].a, problem->edges.pairs[i].b);

	/* A channel is one worker, even if the stages of its region are not connected. */
	for (unsigned i = 0; i < problem->n_stages; i++) {
		if (solver->group[i] != i || solver->groups[i].width == 1)
			continue;
		for (unsigned first = 0; first < i; first++) {
			if (same_channels(&solver->groups[solver->group[first]],
					  &solver->groups[i])) {
				try_to_fuse(solver, first, i);
				break;
			}
		}
	}
}

/* The allowed lcores on the node that most of the group's ports are on. */
static weir_colours near_lcores(const struct weir_place_solver *solver, unsigned group)
{
	const struct weir_place_problem *problem = solver->problem;
	unsigned votes[WEIR_PLACE_LCORES_MAX] = { 0 }, most = 0;
	weir_colours near = 0;

	for (unsigned i = group; i < problem->n_stages; i++) {
		if (solver->group[i] != group || problem->stages[i].numa_node < 0)
			continue;
		for (unsigned l = 0; l < problem->n_lcores; l++)
			votes[l] += problem->lcores[l].numa_node == problem->stages[i].numa_node;
	}
	for (weir_colours rest = solver->allowed[group]; rest; rest &= rest - 1) {
		const unsigned l = weir_colours_first(rest);

		if (votes[l] > most) {
			most = votes[l];
			near = 0;
		}
		if (votes[l] == most)
			near |= weir_colour_bit(l);
	}
	return near;
}

/* Adds one channel of a job to the demand on its lcores, or with sign -1 takes it away. */
static void expect(struct spread *spread, const struct job *job, int sign)
{
	const int64_t share = job->weight / weir_colours_count(job->near);

	for (weir_colours rest = job->near; rest; rest &= rest - 1)
		spread->demand[weir_colours_first(rest)] += sign * share;
}

/* Those with the least choice go first, then regions, then the heavy. */
static int compare_jobs(const void *left, const void *right)
{
	const struct job *a = left, *b = right;

	if (a->n_allowed != b->n_allowed)
		return a->n_allowed < b->n_allowed ? -1 : 1;
	if ((a->width > 1) != (b->width > 1))
		return a->width > 1 ? -1 : 1;
	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return a->group < b->group ? -1 : 1;
}

static void list_jobs(const struct weir_place_solver *solver, struct spread *spread)
{
	const struct weir_place_problem *problem = solver->problem;

	for (unsigned group = 0; group < problem->n_stages; group++) {
		struct job *job = &spread->jobs[spread->n_jobs];

		if (solver->group[group] != group)
			continue;
		spread->n_jobs++;
		job->group = group;
		job->width = solver->groups[group].width;
		job->n_allowed = weir_colours_count(solver->allowed[group]);
		job->near = near_lcores(solver, group);
		for (unsigned i = group; i < problem->n_stages; i++)
			if (solver->group[i] == group)
				job->weight += (uint64_t)WEIR_MAX(problem->stages[i].weight, 1) *
					       WEIGHT_SCALE / job->width;
		for (unsigned channel = 0; channel < job->width; channel++)
			expect(spread, job, 1);
	}
	qsort(spread->jobs, spread->n_jobs, sizeof(*spread->jobs), compare_jobs);
}

/* The best of some lcores for a job's next channel. */
static unsigned best_lcore(const struct spread *spread, const struct job *job, unsigned channel,
			   weir_colours candidates)
{
	uint8_t siblings[WEIR_PLACE_LCORES_MAX] = { 0 };
	uint64_t best_rank[4] = { UINT64_MAX };
	unsigned best = 0;

	for (unsigned i = 0; i < channel; i++)
		siblings[job->lcore[i]]++;
	for (; candidates; candidates &= candidates - 1) {
		const unsigned l = weir_colours_first(candidates);
		/* Work on the wrong node is taken to cost half as much again. */
		const uint64_t rank[WEIR_LENGTH(best_rank)] = {
			siblings[l],
			spread->load[l] > 0,
			(spread->load[l] + job->weight) * (job->near & weir_colour_bit(l) ? 2 : 3),
			spread->demand[l],
		};
		unsigned i = 0;

		while (i + 1 < WEIR_LENGTH(rank) && rank[i] == best_rank[i])
			i++;
		if (rank[i] < best_rank[i]) {
			memcpy(best_rank, rank, sizeof(rank));
			best = l;
		}
	}
	return best;
}

/* Closes an lcore to the groups isolated from this one, if the rules can still be met. */
static bool try_to_claim(struct weir_place_solver *solver, unsigned group, unsigned lcore)
{
	const struct weir_place_pairs *isolate = &solver->problem->isolate;
	const weir_colours bit = weir_colour_bit(lcore);
	uint16_t evicted[WEIR_PLACE_STAGES_MAX];
	unsigned n_evicted = 0;

	for (unsigned i = 0; i < isolate->n; i++) {
		const unsigned a = solver->group[isolate->pairs[i].a];
		const unsigned b = solver->group[isolate->pairs[i].b];
		const unsigned other = a == group ? b : a;

		if ((a == group || b == group) && solver->allowed[other] & bit) {
			solver->allowed[other] &= ~bit;
			evicted[n_evicted++] = other;
		}
	}
	if (!n_evicted || !weir_place_find_fallbacks(solver, NULL))
		return true;
	while (n_evicted)
		solver->allowed[evicted[--n_evicted]] |= bit;
	return false;
}

static void place_channel(struct weir_place_solver *solver, struct spread *spread, struct job *job,
			  unsigned channel)
{
	weir_colours candidates = solver->allowed[job->group];
	unsigned lcore;

	expect(spread, job, -1);
	/* The loop ends, at the latest on the group's fallback: no isolated group needs that. */
	do {
		lcore = best_lcore(spread, job, channel, candidates);
		candidates &= ~weir_colour_bit(lcore);
	} while (!try_to_claim(solver, job->group, lcore));
	job->lcore[channel] = lcore;
	spread->load[lcore] += job->weight;
}

static void place_jobs(struct weir_place_solver *solver, struct spread *spread)
{
	for (unsigned first = 0, end = 0; first < spread->n_jobs; first = end) {
		const struct job *lead = &spread->jobs[first];

		/* Equally urgent regions take turns, so that one cannot claim every lcore. */
		while (end < spread->n_jobs && spread->jobs[end].n_allowed == lead->n_allowed &&
		       (spread->jobs[end].width > 1) == (lead->width > 1))
			end++;
		for (unsigned channel = 0; channel < WEIR_PLACE_WIDTH_MAX; channel++)
			for (unsigned j = first; j < end; j++)
				if (channel < spread->jobs[j].width)
					place_channel(solver, spread, &spread->jobs[j], channel);
	}
}

static void write_places(const struct weir_place_solver *solver, const struct job *job,
			 struct weir_place *places)
{
	const struct weir_place_problem *problem = solver->problem;

	for (unsigned i = job->group; i < problem->n_stages; i++) {
		if (solver->group[i] != job->group)
			continue;
		places[i] = (struct weir_place){ weir_place_width(&problem->stages[i]) };
		for (unsigned channel = 0; channel < places[i].n_channels; channel++)
			places[i].lcore[channel] =
				problem->lcores[job->lcore[channel % job->width]].id;
	}
}

static int check_limits(const struct weir_place_problem *problem, struct weir_err *err)
{
	if (problem->n_stages > WEIR_PLACE_STAGES_MAX)
		return weir_fail(err, -E2BIG, "cannot place %u stages: the limit is %u",
				 problem->n_stages, WEIR_PLACE_STAGES_MAX);
	if (problem->n_lcores > WEIR_PLACE_LCORES_MAX)
		return weir_fail(err, -E2BIG, "cannot use %u worker lcores: the limit is %u",
				 problem->n_lcores, WEIR_PLACE_LCORES_MAX);
	if (problem->n_stages && !problem->n_lcores)
		return weir_fail(err, -EINVAL, "there is no worker lcore to run stage %s on",
				 problem->stages[0].name);
	for (unsigned i = 0; i < problem->n_stages; i++) {
		const unsigned width = weir_place_width(&problem->stages[i]);

		if (width < 1 || width > WEIR_PLACE_WIDTH_MAX)
			return weir_fail(err, -E2BIG, "stage %s has width %u: the range is 1 to %u",
					 problem->stages[i].name, width, WEIR_PLACE_WIDTH_MAX);
	}
	return 0;
}

int weir_place_solve(const struct weir_place_problem *problem, struct weir_place *places,
		     const struct weir_notes *notes, struct weir_err *err)
{
	struct work {
		struct weir_place_solver solver;
		struct spread spread;
		uint16_t conflicts[][2];
	} * work;
	int rc = check_limits(problem, err);

	if (rc || !problem->n_stages)
		return rc;
	work = calloc(1, sizeof(*work) + problem->isolate.n * sizeof(*work->conflicts));
	if (!work)
		return weir_fail(err, -ENOMEM, "out of memory");
	work->solver.problem = problem;
	work->solver.conflicts = work->conflicts;

	rc = weir_place_apply_rules(&work->solver, notes, err);
	if (!rc) {
		work->solver.steps = PREFERENCE_SEARCH_STEPS;
		fuse(&work->solver);
		list_jobs(&work->solver, &work->spread);
		place_jobs(&work->solver, &work->spread);
		for (unsigned j = 0; j < work->spread.n_jobs; j++)
			write_places(&work->solver, &work->spread.jobs[j], places);
		weir_place_explain(&work->solver, places);
	}
	free(work);
	return rc;
}
