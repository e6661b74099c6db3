/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How long a change keeps an lcore from polling, with 500,000 packets held and more
 * arriving. The real engine runs on two lcores between simulated ports. Each time
 * that a port is polled, it reads the CPU time of the polling thread.
 *
 * Port 0 is flooded and leaves by port 1. Each lcore also polls an idle port.
 * Usage: bench_changes EAL-OPTION... -- REPEATS FLOWS
 */
#include "cli/clock.h"
#include "cli/command.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/meta.h"
#include "dpdk_app/ports/pool.h"
#include "dpdk_app/views/counters.h"

#include "bpf/maps.h"

#include <err.h>
#include <pcap/dlt.h>
#include <rte_eal.h>
#include <stdlib.h>
#include <unistd.h>

#define HELD 500000
#define POOL_MBUFS 640000
#define ARRIVAL_GAP_NS 1000
#define FRAME_BYTES 64
#define N_PORTS 6
#define MAX_REPEATS 31

#define GRAPH                                                                                      \
	"set lcore 1 tags one; set lcore 2 tags two;"                                              \
	"stage add idle1 rx port 2; stage add end1 tx port 2; connect idle1 end1;"                 \
	"stage add idle2 rx port 3; stage add end2 tx port 3; connect idle2 end2;"                 \
	"tag idle1 one; tag end1 one; tag idle2 two; tag end2 two;"                                \
	"stage add in rx port 0; stage add s shed control x;"                                      \
	"stage add r relieve count 1024 budget 500000; stage add v valve threshold auto;"          \
	"stage add out tx port 1 rate 10kpps; connect in s r v out; tag in one;"                   \
	"stage add spare rx port 4; stage add spare_end tx port 4;"
#define REGION "parallel p width 2 key flow s r v"

static const struct scenario {
	const char *name;
	const char *before, *change;
	unsigned n_leases; /* that move from channel 0 to 1 */
} scenarios[] = {
	{ "Nothing", "", NULL },
	{ "A new `rate`", "", "set stage out rate 20kpps" },
	{ "`rate off`", "", "set stage out rate off" },
	{ "A new `match`", "", "set stage s match \"udp port 53\"" },
	{ "`count 1`", "", "set stage r count 1" },
	{ "`max-age 1ms`", "", "set stage r max-age 1ms" },
	{ "A new `key`", "", "set stage r key src-ip" },
	{ "`fair` and `codel` on", "", "set stage r fair src-ip/24 codel on" },
	{ "A larger `budget`", "", "set stage r budget 600000" },
	{ "`budget 1000`", "", "set stage r budget 1000" },
	{ "`per-key` on the valve", "", "set stage v threshold 64 per-key 1" },
	{ "Nothing, with two channels", REGION, NULL },
	{ "One lease moves", REGION, NULL, 1 },
	{ "All of a channel's leases move", REGION, NULL, WEIR_LEASES },
	{ "An unrelated `connect`", "", "connect spare spare_end" },
	{ "A stage is added before the reliever", "", "stage add t shed control y after s" },
	{ "The valve is deleted", "", "stage del v reconnect" },
	{ "The reliever moves to the other lcore", "tag r one", "clear tags r; tag r two" },
	{ "The reliever is renamed", "",
	  "stage del r; stage add q relieve count 1024 budget 500000; connect s q v" },
	{ "One channel becomes two", "", REGION },
	{ "The reliever is deleted", "", "stage del r reconnect" },
};

static struct bench {
	struct weir_wire wire;
	struct rte_mempool *pool;
	struct weir_engine *engine;
	struct weir_config *config;
	unsigned n_flows;
	atomic_bool filling;
	uint64_t n_made, next_arrival_ns;
	struct polled_port {
		_Alignas(RTE_CACHE_LINE_SIZE) uint64_t last_ns;
		_Atomic uint64_t longest_ns;
	} ports[N_PORTS];
} bench;

