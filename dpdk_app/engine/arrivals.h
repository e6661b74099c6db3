/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a burst into what a reliever takes, reading each packet once. */
#pragma once

#include "core/reliever/reliever.h"
#include "dpdk_app/engine/lcore.h"

struct weir_arrivals {
	struct weir_reliever_item items[WEIR_BURST_MAX];
	struct weir_key_digest keys[WEIR_BURST_MAX];
	bool has_pieces; /* some may be fragments */
};

/*
 * Fills in an entry for each packet, in order, but for protected ones. Returns a
 * bit for each of those.
 */
uint64_t weir_arrivals_fill(struct weir_arrivals *arrivals, struct weir_lcore *lcore,
			    const struct weir_keyer *keyer, struct rte_mbuf *const *pkts,
			    unsigned n);

struct weir_key_digest weir_pkt_digest(const struct weir_keyer *keyer, struct rte_mbuf *pkt);
