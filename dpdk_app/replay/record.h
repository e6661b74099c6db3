/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet in a nanosecond pcap file, and the same packet in an mbuf. The
 * record lies whole in the mbuf's buffer, with its header in the headroom, so
 * that it leaves as it came whatever its lengths say.
 */
#pragma once

#include "core/base/util.h"
#include "dpdk_app/engine/meta.h"

/* In host byte order. The captured bytes follow. */
struct weir_record {
	uint32_t seconds, nanoseconds;
	uint32_t captured_bytes, original_bytes;
};

static inline uint64_t weir_record_stamp_ns(const struct weir_record *record)
{
	return record->seconds * WEIR_NS_PER_S + record->nanoseconds;
}

/* What lies just before a packet's bytes. */
struct weir_headroom {
	/* The capture's clock at the arrival: the packet's stamp, unless that ran a little back. */
	uint64_t arrival_stamp_ns;
	struct weir_record record;
};

static inline struct weir_headroom *weir_headroom_of(const struct rte_mbuf *pkt)
{
	return rte_pktmbuf_mtod(pkt, struct weir_headroom *) - 1;
}

static inline struct weir_record *weir_record_of(const struct rte_mbuf *pkt)
{
	return &weir_headroom_of(pkt)->record;
}

/* When the packet arrived, by the engine's clock. Back pressure may have delayed rx since. */
static inline uint64_t weir_record_arrival_ns(const struct rte_mbuf *pkt)
{
	return weir_pkt_cold(pkt)->wire_data;
}
