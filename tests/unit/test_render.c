/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/figures.h"
#include "cli/render.h"
#include "cli/stage_figures.h"
#include "tests/unit/language.h"

/* Single quotes in json stand for double ones. */
static const char *render(enum weir_layout layout, bool as_json, const char *json)
{
	static char text[8192];
	json_t *result;
	FILE *out;

	snprintf(text, sizeof(text), "%s", json);
	for (char *c = text; (c = strchr(c, '\''));)
		*c = '"';
	result = json_loads(text, 0, NULL);
	assert_non_null(result);
	out = fmemopen(text, sizeof(text), "w");
	weir_render(out, layout, result, as_json);
	fclose(out);
	json_decref(result);
	return text;
}

static const char *plain(const char *json)
{
	return render(WEIR_LAYOUT_GENERIC, false, json);
}

static void rows_become_columns_with_units(void **state)
{
	assert_string_equal(
		plain("{'rows': [{'name': 'café', 'set_fraction': 0.3, 'age_s': 0.0042},"
		      "{'name': 'b', 'rate_pps': 1250000, 'up': true, 'age_s': null}]}"),
		"NAME  SET FRACTION    AGE  RATE PPS  UP\n"
		"café           30%  4.2ms         -  -\n"
		"b                -      -     1.25M  yes\n");
}

static void what_does_not_fit_a_column_goes_below_its_row(void **state)
{
#define LONG                                                                                       \
	"bpftool map update pinned /sys/fs/bpf/weir/default/shed key 0 0 0 0 value hex e0 93 04"
	assert_string_equal(
		plain("{'rows': [{'name': 'a', 'run': '" LONG "',"
		      "'metrics': {'cpu': {'value': 41.5, 'limit': 80}}}], 'up': false}"),
		"NAME\n"
		"a\n"
		"  run: " LONG "\n"
		"  metrics:\n"
		"    cpu: value 41.5, limit 80\n"
		"\n"
		"up: no\n");
}

static void rows_that_are_too_wide_become_lists(void **state)
{
	assert_contains(
		plain("{'rows': [{'a': 1, 'bb': 1000000000000000000, 'c': 1000000000000000000,"
		      "'d': 1000000000000000000, 'e': 1000000000000000000}]}"),
		"a:  1\nbb: 1000000000000000000\n");
}

static void text_is_printed_as_it_is_but_cannot_drive_the_terminal(void **state)
{
	json_t *text = weir_json_text("caf\xe9 é");

	assert_string_equal(plain("{'config': 'start\\nstop\\n'}"), "start\nstop\n");
	assert_string_equal(plain("{'graph': '\\u001b[2J\\u009b'}"), "?[2J??");
	assert_string_equal(plain("{'rows': [{'\\u0007': 'a\\nb\\u001b'}]}"), "?\na?b?\n");
	assert_string_equal(json_string_value(text), "caf? é");
	json_decref(text);
}

static void json_is_one_line_with_short_reals(void **state)
{
	assert_string_equal(render(WEIR_LAYOUT_STATS, true, "{'f': 0.3, 's': 'a\\n\\u009b'}"),
			    "{\"f\":0.3,\"s\":\"a\\n\\u009B\"}\n");
}

static void rounding_never_hides_a_loss(void **state)
{
	assert_string_equal(weir_figure_share(1, 1e9).text, "<0.0001%");
	assert_string_equal(weir_figure_share(99999, 1e5).text, ">99.9%");
	assert_string_equal(weir_figure_share(5, 5).text, "100%");
	assert_string_equal(weir_figure_share(0, 0).text, "-");
}

static void stats_say_what_was_dropped_where_and_why_in_80_columns(void **state)
{
	const char *text = render(
		WEIR_LAYOUT_STATS, false,
		"{'seconds': 2.0, 'received': 100000000000, 'sent': 40000000000, 'missed': 7,"
		"'dropped': {'shed': 30000000000, 'budget': 30000000000, 'codel': 0}, 'stages': ["
		"{'name': 'shed0', 'type': 'shed', 'in_packets': 100000000000, 'control': 'web',"
		"'set_fraction': 0.3, 'measured_fraction': 0.2991, 'dropped': {'shed': 30000000000}},"
		"{'name': 'relieve0', 'type': 'relieve', 'out_packets': 40000000000,"
		"'dropped': {'budget': 20000000000}, 'delay': {'p50_ns': 1200000, 'p99_ns': 4800000}},"
		"{'name': 'v', 'type': 'valve', 'closed_ns': 1800000000, 'closed_fraction': 0.9,"
		"'in_flight': 1, 'threshold': 2}]}");

	assert_contains(text, "dropped    60000000000    60%\n");
	assert_contains(text, "missed 7");
	assert_contains(text, "shed    shed0     30000000000    30%  Shed at the fraction");
	assert_contains(text, "budget  (other)   10000000000    10%\n");
	assert_null(strstr(text, "codel"));
	assert_contains(text, "'web' set to 30%, measured 29.9%");
	assert_contains(text, "delay p50 1.2ms, p99 4.8ms");
	assert_contains(text, "closed 90% of the time (1.8s in all), 1 of 2 in flight");
	for (const char *c = text; *c; c += strcspn(c, "\n") + 1)
		assert_in_range(strcspn(c, "\n"), 0, 80);
}

