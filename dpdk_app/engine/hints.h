/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Some mistakes in a configuration show only in the traffic. Stages look for them in one packet of
 * each burst, or in replay in all, and the control thread mentions each kind once.
 */
#pragma once

#include "dpdk_app/engine/node.h"

static inline bool weir_hint_is_open(const struct weir_node *node, enum weir_hint hint)
{
	return !atomic_load_explicit(&node->datapath->hinted[hint], memory_order_relaxed);
}

/* How many packets from the start of a burst to look at. */
static inline unsigned weir_hint_samples(const struct weir_node *node,
					 const struct weir_burst *burst)
{
	return node->datapath->params.mode == WEIR_ENGINE_STEPPED ? burst->n : 1;
}

static inline void weir_hint_give(const struct weir_node *node, enum weir_hint hint)
{
	node->datapath->hinted[hint] = node->stage_id;
}

/* Starts zeroed. */
struct weir_tunnel_watch {
	uint16_t n_seen, n_tunnels;
};

/* For a stage whose keys would tell little apart if its traffic were mostly tunnels. */
void weir_hints_watch_tunnels(const struct weir_node *node, struct weir_tunnel_watch *watch,
			      const struct weir_burst *burst);

/* Control thread. `stage` is the name of the one that gave cause. */
void weir_hint_tell(enum weir_hint hint, const char *stage, const struct weir_notes *notes);
