/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/sticky.h"
#include "core/base/util.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#define ALL (~0ULL)

static struct weir_sticky sticky;

/* Connections that all fall in one set. */
static unsigned output(uint64_t connection, unsigned owner, uint64_t usable, uint64_t second)
{
	return weir_sticky_output(&sticky, connection << 40, owner, usable, second * WEIR_NS_PER_S);
}

static int forget_all(void **state)
{
	memset(&sticky, 0, sizeof(sticky));
	return 0;
}

static void a_connection_stays_until_it_idles_or_its_output_fails(void **state)
{
	/* The table's seconds wrap around in between. */
	const uint64_t start = (1 << 24) - 5;

	assert_int_equal(output(1, 3, ALL, start), 3);
	assert_int_equal(output(1, 4, ALL, start + WEIR_STICKY_IDLE_S), 3);
	assert_int_equal(output(1, 4, ALL, start + 2 * WEIR_STICKY_IDLE_S + 1), 4);
	assert_int_equal(output(1, 5, ~(1ULL << 4), start + 300), 5);
	assert_int_equal(output(1, 4, ALL, start + 300), 5);
}

static void a_full_set_forgets_the_longest_idle(void **state)
{
	for (unsigned i = 0; i < WEIR_STICKY_WAYS; i++)
		output(i, 1, ALL, i == 2 ? 10 : 20);
	output(100, 2, ALL, 30);
	for (unsigned i = 0; i < WEIR_STICKY_WAYS; i++)
		if (i != 2)
			assert_int_equal(output(i, 2, ALL, 40), 1);
	assert_int_equal(output(2, 2, ALL, 40), 2);
}

static void an_lcore_whose_clock_lags_neither_moves_nor_evicts_a_connection(void **state)
{
	output(0, 3, ALL, 1001);
	assert_int_equal(output(0, 4, ALL, 1000), 3);
	for (unsigned i = 1; i <= WEIR_STICKY_WAYS; i++)
		output(i, 1, ALL, i < WEIR_STICKY_WAYS ? 990 : 1000);
	assert_int_equal(output(0, 4, ALL, 1001 + WEIR_STICKY_IDLE_S), 3);
}

/* The table is read-only for the later packets, so a store would be a fault. */
static void a_packet_that_changes_nothing_writes_nothing(void **state)
{
	struct weir_sticky *table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(table != MAP_FAILED);
	weir_sticky_output(table, 1, 3, ALL, 5 * WEIR_NS_PER_S);
	assert_int_equal(mprotect(table, sizeof(*table), PROT_READ), 0);
	assert_int_equal(weir_sticky_output(table, 1, 4, ALL, 6 * WEIR_NS_PER_S - 1), 3);
	assert_int_equal(weir_sticky_output(table, 1, 4, ALL, 4 * WEIR_NS_PER_S), 3);
	assert_int_equal(weir_sticky_output(table, 1, 3, 0, 5 * WEIR_NS_PER_S), 3);
	munmap(table, sizeof(*table));
}

#define THREADS 4

struct sharer {
	pthread_t thread;
	pthread_barrier_t *start;
	unsigned number;
	uint8_t outputs[WEIR_STICKY_CONNECTIONS];
};

/* As many connections as there are entries, and exactly a set's worth in each set. */
static unsigned shared_output(uint64_t connection, unsigned owner, uint64_t second)
{
	return weir_sticky_output(&sticky, connection << 40 | connection / WEIR_STICKY_WAYS, owner,
				  ALL, second * WEIR_NS_PER_S);
}

static void *share(void *ctx)
{
	struct sharer *sharer = ctx;

	pthread_barrier_wait(sharer->start);
	/* They take a set's connections in different orders, and propose different outputs. */
	for (unsigned i = 0; i < WEIR_STICKY_CONNECTIONS; i++) {
		const unsigned connection = i ^ sharer->number / 2;

		sharer->outputs[connection] =
			shared_output(connection, sharer->number, 10 + sharer->number % 2);
	}
	return NULL;
}

static void threads_agree_on_each_connections_output_and_lose_none(void **state)
{
	static struct sharer sharers[THREADS];
	pthread_barrier_t start;

	pthread_barrier_init(&start, NULL, THREADS);
	for (unsigned t = 0; t < THREADS; t++) {
		sharers[t].start = &start;
		sharers[t].number = t;
		assert_int_equal(pthread_create(&sharers[t].thread, NULL, share, &sharers[t]), 0);
	}
	for (unsigned t = 0; t < THREADS; t++)
		pthread_join(sharers[t].thread, NULL);
	pthread_barrier_destroy(&start);
	for (unsigned i = 0; i < WEIR_STICKY_CONNECTIONS; i++)
		for (unsigned t = 0; t < THREADS; t++)
			assert_int_equal(sharers[t].outputs[i], shared_output(i, THREADS, 12));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_connection_stays_until_it_idles_or_its_output_fails,
				       forget_all),
		cmocka_unit_test_setup(a_full_set_forgets_the_longest_idle, forget_all),
		cmocka_unit_test_setup(
			an_lcore_whose_clock_lags_neither_moves_nor_evicts_a_connection,
			forget_all),
		cmocka_unit_test(a_packet_that_changes_nothing_writes_nothing),
		cmocka_unit_test_setup(threads_agree_on_each_connections_output_and_lose_none,
				       forget_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
