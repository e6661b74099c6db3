/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/tree.h"

#include <float.h>
#include <math.h>

#define DEPTH_MAX 12
#define LEAST_SAMPLES 8
#define LEAST_LOAD 0.05 /* of the link */
#define SUSPECT_EXCESS 2

/* A value is tested for if this part of either sample has it. */
#define COMMON 64

/* The prior counts for this many samples of the past. */
#define PRIOR_SAMPLES 2

#define STEPS 256

/* A chance that no backlog outweighs. */
#define CERTAIN 1e20

/*
 * A few sources agree in nearly every trait. Each test that they all pass would take more of their
 * usual rate away, until one new download looked stranger than any flood. So none is made.
 */
#define FEW_SOURCES 4

/* Up to this much of the link they are not suspect at all, but left to take their turns. */
#define FEW_SOURCES_LOAD 0.75

/* Sources that have sent 128 packets lately. The rest keep nearly all the usual rate. */
#define BUSIEST_SEEN 8
#define BUSIEST_USUAL_PART 0.05F

static const struct {
	float prior;   /* the most of usual traffic that one value is believed to have */
	uint16_t step; /* between the tests for "at most"; 0 if the values have no order */
} trait_kinds[WEIR_TREE_TRAITS] = {
	[WEIR_TRAIT_VERSION] = { 0.5F },
	[WEIR_TRAIT_PROTO] = { 0.5F },
	[WEIR_TRAIT_FRAGMENT] = { 0.5F, 1 },
	[WEIR_TRAIT_TTL] = { 0.1F, 1 },
	[WEIR_TRAIT_LENGTH] = { 0.25F, 16 },
	[WEIR_TRAIT_SRC_PORT] = { 0.1F, 1024 },
	[WEIR_TRAIT_DST_PORT] = { 0.25F, 1024 },
	[WEIR_TRAIT_FLAGS] = { 0.25F },
	[WEIR_TRAIT_WINDOW] = { 0.25F, 256 },
	[WEIR_TRAIT_TCP_WORDS] = { 0.5F },
	[WEIR_TRAIT_DSCP] = { 0.5F },
	[WEIR_TRAIT_SRC_HIGH] = { 0.1F, 256 },
	[WEIR_TRAIT_SRC_LOW] = { 0.1F },
	[WEIR_TRAIT_DST_NET] = { 0.5F },
	[WEIR_TRAIT_DST_HOST] = { 0.25F },
	[WEIR_TRAIT_SENIOR] = { 0.5F },
	[WEIR_TRAIT_KNOWN_NET] = { 0.5F },
	[WEIR_TRAIT_SEEN] = { 0.25F, 1 },
};

struct samples {
	const struct weir_sample **first;
	unsigned n;
};

struct split {
	struct weir_tree_node test;
	float distance;   /* between the present and the past, by this test */
	float usual_part; /* that passes it */
};

/* A node of the tree, while that grows. */
struct branch {
	struct samples present, past;
	double usual_pps;
	unsigned depth;
	bool below_seen; /* a test of WEIR_TRAIT_SEEN lies above it */

	double load, short_load;
	double excess; /* its packet rate, less the sample's error, over the usual */
	bool few_sources;
	struct split split;
	double worth; /* of that split; 0 if there is none to make */
};

static void consider(struct branch *branch, struct weir_tree_node test, struct weir_tally passing,
		     float most_believed)
{
	const unsigned n_present = branch->present.n, n_past = branch->past.n;
	const unsigned n_passing = passing.present + passing.past;

	if (!n_passing || n_passing == n_present + n_past ||
	    (branch->few_sources && passing.present % n_present == 0))
		return;

	const float now = ((float)passing.present + 0.25F) / ((float)n_present + 0.5F);
	const float usual = ((float)passing.past + PRIOR_SAMPLES * fminf(now, most_believed)) /
			    (float)(n_past + PRIOR_SAMPLES);
	/* The square of Hellinger's distance. */
	const float distance = 1 - sqrtf(now * usual) - sqrtf((1 - now) * (1 - usual));

	if (distance > branch->split.distance)
		branch->split = (struct split){ test, distance, usual };
}

