/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts the metadata of a frame that came through weir's BPF program. */
#pragma once

#include "bpf/xdp.h"
#include "dpdk_app/engine/meta.h"

/*
 * rx takes a burst for fresh if its first packet bears the round's time. So a burst comes from one
 * ring, where overtaken frames are at the front, and those never bear that time.
 */
struct weir_stamps {
	uint16_t stall;    /* what the program now writes in weir_xdp_header.stall */
	uint64_t fresh_ns; /* for frames that carry that value */
	uint64_t stale_ns; /* for the others, which were in the ring during a stall */
};

static inline void weir_stamps_apply(const struct weir_stamps *stamps,
				     struct weir_xdp_header header, struct rte_mbuf *pkt)
{
	weir_pkt_meta_stamp(&pkt, 1,
			    header.stall == stamps->stall ? stamps->fresh_ns : stamps->stale_ns);
	weir_pkt_meta(pkt)->flags = header.judged * WEIR_PKT_JUDGED_ONCE;
	if (header.protect != WEIR_XDP_UNCLASSIFIED) {
		weir_pkt_meta(pkt)->flags |= WEIR_PKT_CLASSIFIED;
		weir_pkt_meta(pkt)->protect = header.protect;
	}
}
