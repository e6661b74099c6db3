/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The BPF program in front of weir, as the xdp and host drivers both use it: what it has shed and
 * bypassed, the stalls that it has seen, and what becomes of it when weir ends.
 */
#pragma once

#include "cli/log.h"
#include "dpdk_app/ports/driver.h"
#include "dpdk_app/xdp/stamps.h"

static_assert(WEIR_XDP_STEPS_MAX == WEIR_EARLY_STAGES_MAX, "the engine books every step");

struct weir_front {
	struct weir_xdp_program *program; /* NULL with --check */
	const volatile struct weir_xdp_stall *stalls;
	bool inherited;            /* it took the place of an earlier weir's */
	bool inherited_fails_open; /* and this was its bypass_on_failure */
	uint64_t first_heartbeat_ns;
	struct weir_log_limit log_limit;
	struct {
		_Atomic uint64_t known_bypass_ns; /* of the last stall that overtaken_ns covers */
		/* The control thread's. */
		uint64_t logged_bypass_ns;
		struct weir_early_count shed; /* by all steps */
	} ports[WEIR_XDP_PORTS_MAX];
};

/* Sets ports->front. Touches no interface. */
int weir_front_create(struct weir_ports *ports, struct weir_err *err);
void weir_front_destroy(struct weir_ports *ports);

/* As `configure` in struct weir_port_driver. */
void weir_front_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched);

/* Call these before the first attachment and after it. */
void weir_front_begin(struct weir_ports *ports, bool inherited);
void weir_front_started(struct weir_ports *ports);

/* Writes a port's part of `meta`. Repeat it in every round, since anyone may write to the map. */
void weir_front_publish(struct weir_ports *ports, uint16_t port, unsigned changes);

/* When weir ends: detaches the program, or leaves it to bypass. */
void weir_front_leave(struct weir_ports *ports);

/* Adds what the program has counted to a port's statistics, and tells the wire. */
void weir_front_add_stats(struct weir_ports *ports, uint16_t port, struct weir_device_stats *stats);
void weir_front_describe(const struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			 json_t *object);

/* The rest is for lcores. */

/*
 * If frames were bypassed in a stall that no lcore has dealt with, every packet that weir holds is
 * older than those. Marks them all as overtaken, and returns true.
 *
 * weir can be stopped in the middle of a round, so receive and transmit must check this too.
 */
bool weir_front_notice_stall(struct weir_ports *ports, uint64_t now_ns);

/* As in struct weir_wire_ops. */
void weir_front_after_stall(struct weir_wire *wire, uint64_t now_ns);

/* For the frames that a port is about to receive. */
struct weir_stamps weir_front_stamps(struct weir_ports *ports, uint16_t port, uint64_t now_ns);
