/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives the XDP program the lists that its rules name. A rule knows a list by its slot in two maps
 * of maps. A list whose maps were replaced gets a new slot, so that a rule changes over in one
 * step.
 */
#pragma once

#include "bpf/list_maps.h"
#include "bpf/xdp.h"

struct weir_xdp_lists {
	int outer_fds[WEIR_LIST_MAPS];
	uint32_t ids[WEIR_XDP_LIST_SLOTS]; /* of the first map in each slot, or 0 */
	bool wanted[WEIR_XDP_LIST_SLOTS];
};

/* The slot of a pinned list, or WEIR_XDP_NO_LIST if the program cannot have it. */
unsigned weir_xdp_lists_want(struct weir_xdp_lists *lists, const char *dir, const char *name);

/* Once the rules are in place: empties the slots that were not wanted since the last call. */
void weir_xdp_lists_prune(struct weir_xdp_lists *lists);
