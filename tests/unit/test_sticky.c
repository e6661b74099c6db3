/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/sticky.h"
#include "core/base/util.h"
#include "tests/unit/unit.h"

#include <string.h>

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_connection_stays_until_it_idles_or_its_output_fails,
				       forget_all),
		cmocka_unit_test_setup(a_full_set_forgets_the_longest_idle, forget_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
