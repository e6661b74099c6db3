/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the xdp driver share. xdp_frames.c is the part for the lcores. */
#pragma once

#include "dpdk_app/ports/front.h"
#include "dpdk_app/xdp/socket.h"

struct weir_xdp_port {
	/* Under swap_lock. There is a socket for each queue, and the first n_senders also send. */
	struct weir_xsk *sockets[WEIR_XDP_QUEUES_MAX];
	unsigned n_queues; /* 0 while there is no interface */
	unsigned n_senders;
	bool veth;
	struct weir_device_stats closed; /* of sockets that are no more */

	/* The lcores'. */
	unsigned next_queue;
	atomic_bool unfinished; /* a frame came without its checksum */

	/* Under device_lock. */
	int link;         /* -1 where the program is not attached */
	unsigned changes; /* as in weir_meta.interface_changes */
	bool has_changes; /* those of its present interface have been taken over */

	bool told_unfinished; /* the control thread's */
};

struct weir_xdp {
	atomic_bool native; /* on all ports, since a driver cannot redirect to the generic hook */
	struct weir_xdp_port ports[];
};

/* As in struct weir_wire_ops. */
unsigned weir_xdp_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			  struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes);
unsigned weir_xdp_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			   struct rte_mbuf **pkts, unsigned n, uint64_t now_ns);