/* Fills in the nursery's tallies, and returns how many different values there are. */
static unsigned tally_values(struct weir_nursery *nursery, const struct branch *branch,
			     unsigned trait)
{
	unsigned n = 0;

	for (unsigned i = 0; i < branch->present.n; i++) {
		const uint16_t value = nursery->values[n] = branch->present.first[i]->traits[trait];

		n += !nursery->tallies[value].present++;
	}
	for (unsigned i = 0; i < branch->past.n; i++) {
		const uint16_t value = nursery->values[n] = branch->past.first[i]->traits[trait];

		n += !(nursery->tallies[value].past++ | nursery->tallies[value].present);
	}
	return n;
}

/*
 * Only SEEN has a prior for its ranges, and only once on a path: usual traffic is believed to come
 * from sources that send a lot. With one on every range, the tree would peel one trait for ever.
 */
static void consider_ranges(struct branch *branch, unsigned trait,
			    const struct weir_tally steps[STEPS])
{
	const bool has_prior = trait == WEIR_TRAIT_SEEN && !branch->below_seen;
	struct weir_tally up_to = { 0 };

	for (unsigned i = 0; i < STEPS - 1; i++) {
		const uint16_t most = (i + 1) * trait_kinds[trait].step - 1;

		if (!steps[i].present && !steps[i].past)
			continue;
		up_to.present += steps[i].present;
		up_to.past += steps[i].past;
		consider(branch, (struct weir_tree_node){ 0, most, trait }, up_to,
			 has_prior ? 0.25F + (float)i / 12 : 1);
	}
}

static void consider_trait(struct weir_nursery *nursery, struct branch *branch, unsigned trait)
{
	const unsigned n_values = tally_values(nursery, branch, trait);
	const unsigned step = trait_kinds[trait].step;
	struct weir_tally steps[STEPS] = { 0 };

	for (unsigned i = 0; i < n_values; i++) {
		const uint16_t value = nursery->values[i];
		const struct weir_tally tally = nursery->tallies[value];
		struct weir_tally *const own_step =
			&steps[step ? WEIR_MIN(value >> __builtin_ctz(step), STEPS - 1) : 0];

		nursery->tallies[value] = (struct weir_tally){ 0 };
		own_step->present += tally.present;
		own_step->past += tally.past;
		if (tally.present * COMMON >= (int)branch->present.n ||
		    (tally.past > 1 && tally.past * COMMON >= (int)branch->past.n))
			consider(branch, (struct weir_tree_node){ value, 0, trait }, tally,
				 trait_kinds[trait].prior);
	}
	if (step)
		consider_ranges(branch, trait, steps);
}

/* And they repeat often: a small sample of a crowd holds only a few connections too. */
static bool has_few_sources(struct samples samples)
{
	uint64_t sources[FEW_SOURCES];
	unsigned n = 0;

	for (unsigned i = 0; i < samples.n; i++) {
		unsigned known = 0;

		while (known < n && sources[known] != samples.first[i]->source)
			known++;
		if (known == FEW_SOURCES)
			return false;
		sources[known] = samples.first[i]->source;
		n += known == n;
	}
	return n && samples.n >= LEAST_SAMPLES * n;
}

static void measure(const struct weir_nursery *nursery, struct branch *branch)
{
	const unsigned n = branch->present.n;
	uint64_t costs[2] = { 0 };

	for (unsigned i = 0; i < n; i++) {
		const uint16_t length = branch->present.first[i]->traits[WEIR_TRAIT_LENGTH];

		costs[length <= WEIR_SHORT_FRAME_BYTES] += weir_cost_of(nursery->cost, 1, length);
	}
	branch->load = (double)(costs[0] + costs[1]) * nursery->pps_each;
	branch->short_load = (double)costs[1] * nursery->pps_each;
	branch->excess = fmax(0.1, n - sqrt(n)) * nursery->pps_each / branch->usual_pps;
	branch->few_sources = has_few_sources(branch->present);
	if (branch->few_sources && branch->load <= FEW_SOURCES_LOAD * nursery->capacity)
		branch->excess = fmin(branch->excess, 0.25);
}

