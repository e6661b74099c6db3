/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/burst_match.h"

uint64_t weir_burst_match(const struct weir_match *match, const struct weir_burst *burst)
{
	struct weir_frame frames[WEIR_BURST_MAX];
	uint32_t wire_lens[WEIR_BURST_MAX];
	const size_t n = burst->n;
	uint64_t bytes = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++) {
		frames[i] = weir_pkt_frame(burst->pkts[i]);
		bytes += frames[i].len;
	}
	if (weir_likely(bytes == burst->bytes))
		return weir_match_burst(match, frames, NULL, weir_burst_mask(n));
	for (size_t i = 0; i < n; i++)
		wire_lens[i] = weir_pkt_bytes(burst->pkts[i]);
	return weir_match_burst(match, frames, wire_lens, weir_burst_mask(n));
}
