/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/scan.h"

#include "core/packet/protect_avx2.h"

static const uint8_t zeros[WEIR_PLAIN4_PORTS + 4];

WEIR_INLINE void scan_with(bool (*is_ordinary4)(const uint8_t *data, uint32_t len),
			   struct weir_scan *scan, struct rte_mbuf *const *pkts, size_t n)
{
	uint64_t not_ipv4 = 0, not_ordinary = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++) {
		const struct weir_frame frame = weir_pkt_frame(pkts[i]);

		scan->data[i] = frame.data;
		if (weir_likely(is_ordinary4(frame.data, frame.len)))
			continue;
		scan->data[i] = zeros;
		not_ipv4 |= 1ULL << i;
		not_ordinary |=
			(uint64_t)!weir_protect_is_plain6_and_ordinary(frame.data, frame.len) << i;
	}
	scan->ipv4 = weir_burst_mask(n) & ~not_ipv4;
	scan->ordinary = weir_burst_mask(n) & ~not_ordinary;
}

#ifdef WEIR_AVX2
WEIR_AVX2 static void scan_avx2(struct weir_scan *scan, struct rte_mbuf *const *pkts, unsigned n)
{
	scan_with(weir_protect_is_plain4_and_ordinary_avx2, scan, pkts, n);
}
#endif

void weir_scan_burst(struct weir_scan *scan, const struct weir_protection *protection,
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
		scan_with(weir_protect_is_plain4_and_ordinary, scan, pkts, n);
}
