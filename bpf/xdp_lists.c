/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/xdp_lists.h"

#include <bpf/bpf.h>

static uint32_t find_slot(const struct weir_xdp_lists *lists, uint32_t id)
{
	for (uint32_t slot = WEIR_XDP_NO_LIST + 1; slot < WEIR_XDP_LIST_SLOTS; slot++)
		if (lists->ids[slot] == id)
			return slot;
	return WEIR_XDP_NO_LIST;
}

static uint32_t fill_slot(struct weir_xdp_lists *lists, const struct weir_list_maps *maps,
			  uint32_t id)
{
	const uint32_t slot = find_slot(lists, 0);

	for (unsigned map = 0; map < WEIR_LIST_MAPS; map++)
		if (slot == WEIR_XDP_NO_LIST ||
		    bpf_map_update_elem(lists->outer_fds[map], &slot, &maps->fds[map], BPF_ANY))
			return WEIR_XDP_NO_LIST;
	lists->ids[slot] = id;
	return slot;
}

unsigned weir_xdp_lists_want(struct weir_xdp_lists *lists, const char *dir, const char *name)
{
	struct weir_list_maps maps;

	if (weir_list_maps_open(&maps, dir, name))
		return WEIR_XDP_NO_LIST;

	const uint32_t id = weir_map_id_of(maps.fds[0]);
	const uint32_t slot = find_slot(lists, id) ?: fill_slot(lists, &maps, id);

	weir_list_maps_close(&maps);
	lists->wanted[slot] = true;
	return slot;
}

void weir_xdp_lists_prune(struct weir_xdp_lists *lists)
{
	for (uint32_t slot = 0; slot < WEIR_XDP_LIST_SLOTS; slot++) {
		if (lists->ids[slot] && !lists->wanted[slot]) {
			for (unsigned map = 0; map < WEIR_LIST_MAPS; map++)
				bpf_map_delete_elem(lists->outer_fds[map], &slot);
			lists->ids[slot] = 0;
		}
		lists->wanted[slot] = false;
	}
}
