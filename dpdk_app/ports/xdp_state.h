/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of the xdp driver share: xdp_driver.c, and xdp_frames.c for the lcores. */
#pragma once

#include "bpf/xdp_program.h"
#include "cli/log.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/xdp/socket.h"

static_assert(WEIR_XDP_STEPS_MAX == WEIR_EARLY_STAGES_MAX, "the engine books every step");

struct weir_xdp_port {
	/* Under swap_lock. */
	struct weir_xsk
		*sockets[WEIR_XDP_QUEUES_MAX]; /* one for each queue; the first also sends */
	unsigned n_queues;                     /* 0 while there is no interface */
	bool veth;
	struct weir_device_stats closed; /* of sockets that are no more */

	/* The lcores'. */
	unsigned next_queue;
	atomic_bool unfinished;           /* a frame came without its checksum */
	_Atomic uint64_t known_bypass_ns; /* of the last stall that overtaken_ns covers */

	/* Under device_lock. */
	unsigned tx_slots;
	unsigned changes; /* as in weir_meta.interface_changes */

	/* The control thread's. */
	struct weir_xdp_counters counters;
	struct weir_early_count shed; /* by all steps */
	uint64_t logged_bypass_ns;
	bool told_unfinished;
};

struct weir_xdp {
	struct weir_xdp_port ports[2];
	struct weir_xdp_program *program;
	const volatile struct weir_xdp_stall *stalls; /* by port */
	int links[2];                                 /* -1 where the program is not attached */
	atomic_bool native;
	bool inherited;            /* the links are an earlier weir's */
	bool inherited_fails_open; /* and this was its bypass_on_failure */
	uint64_t first_heartbeat_ns;
	struct weir_log_limit log_limit;
};

/* As in struct weir_wire_ops. */
unsigned weir_xdp_receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			  struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes);
unsigned weir_xdp_transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			   struct rte_mbuf **pkts, unsigned n, uint64_t now_ns);
void weir_xdp_after_stall(struct weir_wire *wire, uint64_t now_ns);
