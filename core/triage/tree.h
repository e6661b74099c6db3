/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A decision tree that tells the present traffic from the usual, and shares the link among its
 * leaves in proportion to their usual rates. docs/internals/design-notes.md has the method.
 */
#pragma once

#include "core/triage/columns.h"
#include "core/triage/usual.h"

#define WEIR_TREE_LEAVES 32
#define WEIR_TREE_NODES (2 * WEIR_TREE_LEAVES - 1)

/*
 * Short frames are the requests and the acknowledgements, and cost little. They get a better
 * chance.
 */
#define WEIR_SHORT_FRAME_BYTES 160
#define WEIR_SHORT_FAVOUR 2

struct weir_tree {
	uint32_t traits; /* a bit for each that it tests */
	unsigned n_nodes;
	struct weir_tree_node {
		uint16_t least, span; /* the test: least <= trait <= least + span */
		uint8_t trait;
		/* For those that fail it, and the next for the others; 0 in a leaf. */
		uint8_t child;
		/* Of a leaf: its share of the link over its load. May be far above 1. */
		float chance;
	} nodes[WEIR_TREE_NODES];
};

WEIR_INLINE bool weir_tree_test(const struct weir_tree_node *node, const struct weir_sample *sample)
{
	return (uint16_t)(sample->traits[node->trait] - node->least) <= node->span;
}

WEIR_INLINE float weir_leaf_chance(const struct weir_tree_node *leaf, uint16_t length)
{
	/* A table, since no branch on the length could be predicted. */
	static const float favours[] = { 1, WEIR_SHORT_FAVOUR };

	return leaf->chance * favours[length <= WEIR_SHORT_FRAME_BYTES];
}

WEIR_INLINE float weir_tree_chance(const struct weir_tree *tree, const struct weir_sample *sample)
{
	const struct weir_tree_node *node = tree->nodes;

	while (node->child)
		node = &tree->nodes[node->child + weir_tree_test(node, sample)];
	return weir_leaf_chance(node, sample->traits[WEIR_TRAIT_LENGTH]);
}

/* Finds the leaf of every lane. It makes each test on all of them, and so has no branch to miss. */
void weir_tree_sort(const struct weir_tree *tree, const struct weir_columns *columns,
		    uint16_t leaves[restrict WEIR_BURST_MAX]);

/* What a tree is grown from. The caller fills in the first part; the rest starts zeroed. */
struct weir_nursery {
	const struct weir_sample *present[WEIR_RESERVOIR_SAMPLES];
	unsigned n_present;
	double pps_each; /* that each of those stands for */
	struct weir_cost cost;
	double capacity; /* of the link, in that cost a second */

	const struct weir_sample *past[WEIR_RESERVOIR_SAMPLES];
	uint16_t values[2 * WEIR_RESERVOIR_SAMPLES];
	struct weir_tally {
		uint16_t present, past;
	} tallies[UINT16_MAX + 1];
};

/* Takes about a millisecond. */
void weir_tree_grow(struct weir_tree *tree, struct weir_nursery *nursery,
		    const struct weir_usual *usual);
