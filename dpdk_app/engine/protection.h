/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides whether a packet is protected. That happens at most once for a
 * packet, and only when it matters: when the packet could be shed, or must wait.
 */
#pragma once

#include "core/packet/scan.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/match/match.h"

struct weir_protection {
	bool none;
	uint32_t except;
	bool avx2, tunnels; /* for the scan */
	enum weir_link link;
	struct weir_match *expr; /* may be NULL */
	struct weir_protect_limit limit;
	struct weir_allowance *allowances; /* by protocol; all lcores share them */
};

/* For weir_classify: tries the expression, and charges the allowance. */
enum weir_protect weir_protection_admit(const struct weir_protection *protection,
					const struct rte_mbuf *pkt, enum weir_protect protocol,
					uint64_t now_ns);

/* Whether a packet is of a protected kind, even if it has lost its protection. Charges nothing. */
bool weir_protection_covers(const struct weir_protection *protection, struct rte_mbuf *pkt);

/* The packet's protected protocol, or WEIR_PROTECT_NONE, which is zero. */
WEIR_INLINE enum weir_protect weir_classify(const struct weir_protection *protection,
					    struct rte_mbuf *pkt, uint64_t now_ns)
{
	struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	enum weir_protect protocol;

	if (meta->flags & WEIR_PKT_CLASSIFIED)
		return meta->protect;
	protocol = weir_view_protocol(weir_pkt_view(pkt, protection->link));
	if (weir_unlikely(protocol || protection->expr)) {
		protocol = weir_protection_admit(protection, pkt, protocol, now_ns);
		meta->protect = protocol;
	}
	meta->flags |= WEIR_PKT_CLASSIFIED;
	return protocol;
}

/* Finds the packets of a burst that are plain, and surely not protected. It may find none. */
void weir_protection_scan(const struct weir_protection *protection, struct weir_scan *scan,
			  struct rte_mbuf *const *pkts, unsigned n);
