/* SPDX-License-Identifier: BSD-3-Clause */
/* The valve against traces of the original, which are read when the test runs. */
#include "core/valve/valve.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ADDRESSES 16

enum column {
	TRACE,
	STEP,
	THRESHOLD,
	OP,
	ADDRESS,
	REPEAT,
	PRESSURE,
	BLOCKED,
	PENDING,
	COLUMNS
};

static void apply(struct weir_valve *valve, const long *row)
{
	switch (row[OP]) {
	case 'N':
		weir_valve_release(valve);
		assert_int_equal(weir_valve_init(valve, row[THRESHOLD], ADDRESSES, NULL), 0);
		break;
	case 'R':
		weir_valve_register(valve, 1);
		break;
	case 'C':
		weir_valve_complete(valve, row[ADDRESS]);
		break;
	case 'B':
		weir_valve_block(valve, row[ADDRESS]);
		break;
	default:
		fail_msg("unknown operation %c", (int)row[OP]);
	}
}

static void the_valve_matches_the_reference_traces(void **state)
{
	struct weir_valve valve;
	char path[PATH_MAX], line[1024];
	unsigned n_rows = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/valve.tsv", getenv("WEIR_VECTORS"));
	assert_non_null(file = fopen(path, "r"));
	assert_int_equal(weir_valve_init(&valve, 0, ADDRESSES, NULL), 0);
	while (fgets(line, sizeof(line), file)) {
		long row[COLUMNS], blocked = 0;
		char *rest = line;

		if (*line == '#')
			continue;
		for (unsigned i = 0; i < COLUMNS; i++) {
			const char *field = strsep(&rest, "\t");

			assert_non_null(field);
			row[i] = i == OP ? *field : strtol(field, NULL, 10);
		}
		for (long i = 0; i < row[REPEAT]; i++)
			apply(&valve, row);
		for (unsigned i = 0; i < ADDRESSES; i++)
			blocked |= (long)valve.blocked[i] << i;
		if ((weir_valve_open_room(&valve) == 0) != row[PRESSURE] ||
		    blocked != row[BLOCKED] || (long)valve.pending != row[PENDING])
			fail_msg("trace %ld, step %ld differs", row[TRACE], row[STEP]);
		n_rows++;
	}
	assert_true(n_rows > 1000);
	weir_valve_release(&valve);
	fclose(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_valve_matches_the_reference_traces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