static void note_poll(struct polled_port *port)
{
	struct timespec now;
	uint64_t now_ns;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	now_ns = now.tv_sec * WEIR_NS_PER_S + now.tv_nsec;
	if (now_ns - port->last_ns > port->longest_ns)
		port->longest_ns = now_ns - port->last_ns;
	port->last_ns = now_ns;
}

static void fill_frame(struct rte_mbuf *pkt)
{
	static const uint8_t frame[FRAME_BYTES] = {
		[12] = 0x08, [14] = 0x45, [22] = 64, [23] = 17, [30] = 10, [34] = 0x27, [37] = 53
	};
	const uint32_t source = rte_cpu_to_be_32(0x0a000000 + bench.n_made++ % bench.n_flows);
	uint8_t *data = memcpy(rte_pktmbuf_append(pkt, FRAME_BYTES), frame, FRAME_BYTES);

	memcpy(data + 26, &source, sizeof(source));
}

static unsigned receive(struct weir_wire *wire, uint16_t port, uint16_t queue,
			struct rte_mbuf **pkts, unsigned n, uint64_t now_ns, uint64_t *bytes)
{
	note_poll(&bench.ports[port]);
	if (port != 0)
		return 0;
	/* Like a receive ring, it keeps what arrived in the last millisecond. */
	bench.next_arrival_ns = WEIR_MAX(bench.next_arrival_ns, now_ns - WEIR_NS_PER_MS);
	if (!bench.filling)
		n = WEIR_MIN(n,
			     (now_ns - WEIR_MIN(now_ns, bench.next_arrival_ns)) / ARRIVAL_GAP_NS);
	if (!n || rte_pktmbuf_alloc_bulk(bench.pool, pkts, n))
		return 0;
	bench.next_arrival_ns = WEIR_MIN(now_ns, bench.next_arrival_ns + n * ARRIVAL_GAP_NS);
	for (unsigned i = 0; i < n; i++)
		fill_frame(pkts[i]);
	*bytes += weir_pkt_meta_stamp(pkts, n, now_ns);
	return n;
}

static unsigned transmit(struct weir_wire *wire, uint16_t port, uint16_t queue,
			 struct rte_mbuf **pkts, unsigned n, uint64_t now_ns)
{
	rte_pktmbuf_free_bulk(pkts, n);
	return n;
}

static void plan(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		 struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
}

static int open_ports(struct weir_wire *wire, const struct weir_port_wish *wishes, unsigned n_mbufs,
		      struct weir_err *err)
{
	return 0;
}

static void must(int ret, const struct weir_err *failure)
{
	if (ret)
		errx(1, "%s", failure->text);
}

static void apply(const char *commands)
{
	char *text = strdup(commands), *rest = text, *line;
	struct weir_err failure;

	while ((line = strsep(&rest, ";")))
		must(weir_config_edit_line(bench.config, line, NULL, NULL, &failure), &failure);
	free(text);
	must(weir_engine_apply(bench.engine, bench.config, NULL, &failure), &failure);
}

static void move_leases(unsigned n)
{
	struct weir_leases leases;
	struct weir_err failure;

	weir_engine_leases(bench.engine, 0, &leases);
	for (unsigned i = 0; n && i < WEIR_LEASES; i++) {
		n -= !leases.owner[i];
		leases.owner[i] = 1;
	}
	must(weir_engine_move_leases(bench.engine, 0, leases.owner, &failure), &failure);
}

enum {
	LCORE,
	FLOODED_PORT,
	DURATION,
	N_FIGURES
};

