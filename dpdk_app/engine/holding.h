/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What one channel of a relieve stage holds, across changes.
 *
 * Options that decide what a store allocates take a new one. The packets then move
 * over from the previous one a slice at a time, each key's oldest first. Until a key
 * has gone from the previous one, its arrivals join it there, and only the new one
 * sends. That keeps each key in order, and no arrival has to wait.
 *
 * A channel claims its share of the budget as it fills. When a lease moves, the
 * claim for its packets goes with them, so a channel can hold more than its share
 * for a time. It gives the excess back as it drains.
 */
#pragma once

#include "dpdk_app/engine/store.h"

/* Starts zeroed. */
struct weir_holding {
	struct weir_store *store;
	uint32_t claim; /* its part of the budget now */
	uint32_t share, total;
	_Atomic uint32_t *claimed; /* by all channels */

	struct weir_store *previous;        /* or NULL */
	uint32_t n_at_change;               /* what that held when it was replaced */
	unsigned n_into_previous;           /* since the last slice was moved */
	struct weir_extraction *extraction; /* while leases are leaving, or else NULL */
};

static inline uint32_t weir_holding_held(const struct weir_holding *holding)
{
	return weir_store_held(holding->store) +
	       (holding->previous ? weir_store_held(holding->previous) : 0);
}

/* `moved` packets come from another channel or stage, and may take more than the share. */
void weir_holding_add(struct weir_holding *holding, struct rte_mbuf **pkts, unsigned n,
		      uint64_t rationed, bool moved);

/*
 * While there is an extraction: gives it those of n dequeued packets that leave. Returns how many
 * stay.
 */
unsigned weir_holding_set_aside(struct weir_holding *holding, struct rte_mbuf **pkts, unsigned n);

/* Gives back what it has claimed past its share, as far as it is not in use. */
void weir_holding_give_back(struct weir_holding *holding);

/*
 * Returns the store that was replaced, which is empty once weir_holding_catch_up has returned true.
 */
struct weir_store *weir_holding_replace(struct weir_holding *holding, struct weir_store *store);

/* After any change. */
void weir_holding_set_budget(struct weir_holding *holding, uint32_t share, uint32_t total,
			     _Atomic uint32_t *claimed);

/* As in struct weir_node_ops. */
bool weir_holding_catch_up(struct weir_holding *holding);
bool weir_holding_extract(struct weir_holding *holding, struct weir_extraction *extraction);
