/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The AF_XDP socket of one queue. It has buffers of its own, and frames are
 * copied between those and mbufs. So the kernel never holds an mbuf, and binding
 * or closing does not reset the queue as a zero-copy socket would: the wire
 * stays up while weir dies and comes back.
 *
 * One lcore receives and one sends.
 */
#pragma once

#include "dpdk_app/xdp/stamps.h"

#include <rte_mbuf.h>
#include <rte_spinlock.h>
#include <stdatomic.h>
#include <xdp/xsk.h>

/* A buffer is half a page or a whole one, and the kernel keeps the start of it. */
#define WEIR_XSK_EXTRA_BYTES (XDP_PACKET_HEADROOM + (unsigned)sizeof(struct weir_xdp_header))
#define WEIR_XSK_FRAME_BYTES_MAX (4096 - WEIR_XSK_EXTRA_BYTES)

static inline unsigned weir_xsk_buffer_bytes(unsigned frame_bytes)
{
	return frame_bytes + WEIR_XSK_EXTRA_BYTES <= 2048 ? 2048 : 4096;
}

struct weir_xsk_shape {
	unsigned buffer_bytes;
	unsigned rx_slots, tx_slots; /* powers of two; tx_slots is 0 if it is not to send */
};

struct weir_xsk {
	struct xsk_socket *socket;
	struct xsk_umem *umem;
	char *buffers; /* rx_slots for receiving, then tx_slots for sending */
	struct weir_xsk_shape shape;
	int fd;

	struct xsk_ring_cons rx __rte_cache_aligned;
	struct xsk_ring_prod fill;
	_Atomic uint64_t rx_pkts, rx_bytes, rx_nombuf, rx_too_long;

	struct xsk_ring_prod tx __rte_cache_aligned;
	struct xsk_ring_cons completions;
	rte_spinlock_t tx_lock; /* held to submit frames or to make the kernel send */
	atomic_bool tx_pending; /* a busy device has left frames in the ring */
	uint64_t *free_buffers;
	unsigned n_free;
	_Atomic uint64_t tx_pkts, tx_bytes, tx_lost;
};

/* Returns 0 or a negative errno; -EBUSY says that the queue has a socket already. */
int weir_xsk_open(struct weir_xsk **xsk, const char *interface, unsigned queue,
		  const struct weir_xsk_shape *shape);

/* Accepts NULL. */
void weir_xsk_close(struct weir_xsk *xsk);

/* As receive in struct weir_wire_ops. The metadata says what XDP has done already. */
unsigned weir_xsk_receive(struct weir_xsk *xsk, struct rte_mempool *pool, struct rte_mbuf **pkts,
			  unsigned n, const struct weir_stamps *stamps, uint64_t *bytes);

/*
 * Takes and frees a prefix of pkts. If the device refused the rest, sets *error: ENETDOWN or
 * ENXIO if the interface is down or gone, and EBUSY if it dropped them, as it does without
 * a carrier.
 */
unsigned weir_xsk_transmit(struct weir_xsk *xsk, struct rte_mbuf **pkts, unsigned n, int *error);

/* Has the kernel try again on frames that a busy device left in the ring. For any thread. */
void weir_xsk_flush(struct weir_xsk *xsk);

/* Frames that the kernel could not put in the ring. */
uint64_t weir_xsk_missed(const struct weir_xsk *xsk);

/* Frames that wait in the receive ring. */
unsigned weir_xsk_waiting(const struct weir_xsk *xsk);
