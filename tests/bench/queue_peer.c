/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ways to queue port 0's packets, in weir's own pool, to compare a reliever with.
 *
 *   sched  The nearest thing that DPDK offers: rte_sched with a pipe for each of 1024
 *          hash buckets and 8 packets to a pipe, fed by weir's parser and hash.
 *   pipes  The same with a pipe for each of 10,000 hosts. It is spared all parsing and
 *          searching: the low bits of the source address are the pipe's number.
 *   pulled The same with no rate of its own, which makes it much faster. Packets are taken
 *          from it at the rate, as a full device would.
 *   hold   The least that any queue of as many packets must do: each arrival takes the
 *          place of a random packet, which is sent or freed. No packet is read.
 *
 * Each line of input is answered with the counts so far. A number on it is a new PPS.
 * Usage: queue_peer EAL-OPTION... -- sched|pipes|pulled|hold PPS MBUFS BURST
 */
#include "core/base/rng.h"
#include "core/key/key.h"
#include "dpdk_app/ports/pool.h"
#include "tests/unit/bare_frames.h"

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#define PIPES 1024
#define HOST_PIPES 10000
#define UNLIMITED_PPS 40000000
#define PIPE_PKTS 8
#define HELD_PKTS (PIPES * PIPE_PKTS)
#define FRAME_BYTES 64
#define SOURCE_LOW_OFFSET 28
#define OVERHEAD_BYTES 24

struct run {
	struct rte_mempool *pool;
	unsigned burst;
	bool by_host, pulled;
	atomic_bool stop;
	_Atomic uint64_t pps, received, sent, dropped;
};

static void must(int ret, const char *what)
{
	if (ret)
		rte_exit(EXIT_FAILURE, "%s failed: %d\n", what, ret);
}

static struct rte_sched_port *create_scheduler(uint64_t rate, unsigned n_pipes)
{
	/* A pipe may use the whole port, as a flow may in weir. */
	struct rte_sched_pipe_params pipe = {
		.tb_rate = rate,
		.tb_size = 1000000,
		.tc_period = 10,
		.tc_ov_weight = 1,
		.wrr_weights = { 1, 1, 1, 1 },
	};
	struct rte_sched_subport_profile_params profile = { .tb_rate = rate,
							    .tb_size = 1000000,
							    .tc_period = 10 };
	struct rte_sched_subport_params subport = {
		.n_pipes_per_subport_enabled = rte_align32pow2(n_pipes),
		.pipe_profiles = &pipe,
		.n_pipe_profiles = 1,
		.n_max_pipe_profiles = 1,
	};
	struct rte_sched_port_params params = {
		.name = "peer",
		.rate = rate,
		.mtu = 1522,
		.frame_overhead = OVERHEAD_BYTES,
		.n_subports_per_port = 1,
		.n_pipes_per_subport = rte_align32pow2(n_pipes),
		.subport_profiles = &profile,
		.n_subport_profiles = 1,
		.n_max_subport_profiles = 1,
	};
	struct rte_sched_port *sched;

	for (unsigned class = 0; class < RTE_SCHED_TRAFFIC_CLASSES_PER_PIPE; class ++)
		profile.tc_rate[class] = rate;
	pipe.tc_rate[RTE_SCHED_TRAFFIC_CLASS_BE] = rate;
	subport.qsize[RTE_SCHED_TRAFFIC_CLASS_BE] = PIPE_PKTS;
	sched = rte_sched_port_config(&params);
	must(!sched, "rte_sched_port_config");
	must(rte_sched_subport_config(sched, 0, &subport, 0), "rte_sched_subport_config");
	for (unsigned i = 0; i < n_pipes; i++)
		must(rte_sched_pipe_config(sched, 0, i, 0), "rte_sched_pipe_config");
	return sched;
}

static void count(_Atomic uint64_t *counter, unsigned n)
{
	atomic_store_explicit(counter, *counter + n, memory_order_relaxed);
}

/* Sends the first `wanted` of n packets, and frees the rest. */
static void send_some(struct run *run, struct rte_mbuf **pkts, unsigned n, unsigned wanted)
{
	const unsigned taken = rte_eth_tx_burst(0, 0, pkts, wanted);

	rte_pktmbuf_free_bulk(pkts + taken, n - taken);
	count(&run->sent, taken);
	count(&run->dropped, n - taken);
}

struct credit {
	double pkts, cycle_s;
	uint64_t cycles;
};

static struct credit no_credit(void)
{
	return (struct credit){ 0, 1.0 / (double)rte_get_tsc_hz(), rte_rdtsc() };
}

/* How many packets may be sent now, up to `most`. They are taken as sent. */
static unsigned take_due(struct credit *credit, uint64_t pps, unsigned most)
{
	const uint64_t now = rte_rdtsc();

	credit->pkts = WEIR_MIN(
		credit->pkts + (double)((now - credit->cycles) * pps) * credit->cycle_s, HELD_PKTS);
	credit->cycles = now;
	most = WEIR_MIN((unsigned)credit->pkts, most);
	credit->pkts -= most;
	return most;
}

