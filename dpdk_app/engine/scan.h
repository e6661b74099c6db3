/* SPDX-License-Identifier: BSD-3-Clause */
/* One tight pass over a burst, which finds the frames that need no parser. */
#pragma once

#include "dpdk_app/engine/protection.h"

struct weir_scan {
	/* Bits of the plain frames that are not protected, and of those with IPv4 among them. */
	uint64_t ordinary, ipv4;
	/* Of each frame in ipv4. For the others it is zeros, so a loop need not leave them out. */
	const uint8_t *data[WEIR_BURST_MAX];
};

void weir_scan_burst(struct weir_scan *scan, const struct weir_protection *protection,
		     struct rte_mbuf *const *pkts, unsigned n);
