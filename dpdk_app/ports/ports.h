/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Live ports, as the engine's wire: the Ethernet devices that EAL found, or the
 * kernel interfaces of --host, --inline or --port. Every function is for the control thread.
 * Only opening, closing, changing a device's settings, and with --host adding or deleting the rx of
 * port 1, can wait for the kernel's RTNL lock.
 *
 * Order of calls: weir_eal_start, weir_ports_create, the engine's life (which
 * opens the wire), weir_ports_destroy, weir_eal_stop.
 */
#pragma once

#include "bpf/xdp_program.h"
#include "cli/command.h"
#include "dpdk_app/engine/wire.h"

#include <jansson.h>

/* How often weir_ports_poll wants to be called. */
#define WEIR_PORTS_POLL_NS (100 * WEIR_NS_PER_MS)

struct weir_config;
struct weir_flow_ctrl;
struct weir_maps;
struct weir_ports;

enum weir_xdp_mode {
	WEIR_XDP_AUTO,
	WEIR_XDP_NATIVE,
	WEIR_XDP_GENERIC,
};

/* Zero is the default of every field. Strings must outlive the ports. */
struct weir_ports_options {
	const char *const *interfaces; /* kernel interfaces, from port 0 on */
	uint16_t n_interfaces;
	enum weir_attachment attachment;
	enum weir_xdp_mode xdp_mode;
	const char *driver; /* --driver */
	struct weir_maps *maps;
	bool check;       /* ports can be planned but not opened, and no device is touched */
	bool link_follow; /* --link-follow: a link that goes down takes its partner's down */
	bool block_on_failure, bypass_on_failure; /* --on-failure, if it was given */
	bool bypass_on_exit;
	uint64_t heartbeat_timeout_ns; /* no heartbeat for this long is failure */
	/* As in testpmd. weir_ports_create checks them. */
	uint64_t portmask;
	unsigned rxq, txq, rxd, txd, mbuf_size, max_pkt_len;
};

/*
 * Finds the ports, and changes nothing until the wire is opened. -EINVAL and
 * -ENODEV (an unknown interface, or no port at all) are faults of usage.
 */
int weir_ports_create(const struct weir_ports_options *options, struct weir_ports **ports,
		      struct weir_err *err);

/*
 * Closes the devices and leaves interfaces as they were found. Returns how many
 * mbufs leaked. failed says that weir is not ending in good order: an XDP program that it
 * took over from an earlier weir then stays attached. Accepts NULL.
 */
unsigned weir_ports_destroy(struct weir_ports *ports, bool failed);

struct weir_wire *weir_ports_wire(struct weir_ports *ports);

/* Whether any port has a link of a real speed, which may limit it. */
bool weir_ports_have_wires(const struct weir_ports *ports);

/*
 * Lets a driver do the work of the first stage itself. Call it after every change of the
 * configuration, and when forwarding starts or stops. While a capture has `watched` set, the
 * driver leaves a bounded part of that work to the stage. Accepts NULL.
 */
void weir_ports_configure(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched);

/*
 * Refreshes the counters and speeds in struct weir_port, and logs what has happened to links and
 * interfaces. Call it on a timer, and before taking statistics.
 */
void weir_ports_poll(struct weir_ports *ports);

/* A descriptor that is readable when weir_ports_poll has news before its time, or -1. */
int weir_ports_event_fd(const struct weir_ports *ports);

enum weir_port_view {
	WEIR_PORT_INFO,
	WEIR_PORT_SUMMARY,
	WEIR_PORT_STATS,
	WEIR_PORT_XSTATS,
};

/* In these, port is a number or WEIR_PORT_ALL. *result is {"ports":[{"port":0,...},...]}. */
int weir_ports_show(struct weir_ports *ports, enum weir_port_view view, int port, json_t **result,
		    struct weir_err *err);
int weir_ports_clear_stats(struct weir_ports *ports, int port, struct weir_err *err);
int weir_ports_set_promisc(struct weir_ports *ports, int port, bool on, struct weir_err *err);

/* Kernel interfaces have only rx, tx and autoneg. */
int weir_ports_set_flow_ctrl(struct weir_ports *ports, int port,
			     const struct weir_flow_ctrl *change, struct weir_err *err);
