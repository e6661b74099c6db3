/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A strict NIC for the system tests, with the habits of real drivers. nics.py starts it, and
 * lists its habits and commands.
 *
 * Distributions leave out the headers that a DPDK driver needs. So this is preloaded instead.
 * It turns `--vdev net_mockN,HABIT=VALUE,...` into a net_null device, and answers the ethdev
 * calls for that port itself, making the checks that ethdev would. The bursts go through
 * rte_eth_fp_ops as for any driver. Whatever would harm a real device aborts the program.
 */
#pragma once

#include <dlfcn.h>
#include <pcap/pcap.h>
#include <pthread.h>
#include <rte_ethdev.h>
#include <rte_timer.h>
#include <stdatomic.h>
#include <stdbool.h>

#define ORIGINAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

#define MOCK_QUEUES 8
#define MOCK_TABLE_MAX 512
#define MOCK_KEY_BYTES 40

#define MOCK_HABITS(X)                                                                             \
	X(speed, 0)                                                                                \
	X(speed_capa, RTE_ETH_LINK_SPEED_1G)                                                       \
	X(late_link, 0)                                                                            \
	X(overhead, 26)                                                                            \
	X(max_mtu, 9702)                                                                           \
	X(max_rx_pktlen, 9728)                                                                     \
	X(hidden_mtu, UINT16_MAX)                                                                  \
	X(needs_set_mtu, 0)                                                                        \
	X(min_txd, 64)                                                                             \
	X(max_txd, 4096)                                                                           \
	X(min_rxd, 64)                                                                             \
	X(max_segs, 8)                                                                             \
	X(rx_step, 4)                                                                              \
	X(promisc, 1)                                                                              \
	X(unicast_only, 0)                                                                         \
	X(can_reset, 1)                                                                            \
	X(watchdog, 0)                                                                             \
	X(keeps_stats, 0)                                                                          \
	X(rss, 0)                                                                                  \
	X(table, 128)                                                                              \
	X(late_table, 0)                                                                           \
	X(fixed_table, 0)                                                                          \
	X(fixed_key, 0)                                                                            \
	X(hides_key, 0)                                                                            \
	X(snap, 65535)

struct mock_frame {
	uint64_t time_ns;
	uint32_t bytes, kept_bytes, hash;
	bool hashed;
	uint8_t *data;
};

struct mock_slot {
	struct rte_mbuf *mbuf;
	size_t frame;    /* rx */
	uint64_t end_ns; /* tx */
};

struct mock_queue {
	struct mock *mock;
	struct rte_mempool *pool;
	struct mock_slot *slots;
	unsigned size;
	uint64_t head, tail, pkts;
	atomic_bool in_use;
};

struct mock {
#define X(name, usual) uint64_t name;
	MOCK_HABITS(X)
#undef X
	char name[RTE_ETH_NAME_MAX_LEN], *devargs;
	const char *driver, *folder;
	uint16_t port;
	pthread_t thread;
	atomic_bool ending;

	/* Faults, which commands set. */
	atomic_bool dead, hung, hangs_in_reset, trapping;
	atomic_bool trapped, blocked, resetting, in_mailbox;
	atomic_uint failures_left;

	pthread_mutex_t lock; /* guards the rest */
	bool configured, started, unplugged, link_set_down, is_promisc, is_allmulti;
	unsigned n_rx, n_tx, mtu, device_mtu, n_stops, n_resets;
	struct rte_eth_conf conf;
	struct rte_eth_fc_conf pause;
	_Alignas(uint32_t) uint8_t key[MOCK_KEY_BYTES];
	uint16_t entries[MOCK_TABLE_MAX];
	struct mock_queue rx[MOCK_QUEUES], tx[MOCK_QUEUES];
	void *rx_data[MOCK_QUEUES], *tx_data[MOCK_QUEUES];
	struct rte_eth_stats stats;
	rte_eth_dev_cb_fn on_reset;
	void *on_reset_arg;
	struct rte_timer timer;

	struct mock_frame *frames;
	size_t n_frames, n_arrived, n_sent;
	bool timed;
	uint64_t wire_free_ns;
	pcap_dumper_t *output;
};

/* Aborts unless the condition holds. */
void mock_require(const struct mock *mock, bool condition, const char *complaint);

/* NULL for a port that is not a mock. */
struct mock *mock_of(uint16_t port);

/* control.c. The caller holds no lock. */
void mock_raise_reset(struct mock *mock);

/* wire.c. The caller holds the lock. */
void mock_play(struct mock *mock, const char *path, bool timed);
void mock_start_queues(struct mock *mock);
void mock_stop_queues(struct mock *mock);
void mock_arrive(struct mock *mock);