/* The figures of one change, in microseconds. They cover 300 ms after it too. */
static void measure(const struct scenario *scenario, struct weir_maps *maps,
		    double figures[N_FIGURES])
{
	const struct weir_engine_params params = { WEIR_ENGINE_LIVE, &bench.wire, maps, .seed = 1,
						   .total_mbufs = POOL_MBUFS };
	const struct weir_stats *stats;
	struct weir_err failure;
	uint64_t start_ns;

	must(weir_engine_create(&params, &bench.engine, &failure), &failure);
	bench.config = weir_config_new();
	bench.filling = true;
	apply(GRAPH);
	apply(scenario->before);
	must(weir_engine_start(bench.engine, &failure), &failure);
	while (weir_engine_stats(bench.engine)->held < HELD)
		usleep(10000);
	bench.filling = false;
	usleep(10000);

	for (unsigned i = 0; i < N_PORTS; i++)
		bench.ports[i].longest_ns = 0;
	start_ns = weir_clock_ns();
	if (scenario->change)
		apply(scenario->change);
	if (scenario->n_leases)
		move_leases(scenario->n_leases);
	figures[DURATION] = (double)(weir_clock_ns() - start_ns) / 1e3;
	usleep(300000);
	figures[LCORE] =
		(double)WEIR_MAX(bench.ports[2].longest_ns, bench.ports[3].longest_ns) / 1e3;
	figures[FLOODED_PORT] = (double)bench.ports[0].longest_ns / 1e3;

	stats = weir_engine_stats(bench.engine);
	if (stats->received != stats->sent + weir_drops_sum(stats->dropped) + stats->held)
		errx(1, "%s: the counters do not add up", scenario->name);
	weir_engine_destroy(bench.engine);
	free(bench.config);
	if (rte_mempool_in_use_count(bench.pool))
		errx(1, "%s: mbufs have leaked", scenario->name);
}

static int by_value(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static void print_row(const struct scenario *scenario, struct weir_maps *maps, unsigned n)
{
	double columns[N_FIGURES][MAX_REPEATS];

	for (unsigned i = 0; i < n; i++) {
		double figures[N_FIGURES];

		measure(scenario, maps, figures);
		for (unsigned k = 0; k < N_FIGURES; k++)
			columns[k][i] = figures[k];
	}
	for (unsigned k = 0; k < N_FIGURES; k++)
		qsort(columns[k], n, sizeof(double), by_value);
	printf("| %s |", scenario->name);
	for (unsigned k = LCORE; k <= FLOODED_PORT; k++)
		printf(" %.0f (%.0f-%.0f) |", columns[k][n / 2], columns[k][0], columns[k][n - 1]);
	printf(" %.1f |\n", columns[DURATION][n / 2] / 1e3);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static const struct weir_wire_ops ops = { plan, open_ports, receive, transmit };
	const int n_eal_args = rte_eal_init(argc, argv);
	struct weir_maps *maps;
	struct weir_err failure;
	unsigned repeats;

	if (n_eal_args < 0 || argc - n_eal_args != 3)
		errx(2, "usage: bench_changes EAL-OPTION... -- REPEATS FLOWS");
	repeats = strtoul(argv[argc - 2], NULL, 10);
	bench.n_flows = strtoul(argv[argc - 1], NULL, 10);
	if (repeats < 1 || repeats > MAX_REPEATS || bench.n_flows < HELD / 1000)
		errx(2, "give 1 to %d repeats, and %d flows or more", MAX_REPEATS, HELD / 1000);
	bench.wire.ops = &ops;
	bench.wire.link_type = DLT_EN10MB;
	for (unsigned i = 0; i < N_PORTS; i++) {
		bench.wire.ports[i].present = true;
		bench.wire.ports[i].numa_node = -1;
	}
	must(weir_pkt_meta_register(&failure), &failure);
	must(weir_pool_create(POOL_MBUFS, RTE_PKTMBUF_HEADROOM + 128, -1, &bench.pool, &failure),
	     &failure);
	must(weir_maps_open(&maps, "bench", WEIR_MAPS_PRIVATE, NULL, &failure), &failure);

	puts("| Change | An lcore, us | The flooded port, us | The command takes, ms |");
	puts("| --- | --- | --- | --- |");
	for (unsigned i = 0; i < WEIR_LENGTH(scenarios); i++)
		print_row(&scenarios[i], maps, repeats);
	weir_maps_close(maps);
	weir_pool_destroy(bench.pool);
	return rte_eal_cleanup();
}
