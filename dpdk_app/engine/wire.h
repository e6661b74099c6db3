/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The engine's view of the outside: numbered ports with queues. Ethernet
 * devices and capture files each implement it, by embedding struct weir_wire.
 *
 * receive and transmit run on lcores, never two at once on one queue. All the
 * rest runs on the control thread.
 */
#pragma once

#include "core/base/error.h"

#include <rte_mbuf.h>
#include <stdatomic.h>
#include <stdbool.h>

#define WEIR_PORTS_MAX RTE_MAX_ETHPORTS
#define WEIR_LEASES 256

struct weir_key_spec;
struct weir_wire;

/* What the configuration at the first `start` would like of a port. */
struct weir_port_wish {
	/* The wire may grant fewer queues; ports that no stage uses yet still get one of each. */
	unsigned rx_queues, tx_queues;
	const struct weir_key_spec *rss_key; /* spread the rx queues by this key, or NULL */
	bool short_tx_ring; /* a rate or a valve is meant to hold the queue, not the device */
};

/* What a port gives. The engine polls every rx queue. */
struct weir_port_grant {
	unsigned rx_queues, tx_queues;
	/*
	 * Zero, unless the port hashes the wished key (equally in both directions
	 * if the key is symmetric) into mbuf->hash.rss, and as many rx queues as
	 * wished were granted. Then it is a power of two up to WEIR_LEASES, and a
	 * packet arrives on queue (hash.rss % rss_buckets) % rx_queues.
	 */
	unsigned rss_buckets;
	unsigned tx_ring_pkts; /* what a tx queue holds once it refuses more, or 0 if unknown */
	unsigned device_mbufs; /* most that the device's descriptors and rings can hold */
};

#define WEIR_EARLY_STAGES_MAX 4

struct weir_early_count {
	uint64_t pkts, bytes;
};

/* Each is 0 if it is unknown, or if the port has no wire. */
struct weir_speeds {
	uint32_t tx_mbit; /* of its link */
	uint32_t rx_mbit; /* the most that can arrive */
};

struct weir_port {
	bool present;
	int numa_node; /* -1 if unknown */
	/* tx drops longer frames as tx_error instead of offering them. 0 for no limit. */
	_Atomic uint32_t max_frame_bytes;
	atomic_bool link_down;
	unsigned least_burst;      /* asked for fewer packets, it may give none */
	struct weir_speeds speeds; /* after changing them, call weir_engine_follow_speeds */
	/* Kept current by the wire's owner, on the control thread. They only grow. */
	uint64_t missed_pkts; /* lost before rx */
	struct weir_early_count
		early_shed[WEIR_EARLY_STAGES_MAX]; /* by XDP, for the stages after rx */
	uint64_t bypassed_pkts;                    /* that XDP forwarded round weir */
};

struct weir_wire_ops {
	/* Says what open would grant. Touches no device, so it also serves --check. */
	void (*plan)(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		     struct weir_port_grant *grant);
	/*
	 * Makes a pool of n_mbufs (private area: WEIR_MBUF_PRIV_SIZE; cache:
	 * WEIR_POOL_CACHE) and starts every present port as planned. wishes is
	 * indexed by port. Called once. -ENOMEM says that the pool does not fit.
	 */
	int (*open)(struct weir_wire *wire, const struct weir_port_wish *wishes, unsigned n_mbufs,
		    struct weir_err *err);
	/*
	 * Fetches up to n packets and starts their metadata (see weir_pkt_meta_stamp).
	 * Adds their original lengths to *bytes.
	 */
	unsigned (*receive)(struct weir_wire *wire, uint16_t port, uint16_t queue,
			    struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes);
	/* Takes a prefix of pkts, which starts on the wire at now_ns, and returns its length. */
	unsigned (*transmit)(struct weir_wire *wire, uint16_t port, uint16_t queue,
			     struct rte_mbuf **pkts, unsigned n, uint64_t now_ns);
	/*
	 * Optional. An lcore that has not run for WEIR_STALL_NS calls this before it
	 * polls anything, so that the wire can advance `overtaken_ns`.
	 */
	void (*after_stall)(struct weir_wire *wire, uint64_t now_ns);
};

#define WEIR_STALL_NS (10 * WEIR_NS_PER_MS)

/* Per-lcore cache of the pool, as the engine counts it. A pool with more adds the mbufs itself. */
#define WEIR_POOL_CACHE 256

struct weir_wire {
	const struct weir_wire_ops *ops;
	int link_type;    /* of every port, as a libpcap DLT_ value */
	bool sheds_early; /* so packets may arrive with WEIR_PKT_JUDGED */
	bool bypass;      /* frames now go round weir; kept current like the ports' counters */
	_Atomic uint32_t fastest_link_mbit; /* of the DPDK ports, or 0 */
	/* Newer frames have gone round the packets stamped before this, so tx drops those. */
	_Atomic uint64_t overtaken_ns;
	struct weir_port ports[WEIR_PORTS_MAX];
};
