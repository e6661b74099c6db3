/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port that EAL found, as the files of its driver share it:
 *
 *   ethdev_driver.c    the operations, and the packet path
 *   ethdev_limits.c    what the options come to on a given device
 *   ethdev_setup.c     configuring and starting it, and its settings
 *   ethdev_counters.c  counters that last through resets
 *   ethdev_service.c   the thread that reads those, and resets the device
 *
 * Any call to a NIC may wait for seconds, since a virtual function has to ask its physical
 * function. So once it has started, a thread of its own makes the routine calls, and others
 * use what that thread last read.
 */
#pragma once

#include "dpdk_app/ports/driver.h"
#include "dpdk_app/ports/rss.h"

/* One direction of one queue. The lcore that is using the queue is the only writer. */
struct weir_ethdev_queue {
	atomic_bool in_use; /* an lcore may be inside the driver */
	uint64_t pkts, bytes;
} __rte_cache_aligned;

struct weir_ethdev_queues {
	struct weir_ethdev_queue rx[WEIR_LEASES], tx[WEIR_LEASES];
};

/* What a device says when asked. */
struct weir_ethdev_reading {
	bool has_stats;
	struct weir_device_stats stats;
	json_t *xstats;        /* or NULL */
	const char *flow_ctrl; /* or NULL */
};

struct weir_ethdev_counters {
	struct weir_device_stats total, last; /* `last` is as the device gave it */
	json_t *xstats, *earlier_xstats;      /* the latest, and the sum of what resets zeroed */
	uint64_t resets, failed_resets;
};

enum weir_ethdev_state {
	WEIR_ETHDEV_SERVING,
	WEIR_ETHDEV_RESETTING, /* only its own thread may call the device */
	WEIR_ETHDEV_RESTARTED, /* only the monitor thread may, to put it back in service */
};

struct weir_ethdev_service {
	pthread_t thread;
	bool running;
	atomic_bool reset_asked;
	pthread_mutex_t call_lock; /* keeps a command's calls apart from the thread's */

	/* Never held during a call to the device. Guards all that follows. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	enum weir_ethdev_state state;
	bool stop;
	bool wants_details;   /* the next reading is to have xstats and flow control */
	uint64_t asked, read; /* numbers of readings */
	struct weir_ethdev_counters counters;
	const char *flow_ctrl;
	json_t *messages; /* from the thread, for the monitor thread to log; or NULL */
};

struct weir_ethdev {
	/* Read by lcores. */
	struct weir_ethdev_queues *queues;
	atomic_bool closed;       /* to lcores, for a reset */
	atomic_bool ignores_hash; /* the RSS hash is not what the engine was promised */
	bool chains;              /* a frame may span several mbufs */

	/* Fixed at the probe. */
	struct weir_ports *ports;
	uint16_t port;
	struct rte_eth_dev_info info;
	struct rte_ether_addr mac;
	bool software;       /* it has no wire, no mailbox and no resets */
	bool any_length;     /* it carries frames whatever its MTU */
	uint32_t speed_mbit; /* that the link is expected to have, if that is real, or 0 */
	uint16_t plain_mtu;  /* for the longest frame without VLAN tags */
	uint16_t tagged_mtu; /* for that frame with two, as far as the device allows */

	/* Fixed at the first start. */
	bool opened;
	uint16_t rx_descriptors, tx_descriptors;
	struct weir_rss rss; /* if the grant has buckets; drivers keep a pointer to its key */

	atomic_bool filters; /* it could not be made promiscuous */
	struct weir_ethdev_service service __rte_cache_aligned;
};

static inline struct weir_ethdev *weir_ethdev_of(const struct weir_ports *ports, uint16_t port)
{
	return &ports->ethdevs[port];
}

static inline bool weir_ethdev_is(const struct weir_ethdev *device, const char *driver)
{
	return device->info.driver_name && !strcmp(device->info.driver_name, driver);
}

/* ethdev_limits.c */

/* Checks the options against `info`, and chooses the MTUs. The error lacks a subject. */
int weir_ethdev_fit(struct weir_ethdev *device, struct weir_err *err);

/* The longest frame that is sure to fit an MTU, without its checksum. */
unsigned weir_ethdev_frame_bytes(const struct weir_ethdev *device, unsigned mtu);

/* The longest frame that the options ask for, with two tags and without its checksum. */
unsigned weir_ethdev_wanted_frame_bytes(const struct weir_ports_options *options);

unsigned weir_ethdev_rx_descriptors(const struct weir_ethdev *device);
unsigned weir_ethdev_tx_descriptors(const struct weir_ethdev *device,
				    const struct weir_port_wish *wish);

/* ethdev_setup.c */

/* Configures a stopped device as its grant says, and starts it. Any thread may call this. */
int weir_ethdev_start(struct weir_ethdev *device, const struct weir_notes *notes,
		      struct weir_err *err);

/* These two return 0 or a negative errno. All-multicast goes with promiscuous mode. */
int weir_ethdev_set_promisc(struct weir_ethdev *device, bool on);
int weir_ethdev_set_pause(struct weir_ethdev *device, const struct weir_flow_ctrl *change);

/* ethdev_counters.c */

/* Calls the device. Pass the result to weir_ethdev_count, which frees it. */
struct weir_ethdev_reading weir_ethdev_read(uint16_t port, bool details);

/* `after_reset` says that this is the first reading since the device may have been zeroed. */
void weir_ethdev_count(struct weir_ethdev_counters *counters, struct weir_ethdev_reading *reading,
		       bool after_reset);

/* Makes up for what a dead device can no longer tell. No lcore may be using the queues. */
void weir_ethdev_count_queues(struct weir_ethdev_counters *counters,
			      const struct weir_ethdev_queues *queues);

void weir_ethdev_add_xstats(const struct weir_ethdev_counters *counters, json_t *object);

/* ethdev_service.c */

void weir_ethdev_service_init(struct weir_ethdev *device);
int weir_ethdev_service_start(struct weir_ethdev *device, struct weir_err *err);
void weir_ethdev_service_stop(struct weir_ethdev *device);

/* For the control thread. Brings the counters up to date, unless that takes the device long. */
void weir_ethdev_refresh(struct weir_ethdev *device, bool details);

/* Takes call_lock, or returns -EBUSY if the device is stuck in another call. */
int weir_ethdev_begin_call(struct weir_ethdev *device);
void weir_ethdev_end_call(struct weir_ethdev *device);

/* For the monitor thread. Takes a device out of service for a reset, and puts it back. */
void weir_ethdev_tend(struct weir_ethdev *device);
