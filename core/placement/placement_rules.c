/* SPDX-License-Identifier: BSD-3-Clause */
/* The hard half of placement: meets the rules or says why not, and words the reasons. */
#include "core/placement/placement_solver.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define RULE_SEARCH_STEPS 30000000
#define NAMES_SHOWN 8

struct text {
	char chars[384];
};

static WEIR_PRINTF(3, 4) void append(struct text *text, const char *separator, const char *format,
				     ...)
{
	size_t used = strlen(text->chars);
	va_list args;

	if (used)
		snprintf(text->chars + used, sizeof(text->chars) - used, "%s", separator);
	used = strlen(text->chars);
	va_start(args, format);
	vsnprintf(text->chars + used, sizeof(text->chars) - used, format, args);
	va_end(args);
}

static const char *name_of(const struct weir_place_solver *solver, unsigned stage)
{
	return solver->problem->stages[stage].name;
}

static struct text list_stages(const struct weir_place_solver *solver, const bool *chosen)
{
	struct text text = { "" };
	unsigned n = 0;

	for (unsigned i = 0; i < solver->problem->n_stages; i++)
		if (chosen[i] && n++ < NAMES_SHOWN)
			append(&text, ", ", "%s", name_of(solver, i));
	if (n > NAMES_SHOWN)
		append(&text, " ", "and %u more", n - NAMES_SHOWN);
	return text;
}

static struct text list_members(const struct weir_place_solver *solver, unsigned group)
{
	bool member[WEIR_PLACE_STAGES_MAX];

	for (unsigned i = 0; i < solver->problem->n_stages; i++)
		member[i] = solver->group[i] == group;
	return list_stages(solver, member);
}

static struct text list_colocations(const struct weir_place_solver *solver, unsigned group)
{
	const struct weir_place_problem *problem = solver->problem;
	struct text text = { "" };

	for (unsigned i = 0; i < problem->colocate.n; i++) {
		const struct weir_place_pair *rule = &problem->colocate.pairs[i];

		if (solver->group[rule->a] == group)
			append(&text, "; ", "colocate %s %s", name_of(solver, rule->a),
			       name_of(solver, rule->b));
	}
	for (unsigned i = 0; i < problem->ties.n; i++) {
		const struct weir_place_pair *tie = &problem->ties.pairs[i];

		if (solver->group[tie->a] == group)
			append(&text, "; ", "%s and %s: %s", name_of(solver, tie->a),
			       name_of(solver, tie->b), tie->reason);
	}
	return text;
}

static void merge_pairs(struct weir_place_solver *solver, const struct weir_place_pairs *list)
{
	for (unsigned i = 0; i < list->n; i++)
		weir_place_merge(solver, solver->group[list->pairs[i].a],
				 solver->group[list->pairs[i].b]);
}

/* A group has channels only if all its members are replicas in one region. */
static void settle_width(struct weir_place_solver *solver, unsigned group,
			 const struct weir_notes *notes)
{
	const struct weir_place_stage *stages = solver->problem->stages, *wide = NULL;
	bool uniform = true;

	for (unsigned i = group; i < solver->problem->n_stages; i++) {
		if (solver->group[i] != group)
			continue;
		if (weir_place_width(&stages[i]) == 1)
			uniform = false;
		else if (!wide)
			wide = &stages[i];
		else if (strcmp(wide->region, stages[i].region) != 0)
			uniform = false;
	}
	if (wide && uniform) {
		solver->groups[group] = (struct weir_place_group){ wide->width, wide->region };
		return;
	}
	solver->groups[group] = (struct weir_place_group){ .width = 1 };
	if (wide)
		weir_note(
			notes,
			"all %u channels of %s will share one lcore, since its group reaches outside the replicas of region %s (%s)",
			wide->width, wide->name, wide->region,
			list_colocations(solver, group).chars);
}

static weir_colours lcores_tagged(const struct weir_place_problem *problem, const char *tag)
{
	const bool about_numa = !strncmp(tag, "numa", 4);
	weir_colours lcores = 0;

	for (unsigned i = 0; i < problem->n_lcores; i++) {
		const struct weir_place_lcore *lcore = &problem->lcores[i];
		bool has = !*tag;

		if (about_numa && lcore->numa_node >= 0) {
			char implied[16];

			snprintf(implied, sizeof(implied), "numa%d", lcore->numa_node);
			has = !strcmp(tag, implied);
		}
		for (unsigned t = 0; t < lcore->n_tags && !has; t++)
			has = !strcmp(tag, lcore->tags[t]);
		if (has)
			lcores |= weir_colour_bit(i);
	}
	return lcores;
}