static int schedule(void *arg)
{
	struct run *run = arg;
	struct rte_sched_port *sched = NULL;
	struct weir_keyer keyer;
	struct credit credit = no_credit();
	uint64_t pps = 0;

	weir_keyer_init(&keyer, &(struct weir_key_spec){ .parts = WEIR_KEY_FLOW },
			WEIR_LINK_ETHERNET, 1);
	while (!run->stop) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		unsigned n = rte_eth_rx_burst(0, 0, pkts, run->burst);

		/* The rate of a port is fixed when it is made. */
		if (!sched || (!run->pulled && pps != run->pps)) {
			pps = run->pulled ? UNLIMITED_PPS : run->pps;
			rte_sched_port_free(sched);
			sched = create_scheduler(pps * (FRAME_BYTES + OVERHEAD_BYTES),
						 run->by_host ? HOST_PIPES : PIPES);
		}
		for (unsigned i = 0; i < n; i++) {
			const uint8_t *frame = rte_pktmbuf_mtod(pkts[i], uint8_t *);
			struct weir_key key;

			if (!run->by_host)
				key_of_frame(&keyer, frame, pkts[i]->data_len, &key);
			rte_sched_port_pkt_write(sched, pkts[i], 0,
						 run->by_host
							 ? weir_load_be16(frame, SOURCE_LOW_OFFSET)
							 : key.hash % PIPES,
						 RTE_SCHED_TRAFFIC_CLASS_BE, 0, RTE_COLOR_GREEN);
		}
		count(&run->received, n);
		count(&run->dropped, n - rte_sched_port_enqueue(sched, pkts, n));
		n = run->pulled ? take_due(&credit, run->pps, run->burst) : run->burst;
		n = n ? rte_sched_port_dequeue(sched, pkts, n) : 0;
		send_some(run, pkts, n, n);
	}
	return 0;
}

static int hold(void *arg)
{
	static struct rte_mbuf *held[HELD_PKTS];
	struct run *run = arg;
	struct weir_rng rng = { 1 };
	struct credit credit = no_credit();

	must(rte_pktmbuf_alloc_bulk(run->pool, held, HELD_PKTS), "filling");
	while (!run->stop) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		const unsigned n = rte_eth_rx_burst(0, 0, pkts, run->burst);

		for (unsigned i = 0; i < n; i++) {
			struct rte_mbuf **place = &held[weir_rng_u64(&rng) % HELD_PKTS];
			struct rte_mbuf *old = *place;

			rte_mbuf_prefetch_part1(old);
			rte_mbuf_prefetch_part2(old);
			*place = pkts[i];
			pkts[i] = old;
		}
		count(&run->received, n);
		send_some(run, pkts, n, take_due(&credit, run->pps, n));
	}
	return 0;
}

int main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	const struct rte_eth_conf conf = { 0 };
	struct rte_mempool *pool;
	struct weir_err err;
	char line[32];

	must(used < 0 || argc - used != 5, "reading the arguments");
	argv += used;
	must(weir_pool_create(strtoul(argv[3], NULL, 10), 0, -1, &pool, &err), "making the pool");
	must(rte_eth_dev_configure(0, 1, 1, &conf), "rte_eth_dev_configure");
	must(rte_eth_rx_queue_setup(0, 0, 1024, 0, NULL, pool), "rte_eth_rx_queue_setup");
	must(rte_eth_tx_queue_setup(0, 0, 1024, 0, NULL), "rte_eth_tx_queue_setup");
	must(rte_eth_dev_start(0), "rte_eth_dev_start");

	const double hz = (double)rte_get_tsc_hz();
	struct run run = {
		.pool = pool,
		.pps = strtoull(argv[2], NULL, 10),
		.burst = WEIR_MIN(strtoul(argv[4], NULL, 10), WEIR_BURST_MAX),
		.by_host = strcmp(argv[1], "pipes") == 0 || strcmp(argv[1], "pulled") == 0,
		.pulled = strcmp(argv[1], "pulled") == 0,
	};

	rte_eal_remote_launch(strcmp(argv[1], "hold") == 0 ? hold : schedule, &run,
			      rte_get_next_lcore(-1, true, false));
	while (fgets(line, sizeof(line), stdin)) {
		const uint64_t pps = strtoull(line, NULL, 10);

		if (pps)
			run.pps = pps;
		printf("{\"seconds\": %f, \"received\": %lu, \"sent\": %lu, \"dropped\": %lu}\n",
		       (double)rte_rdtsc() / hz, run.received, run.sent, run.dropped);
		fflush(stdout);
	}
	run.stop = true;
	rte_eal_mp_wait_lcore();
	return 0;
}
