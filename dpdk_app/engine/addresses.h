/* SPDX-License-Identifier: BSD-3-Clause */
/* The source or the destination of each packet of a burst, for a prefix table. */
#pragma once

#include "core/prefix/table.h"
#include "dpdk_app/engine/packet.h"

struct weir_pkt_addresses {
	struct weir_addresses of;
	uint64_t tunnels; /* bits of the packets that have others further in */
	unsigned depth;
};

/* Those of the outer packets. */
void weir_addresses_read(struct weir_pkt_addresses *addresses, struct rte_mbuf *const *pkts,
			 unsigned n, enum weir_link link, bool destination);

/* Replaces them with those one tunnel further in. False if there are none. */
bool weir_addresses_go_inwards(struct weir_pkt_addresses *addresses, struct rte_mbuf *const *pkts,
			       bool destination);