static bool is_suspect(const struct branch *branch)
{
	return branch->excess >= SUSPECT_EXCESS;
}

/* Those that fail the test go to parts[0], and the others to parts[1]. */
static void divide(struct samples samples, const struct weir_tree_node *test,
		   struct samples parts[2])
{
	unsigned n_failing = 0;

	for (unsigned i = 0; i < samples.n; i++) {
		const struct weir_sample *const sample = samples.first[i];

		samples.first[i] = samples.first[n_failing];
		samples.first[n_failing] = sample;
		n_failing += !weir_tree_test(test, sample);
	}
	parts[0] = (struct samples){ samples.first, n_failing };
	parts[1] = (struct samples){ samples.first + n_failing, samples.n - n_failing };
}

/* The last resort, for a busy client that no field tells from the flood around it. */
static void split_off_busiest(struct branch *branch)
{
	const struct weir_tree_node test = { BUSIEST_SEEN, UINT8_MAX, WEIR_TRAIT_SEEN };
	struct samples parts[2];

	divide(branch->present, &test, parts);
	if (branch->few_sources || !has_few_sources(parts[1]))
		return;
	branch->split = (struct split){ test, .usual_part = BUSIEST_USUAL_PART };
	branch->worth = DBL_MIN;
}

static void find_split(struct weir_nursery *nursery, struct branch *branch)
{
	/* About what chance alone would give. */
	const float noise =
		2 / (float)WEIR_MAX(branch->present.n, 1) + 2 / (float)(branch->past.n + 32);

	measure(nursery, branch);
	if (branch->present.n < LEAST_SAMPLES || branch->depth == DEPTH_MAX ||
	    branch->load < LEAST_LOAD * nursery->capacity)
		return;
	for (unsigned trait = 0; is_suspect(branch) && trait < WEIR_TREE_TRAITS; trait++)
		consider_trait(nursery, branch, trait);
	if (branch->split.distance > noise)
		branch->worth = branch->split.distance * sqrt(branch->usual_pps * branch->load);
	else if (is_suspect(branch) || !branch->past.n)
		split_off_busiest(branch);
}

/* Seniors stand apart from the others, whatever the samples say. */
static void split_by_seniority(struct branch *root)
{
	unsigned n_seniors = 0;

	for (unsigned i = 0; i < root->past.n; i++)
		n_seniors += root->past.first[i]->traits[WEIR_TRAIT_SENIOR] == 1;
	root->split.test = (struct weir_tree_node){ 1, 0, WEIR_TRAIT_SENIOR };
	root->split.usual_part = (float)(n_seniors + 1) / (float)(root->past.n + 2);
	root->worth = 1;
}

static void make_children(struct weir_nursery *nursery, struct branch *parent,
			  struct branch children[2])
{
	const struct split *const split = &parent->split;
	struct samples present[2], past[2];

	divide(parent->present, &split->test, present);
	divide(parent->past, &split->test, past);
	for (unsigned i = 0; i < 2; i++) {
		children[i] = (struct branch){
			.present = present[i],
			.past = past[i],
			.usual_pps =
				parent->usual_pps * (i ? split->usual_part : 1 - split->usual_part),
			.depth = parent->depth + 1,
			.below_seen = parent->below_seen || split->test.trait == WEIR_TRAIT_SEEN,
		};
		find_split(nursery, &children[i]);
	}
	parent->worth = 0;
}

/*
 * The largest multiple of their usual rates that the suspect leaves, or the others, can all have
 * within this room. What one of them cannot use goes to the rest.
 */