static struct text list_tags(const struct weir_place_solver *solver, const bool *groups)
{
	struct text text = { "" };

	for (unsigned i = 0; i < solver->problem->n_stages; i++) {
		const struct weir_place_stage *stage = &solver->problem->stages[i];

		if (!groups[solver->group[i]] || !stage->n_tags)
			continue;
		append(&text, "; ", "tag %s", stage->name);
		for (unsigned t = 0; t < stage->n_tags; t++)
			append(&text, " ", "%s", stage->tags[t]);
	}
	return text;
}

static int fail_tags(const struct weir_place_solver *solver, unsigned group, struct weir_err *err)
{
	bool chosen[WEIR_PLACE_STAGES_MAX] = { 0 };
	struct text rules, colocations = list_colocations(solver, group);

	chosen[group] = true;
	rules = list_tags(solver, chosen);
	if (*colocations.chars)
		append(&rules, "; ", "%s", colocations.chars);
	return weir_fail(err, -EINVAL, "no worker lcore has all the tags needed by %s (%s)",
			 list_members(solver, group).chars, rules.chars);
}

static int apply_tags(struct weir_place_solver *solver, struct weir_err *err)
{
	const struct weir_place_problem *problem = solver->problem;

	for (unsigned i = 0; i < problem->n_stages; i++) {
		const struct weir_place_stage *stage = &problem->stages[i];
		const unsigned group = solver->group[i];

		for (unsigned t = 0; t < stage->n_tags; t++) {
			const weir_colours tagged = lcores_tagged(problem, stage->tags[t]);

			if (!tagged)
				return weir_fail(err, -EINVAL,
						 "stage %s needs tag %s, which no worker lcore has",
						 stage->name, stage->tags[t]);
			solver->allowed[group] &= tagged;
			if (!solver->allowed[group])
				return fail_tags(solver, group, err);
		}
	}
	return 0;
}

static int check_contradictions(const struct weir_place_solver *solver, struct weir_err *err)
{
	for (unsigned i = 0; i < solver->problem->isolate.n; i++) {
		const struct weir_place_pair *rule = &solver->problem->isolate.pairs[i];
		const char *a = name_of(solver, rule->a), *b = name_of(solver, rule->b);

		if (rule->a == rule->b)
			return weir_fail(err, -EINVAL, "cannot isolate stage %s from itself", a);
		if (solver->group[rule->a] == solver->group[rule->b])
			return weir_fail(
				err, -EINVAL,
				"isolate %s %s cannot be met: they must share an lcore (%s)", a, b,
				list_colocations(solver, solver->group[rule->a]).chars);
	}
	return 0;
}

static int fail_isolation(const struct weir_place_solver *solver, const bool *conflicting, int rc,
			  struct weir_err *err)
{
	const struct weir_place_problem *problem = solver->problem;
	const struct text tags = list_tags(solver, conflicting);
	bool named[WEIR_PLACE_STAGES_MAX] = { 0 };
	struct text rules = { "" };
	weir_colours lcores = 0;
	unsigned n_rules = 0, n_lcores;

	for (unsigned i = 0; i < problem->isolate.n; i++) {
		const struct weir_place_pair *rule = &problem->isolate.pairs[i];
		const unsigned a = solver->group[rule->a], b = solver->group[rule->b];

		if (!conflicting[a] || !conflicting[b])
			continue;
		named[rule->a] = named[rule->b] = true;
		lcores |= solver->allowed[a] | solver->allowed[b];
		if (n_rules++ < NAMES_SHOWN)
			append(&rules, "; ", "isolate %s %s", name_of(solver, rule->a),
			       name_of(solver, rule->b));
	}
	if (rc == -E2BIG)
		return weir_fail(
			err, rc,
			"gave up on the isolate rules among %s: too many combinations; add an lcore, or decide some with tags",
			list_stages(solver, named).chars);
	if (n_rules > NAMES_SHOWN)
		append(&rules, " ", "and %u more", n_rules - NAMES_SHOWN);
	if (*tags.chars)
		append(&rules, "; ", "%s", tags.chars);
	n_lcores = weir_colours_count(lcores);
	return weir_fail(err, rc, "cannot keep %s apart on the %u worker lcore%s open to them (%s)",
			 list_stages(solver, named).chars, n_lcores, n_lcores == 1 ? "" : "s",
			 rules.chars);
}

