/* SPDX-License-Identifier: BSD-3-Clause */
/* Receives an interface's frames from the mapped ring of an AF_PACKET socket. */
#pragma once

#include "dpdk_app/ports/driver.h"
#include "dpdk_app/xdp/stamps.h"

#include <stdalign.h>

enum weir_ring_kind {
	WEIR_RING_ARRIVALS, /* what the interface receives */
	WEIR_RING_COPIES,   /* what it sends; a frame that the device is to segment is cut short */
	WEIR_RING_DIVERTED, /* what weir's program sends there, with its header in a tag */
};

struct weir_ring_socket {
	int fd;
	char *memory;                 /* NULL while there is no socket */
	unsigned n_slots, slot_bytes; /* both powers of two */
};

/* Starts zeroed, but for its kind. The counters outlast each socket. */
struct weir_packet_ring {
	enum weir_ring_kind kind;
	struct weir_ring_socket socket; /* under swap_lock */

	/* Written by the lcore that receives. */
	alignas(RTE_CACHE_LINE_SIZE) unsigned next_slot;
	_Atomic uint64_t pkts, bytes, nombuf, too_long, unfinished;

	/* The control thread's, and that of whoever holds swap_lock for writing. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t missed;
};

/*
 * Opens a socket if there is none, or if the MTU has outgrown its slots. Under device_lock, like
 * the next. Frames that an old socket still has count as missed.
 */
int weir_packet_ring_fit(struct weir_packet_ring *ring, struct weir_ports *ports,
			 const struct weir_iface *iface, unsigned mtu, struct weir_err *err);
void weir_packet_ring_close(struct weir_packet_ring *ring, struct weir_ports *ports);

/* The longest frame that it receives whole. */
unsigned weir_packet_ring_frame_bytes(const struct weir_packet_ring *ring,
				      const struct weir_ports *ports);

/* Sets the rx part of the statistics, and zeroes the rest. */
void weir_packet_ring_read_stats(struct weir_packet_ring *ring, struct weir_device_stats *stats);

/* As receive in struct weir_wire_ops. Only diverted frames need more than stamps->fresh_ns. */
unsigned weir_packet_ring_receive(struct weir_packet_ring *ring, struct rte_mempool *pool,
				  uint16_t port, struct rte_mbuf **pkts, unsigned n,
				  const struct weir_stamps *stamps, uint64_t *bytes);

/* Binds a packet socket to an interface. With protocol 0 it receives nothing. As bind. */
int weir_packet_bind(int fd, const struct weir_iface *iface, uint16_t protocol);
