/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The nearest thing to a reliever that DPDK offers: rte_sched with a pipe for
 * each of 1024 hash buckets and 8 packets to a pipe, on port 0. Its pool,
 * parser and hash are weir's own, so only the queueing differs.
 *
 * Usage: sched_peer EAL-OPTION... -- SECONDS PPS MBUFS BURST
 */
#include "core/key.h"
#include "dpdk_app/ports/pool.h"

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_sched.h>
#include <stdlib.h>

#define PIPES 1024
#define PIPE_PKTS 8
#define FRAME_BYTES 64
#define OVERHEAD_BYTES 24

struct run {
	struct rte_sched_port *sched;
	double seconds;
	unsigned burst;
};

static void must(int ret, const char *what)
{
	if (ret)
		rte_exit(EXIT_FAILURE, "%s failed: %d\n", what, ret);
}

static struct rte_sched_port *create_scheduler(uint64_t rate)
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
		.n_pipes_per_subport_enabled = PIPES,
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
		.n_pipes_per_subport = PIPES,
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
	for (unsigned i = 0; i < PIPES; i++)
		must(rte_sched_pipe_config(sched, 0, i, 0), "rte_sched_pipe_config");
	return sched;
}

static int forward(void *arg)
{
	const struct run *run = arg;
	const uint64_t start = rte_rdtsc(), cycles = run->seconds * (double)rte_get_tsc_hz();
	uint64_t received = 0, sent = 0;
	struct weir_keyer keyer;

	weir_keyer_init(&keyer, &(struct weir_key_spec){ .parts = WEIR_KEY_FLOW },
			WEIR_LINK_ETHERNET, 1);
	while (rte_rdtsc() - start < cycles) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		unsigned n = rte_eth_rx_burst(0, 0, pkts, run->burst), taken;

		for (unsigned i = 0; i < n; i++) {
			struct weir_key key;

			weir_key_of_frame(&keyer, rte_pktmbuf_mtod(pkts[i], uint8_t *),
					  pkts[i]->data_len, &key);
			rte_sched_port_pkt_write(run->sched, pkts[i], 0, key.hash % PIPES,
						 RTE_SCHED_TRAFFIC_CLASS_BE, 0, RTE_COLOR_GREEN);
		}
		received += n;
		rte_sched_port_enqueue(run->sched, pkts, n);
		n = rte_sched_port_dequeue(run->sched, pkts, run->burst);
		taken = rte_eth_tx_burst(0, 0, pkts, n);
		rte_pktmbuf_free_bulk(pkts + taken, n - taken);
		sent += taken;
	}
	printf("{\"seconds\": %f, \"received\": %lu, \"sent\": %lu}\n", run->seconds, received,
	       sent);
	return 0;
}

int main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	const struct rte_eth_conf conf = { 0 };
	struct rte_mempool *pool;
	struct weir_err err;
	struct run run;

	must(used < 0 || argc - used != 5, "reading the arguments");
	argv += used;
	must(weir_pool_create(strtoul(argv[3], NULL, 10), 0, -1, &pool, &err), "making the pool");
	must(rte_eth_dev_configure(0, 1, 1, &conf), "rte_eth_dev_configure");
	must(rte_eth_rx_queue_setup(0, 0, 1024, 0, NULL, pool), "rte_eth_rx_queue_setup");
	must(rte_eth_tx_queue_setup(0, 0, 1024, 0, NULL), "rte_eth_tx_queue_setup");
	must(rte_eth_dev_start(0), "rte_eth_dev_start");
	run = (struct run){
		.sched = create_scheduler(strtoull(argv[2], NULL, 10) *
					  (FRAME_BYTES + OVERHEAD_BYTES)),
		.seconds = strtod(argv[1], NULL),
		.burst = WEIR_MIN(strtoul(argv[4], NULL, 10), WEIR_BURST_MAX),
	};
	rte_eal_remote_launch(forward, &run, rte_get_next_lcore(-1, true, false));
	rte_eal_mp_wait_lcore();
	return 0;
}
