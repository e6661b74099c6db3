/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/protection.h"

#include "core/packet/protect_avx2.h"

enum weir_protect weir_protection_admit(const struct weir_protection *protection,
					const struct rte_mbuf *pkt, enum weir_protect protocol,
					uint64_t now_ns)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);
	const uint32_t bytes = weir_pkt_bytes(pkt);

	if (protection->none)
		return WEIR_PROTECT_NONE;
	if (!protocol && weir_match_frame(protection->expr, frame.data, frame.len, bytes))
		protocol = WEIR_PROTECT_EXPR;
	if (protocol && weir_allowance_take(&protection->allowances[protocol], &protection->limit,
					    bytes, now_ns))
		return protocol;
	return WEIR_PROTECT_NONE;
}

WEIR_INLINE struct weir_view ethernet_view(const void *pkts, unsigned i)
{
	return weir_pkt_view(((struct rte_mbuf *const *)pkts)[i], WEIR_LINK_ETHERNET);
}

#ifdef WEIR_AVX2
WEIR_AVX2 static void scan_avx2(struct weir_scan *scan, struct rte_mbuf *const *pkts, unsigned n)
{
	weir_scan_frames(scan, ethernet_view, pkts, n, weir_protect_is_plain4_and_ordinary_avx2);
}
#endif

void weir_protection_scan(const struct weir_protection *protection, struct weir_scan *scan,
			  struct rte_mbuf *const *pkts, unsigned n)
{
	/* Only the parser knows other links, and an expression may protect any frame. */
	if (protection->link != WEIR_LINK_ETHERNET || protection->expr)
		scan->ordinary = scan->ipv4 = 0;
#ifdef WEIR_AVX2
	else if (protection->avx2)
		scan_avx2(scan, pkts, n);
#endif
	else
		weir_scan_frames(scan, ethernet_view, pkts, n, weir_protect_is_plain4_and_ordinary);
}
