/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What carries the ports' frames. ports.c owns the pool, link state and counters;
 * a driver moves packets and answers for its devices. To add a way of using
 * kernel interfaces, fill in a weir_port_driver and list it in inline.c.
 *
 * Three kinds of thread use the ports once they have started. The monitor thread (monitor.h)
 * does the routine work that may wait for the kernel's RTNL lock, and holds `device_lock`
 * meanwhile. Sockets, interfaces, the pool and the driver are replaced only under that lock.
 * A replacement is prepared first, and `swap_lock` is taken for writing just to put it in
 * place. Lcores and the control thread take `swap_lock` for reading while they use any of those.
 */
#pragma once

#include "cli/command.h"
#include "dpdk_app/compat.h"
#include "dpdk_app/ports/iface.h"
#include "dpdk_app/ports/netlink.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/ports/speed.h"

#include <pthread.h>
#include <rte_ethdev.h>

/* The longest frame that weir carries, which is also DPDK's limit for jumbo frames. */
#define WEIR_FRAME_BYTES_MAX RTE_ETHER_MAX_JUMBO_FRAME_LEN

/* What a frame may have beyond the MTU: the Ethernet header and two VLAN tags. */
#define WEIR_FRAME_EXTRA_BYTES (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)

#define WEIR_MTU_MAX (WEIR_FRAME_BYTES_MAX - WEIR_FRAME_EXTRA_BYTES)

/* A device's own counters since it was opened. */
struct weir_device_stats {
	uint64_t rx_pkts, rx_bytes, rx_missed, rx_errors, rx_nombuf;
	uint64_t tx_pkts, tx_bytes, tx_errors;
};

static inline void weir_device_stats_add(struct weir_device_stats *sum,
					 const struct weir_device_stats *more)
{
	sum->rx_pkts += more->rx_pkts;
	sum->rx_bytes += more->rx_bytes;
	sum->rx_missed += more->rx_missed;
	sum->rx_errors += more->rx_errors;
	sum->rx_nombuf += more->rx_nombuf;
	sum->tx_pkts += more->tx_pkts;
	sum->tx_bytes += more->tx_bytes;
	sum->tx_errors += more->tx_errors;
}

struct weir_port_driver {
	const char *name; /* for --driver */
	unsigned max_mtu; /* of a kernel interface */
	/* Says whether it can serve, and makes its state in ports. Changes no device. */
	int (*probe)(struct weir_ports *ports, struct weir_err *err);
	/* As in struct weir_wire_ops. */
	void (*plan)(struct weir_ports *ports, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant);
	/* Optional. As weir_ports_configure. */
	void (*configure)(struct weir_ports *ports, const struct weir_config *config,
			  bool forwarding, bool watched);
	/* Starts every present port. The pool exists, and interfaces are claimed. */
	int (*start)(struct weir_ports *ports, const struct weir_port_wish *wishes,
		     struct weir_err *err);
	/*
	 * For kernel interfaces, under device_lock. `sync` makes a port's sockets fit its interface
	 * as that is now, and is called at least every WEIR_PORTS_POLL_NS. `unbind` closes them
	 * when the interface has gone. `stop` gives up all interfaces until the next `start`, which
	 * then gets NULL for wishes. Counters last through all three.
	 */
	int (*sync)(struct weir_ports *ports, uint16_t port, struct weir_err *err);
	void (*unbind)(struct weir_ports *ports, uint16_t port);
	void (*stop)(struct weir_ports *ports);
	/* Optional. The monitor thread calls it in every round, under device_lock. */
	void (*tend)(struct weir_ports *ports);
	/* Follows every good probe, also when start failed or was never called. */
	void (*close)(struct weir_ports *ports);
	/* Called for each started port at every poll. It must not take the RTNL lock. */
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
	void (*after_stall)(struct weir_wire *wire, uint64_t now_ns); /* optional */
};

extern const struct weir_port_driver weir_ethdev_driver, weir_host_driver, weir_packet_driver,
	weir_xdp_driver;

/* Takes the interface's name. */
#define WEIR_UNFINISHED_CHECKSUMS                                                                  \
	"frames reach %s without their checksums, so TCP and UDP will fail; at the other end of that link run: ethtool -K INTERFACE tx off"

/* How often the pool can be replaced by one with larger mbufs. */
#define WEIR_POOL_GROWTHS_MAX 3

