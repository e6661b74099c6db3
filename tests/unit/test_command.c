/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsing, mistakes, completion and help. */
#include "cli/command_table.h"
#include "cli/complete.h"
#include "cli/help.h"
#include "tests/unit/language.h"

#include <stdlib.h>

static struct weir_command command;

static int parse(const char *line)
{
	return weir_command_parse(line, &command, &err);
}

static void arguments_arrive_typed(void **state)
{
	assert_ok(parse("set shed web 30% for 1.5s"));
	assert_string_equal(command.form->syntax, "set shed VAR F");
	assert_string_equal(command.variable, "web");
	assert_int_equal(command.ppm, 300000);
	assert_int_equal(command.duration_ns, 1500000000);

	assert_ok(parse("set shed web auto ids1 cpu"));
	assert_string_equal(command.form->syntax, "set shed VAR auto WORKER METRIC");
	assert_string_equal(command.worker, "ids1");
	assert_string_equal(command.metric, "cpu");
	assert_int_equal(command.ppm, 900000);
	assert_int_equal(command.duration_ns, 0);

	assert_ok(parse("set metric ids1 cpu -1"));
	assert_int_equal(command.hundredths, -100);
	assert_ok(parse("show shed"));
	assert_null(command.variable);
	assert_ok(parse("set promisc all on"));
	assert_int_equal(command.port, WEIR_PORT_ALL);
	assert_true(command.on);
	assert_ok(parse("report ids1 --pid 42"));
	assert_int_equal(command.number, 42);
}

static void flow_ctrl_sets_only_what_it_names(void **state)
{
	const struct weir_flow_ctrl one = { -1, 1, -1, -1, -1, -1, -1, -1 };
	const struct weir_flow_ctrl all = { 0, 1, 0, 1, 300, 50, 10, 7 };

	assert_ok(parse("set flow_ctrl tx on 3"));
	assert_memory_equal(&command.flow_ctrl, &one, sizeof(one));
	assert_int_equal(command.port, 3);
	assert_ok(parse(
		"set flow_ctrl rx off tx on 300 50 10 7 mac_ctrl_frame_fwd on autoneg off 2"));
	assert_memory_equal(&command.flow_ctrl, &all, sizeof(all));
	assert_int_equal(command.port, 2);
}

static void commands_have_the_class_of_their_row(void **state)
{
	const char *const ends[][2] = {
		[WEIR_CLASS_EDIT] = { "stage add a rx port 0", "clear parallel p" },
		[WEIR_CLASS_MAPS] = { "set shed a 0", "show workers" },
		[WEIR_CLASS_LIVE] = { "show stats", "set flow_ctrl rx on 0" },
		[WEIR_CLASS_LOCAL] = { "load a", "quit" },
		[WEIR_CLASS_TOOL] = { "top", "show fleet" },
	};

	for (size_t i = 0; i < 2 * WEIR_LENGTH(ends); i++) {
		assert_ok(parse(ends[i / 2][i % 2]));
		assert_int_equal(command.form->class, i / 2);
	}
}

static void another_spelling_shares_the_row_before_it(void **state)
{
	assert_ok(parse("clear port xstats 0"));
	assert_string_equal(command.syntax, "clear port xstats P|all");
	assert_string_equal(command.form->syntax, "clear port stats P|all");
	assert_true(weir_command_is(&command, WEIR_NAMES_PORT));
	assert_ok(parse("exit"));
	assert_true(weir_command_is(&command, WEIR_ENDS_PROMPT));
}

static void keywords_ignore_case_but_names_keep_it(void **state)
{
	assert_ok(parse(
		"\xef\xbb\xbf\tSET\xc2\xa0Shed  Web 0.5 FOR 2S# a comment, \xe9 in Latin-1\r"));
	assert_string_equal(command.variable, "Web");
	assert_int_equal(command.duration_ns, 2000000000);
	assert_ok(parse("  # nothing"));
	assert_int_equal(command.n_words, 0);
}

static void quotes_keep_an_expression_whole(void **state)
{
	assert_ok(parse("set protect \"ip proto \\tcp # \\\"x\\\\\" limit 5pps"));
	assert_string_equal(command.expr, "ip proto \\tcp # \"x\\");
	assert_int_equal(command.rate.per_s, 5);
	assert_ok(parse("set protect 'udp port 9'"));
	assert_string_equal(command.expr, "udp port 9");
}

