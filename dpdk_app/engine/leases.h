/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lease is a bucket of keys. A table says which channel of a region, or which
 * output of a `balance`, owns each. It changes only while lcores are paused.
 */
#pragma once

#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/wire.h"

struct weir_stage;

struct weir_lease_table {
	uint8_t owner[WEIR_LEASES];
	unsigned rss_buckets; /* not 0: the port's hash picks the lease */
	struct weir_keyer keyer;

	_Atomic uint64_t dead_owners;
	uint64_t id;
	const char *name;
	bool region;
	struct weir_stage *stage; /* the balance, or the region's first replicated stage */
	uint64_t owners;          /* a bit for each channel, or each connected output */
	const struct weir_lease_table
		*old; /* while a change is made: the table that it continues */
	/* Counted by the nodes of earlier graphs. */
	uint64_t base_pkts[WEIR_LEASES], base_bytes[WEIR_LEASES];
};

static inline unsigned weir_lease_of(const struct weir_lease_table *table,
				     const struct rte_mbuf *pkt)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);
	struct weir_key key;

	if (table->rss_buckets && (pkt->ol_flags & RTE_MBUF_F_RX_RSS_HASH))
		return pkt->hash.rss & (table->rss_buckets - 1);
	weir_key_words_of_frame(&table->keyer, frame.data, frame.len, &key);
	return weir_key_lease(&key);
}
