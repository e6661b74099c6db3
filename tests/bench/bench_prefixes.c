/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Compares weir's prefix table with rte_fib and rte_fib6, on scattered single addresses.
 * An eighth of the addresses that are looked up are in the table.
 *
 * Usage: bench_prefixes EAL-OPTION...   It needs 2,500 MiB.
 */
#include "core/base/rng.h"
#include "core/prefix/table.h"

#include <rte_byteorder.h>
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_fib.h>
#include <rte_fib6.h>
#include <rte_malloc.h>
#include <stdlib.h>

#define LOOKUPS (1U << 16)
#define PASSES 100

struct subject {
	const char *name;
	bool ipv6;
	unsigned n_entries;
	struct weir_prefix_table *table;
	struct rte_fib *fib;
	struct rte_fib6 *fib6;
};

/* The same addresses, in the form that each table takes. */
struct burst {
	struct weir_addresses own;
	uint32_t ipv4[WEIR_BURST_MAX];
	uint8_t ipv6[WEIR_BURST_MAX][16]; /* passed as void *: its type depends on the DPDK */
};

static void set_address(struct burst *burst, unsigned i, uint32_t number, bool ipv6)
{
	struct weir_rng rng = { number };
	const uint64_t high = weir_rng_u64(&rng), low = weir_rng_u64(&rng);
	const rte_be64_t bytes[] = { rte_cpu_to_be_64(high), rte_cpu_to_be_64(low) };

	burst->ipv4[i] = number * 0x9e3779b1U;
	memcpy(burst->ipv6[i], bytes, sizeof(bytes));
	burst->own.high[i] = ipv6 ? high : (uint64_t)burst->ipv4[i] << 32;
	burst->own.low[i] = ipv6 ? low : 0;
	*(ipv6 ? &burst->own.ipv6 : &burst->own.ipv4) |= 1ULL << i;
}

static int add(const struct subject *subject, uint32_t number)
{
	static struct burst one;

	set_address(&one, 0, number, subject->ipv6);
	if (subject->fib)
		return rte_fib_add(subject->fib, one.ipv4[0], 32, 1);
	if (subject->fib6)
		return rte_fib6_add(subject->fib6, (void *)one.ipv6, 128, 1);
	return weir_prefix_table_set(subject->table,
				     &(struct weir_prefix){ .high = one.own.high[0],
							    .low = one.own.low[0],
							    .ipv6 = subject->ipv6,
							    .length = subject->ipv6 ? 128 : 32 },
				     1);
}

static unsigned count_found(const struct subject *subject, struct burst *burst)
{
	uint64_t values[WEIR_BURST_MAX];
	unsigned n = 0;

	if (subject->table)
		return __builtin_popcountll(weir_prefix_table_find_burst(
			subject->table, &burst->own, UINT64_MAX, 0, values));
	if (subject->fib)
		rte_fib_lookup_bulk(subject->fib, burst->ipv4, values, WEIR_BURST_MAX);
	else
		rte_fib6_lookup_bulk(subject->fib6, (void *)burst->ipv6, values, WEIR_BURST_MAX);
	for (unsigned i = 0; i < WEIR_BURST_MAX; i++)
		n += values[i];
	return n;
}

static double seconds_since(uint64_t start)
{
	return (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz();
}

static size_t heap_bytes(void)
{
	struct rte_malloc_socket_stats stats;

	rte_malloc_get_socket_stats(0, &stats);
	return stats.heap_allocsz_bytes;
}

static void measure(const struct subject *subject, size_t heap_before)
{
	struct burst *bursts = calloc(LOOKUPS / WEIR_BURST_MAX, sizeof(*bursts));
	uint64_t start = rte_rdtsc();
	unsigned n_found = 0;

	for (uint32_t i = 0; i < subject->n_entries; i++)
		if (add(subject, i))
			rte_exit(EXIT_FAILURE, "%s is full at %u entries\n", subject->name, i);

	const double load_s = seconds_since(start);
	const size_t bytes = subject->table ? weir_prefix_table_memory_bytes(subject->table)
					    : heap_bytes() - heap_before;

	for (uint32_t i = 0; i < LOOKUPS; i++)
		set_address(&bursts[i / WEIR_BURST_MAX], i % WEIR_BURST_MAX,
			    i % 8 ? subject->n_entries + i : i, subject->ipv6);
	start = rte_rdtsc();
	for (unsigned pass = 0; pass < PASSES; pass++)
		for (unsigned i = 0; i < LOOKUPS / WEIR_BURST_MAX; i++)
			n_found += count_found(subject, &bursts[i]);
	if (n_found != PASSES * LOOKUPS / 8)
		rte_exit(EXIT_FAILURE, "%s found %u\n", subject->name, n_found);
	printf("| %s | %u IPv%d | %.2f | %zu | %.1f |\n", subject->name, subject->n_entries,
	       subject->ipv6 ? 6 : 4, load_s, bytes >> 20,
	       seconds_since(start) * 1e9 / PASSES / LOOKUPS);
	fflush(stdout);
	free(bursts);
}

static void measure_own(bool ipv6, unsigned n_entries)
{
	const struct subject own = { "weir", ipv6, n_entries,
				     .table = weir_prefix_table_create(NULL, 1) };

	measure(&own, 0);
	weir_prefix_table_destroy(own.table);
}

/* A single address takes a table of 256 entries for each of its bytes past the third. */
static void measure_fib(bool ipv6, int n_entries)
{
	const size_t before = heap_bytes();
	struct subject fib = { ipv6 ? "rte_fib6" : "rte_fib", ipv6, n_entries };

	if (ipv6)
		fib.fib6 =
			rte_fib6_create("6", 0,
					&(struct rte_fib6_conf){ .type = RTE_FIB6_TRIE,
								 .max_routes = n_entries,
								 .trie = { RTE_FIB6_TRIE_4B,
									   13 * n_entries + 64 } });
	else
		fib.fib = rte_fib_create(
			"4", 0,
			&(struct rte_fib_conf){ .type = RTE_FIB_DIR24_8,
						.max_routes = n_entries,
						.dir24_8 = { RTE_FIB_DIR24_8_4B, n_entries } });
	if (!fib.fib && !fib.fib6)
		rte_exit(EXIT_FAILURE, "no memory for %s\n", fib.name);
	measure(&fib, before);
	rte_fib_free(fib.fib);
	rte_fib6_free(fib.fib6);
}

int main(int argc, char **argv)
{
	if (rte_eal_init(argc, argv) < 0)
		return EXIT_FAILURE;
	puts("| Table | Addresses | Load, s | MiB | ns a lookup |\n| --- | --- | --- | --- | --- |");
	measure_own(false, 1000000);
	measure_fib(false, 1000000);
	measure_own(true, 100000);
	measure_fib(true, 100000);
	return 0;
}
