/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What weir knows about a packet besides its bytes. The part that every packet
 * needs shares a cache line that drivers touch anyway. The rest lies in the
 * mbuf's private area, and is defined only where a flag or a count says so.
 */
#pragma once

#include "core/base/error.h"
#include "core/packet/view.h"

#include <rte_mbuf.h>
#include <rte_mbuf_dyn.h>

/* Most valves on one path through the graph. */
#define WEIR_PATH_VALVES_MAX 8

enum weir_pkt_meta_flag {
	WEIR_PKT_CLASSIFIED = 1 << 0, /* `protect` is valid and its allowance was charged */
	WEIR_PKT_BUNDLE = 1 << 1,     /* it stands in a store for the packets from `next` on too */
	WEIR_PKT_DEADLINE = 1 << 2,   /* `deadline_ns` is valid */
	WEIR_PKT_ORPHAN = 1 << 3,     /* and it was set because the packet's reliever is gone */
	WEIR_PKT_JUDGED = 7 << 4, /* a count: XDP did the work of this many shed stages to come */
	WEIR_PKT_JUDGED_ONCE = 1 << 4,
	WEIR_PKT_REFUSED = 1 << 7, /* set by transmit: the device will never take it */
};

struct weir_pkt_meta {
	uint64_t rx_ns;
	uint32_t cut_bytes; /* original length less captured length */
	uint8_t flags;
	uint8_t protect; /* the protected protocol, or 0 for ordinary traffic */
	uint8_t n_tickets;
	uint8_t form; /* enum weir_form: what is known of its headers */
};

struct weir_pkt_cold {
	struct rte_mbuf *next;                  /* in a packet list */
	uint64_t deadline_ns;                   /* latest start on the wire */
	uint64_t wire_data;                     /* the wire's own, such as a capture's stamp */
	uint32_t tickets[WEIR_PATH_VALVES_MAX]; /* one for each valve that counts it */
	/* In cache lines that plain frames never touch. */
	_Alignas(64) struct weir_headers headers;
};

/*
 * Size of the private area in every pool that feeds the engine. What only fragments and tunnels
 * need runs on into the first half of the headroom, since a larger mbuf slows all traffic down.
 * Drivers put their own headers at its other end.
 */
#define WEIR_MBUF_PRIV_SIZE 128
static_assert(offsetof(struct weir_pkt_cold, headers.piece) <= WEIR_MBUF_PRIV_SIZE &&
		      sizeof(struct weir_pkt_cold) <=
			      WEIR_MBUF_PRIV_SIZE + RTE_PKTMBUF_HEADROOM / 2,
	      "private area too small");

extern int weir_pkt_meta_offset;

/* Reserves the mbuf field. Call once EAL runs and before any packet exists; may be repeated. */
int weir_pkt_meta_register(struct weir_err *err);

static inline struct weir_pkt_meta *weir_pkt_meta(const struct rte_mbuf *pkt)
{
	return (struct weir_pkt_meta *)((char *)pkt + weir_pkt_meta_offset);
}

static inline struct weir_pkt_cold *weir_pkt_cold(const struct rte_mbuf *pkt)
{
	return (struct weir_pkt_cold *)(pkt + 1);
}

/* The frame's original length, which rates and byte counters use. */
static inline uint32_t weir_pkt_bytes(const struct rte_mbuf *pkt)
{
	return pkt->pkt_len + weir_pkt_meta(pkt)->cut_bytes;
}

/* Starts the metadata of packets fresh from a device. Returns their bytes. */
static inline uint64_t weir_pkt_meta_stamp(struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	/* As a vector, it takes one store. */
	const __attribute__((vector_size(sizeof(struct weir_pkt_meta))))
	uint64_t fresh = { now_ns };
	const int offset = weir_pkt_meta_offset;
	uint64_t bytes = 0;

#pragma GCC unroll 4
	for (unsigned i = 0; i < n; i++) {
		struct rte_mbuf *pkt = pkts[i];

		bytes += pkt->pkt_len;
		memcpy((char *)pkt + offset, &fresh, sizeof(fresh));
	}
	return bytes;
}