/* One port's link. The monitor thread writes it, except for the last two fields. */
struct weir_port_link {
	unsigned ifindex;          /* of the kernel interface whose carrier counts, or 0 */
	bool kernel_up;            /* at the last query of that interface */
	atomic_uint changes;       /* between up and down; odd while the link is down */
	atomic_uint speed_mbit;    /* 0 if unknown */
	atomic_bool speed_is_real; /* see ports/speed.h */
	bool out_of_service; /* its driver says so: the link is down, and the device is not asked */
	atomic_bool held_down; /* by --link-follow */
	uint64_t settled_ns;   /* until then, a link that is down may still be negotiating */

	unsigned logged_changes;
	uint64_t log_clock_ns; /* see weir_links_log */
};

/* What is known of one port, whichever driver carries it. */
struct weir_port_record {
	struct weir_port_grant grant;
	struct weir_device_stats stats; /* at the last poll */
	json_t *cleared;                /* the xstats at `clear port stats`, or NULL */
	struct weir_port_link link;
	struct weir_speed_check speed_check;

	/* Under device_lock. */
	bool promisc;
	bool has_flow_ctrl;
	struct weir_flow_ctrl flow_ctrl;
};

/* What the monitor thread keeps about following a kernel interface. */
struct weir_following_state {
	bool found_down;       /* it was down when weir started */
	bool ready;            /* the driver has opened the port's present interface */
	struct weir_err error; /* the last one logged, so that a retry does not repeat it */
	uint64_t retry_ns;     /* after an interface could not be claimed */
};

struct weir_ports {
	struct weir_wire wire;
	struct weir_wire_ops ops;
	struct weir_ports_options options; /* with mbuf_size filled in */
	bool mbuf_size_given;
	unsigned mbufs_per_frame; /* more than one if the longest frame needs a chain */
	unsigned kept_mbufs; /* set by a driver whose devices do not give all back when closed */
	bool started;
	bool failed; /* as given to weir_ports_destroy */

	/* Each driver's own state, from its probe until its close. */
	struct weir_ethdev *ethdevs;
	struct weir_front *front; /* of the next two */
	struct weir_host *host;
	struct weir_xdp *xdp;
	struct weir_packet_port *packet_ports;

	const struct weir_port_driver *chosen; /* at start-up */
	const struct weir_notes *notes;        /* the log, for code that the monitor thread runs */
	struct weir_monitor *monitor;
	struct weir_netlink *netlink;
	struct weir_link_guard *link_guard;
	struct weir_following_state following[WEIR_PORTS_MAX];
	unsigned fitted_mtu; /* for which the pool and the driver were last chosen */

	/* Held while a device's settings are changed, which may wait for the RTNL lock. */
	pthread_mutex_t device_lock;

	pthread_rwlock_t swap_lock __rte_cache_aligned;
	/* The packet driver takes over from the chosen one while the MTU is too large for that. */
	const struct weir_port_driver *driver __rte_cache_aligned;
	bool has_substitute; /* it has done so at some time, and has counters */
	struct weir_iface ifaces[WEIR_PORTS_MAX]; /* the index is 0 while one is gone */
	struct rte_mempool *pool;
	struct rte_mempool *old_pools[WEIR_POOL_GROWTHS_MAX];

	struct weir_port_record records[WEIR_PORTS_MAX];
};

static inline struct weir_ports *weir_ports_of(struct weir_wire *wire)
{
	return container_of(wire, struct weir_ports, wire);
}

static inline bool weir_ports_in_kernel(const struct weir_ports *ports)
{
	return ports->options.n_interfaces;
}

static inline bool weir_ports_on_host(const struct weir_ports *ports)
{
	return ports->options.attachment == WEIR_ATTACH_HOST;
}

/* The ports of the interfaces that the user named. With --host, port 1 is not among them. */
#define WEIR_FOREACH_INTERFACE(port, all)                                                          \
	for (uint16_t port = 0; (port) < (all)->options.n_interfaces; (port)++)

static inline unsigned weir_ports_largest_mtu(const struct weir_ports *ports)
{
	unsigned mtu = 0;

	WEIR_FOREACH_INTERFACE(port, ports)
		mtu = WEIR_MAX(mtu, ports->ifaces[port].mtu);
	return mtu;
}

/* Gives a device that has just been opened the settings that commands asked for before. */
int weir_ports_apply_settings(struct weir_ports *ports, uint16_t port, struct weir_err *err);

#define WEIR_FOREACH_PORT(port, all)                                                               \
	for (uint16_t port = 0; (port) < WEIR_PORTS_MAX; (port)++)                                 \
		if ((all)->wire.ports[port].present)
