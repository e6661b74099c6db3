/* SPDX-License-Identifier: BSD-3-Clause */
/* What tx.c, which queues packets, shares with tx_send.c, which gives them to the device. */
#pragma once

#include "core/pacer/pacer.h"
#include "dpdk_app/stages/stages.h"

/* A channel whose turn it is loses it when it leaves the wire idle for this long. */
#define TURN_GRACE_NS WEIR_NS_PER_MS

struct tx {
	struct weir_node node;
	struct weir_wire *wire;
	const struct weir_port *device;
	uint16_t port, queue;
	bool paced;
	uint32_t queue_pkts;
	struct weir_pkt_list fifo, protected_fifo;
	int64_t protected_credit;
	unsigned batch_pkts; /* how many to take from a FIFO, going by how many went last time */

	struct weir_pacer pacer;
	uint64_t lead_ns;
	bool shares_wire;        /* with other channels */
	uint64_t turn_ns;        /* the round of its last turn */
	uint32_t long_bytes;     /* about the longest of recent packets */
	uint64_t empty_since_ns; /* the last poll, if nothing was queued then or since */
	/* Of the packet that has started on the wire and not yet ended. */
	uint64_t wire_end_ns;
	unsigned n_wire_tickets;
	uint32_t wire_tickets[WEIR_PATH_VALVES_MAX];

	uint64_t refused_since_ns, probe_ns; /* 0 while the device takes packets */
	unsigned n_probes;
};

/* The time by which the wire is run. */
static inline uint64_t wire_now_ns(const struct tx *tx)
{
	return tx->node.lcore->now_ns + tx->lead_ns;
}

/* Without turns, the channel that is polled first could keep the wire for ever. */
static inline bool has_turn(const struct tx *tx)
{
	const struct weir_node *node = &tx->node;
	const uint64_t now_ns = node->lcore->now_ns;
	uint64_t waiters, later;

	if (!tx->shares_wire || tx->turn_ns == now_ns ||
	    weir_pacer_free_ns(&tx->pacer) + TURN_GRACE_NS < now_ns)
		return true;
	waiters = node->stage->wire_waiters | 1ULL << node->channel;
	later = waiters & ~weir_burst_mask(node->stage->wire_user + 1);
	return (unsigned)__builtin_ctzll(later ? later : waiters) == node->channel;
}

static inline bool link_down(const struct tx *tx)
{
	return atomic_load_explicit(&tx->device->link_down, memory_order_relaxed);
}

/* Sends or drops a prefix, and returns its length. */
unsigned weir_tx_send_prefix(struct tx *tx, struct rte_mbuf **pkts, unsigned n);

/* Returns the tickets of the packet that was on the wire. */
void weir_tx_end_wire_packet(struct tx *tx);
