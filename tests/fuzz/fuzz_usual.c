/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Input: the start of what triage saves. If it is accepted, trees and descriptions must work with
 * it.
 */
#include "core/triage/explain.h"
#include "core/triage/tree.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t saved[WEIR_USUAL_BYTES];
	static struct weir_usual usual;
	static struct weir_nursery nursery = { .pps_each = 1000,
					       .cost = { 24, 1 },
					       .capacity = 1e6 };
	struct weir_explanation explanation;
	struct weir_tree tree;
	struct weir_err err;

	size = WEIR_MIN(size, sizeof(saved));
	memset(mempcpy(saved, data, size), 0, sizeof(saved) - size);
	if (weir_usual_decode(&usual, saved, &err))
		return 0;
	for (nursery.n_present = 0; nursery.n_present <= usual.traffic.n / 2; nursery.n_present++)
		nursery.present[nursery.n_present] = &usual.traffic.samples[nursery.n_present];
	weir_tree_grow(&tree, &nursery, &usual);
	for (unsigned i = 0; i < tree.n_nodes; i++)
		if (!tree.nodes[i].child && !(tree.nodes[i].chance >= 0))
			abort();
	weir_explain(&explanation, &usual.traffic, &usual.traffic, &usual.traffic);
	return 0;
}