static void joined_arguments_split_back_the_same(void **state)
{
	char *const argv[] = { "tag", "a", "udp port 9", "#1",      "it's",
			       "q\"", "",  "x y\\",      "\\tcp or" };
	char *line = weir_command_join(WEIR_LENGTH(argv), argv);

	assert_ok(parse(line));
	assert_int_equal(command.n_words, WEIR_LENGTH(argv));
	for (size_t i = 0; i < WEIR_LENGTH(argv); i++)
		assert_string_equal(command.words[i], argv[i]);
	free(line);
}

static void a_mistake_is_named_with_its_remedy(void **state)
{
	const char *const cases[][2] = {
		{ "shwo stats", "unknown command 'shwo'; did you mean 'show'?" },
		{ "show stast", "'stast'; did you mean 'stats'?" },
		{ "show conf", "did you mean 'config'?" },
		{ "frobnicate", "unknown command 'frobnicate'; try 'help'" },
		{ "show port xyzzy 0", "choose from info, summary, stats, xstats" },
		{ "stage add a releive count 1", "'releive'; did you mean 'relieve'?" },
		{ "stage add a",
		  "one of rx, shed, police, relieve, valve, tx, branch, balance must follow" },
		{ "connect a", "usage: connect A B [C...]" },
		{ "stage del a reconect", "did you mean 'reconnect'?" },
		{ "isolate a b c", "unexpected 'c'" },
		{ "set shed a atuo w cpu", "did you mean 'auto'?" },
		{ "set shed a 30", "did you mean 30%?" },
		{ "set shed a 0.3 for 10", "for: '10' needs a unit" },
		{ "set shed a 0.3 for", "'for' needs a value" },
		{ "set shed a 0.3 for 1s for 2s", "'for' is given twice" },
		{ "set metric w cpu 100.01", "from 0 to 100, or -1" },
		{ "set metric w cpu -2", "from 0 to 100, or -1" },
		{ "set range w cpu 101", "from 0 to 100" },
		{ "set promisc 0 onn", "did you mean 'on'?" },
		{ "show port stats al", "did you mean 'all'?" },
		{ "set protect udp port 9", "goes in quotes" },
		{ "set protect \"udp port 9", "no closing quote" },
		{ "set protect \"udp\"x", "a space must follow" },
		{ "set protect \"\"", "the expression is empty" },
		{ "stage del \"a b\"", "has a space" },
		{ "stage del a\x1b[2J", "byte 0x1b" },
		{ "stage del a\xc2\x9b", "byte 0xc2" },
		{ "stage del caf\xe9", "byte 0xe9" },
		{ "parallel p width 65 key flow a", "from 1 to 64" },
	};

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++)
		assert_refused(parse(cases[i][0]), cases[i][1]);
}

static void limits_hold_exactly(void **state)
{
	static char line[WEIR_LINE_MAX + 2];
	char *end;

	snprintf(line, sizeof(line), "stage del %063d", 0);
	assert_ok(parse(line));
	snprintf(line, sizeof(line), "stage del %064d", 0);
	assert_refused(parse(line), "the limit is 63 bytes");

	snprintf(line, sizeof(line), "load %0*d", WEIR_LINE_MAX - 5, 0);
	assert_ok(parse(line));
	line[WEIR_LINE_MAX] = '0';
	assert_refused(parse(line), "the limit is 16384 bytes");

	end = stpcpy(line, "connect");
	for (unsigned i = 1; i < WEIR_WORDS_MAX; i++)
		end = stpcpy(end, " a");
	assert_ok(parse(line));
	assert_int_equal(command.n_list, WEIR_WORDS_MAX - 1);
	stpcpy(end, " a");
	assert_refused(parse(line), "too many words");
}

static void every_placeholder_has_an_argument(void **state)
{
	const struct weir_command_form *form = NULL;
	const struct weir_topic *topic = NULL;

	while ((form = weir_form_next(&topic, form))) {
		struct weir_token token = { .rest = form->syntax };
		unsigned n_args = 0;

		while (weir_token_next(form, &token))
			continue;
		while (n_args < WEIR_ARGS_MAX && form->args[n_args])
			assert_null(weir_field_fault(form->args[n_args++]));
		if (form->options)
			assert_ok(weir_options_check(form->options, &err));
		assert_int_equal(token.n_args, n_args);
		/* Another spelling has nothing of its own that would be ignored. */
		assert_true(form->help || (form != topic->forms && !form->class && !form->flags));
		if (form->help)
			assert_int_equal(form->class == WEIR_CLASS_EDIT, form->edit != NULL);
		if (form->help && !strncmp(form->syntax, "show ", 5))
			assert_true(form->flags & WEIR_READ_ONLY);
	}
}