static void alarms_come_first_and_name_only_a_few_loose_ends(void **state)
{
	static const char head[] =
		"BYPASS: traffic goes round weir's rates and rules, 1 frame so far\n"
		"STOPPED: weir forwards nothing until `start`\n"
		"LOOSE ENDS: no traffic passes 'a', 'b?', 'c' and 2 more, for lack of an input or\n"
		"            output\n"
		"STALLED: lcore 3 does not answer\n\n";

	assert_memory_equal(render(WEIR_LAYOUT_STATS, false,
				   "{'forwarding': false, 'bypass': true, 'bypassed': 1,"
				   "'loose_ends': ['a', 'b\\u001b', 'c', 'd', 'e'],"
				   "'lcores': [{'lcore': 2}, {'lcore': 3, 'stalled': true}]}"),
			    head, strlen(head));
}

static bool is_overloaded(double missed_pps, double busy, const char *stage)
{
	char stats[512];

	snprintf(
		stats, sizeof(stats),
		"{'received_pps': 9000, 'missed_pps': %f, 'held': 5, 'stages': [{'type': '%s'}],"
		"'lcores': [{'lcore': 1, 'busy_fraction': 0.1}, {'lcore': 2, 'busy_fraction': %f}]}",
		missed_pps, stage, busy);

	const char *text = render(WEIR_LAYOUT_STATS, false, stats);

	if (!strstr(text, "OVERLOADED"))
		return false;
	assert_contains(text, "lcore 2 is 99% busy, and 10% of");
	assert_contains(text, "--nb-cores");
	return true;
}

static void missed_packets_are_blamed_on_weir_only_if_it_is_busy_and_not_held_back(void **state)
{
	assert_true(is_overloaded(1000, 0.99, "relieve"));
	assert_false(is_overloaded(0, 0.99, "relieve"));
	assert_false(is_overloaded(1000, 0.3, "relieve"));
	assert_false(is_overloaded(1000, 0.99, "valve"));
}

static struct weir_stage_share over_share(const struct weir_counters *recent, uint64_t span_ns)
{
	return (struct weir_stage_share){ "over_rate_fraction", recent->own[0], recent->in_pkts };
}

static void a_new_type_is_shown_from_its_descriptor(void **state)
{
	static const struct weir_stage_type type = {
		.counters = { { "over_rate" },
			      { "idle_ns" },
			      { "never" },
			      { "keys", .phrase = "keys in use", .gauge = true } },
		.share = over_share,
	};
	json_t *stage = json_pack("{si si si si sf}", "over_rate", 7, "idle_ns", 2500000, "never",
				  0, "keys", 3, "over_rate_fraction", 0.25);
	char text[256];
	FILE *out = fmemopen(text, sizeof(text), "w");

	weir_stage_print_share(&type, stage, out);
	weir_stage_print_counters(&type, stage, out);
	fclose(out);
	json_decref(stage);
	assert_string_equal(text, ", over rate 25%, 7 over rate, 2.5ms idle, 3 keys in use");
}

static void what_tells_nothing_is_left_out(void **state)
{
	const char *text = render(
		WEIR_LAYOUT_STATS, false,
		"{'stages': [{'name': 'all', 'type': 'branch', 'in_packets': 9, 'matched': 9},"
		"{'name': 'none', 'type': 'branch', 'in_packets': 9, 'matched': 0},"
		"{'name': 'v', 'type': 'valve', 'closed_ns': 0, 'closed_fraction': 0.0,"
		"'in_flight': 4, 'threshold': 0, 'replies': 0}]}");

	assert_contains(text, "all   branch\nnone  branch, 0 matched\n");
	assert_contains(text, "(0 in all), 4 in flight\n");
}

/* Prometheus takes a metric's type from the end of its name. */
static void every_counter_of_every_type_can_be_exported(void **state)
{
	for (const struct weir_stage_type *const *type = weir_stage_types; *type; type++)
		for (unsigned i = 0; i < weir_stage_type_n_counters(*type); i++) {
			const struct weir_stage_counter *counter = &(*type)->counters[i];

			assert_non_null(counter->metric);
			assert_non_null(counter->help);
			assert_int_equal(strcmp(strrchr(counter->metric, '_'), "_total") != 0,
					 counter->gauge);
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rows_become_columns_with_units),
		cmocka_unit_test(what_does_not_fit_a_column_goes_below_its_row),
		cmocka_unit_test(rows_that_are_too_wide_become_lists),
		cmocka_unit_test(text_is_printed_as_it_is_but_cannot_drive_the_terminal),
		cmocka_unit_test(json_is_one_line_with_short_reals),
		cmocka_unit_test(rounding_never_hides_a_loss),
		cmocka_unit_test(stats_say_what_was_dropped_where_and_why_in_80_columns),
		cmocka_unit_test(alarms_come_first_and_name_only_a_few_loose_ends),
		cmocka_unit_test(
			missed_packets_are_blamed_on_weir_only_if_it_is_busy_and_not_held_back),
		cmocka_unit_test(a_new_type_is_shown_from_its_descriptor),
		cmocka_unit_test(what_tells_nothing_is_left_out),
		cmocka_unit_test(every_counter_of_every_type_can_be_exported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
