/* SPDX-License-Identifier: BSD-3-Clause */
#include "tests/unit/unit.h"

#include "bpf/weirctl/fleet/values.h"

#include <errno.h>
#include <string.h>

static struct weir_err err;

static void any_name_makes_a_key_that_nats_accepts(void **state)
{
	char key[FLEET_KEY_SIZE], longest[WEIR_NAME_SIZE] = "";
	struct fleet_value value;

	fleet_key_format(key, FLEET_METRIC, "ids.1>", "\xc3\xa9=*");
	assert_string_equal(key, "metric.ids=2E1=3E.=C3=A9=3D=2A");
	assert_int_equal(fleet_value_parse(key, "1", &value, &err), 0);
	assert_string_equal(value.name, "ids.1>");
	assert_string_equal(value.metric, "\xc3\xa9=*");

	memset(longest, '.', sizeof(longest) - 1);
	fleet_key_format(key, FLEET_METRIC, longest, longest);
	assert_int_equal(fleet_value_parse(key, "1", &value, &err), 0);
	assert_string_equal(value.metric, longest);
}

static void values_are_read_exactly_and_written_back(void **state)
{
	static const struct {
		const char *key, *text;
		struct fleet_value value;
	} cases[] = {
		{ "shed.v", "0.000001", { .ppm = 1 } },
		{ "shed.v", " 30%\r\n", { .ppm = 300000 } },
		{ "shed.v",
		  "1 for 1.5s then 10%",
		  { .ppm = 100000, .timed_ppm = 1000000, .duration_ns = 1500000000 } },
		{ "range.w.m", "100", { .number = 100 } },
		{ "metric.w.m", "41.05", { .number = 4105 } },
		{ "metric.w.m", "-1", { .number = -1 } },
	};
	char text[FLEET_TEXT_SIZE];
	struct fleet_value value;

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		for (int again = 0; again < 2; again++) {
			assert_int_equal(fleet_value_parse(cases[i].key,
							   again ? text : cases[i].text, &value,
							   &err),
					 0);
			assert_int_equal(value.ppm, cases[i].value.ppm);
			assert_int_equal(value.timed_ppm, cases[i].value.timed_ppm);
			assert_int_equal(value.duration_ns, cases[i].value.duration_ns);
			assert_int_equal(value.number, cases[i].value.number);
			fleet_value_format(text, &value);
		}
	}
}

static void malformed_keys_and_values_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "shed.v", "30" },
		{ "shed.v", "" },
		{ "shed.v", "nan" },
		{ "shed.v", "-0.1" },
		{ "shed.v", "1 for 1s" },
		{ "shed.v", "1 for 1s then 0 x" },
		{ "range.w.m", "101" },
		{ "range.w.m", "1 for 1s then 0" },
		{ "metric.w.m", "100.01" },
		{ "metric.w.m", "-0.01" },
		{ "shed", "0" },
		{ "shed.a.b", "0" },
		{ "shed.=61", "0" },
		{ "shed.a=00", "0" },
		{ "shed.=1B", "0" },
		{ "metric.w", "0" },
		{ "member.h.i", "0" },
	};
	struct fleet_value value;

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
		assert_int_equal(fleet_value_parse(cases[i][0], cases[i][1], &value, &err),
				 -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_name_makes_a_key_that_nats_accepts),
		cmocka_unit_test(values_are_read_exactly_and_written_back),
		cmocka_unit_test(malformed_keys_and_values_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