static void tab_offers_what_can_follow(void **state)
{
	const char *const cases[][2] = {
		{ "sh", "[\"show\"]" },
		{ "SHOW  P", "[\"placement\",\"port\"]" },
		{ "stage add x r", "[\"relieve\",\"rx\"]" },
		{ "stage add x tx port 1 ",
		  "[\"framing\",\"min-frame\",\"overhead\",\"pace\",\"queue\",\"rate\"]" },
		{ "stage add x valve threshold ", "[\"auto\",\"off\"]" },
		{ "stage add x balance key proto+src-", "[\"proto+src-ip\",\"proto+src-port\"]" },
		{ "stage add x shed control v a", "[\"after\"]" },
		{ "stage add x shed after ", "[\"in\",\"out\"]" },
		{ "stage del in ", "[\"reconnect\"]" },
		{ "set stage ", "[\"in\",\"out\"]" },
		{ "set stage in ", "[\"port\"]" },
		{ "set stage other co", "[\"codel\",\"complete\",\"control\",\"count\"]" },
		{ "connect in out o", "[\"out\"]" },
		{ "set shed ", "[\"web\"]" },
		{ "set shed web ", "[\"auto\"]" },
		{ "set shed web 0.3 ", "[\"for\"]" },
		{ "show port stats ", "[\"0\",\"all\"]" },
		{ "help pl", "[\"placement\"]" },
		{ "load /pro", "[\"/proc/\"]" },
		{ "show # s", "[]" },
		{ "set protect \"ud", "[]" },
	};
	json_t *names = json_pack("{s{ssss} s[ss] s[s]}", "stages", "out", "tx", "in", "rx",
				  "variables", "web", "\x1b[2J", "ports", "0");

	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		json_t *words = weir_complete(cases[i][0], names);
		char *text = json_dumps(words, JSON_COMPACT);

		assert_string_equal(text, cases[i][1]);
		free(text);
		json_decref(words);
	}
	json_decref(names);
}

static const char *help(const char *line, int status)
{
	static char text[16384];
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_ok(parse(line));
	assert_int_equal(weir_help(&command, out, &err), status);
	fclose(out);
	return text;
}

static void help_finds_commands_by_any_word(void **state)
{
	assert_contains(help("help", 0), "help placement");
	assert_contains(help("help max-age", 0), "stage add NAME relieve count N");
	assert_contains(help("help relieve", 0), "Default: 8192.");
	assert_contains(help("help fwd", 0), "show stats [STAGE]\nshow fwd stats all\n");
	assert_contains(help("help after", 0), "[after STAGE]");
	assert_contains(help("help reconnect", 0), "stage del NAME reconnect");
	assert_null(strstr(help("help set shed", 0), "show shed"));
	help("help vavle", -EINVAL);
	assert_contains(err.text, "did you mean 'valve'?");
}

static void help_fits_80_columns(void **state)
{
	for (const struct weir_topic *topic = weir_topics(); topic->name; topic++) {
		char line[64];

		snprintf(line, sizeof(line), "help %s", topic->name);
		assert_contains(help(line, 0), topic->title);
		for (const char *c = help(line, 0); *c; c += strcspn(c, "\n") + 1)
			assert_in_range(strcspn(c, "\n"), 0, 79);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arguments_arrive_typed),
		cmocka_unit_test(flow_ctrl_sets_only_what_it_names),
		cmocka_unit_test(commands_have_the_class_of_their_row),
		cmocka_unit_test(another_spelling_shares_the_row_before_it),
		cmocka_unit_test(keywords_ignore_case_but_names_keep_it),
		cmocka_unit_test(quotes_keep_an_expression_whole),
		cmocka_unit_test(joined_arguments_split_back_the_same),
		cmocka_unit_test(a_mistake_is_named_with_its_remedy),
		cmocka_unit_test(limits_hold_exactly),
		cmocka_unit_test(every_placeholder_has_an_argument),
		cmocka_unit_test(tab_offers_what_can_follow),
		cmocka_unit_test(help_finds_commands_by_any_word),
		cmocka_unit_test(help_fits_80_columns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
