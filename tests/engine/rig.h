/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The real engine between simulated ports. Every packet carries its flow and a
 * number that rises within the flow, and the ports check those as packets leave.
 * There is one rig at a time, in the variable `rig`.
 */
#pragma once

#include "config/config.h"
#include "core/base/rng.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/views/counters.h"
#include "tests/unit/unit.h"

#include <stdatomic.h>
#include <time.h>

#define RIG_PORTS 6
#define RIG_QUEUES 4
#define RIG_WORKERS 4
#define RIG_FLOWS 1024
#define RIG_LOG 16384
#define RIG_RING 512
#define RIG_ANY UINT32_MAX
#define RIG_START_NS (1000 * WEIR_NS_PER_S)

/* A flow is UDP from port 10000 + flow to port 53, except for these. */
enum {
	RIG_ARP = RIG_FLOWS - 1,
	RIG_BGP = RIG_FLOWS - 2,
};

struct rig_packet {
	uint32_t flow, number; /* numbers start at 1 */
	uint64_t made_ns;
	uint64_t at_ns; /* when it was sent; on a link, when it really started */
};

struct rig_queue {
	_Atomic uint64_t left; /* packets still to come of a stream */
	unsigned first_flow, n_flows;
	struct weir_rng rng;
	atomic_bool receiving, transmitting;
};

/*
 * A NIC's link. Its ring drains at the link's speed, and as in Intel's drivers, descriptors are
 * reclaimed only 32 at a time, when fewer than 32 are free.
 */
struct rig_link {
	_Atomic uint32_t mbit; /* 0 for a device that takes packets at once */
	uint64_t n_queued, n_reclaimed, free_ns;
	uint64_t end_ns[RIG_RING];
};

struct rig_port {
	unsigned max_queues; /* set before the first configuration; more than 1 allows RSS */
	bool rss, streams_replies;
	unsigned n_rx_queues, n_tx_queues;
	struct rig_queue queues[RIG_QUEUES];

	_Atomic unsigned most_per_poll; /* of a stream; 0 for no limit */
	unsigned rx_multiple; /* as a vector driver, it rounds a request down to this, unless 0 */

	/* What the device takes. */
	struct rig_link link;
	_Atomic uint32_t allowance; /* packets, or RIG_ANY; 0 is a stall */
	uint32_t most_per_call;
	struct rig_packet poison; /* never taken */

	_Atomic uint64_t sent;
	_Atomic uint32_t last_number[RIG_FLOWS];
	struct rig_packet log[RIG_LOG]; /* the first ones sent; only in a stepped rig */

	struct rte_mbuf *arrived[RIG_LOG]; /* by rig_offer, and not yet received */
	unsigned n_arrived, n_received;
};

extern struct rig {
	struct weir_wire wire;
	struct weir_engine *engine;
	struct weir_maps *maps;
	struct weir_config *config;
	struct rte_mempool *pool;
	bool stepped;
	bool mixed;       /* one flow in eight is in a tunnel, and another in fragments */
	bool holds_still; /* stepped: a change is not followed by a step */
	char notes[1024]; /* the last warning of a change */
	uint64_t now_ns, next_ns;
	uint32_t frame_bytes;
	uint32_t numbers[2][RIG_FLOWS];      /* of requests and of replies */
	_Atomic uint64_t disorders, misuses; /* packets out of order; two lcores on one queue */
	struct rig_port ports[RIG_PORTS];
} rig;

/* cmocka fixtures. The teardown checks the counters, the order and the pool. */
int rig_start_eal(void **state);
int rig_stop_eal(void **state);
int rig_setup_stepped(void **state);
int rig_setup_live(void **state);
int rig_setup_small_bursts(void **state); /* stepped, with --burst 1 */
int rig_teardown(void **state);

#define RIG_STEPPED(test) cmocka_unit_test_setup_teardown(test, rig_setup_stepped, rig_teardown)
#define RIG_LIVE(test) cmocka_unit_test_setup_teardown(test, rig_setup_live, rig_teardown)

/* Runs commands, separated by semicolons, as one change. Starts the engine after the first. */
void rig_change(const char *format, ...) WEIR_PRINTF(1, 2);
/* The same, for a change that may be refused. */
int rig_try(const char *commands, struct weir_err *err);
/* Makes the next change replace the whole configuration. */
void rig_forget(void);

/* Gives a port a link of a true speed, and says what its driver reports. */
void rig_set_link(unsigned port, uint32_t true_mbit, uint32_t reported_mbit);

void rig_set_shed(const char *variable, uint32_t ppm);

/* Stepped: n packets of a flow arrive now, one after the other. */
void rig_offer(unsigned port, unsigned flow, unsigned n);
/* Stepped: a packet arrives that mirrors the addresses and ports of a flow. */
void rig_reply(unsigned port, unsigned flow);
/* Stepped: lets this much time pass. */
void rig_run(uint64_t duration_ns);
/* Stepped: asserts all that a port has sent, as in "1:1 1:6 arp:1". */
void rig_expect(unsigned port, const char *packets);

/* n more packets of these flows, in random order, arrive as fast as they are taken. */
void rig_stream(unsigned port, unsigned first_flow, unsigned n_flows, uint64_t n);
/* Lets time pass until the condition holds, and fails if that takes a minute. */
#define RIG_AWAIT(condition)                                                                       \
	for (const time_t since = time(NULL); !(condition);)                                       \
	rig_wait(since, #condition)
void rig_wait(time_t since, const char *condition);
/* Waits until this many have been received, and nothing is held or in flight. */
void rig_drain(uint64_t n);

/* A snapshot, after checking that it adds up for every stage and in total. */
const struct weir_stats *rig_stats(void);
const struct weir_stage_stats *rig_stage(const char *name);
/* One of a stage's own counters, by its key in `show stats`. */
uint64_t rig_counter(const char *name, const char *key);
unsigned rig_lcore_of(const char *name, unsigned channel);

/* Gives every lease of every table a random owner. */
void rig_shuffle_leases(struct weir_rng *rng);
