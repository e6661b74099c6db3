/* SPDX-License-Identifier: BSD-3-Clause */
/* Machines on different releases must shed the same keys, so these values may never change. */
#include "core/shed/shedder.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <string.h>

static void check_line(char *line)
{
	const char *by = strsep(&line, "\t");
	const uint64_t salt = strtoull(strsep(&line, "\t"), NULL, 10);
	const uint64_t expected = strtoull(strsep(&line, "\t"), NULL, 16);
	const struct frame frame = frame_of(strsep(&line, "\n"));
	struct weir_shedder shedder;
	struct weir_key_spec spec;
	struct weir_err err;

	if (strcmp(by, "packet") == 0) {
		weir_shedder_init(&shedder, NULL, salt, WEIR_LINK_ETHERNET, 1);
		assert_false(weir_shedder_drops(
			&shedder, WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len), expected,
			true));
		assert_true(weir_shedder_drops(&shedder,
					       WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len),
					       expected + 1, false));
		return;
	}
	assert_int_equal(weir_key_spec_parse(by, &spec, &err), 0);
	weir_shedder_init(&shedder, &spec, salt, WEIR_LINK_ETHERNET, 1);
	assert_int_equal(
		weir_shedder_hash(&shedder, WEIR_VIEW(WEIR_LINK_ETHERNET, frame.data, frame.len)),
		expected);
}

static void the_shed_hash_is_frozen(void **state)
{
	char path[PATH_MAX], line[1024];
	unsigned checked = 0;

	snprintf(path, sizeof(path), "%s/shed_hash.tsv", getenv("WEIR_VECTORS"));
	FILE *file = fopen(path, "r");

	assert_non_null(file);
	while (fgets(line, sizeof(line), file)) {
		if (line[0] == '#')
			continue;
		check_line(line);
		checked++;
	}
	fclose(file);
	assert_true(checked >= 50);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_shed_hash_is_frozen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
