/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/protection.h"

#include "core/packet/protect_avx2.h"

/* What the settings make of a packet of this built-in protocol, or of none. */
static enum weir_protect as_configured(const struct weir_protection *protection,
				       const struct rte_mbuf *pkt, enum weir_protect protocol)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);

	if (protection->none)
		return WEIR_PROTECT_NONE;
	if (weir_protect_set_has(protection->except, protocol))
		protocol = WEIR_PROTECT_NONE;
	/* What the user has named is protected from every shed. */
	if (protection->expr && (!protocol || weir_protect_yields_to_match(protocol)) &&
	    weir_match_frame(protection->expr, frame.data, frame.len, weir_pkt_bytes(pkt)))
		protocol = WEIR_PROTECT_EXPR;
	return protocol;
}

enum weir_protect weir_protection_admit(const struct weir_protection *protection,
					const struct rte_mbuf *pkt, enum weir_protect protocol,
					uint64_t now_ns)
{
	protocol = as_configured(protection, pkt, protocol);
	if (protocol && weir_allowance_take(&protection->allowances[protocol], &protection->limit,
					    weir_pkt_bytes(pkt), now_ns))
		return protocol;
	return WEIR_PROTECT_NONE;
}

bool weir_protection_covers(const struct weir_protection *protection, struct rte_mbuf *pkt)
{
	return as_configured(protection, pkt,
			     weir_view_protocol(weir_pkt_view(pkt, protection->link)));
}

/* Holds a copy of the metadata's offset, which would be loaded again after each store to a form. */
struct scanned {
	struct rte_mbuf *const *pkts;
	ptrdiff_t form_offset;
};

static struct scanned scanned(struct rte_mbuf *const *pkts)
{
	return (struct scanned){ pkts,
				 weir_pkt_meta_offset + offsetof(struct weir_pkt_meta, form) };
}

WEIR_INLINE struct weir_view ethernet_view(const void *ctx, unsigned i)
{
	const struct scanned *burst = ctx;
	struct weir_view view = weir_pkt_view(burst->pkts[i], WEIR_LINK_ETHERNET);

	view.form = (uint8_t *)burst->pkts[i] + burst->form_offset;
	return view;
}

#ifdef WEIR_AVX2
WEIR_AVX2 static void scan_avx2(struct weir_scan *scan, struct rte_mbuf *const *pkts, unsigned n)
{
	const struct scanned burst = scanned(pkts);

	weir_scan_frames(scan, ethernet_view, &burst, n, false,
			 weir_protect_is_plain4_and_ordinary_avx2);
}
#endif

void weir_protection_scan(const struct weir_protection *protection, struct weir_scan *scan,
			  struct rte_mbuf *const *pkts, unsigned n)
{
	const struct scanned burst = scanned(pkts);

	/* Only the parser knows other links, and an expression may protect any frame. */
	if (protection->link != WEIR_LINK_ETHERNET || protection->expr)
		scan->ordinary = scan->ipv4 = 0;
#ifdef WEIR_AVX2
	else if (protection->avx2 && !protection->tunnels)
		scan_avx2(scan, pkts, n);
#endif
	else
		weir_scan_frames(scan, ethernet_view, &burst, n, protection->tunnels,
				 weir_protect_is_plain4_and_ordinary);
}
