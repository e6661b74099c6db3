/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/protection.h"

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