static double fair_multiple(const struct weir_tree *tree, const struct branch *branches,
			    bool suspect, double room)
{
	double multiple = 0, before;

	do {
		double left = room, usual_load = 0;

		before = multiple;
		/* The long and the short frames of each leaf. */
		for (unsigned i = 0; i < 2 * tree->n_nodes; i++) {
			const struct branch *const leaf = &branches[i / 2];
			const double load =
				i % 2 ? leaf->short_load : leaf->load - leaf->short_load;
			const double excess = leaf->excess / (i % 2 ? WEIR_SHORT_FAVOUR : 1);

			if (tree->nodes[i / 2].child || is_suspect(leaf) != suspect)
				continue;
			if (excess <= multiple)
				left -= load;
			else
				usual_load += load / excess;
		}
		multiple = usual_load > 0 ? fmax(left / usual_load, before) : INFINITY;
	} while (multiple > before);
	return multiple;
}

/*
 * Leaves that are about as busy as usual always pass, and if they do not fit, fair queueing chooses
 * among them. With no past their usual rates are mere guesses, so then they are made to fit.
 */
static void share_link(struct weir_tree *tree, const struct branch *branches, double capacity)
{
	double left = capacity, multiples[2];

	for (unsigned i = 0; i < tree->n_nodes; i++)
		if (!tree->nodes[i].child && !is_suspect(&branches[i]))
			left -= branches[i].load;
	multiples[false] = left < 0 && !branches->past.n
				   ? fair_multiple(tree, branches, false, capacity)
				   : INFINITY;
	multiples[true] = left < 0 ? 0 : fair_multiple(tree, branches, true, left);
	for (unsigned i = 0; i < tree->n_nodes; i++)
		tree->nodes[i].chance = (float)fmin(
			multiples[is_suspect(&branches[i])] / branches[i].excess, CERTAIN);
}

void weir_tree_grow(struct weir_tree *tree, struct weir_nursery *nursery,
		    const struct weir_usual *usual)
{
	const struct weir_reservoir *const past = &usual->traffic;
	struct branch branches[WEIR_TREE_NODES] = { {
		.present = { nursery->present, nursery->n_present },
		.past = { nursery->past, past->n },
		.usual_pps = past->n ? past->pkts / usual->seconds
				     : nursery->capacity / WEIR_NOMINAL_FRAME_BYTES,
	} };
	unsigned n = 1;

	for (unsigned i = 0; i < past->n; i++)
		nursery->past[i] = &past->samples[i];
	*tree = (struct weir_tree){ 0 };
	if (past->n)
		split_by_seniority(branches);
	else
		find_split(nursery, branches);
	for (; n < WEIR_TREE_NODES; n += 2) {
		unsigned best = 0;

		for (unsigned i = 1; i < n; i++)
			if (branches[i].worth > branches[best].worth)
				best = i;
		if (branches[best].worth <= 0)
			break;
		tree->nodes[best] = branches[best].split.test;
		tree->nodes[best].child = n;
		tree->traits |= 1U << tree->nodes[best].trait;
		make_children(nursery, &branches[best], &branches[n]);
	}
	tree->n_nodes = n;
	share_link(tree, branches, nursery->capacity);
}

/* A child comes after its parent, so one pass over the nodes will do. */
void weir_tree_sort(const struct weir_tree *tree, const struct weir_columns *columns,
		    uint16_t leaves[restrict WEIR_BURST_MAX])
{
	const size_t n = weir_columns_lanes(columns);

	memset(leaves, 0, WEIR_BURST_MAX * sizeof(*leaves));
	for (uint16_t at = 0; at < tree->n_nodes; at++) {
		const struct weir_tree_node node = tree->nodes[at];
		const uint16_t *const values = columns->traits[node.trait];
		const uint16_t step = node.child - at;

		for (size_t i = 0; node.child && i < n; i++) {
			const uint16_t passes = (uint16_t)(values[i] - node.least) <= node.span;

			leaves[i] += (uint16_t)(step + passes) & -(uint16_t)(leaves[i] == at);
		}
	}
}
