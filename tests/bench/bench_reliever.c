/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The reliever alone: time per arrival, with four arrivals for each departure,
 * and memory per packet of budget. An argument picks one case by its number.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/base/rng.h"
#include "core/base/util.h"
#include "core/reliever/reliever.h"

enum {
	BURST = 64,
	BURSTS = 500,
	ROUNDS = 150,
	BUDGET = 8192,
	SLACK = 128,
	ARRIVAL_GAP_NS = 60,
};

static const struct weir_reliever_params plain = { .count = 8, .budget = BUDGET, .slack = SLACK };
static const struct weir_reliever_params full = { .count = 1024,
						  .budget = BUDGET,
						  .slack = SLACK,
						  .fair = true,
						  .key_implies_group = true,
						  .codel = true,
						  .newcomers_ppm = 250000 };

static const struct scenario {
	const char *name;
	const struct weir_reliever_params *params;
	uint32_t flows, sources;
	uint32_t backlog; /* if not 0, all but this many depart at once */
} scenarios[] = {
	{ "count 8, 1024 flows", &plain, 1024, 1 },
	{ "count 8, 65536 flows", &plain, 65536, 1 },
	{ "count 8, every packet new", &plain, UINT32_MAX, 1 },
	{ "default, 1024 flows of one source", &full, 1024, 1 },
	{ "default, 1024 sources", &full, 1024, 1024 },
	{ "default, 65536 sources", &full, 65536, 65536 },
	{ "default, every packet new", &full, UINT32_MAX, UINT32_MAX },
	{ "default, 1024 sources, 512 queued", &full, 1024, 1024, 512 },
};

static uint64_t mix(uint64_t value)
{
	return weir_rng_u64(&(struct weir_rng){ value });
}

static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
}

/* A packet's pointer is the number of its flow. */
static uint64_t on_group(void *scenario, void *pkt)
{
	return mix((uint32_t)(uintptr_t)pkt % ((const struct scenario *)scenario)->sources);
}

static bool on_mark(void *ctx, void *pkt)
{
	return false;
}

static uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * WEIR_NS_PER_S + now.tv_nsec;
}

/* With no reliever, times the making of the arrivals. */
static double time_round(struct weir_reliever *reliever, const struct scenario *scenario,
			 struct weir_rng *rng, uint64_t *now_ns)
{
	const uint64_t start_ns = clock_ns();
	struct weir_reliever_item items[BURST];
	struct weir_key_digest keys[BURST];
	void *out[BURST];

	for (unsigned burst = 0; burst < BURSTS; burst++) {
		*now_ns += BURST * ARRIVAL_GAP_NS;
		for (unsigned i = 0; i < BURST; i++) {
			const uintptr_t flow = weir_rng_below(rng, scenario->flows);

			items[i] = weir_reliever_item_of((void *)flow, *now_ns, 64);
			keys[i] = (struct weir_key_digest){ { flow, flow }, mix(flow) };
		}
		__asm__ volatile("" : : "r"(items), "r"(keys) : "memory");
		if (!reliever)
			continue;
		weir_reliever_enqueue(reliever, items, keys, BURST, *now_ns);
		if (weir_reliever_held(reliever) > scenario->backlog)
			weir_reliever_dequeue(reliever, *now_ns, out,
					      scenario->backlog ? BURST : BURST / 4);
	}
	return (double)(clock_ns() - start_ns) / (BURSTS * BURST);
}

static void measure(const struct scenario *scenario)
{
	const struct weir_reliever_hooks hooks = { (void *)scenario, on_drop, on_group, on_mark };
	struct weir_reliever *reliever = weir_reliever_create(scenario->params, &hooks);

	if (!reliever)
		abort();
	const double bytes = (double)weir_reliever_memory_bytes(reliever);
	struct weir_rng rng = { 1 };
	uint64_t now_ns = 0;
	double best_ns = 1e9, making_ns = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		const double with_ns = time_round(reliever, scenario, &rng, &now_ns);
		const double without_ns = time_round(NULL, scenario, &rng, &now_ns);

		best_ns = WEIR_MIN(best_ns, with_ns);
		making_ns = WEIR_MIN(making_ns, without_ns);
	}
	weir_reliever_destroy(reliever);
	printf("%-36s %10.1f %14.1f\n", scenario->name, best_ns - making_ns, bytes / BUDGET);
}

int main(int argc, char **argv)
{
	printf("%-36s %10s %14s\n", "", "ns/arrival", "bytes/packet");
	for (size_t i = 0; i < WEIR_LENGTH(scenarios); i++)
		if (argc < 2 || strtoul(argv[1], NULL, 10) == i)
			measure(&scenarios[i]);
	return 0;
}