int weir_place_apply_rules(struct weir_place_solver *solver, const struct weir_notes *notes,
			   struct weir_err *err)
{
	const struct weir_place_problem *problem = solver->problem;
	bool conflicting[WEIR_PLACE_STAGES_MAX] = { 0 };
	int rc;

	for (unsigned i = 0; i < problem->n_stages; i++) {
		solver->group[i] = i;
		solver->allowed[i] = ~(weir_colours)0 >> (WEIR_COLOURS_MAX - problem->n_lcores);
	}
	merge_pairs(solver, &problem->colocate);
	merge_pairs(solver, &problem->ties);

	rc = check_contradictions(solver, err);
	if (!rc)
		rc = apply_tags(solver, err);
	if (rc)
		return rc;
	solver->steps = RULE_SEARCH_STEPS;
	rc = weir_place_find_fallbacks(solver, conflicting);
	if (rc == -ENOMEM)
		return weir_fail(err, rc, "out of memory");
	if (rc)
		return fail_isolation(solver, conflicting, rc, err);

	for (unsigned i = 0; i < problem->n_stages; i++)
		if (solver->group[i] == i)
			settle_width(solver, i, notes);
	return 0;
}

/* The first pair in which a stage takes part, or NULL. */
static const struct weir_place_pair *pair_with(const struct weir_place_pairs *list, unsigned stage)
{
	for (unsigned i = 0; i < list->n; i++)
		if ((list->pairs[i].a == stage) != (list->pairs[i].b == stage))
			return &list->pairs[i];
	return NULL;
}

static struct text own_rules(const struct weir_place_solver *solver, unsigned index)
{
	const struct weir_place_problem *problem = solver->problem;
	const struct weir_place_stage *stage = &problem->stages[index];
	const struct weir_place_pair *pair;
	struct text text = { "" };

	pair = pair_with(&problem->colocate, index);
	if (pair)
		append(&text, "; ", "colocate %s %s", name_of(solver, pair->a),
		       name_of(solver, pair->b));
	pair = pair_with(&problem->isolate, index);
	if (pair)
		append(&text, "; ", "isolate %s %s", name_of(solver, pair->a),
		       name_of(solver, pair->b));
	if (stage->n_tags)
		append(&text, "; ", "tag");
	for (unsigned t = 0; t < stage->n_tags; t++)
		append(&text, " ", "%s", stage->tags[t]);
	pair = pair_with(&problem->ties, index);
	if (pair)
		append(&text, "; ", "with %s: %s",
		       name_of(solver, pair->a == index ? pair->b : pair->a), pair->reason);
	if (solver->groups[solver->group[index]].width > 1)
		append(&text, "; ", "parallel %s", stage->region);
	return text;
}

/* Whether NUMA had a say: the stage's lcore is on its port's node, and some other is not. */
static bool chosen_as_near(const struct weir_place_problem *problem, unsigned stage, unsigned id)
{
	const int node = problem->stages[stage].numa_node;
	bool near = false, choice = false;

	for (unsigned i = 0; i < problem->n_lcores && node >= 0; i++) {
		near |= problem->lcores[i].id == id && problem->lcores[i].numa_node == node;
		choice |= problem->lcores[i].numa_node != node;
	}
	return near && choice;
}

void weir_place_explain(const struct weir_place_solver *solver, struct weir_place *places)
{
	const struct weir_place_problem *problem = solver->problem;
	int leader[WEIR_PLACE_STAGES_MAX]; /* by group: its first member with a reason of its own */

	memset(leader, 0xff, sizeof(leader));
	for (unsigned i = 0; i < problem->n_stages; i++) {
		struct text text = own_rules(solver, i);

		if (!*text.chars && chosen_as_near(problem, i, places[i].lcore[0]))
			append(&text, "", "near its port, on numa%d", problem->stages[i].numa_node);
		if (*text.chars && leader[solver->group[i]] < 0)
			leader[solver->group[i]] = i;
		snprintf(places[i].rule, sizeof(places[i].rule), "%.*s",
			 (int)sizeof(places[i].rule) - 1, text.chars);
	}
	for (unsigned i = 0; i < problem->n_stages; i++) {
		const unsigned group = solver->group[i];
		const unsigned followed = leader[group] < 0 ? group : (unsigned)leader[group];

		if (*places[i].rule)
			continue;
		if (followed == i)
			snprintf(places[i].rule, sizeof(places[i].rule), "least loaded lcore");
		else
			snprintf(places[i].rule, sizeof(places[i].rule), "follows %s",
				 name_of(solver, followed));
	}
}
