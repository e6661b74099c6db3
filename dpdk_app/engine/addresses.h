/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads one address of each packet, for a search among prefixes. */
#pragma once

#include "core/prefix/table.h"
#include "dpdk_app/engine/packet.h"

void weir_addresses_read(struct weir_addresses *addresses, struct rte_mbuf *const *pkts, unsigned n,
			 enum weir_link link, bool destination);
