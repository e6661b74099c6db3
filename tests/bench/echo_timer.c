/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends frames of 1024 flows on port 0 at an even rate, and times their return.
 * PPS 0 sends as fast as the port takes them. Prints one line of JSON.
 *
 * Usage: echo_timer EAL-OPTION... -- SECONDS PPS BYTES...   (lengths are used in turn)
 */
#include "core/base/util.h"
#include "dpdk_app/ports/pool.h"

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <stdlib.h>
#include <unistd.h>

#define BURST 32
#define FLOWS 1024
#define STAMP_OFFSET 48
#define MOST_SAMPLES (1 << 25)
#define WARM_UP_S 0.2

static struct rte_mempool *pool;
static uint32_t samples[MOST_SAMPLES]; /* in cycles */
static size_t n_samples;

static void must(int ret, const char *what)
{
	if (ret)
		rte_exit(EXIT_FAILURE, "%s failed: %d\n", what, ret);
}

static void open_port(void)
{
	const struct rte_eth_conf conf = { 0 };
	struct rte_eth_link link = { 0 };
	struct weir_err err;

	must(weir_pool_create(8192, 0, -1, &pool, &err), "making the pool");
	must(rte_eth_dev_configure(0, 1, 1, &conf), "rte_eth_dev_configure");
	must(rte_eth_rx_queue_setup(0, 0, 1024, 0, NULL, pool), "rte_eth_rx_queue_setup");
	must(rte_eth_tx_queue_setup(0, 0, 1024, 0, NULL), "rte_eth_tx_queue_setup");
	must(rte_eth_dev_start(0), "rte_eth_dev_start");
	for (unsigned tries = 0; !link.link_status; tries++) {
		must(tries == 500 || rte_eth_link_get_nowait(0, &link), "waiting for the link");
		usleep(10000);
	}
}

static void send_some(uint64_t number, unsigned n, const uint32_t *lengths, unsigned n_lengths)
{
	static const uint8_t header[STAMP_OFFSET] = {
		[12] = 0x08, [14] = 0x45, [22] = 64, [23] = 17,
		[26] = 10,   [30] = 10,   [34] = 9,  [36] = 9
	};
	struct rte_mbuf *pkts[BURST];
	const uint64_t now = rte_rdtsc();
	unsigned taken;

	must(rte_pktmbuf_alloc_bulk(pool, pkts, n), "allocating");
	for (unsigned i = 0; i < n; i++, number++) {
		char *data = rte_pktmbuf_append(pkts[i], lengths[number % n_lengths]);

		memcpy(data, header, sizeof(header));
		memcpy(data + 28, &(uint16_t){ number % FLOWS }, sizeof(uint16_t));
		memcpy(data + STAMP_OFFSET, &now, sizeof(now));
	}
	taken = rte_eth_tx_burst(0, 0, pkts, n);
	rte_pktmbuf_free_bulk(pkts + taken, n - taken);
}

/* Keeps the times of those sent since `from`, and returns how many that is. */
static unsigned receive_some(uint64_t from)
{
	struct rte_mbuf *pkts[2 * BURST];
	const unsigned n = rte_eth_rx_burst(0, 0, pkts, WEIR_LENGTH(pkts));
	const uint64_t now = rte_rdtsc();
	unsigned counted = 0;

	for (unsigned i = 0; i < n; i++) {
		const uint64_t stamp = *rte_pktmbuf_mtod_offset(pkts[i], uint64_t *, STAMP_OFFSET);

		counted += stamp >= from;
		if (stamp >= from && n_samples < MOST_SAMPLES)
			samples[n_samples++] = WEIR_MIN(now - stamp, UINT32_MAX);
	}
	rte_pktmbuf_free_bulk(pkts, n);
	return counted;
}

static int ascending(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static double percentile_us(double share)
{
	return samples[(size_t)(share * (double)n_samples)] * 1e6 / (double)rte_get_tsc_hz();
}

int main(int argc, char **argv)
{
	const int used = rte_eal_init(argc, argv);
	uint64_t start, from, end, now, offered = 0, returned = 0;
	uint32_t lengths[16];
	const unsigned n_lengths = argc - used - 3;
	double hz, seconds, pps;

	if (used < 0 || n_lengths < 1 || n_lengths > WEIR_LENGTH(lengths))
		rte_exit(EXIT_FAILURE, "usage: EAL-OPTION... -- SECONDS PPS BYTES...\n");
	argv += used;
	hz = (double)rte_get_tsc_hz();
	seconds = strtod(argv[1], NULL);
	pps = strtod(argv[2], NULL);
	for (unsigned i = 0; i < n_lengths; i++)
		lengths[i] = strtoul(argv[3 + i], NULL, 10);
	memset(samples, 1, sizeof(samples)); /* no page faults while timing */
	open_port();

	start = rte_rdtsc();
	from = start + (uint64_t)(WARM_UP_S * hz);
	end = from + (uint64_t)(seconds * hz);
	while ((now = rte_rdtsc()) < end) {
		const uint64_t due =
			pps > 0 ? (uint64_t)((double)(now - start) / hz * pps) - offered : BURST;

		if (due)
			send_some(offered, WEIR_MIN(due, BURST), lengths, n_lengths);
		offered += WEIR_MIN(due, BURST);
		returned += receive_some(from);
	}
	must(!n_samples, "getting frames back");
	qsort(samples, n_samples, sizeof(*samples), ascending);
	printf("{\"pps\": %f, \"p50\": %f, \"p99\": %f, \"p99.9\": %f}\n",
	       (double)returned / seconds, percentile_us(0.5), percentile_us(0.99),
	       percentile_us(0.999));
	return 0;
}
