/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What carries the ports' frames. ports.c owns the pool, link state and counters;
 * a driver moves packets and answers for its devices. To add a way of doing
 * --inline, fill in a weir_port_driver and list it in ports.c.
 */
#pragma once

#include "cli/command.h"
#include "dpdk_app/compat.h"
#include "dpdk_app/ports/iface.h"
#include "dpdk_app/ports/ports.h"

#include <rte_ethdev.h>

/* The longest frame that weir carries, which is also DPDK's limit for jumbo frames. */
#define WEIR_FRAME_BYTES_MAX RTE_ETHER_MAX_JUMBO_FRAME_LEN

/* What a frame may have beyond the MTU: the Ethernet header and two VLAN tags. */
#define WEIR_FRAME_EXTRA_BYTES (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)

/* A device's own counters since it was opened. */
struct weir_device_stats {
	uint64_t rx_pkts, rx_bytes, rx_missed, rx_errors, rx_nombuf;
	uint64_t tx_pkts, tx_bytes, tx_errors;
};

struct weir_port_driver {
	const char *name; /* for --driver */
	/* Says whether it can serve, and may set ports->state. Changes no device. */
	int (*probe)(struct weir_ports *ports, struct weir_err *err);
	/* As in struct weir_wire_ops. */
	void (*plan)(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant);
	/* Optional. As weir_ports_configure. */
	void (*configure)(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding);
	/* Starts every present port. The pool exists, and interfaces are claimed. */
	int (*start)(struct weir_ports *ports, const struct weir_port_wish *wishes,
		     struct weir_err *err);
	/* Follows every good probe, also when start failed or was never called. */
	void (*close)(struct weir_ports *ports);
	/* Called for each started port at every poll, so also the place for upkeep. */
	void (*read_stats)(struct weir_ports *ports, uint16_t port,
			   struct weir_device_stats *stats);
	/* Optional. Adds the driver's own keys to a port's object. */
	void (*describe)(struct weir_ports *ports, uint16_t port, enum weir_port_view view,
			 json_t *object);
	/* As in struct weir_wire_ops; weir_ports_of leads back to the ports. */
	unsigned (*receive)(struct weir_wire *wire, uint16_t port, uint16_t queue,
			    struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes);
	unsigned (*transmit)(struct weir_wire *wire, uint16_t port, uint16_t queue,
			     struct rte_mbuf **pkts, unsigned n, uint64_t now_ns);
};

extern const struct weir_port_driver weir_ethdev_driver, weir_packet_driver, weir_xdp_driver;

/* Takes the interface's name. */
#define WEIR_UNFINISHED_CHECKSUMS                                                                  \
	"frames reach %s without their checksums, so TCP and UDP will fail; at the other end of that link run: ethtool -K INTERFACE tx off"

/* What ports.c remembers of one port. */
struct weir_port_record {
	struct weir_port_grant grant;
	struct weir_device_stats stats; /* at the last poll */
	json_t *cleared;                /* the xstats at `clear port stats`, or NULL */
	bool promisc;
	bool has_flow_ctrl; /* asked for before the port started */
	struct weir_flow_ctrl flow_ctrl;
	bool held_down;      /* by --link-follow */
	uint64_t settled_ns; /* until then, a link that is down may still be negotiating */
};

struct weir_ports {
	struct weir_wire wire;
	struct weir_wire_ops ops;
	void *state; /* the driver's */
	const struct weir_port_driver *driver;
	struct weir_ports_options options; /* with mbuf_size filled in */
	struct weir_iface ifaces[2];       /* with --inline */
	struct rte_mempool *pool;
	unsigned mbufs_per_frame; /* more than one if the longest frame needs a chain */
	unsigned kept_mbufs; /* set by a driver whose devices do not give all back when closed */
	bool started;
	struct weir_port_record records[WEIR_PORTS_MAX];
};

static inline struct weir_ports *weir_ports_of(struct weir_wire *wire)
{
	return container_of(wire, struct weir_ports, wire);
}

static inline bool weir_ports_inline(const struct weir_ports *ports)
{
	return ports->options.interfaces[0] != NULL;
}

/* Gives a port that has just started what commands asked of it before. */
int weir_ports_apply_settings(struct weir_ports *ports, uint16_t port, struct weir_err *err);

#define WEIR_FOREACH_PORT(port, all)                                                               \
	for (uint16_t port = 0; (port) < WEIR_PORTS_MAX; (port)++)                                 \
		if ((all)->wire.ports[port].present)
