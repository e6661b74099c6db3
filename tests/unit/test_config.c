/* SPDX-License-Identifier: BSD-3-Clause */
/* Editing, checking and printing configurations. */
#include "cli/command.h"
#include "cli/default_pipeline.h"
#include "tests/unit/language.h"

#include <stdlib.h>

#define PIPELINE                                                                                   \
	"stage add in rx port 0\n"                                                                 \
	"stage add r relieve count 4 key flow\n"                                                   \
	"stage add v valve threshold auto\n"                                                       \
	"stage add out tx port 1\n"                                                                \
	"connect in r v out\n"

static struct weir_config *config;
static char noted[4096];

static void add_note(void *ctx, const char *text)
{
	snprintf(noted + strlen(noted), sizeof(noted) - strlen(noted), "%s\n", text);
}

static const struct weir_notes notes = { add_note };

static int refuse_bogus(const char *expr, bool on_ip, struct weir_err *error)
{
	return strcmp(expr, "bogus") == 0 ? weir_fail(error, -EINVAL, "bad filter") : 0;
}

static int finish(void **state)
{
	free(config);
	config = NULL;
	return 0;
}

/* Runs lines until one is refused. */
static WEIR_PRINTF(1, 2) int edit(const char *format, ...)
{
	char text[4096], *rest = text;
	va_list args;
	int status = 0;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	while (rest && !status)
		status = weir_config_edit_line(config, strsep(&rest, "\n"), refuse_bogus, &notes,
					       &err);
	return status;
}

static void start_with(const char *text)
{
	finish(NULL);
	config = weir_config_new();
	noted[0] = '\0';
	assert_ok(edit("%s", text));
}

static const char *printed(void)
{
	static char text[4096];
	struct weir_config *copy = weir_config_clone(config);
	FILE *out = fmemopen(text, sizeof(text), "w");

	text[0] = '\0';
	weir_config_print(copy, out);
	fclose(out);
	free(copy);
	return text;
}

static const struct weir_stage_config *stage(const char *name)
{
	assert_int_not_equal(weir_config_find_stage(config, name), WEIR_NONE);
	return &config->stages[weir_config_find_stage(config, name)];
}

static void assert_option(const char *name, const char *keyword, const char *value)
{
	const struct weir_field *field = weir_options_find(&stage(name)->type->options, keyword);
	char text[64] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	assert_non_null(field);
	weir_field_print(field, stage(name)->options, out);
	fclose(out);
	assert_string_equal(text, value);
}

static const char *warnings(const char *text)
{
	start_with(text);
	weir_config_warn(config, &notes);
	return noted;
}

static void options_left_out_get_their_defaults(void **state)
{
	start_with(PIPELINE "stage add b balance key hosts\nstage add s shed control x");
	assert_option("r", "budget", "8192");
	assert_option("r", "codel", "off");
	assert_option("r", "fair", "off");
	assert_option("v", "threshold", "auto");
	assert_option("v", "key", "flow");
	assert_option("v", "timeout", "1s");
	assert_option("out", "overhead", "24");
	assert_option("out", "queue", "1024");
	assert_option("b", "sticky", "on");
	assert_option("s", "by", "packet");
	assert_int_equal(config->protect.limit.per_s, 10000);
	assert_false(weir_config_has_limit(config));
}

static void set_stage_changes_only_what_it_names_and_off_undoes_it(void **state)
{
	struct weir_stage_config before;

	start_with(PIPELINE);
	before = *stage("r");
	assert_ok(edit("set stage r fair src-ip/24 max-age 5ms newcomers 10%% codel on"));
	assert_option("r", "count", "4");
	assert_option("r", "max-age", "5ms");
	assert_option("r", "fair", "src-ip/24");
	assert_false(weir_stage_options_equal(&before, stage("r")));
	assert_ok(edit("set stage r fair off max-age off newcomers off codel off"));
	assert_true(weir_stage_options_equal(&before, stage("r")));

	assert_ok(edit("set stage v threshold 3 complete reply timeout 2s"));
	assert_true(weir_config_has_limit(config));
	assert_ok(edit("set stage v threshold -1 complete tx"));
	assert_contains(printed(), "stage add v valve threshold off\n");
}

static void a_refused_command_changes_nothing(void **state)
{
	const char *const cases[][2] = {
		{ "stage add x relieve budget 5", "relieve 'x' needs 'count N'" },
		{ "stage add x relieve count 0", "count: '0' is not a whole number from 1" },
		{ "stage add x rx port 0", "'in' already receives from port 0" },
		{ "stage add x branch match bogus", "bad filter" },
		{ "stage add x shed control c match bogus", "bad filter" },
		{ "stage add x shed control c match udp port 9", "goes in quotes" },
		{ "set protect bogus limit 1pps", "bad filter" },
		{ "set stage r count 9 budgte 5", "'budgte'; did you mean 'budget'?" },
		{ "set stage r rate 5mbit", "choose from count, key" },
		{ "set stage out queue 5 rate 100", "rate: '100' needs a unit" },
		{ "set stage outt queue 5", "unknown stage 'outt'; did you mean 'out'?" },
		{ "set stage v complete reply", "'threshold auto'" },
		{ "set stage v timeout 1s", "'timeout' needs 'complete reply'" },
		{ "set stage v threshold atuo", "did you mean 'auto'?" },
		{ "set stage v threshold 0", "also allowed: auto, off" },
		{ "set balancer round 2s alpha 0", "above 0" },
		{ "set balancer round 1us", "from 10ms to 60min" },
		{ "connect a b a", "cycle" },
		{ "connect a a", "cycle" },
		{ "connect a b in", "takes no input" },
		{ "connect a out b", "has no output" },
		{ "connect a r out", "only a branch or balance" },
		{ "connect in r", "already feeds" },
		{ "disconnect in v", "does not feed" },
		{ "colocate a b p", "'p' is a region" },
		{ "tag p fast", "'p' is a region" },
		{ "tag a fast \"a b\"", "has a space" },
		{ "isolate a a", "from itself" },
		{ "parallel q width 2 key flow a r", "already in the region 'p'" },
		{ "clear tags r fast slow", "no tag 'slow'" },
		{ "clear rules a b", "no rule" },
		{ "clear parallel q", "unknown region" },
		{ "show stats", "not part of a configuration" },
	};
	char before[4096];

	start_with(PIPELINE "stage add a shed control c\nstage add b shed control c\n"
			    "parallel p width 2 key flow r v\ntag r fast");
	snprintf(before, sizeof(before), "%s", printed());
	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		assert_refused(edit("%s", cases[i][0]), cases[i][1]);
		assert_string_equal(printed(), before);
	}
}

static void a_repeated_name_gets_a_suffix_that_is_free(void **state)
{
	start_with("stage add x tx port 0\nstage add x tx port 1\nstage add x_2 tx port 2\n"
		   "parallel x width 2 key flow x");
	assert_int_equal(weir_stage_port(stage("x_2")), 1);
	assert_int_equal(weir_stage_port(stage("x_2_2")), 2);
	assert_int_equal(weir_config_find_region(config, "x_3"), 0);
	assert_contains(noted, "'x' is taken, so this one is 'x_2'");
	assert_refused(edit("stage add %062d tx port 0\nstage add %062d tx port 0", 0, 0),
		       "too long");
}

static void a_branch_keeps_its_second_output_when_the_first_goes(void **state)
{
	start_with("stage add in rx port 0\nstage add yes tx port 1\nstage add b branch match udp\n"
		   "stage add no tx port 2\nconnect in b yes\nconnect b no");
	assert_ok(weir_config_check_ends(config, &err));
	assert_ok(edit("stage del yes"));
	assert_refused(weir_config_check_ends(config, &err), "'b' has no first output");
	assert_ok(edit("stage add new tx port 3\nconnect b new"));
	assert_contains(printed(), "connect in b\nconnect b new\nconnect b no\n");
	assert_refused(edit("stage add more tx port 3\nconnect b more"), "the limit is 2");
	assert_refused(weir_config_check_ends(config, &err), "'more' has no input");
	assert_ok(edit("disconnect b no"));
	assert_refused(weir_config_check_ends(config, &err), "'b' has no second output");
	assert_ok(edit("disconnect in b"));
	assert_refused(weir_config_check_ends(config, &err), "'in' has no output");
}

static void deleting_a_stage_leaves_the_others_as_they_were(void **state)
{
	start_with(PIPELINE "parallel p width 2 key flow r\nparallel q width 3 key hosts v\n"
			    "colocate r in out\nisolate r v\nisolate v out\ntag r a\ntag out b\n"
			    "stage del r");
	assert_string_equal(printed(), "stage add in rx port 0\n"
				       "stage add v valve threshold auto\n"
				       "stage add out tx port 1\n"
				       "connect v out\n"
				       "parallel q width 3 key hosts v\n"
				       "colocate in out\n"
				       "isolate v out\n"
				       "tag out b\n");
}

static void rules_tags_and_regions_can_be_taken_back(void **state)
{
	start_with(PIPELINE
		   "parallel p width 2 key flow r v\ncolocate r r v v\ncolocate v r\n"
		   "isolate in out\ntag r a \"\" A a\nset lcore 1 tags x\nset lcore 1 tags y z");
	assert_contains(printed(),
			"colocate r v\nisolate in out\nset lcore 1 tags y z\ntag r a A\n");
	assert_ok(edit("clear tags r a"));
	assert_contains(printed(), "tag r A\n");
	assert_ok(edit("clear parallel p\nclear rules v r\nclear rules out\nclear tags r\n"
		       "clear lcore 1 tags"));
	assert_string_equal(printed(), PIPELINE);
}

static void senders_come_before_what_they_feed(void **state)
{
	int order[4];

	start_with(
		"stage add out tx port 0\nstage add s shed control c\nstage add b branch match ip\n"
		"stage add in rx port 0\nconnect in b out\nconnect b s out");
	weir_config_order(config, order);
	assert_memory_equal(order, ((int[]){ 3, 2, 1, 0 }), sizeof(order));
}

static void outputs_that_can_stall_each_other_get_a_warning(void **state)
{
#define SPLIT                                                                                      \
	"stage add b branch match udp\nstage add r relieve count 1\nstage add q relieve count 1\n" \
	"stage add out tx port 1\nconnect b r\n"
	assert_contains(warnings(SPLIT "connect b out"), "when 'out' is full it stalls");
	assert_string_equal(warnings(SPLIT "connect b q"), "");
}

static void a_valve_that_can_stop_replies_gets_a_warning(void **state)
{
#define SERVER                                                                                     \
	"stage add in rx port 0\nstage add v valve threshold 4 complete reply\n"                   \
	"stage add out tx port 1\nconnect in v out\n"
#define BACK "stage add back rx port 1\nstage add w valve threshold 1\n"
	assert_contains(warnings(SERVER), "closed valve 'v' can stop 'in'");
	assert_contains(warnings(SERVER BACK "connect back w"), "closed valve 'w' can stop 'back'");
	assert_string_equal(warnings(SERVER BACK "stage add r relieve count 1\nconnect back r w"),
			    "");
}

static void the_default_pipeline_pairs_ports_as_testpmd_does(void **state)
{
	start_with("");
	assert_ok(weir_config_add_default(config, (uint16_t[]){ 0, 2, 5 }, 3,
					  &(struct weir_shortcuts){ 0 }, &err));
	assert_ok(weir_config_check_ends(config, &err));
	assert_int_equal(weir_stage_port(stage("tx0")), 2);
	assert_int_equal(weir_stage_port(stage("tx2")), 0);
	assert_int_equal(weir_stage_port(stage("tx5")), 5);
	assert_int_equal(config->n_regions, 0);
}

static void shortcuts_set_the_default_pipelines_options(void **state)
{
	struct weir_shortcuts shortcuts = {
		"0.3", "hosts", "10mbit", "4", "dst-ip", "20ms", 2, true
	};

	start_with("");
	assert_ok(weir_config_add_default(config, (uint16_t[]){ 0, 1 }, 2, &shortcuts, &err));
	assert_string_equal(
		printed(), "stage add rx0 rx port 0\n"
			   "stage add shed0 shed control default initial 30% by hosts\n"
			   "stage add relieve0 relieve count 4 key dst-ip fair src-ip max-age 20ms "
			   "codel on newcomers 25%\n"
			   "stage add valve0 valve threshold auto key dst-ip\n"
			   "stage add tx0 tx port 1 rate 10mbit\n"
			   "connect rx0 shed0 relieve0 valve0 tx0\n"
			   "parallel channels0 width 2 key dst-ip shed0 relieve0 valve0\n");
	start_with("");
	shortcuts.rate = "10";
	assert_refused(weir_config_add_default(config, (uint16_t[]){ 0 }, 1, &shortcuts, &err),
		       "--rate: '10' needs a unit");
}

static void odd_names_and_expressions_print_as_they_load(void **state)
{
	const char *text = "set protect \"ip proto \\tcp\" limit 1mbit\n"
			   "stage add \"a#\\\"b\" shed control \"it's\" match \"udp port 9\"\n"
			   "stage add <é>\\ tx port 0\n"
			   "connect \"a#\\\"b\" <é>\\\n";

	start_with(text);
	assert_string_equal(printed(), text);
}

static void limits_are_reached_and_then_refused(void **state)
{
	start_with("stage add s0 balance key flow");
	for (int i = 1; i < WEIR_STAGES_MAX; i++)
		assert_ok(edit("stage add s%d tx port 0\ntag s%d a b c d", i, i));
	assert_refused(edit("stage add more tx port 0"), "the limit is 1024");
	assert_ok(edit("tag s0 a b c d"));
	assert_refused(edit("tag s0 e"), "4096 in all");
	for (int i = 1; i <= WEIR_OUTPUTS_MAX; i++)
		assert_ok(edit("connect s0 s%d", i));
	assert_refused(edit("connect s0 s65"), "the limit is 64");
	for (int i = 0; i < WEIR_REGIONS_MAX; i++)
		assert_ok(edit("parallel p%d width 2 key flow s%d", i, i));
	assert_refused(edit("parallel p width 2 key flow s999"), "the limit is 256");
	for (int i = 0; i < WEIR_RULES_MAX; i++)
		assert_ok(edit("isolate s%d s%d", i / 64, 64 + i % 64));
	assert_refused(edit("colocate s0 s1"), "the limit is 4096");
}

static void after_and_reconnect_undo_each_other(void **state)
{
	char *before;

	start_with(PIPELINE);
	before = strdup(printed());
	assert_ok(edit("stage add s shed AFTER r control after"));
	assert_contains(printed(), "stage add s shed control after\nconnect in r s v out\n");
	assert_ok(edit("stage add s shed control x after in"));
	assert_contains(printed(), "connect in s_2 r s v out\n");
	assert_ok(edit("stage del s reconnect\nstage del s_2 reconnect"));
	assert_string_equal(printed(), before);
	free(before);
}

static void a_stage_joins_a_region_only_between_two_members(void **state)
{
	start_with(PIPELINE "parallel p width 2 key flow r v");
	assert_ok(edit("stage add a shed control x after in\nstage add c shed control x after v"));
	assert_string_equal(noted, "");
	assert_ok(edit("stage add b shed control x after r"));
	assert_string_equal(noted, "'b' joins the region 'p'\n");
	assert_contains(printed(), "parallel p width 2 key flow r v b\n");
}

#define TWO_WAYS                                                                                   \
	"stage add in rx port 0\nstage add b branch match udp\nstage add s shed control x\n"       \
	"stage add t shed control x\nstage add one tx port 1\nstage add two tx port 2\n"           \
	"connect in b s one\nconnect b t two\n"

static void outputs_keep_their_places(void **state)
{
	start_with(TWO_WAYS "stage del s reconnect");
	assert_contains(printed(), "connect b one\nconnect b t two\n");

	start_with(TWO_WAYS "disconnect b s\nstage add u shed control x after b\nconnect b s");
	assert_contains(printed(), "connect b s one\nconnect b u t two\n");

	/* Both inputs of t go on to its output. */
	start_with(TWO_WAYS "stage del one\nconnect s t\nstage del t reconnect");
	assert_contains(printed(), "connect b s two\nconnect b two\n");
}

static void after_and_reconnect_refuse_what_is_not_one_place(void **state)
{
	const char *const cases[][2] = {
		{ "stage add n shed control x after b", "branch 'b' has 2" },
		{ "stage add n shed control x after one", "tx 'one' has none" },
		{ "stage add n shed control x after inn", "did you mean 'in'?" },
		{ "stage add n shed control x afer in", "did you mean 'after'?" },
		{ "stage add n shed control x after", "'after' needs a value" },
		{ "stage add n shed control x after in after s", "'after' is given twice" },
		{ "stage add n shed after in", "needs 'control VAR'" },
		{ "stage add n rx port 3 after in", "takes no input" },
		{ "stage add n tx port 3 after in", "has no output" },
		{ "stage add n branch match tcp after in", "several outputs" },
		{ "set stage s after in", "unknown option 'after'" },
		{ "stage del b reconnect", "branch 'b' has 2" },
		{ "stage del one reconnect", "tx 'one' has none" },
		{ "stage del in reconnect", "no input to reconnect" },
		{ "stage del s reconnect", "'b' to 't', which it feeds already" },
	};
	char *before;

	start_with(TWO_WAYS "disconnect s one\nconnect s t");
	before = strdup(printed());
	for (size_t i = 0; i < WEIR_LENGTH(cases); i++) {
		assert_refused(edit("%s", cases[i][0]), cases[i][1]);
		assert_string_equal(printed(), before);
	}
	free(before);
}

static void every_loose_end_is_listed(void **state)
{
	int loose[WEIR_STAGES_MAX];

	start_with(PIPELINE);
	assert_int_equal(weir_config_loose_ends(config, loose), 0);
	assert_ok(edit("stage del r"));
	assert_int_equal(weir_config_loose_ends(config, loose), 2);
	assert_string_equal(config->stages[loose[0]].name, "in");
	assert_string_equal(config->stages[loose[1]].name, "v");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_left_out_get_their_defaults),
		cmocka_unit_test(set_stage_changes_only_what_it_names_and_off_undoes_it),
		cmocka_unit_test(a_refused_command_changes_nothing),
		cmocka_unit_test(a_repeated_name_gets_a_suffix_that_is_free),
		cmocka_unit_test(a_branch_keeps_its_second_output_when_the_first_goes),
		cmocka_unit_test(deleting_a_stage_leaves_the_others_as_they_were),
		cmocka_unit_test(rules_tags_and_regions_can_be_taken_back),
		cmocka_unit_test(senders_come_before_what_they_feed),
		cmocka_unit_test(outputs_that_can_stall_each_other_get_a_warning),
		cmocka_unit_test(a_valve_that_can_stop_replies_gets_a_warning),
		cmocka_unit_test(the_default_pipeline_pairs_ports_as_testpmd_does),
		cmocka_unit_test(shortcuts_set_the_default_pipelines_options),
		cmocka_unit_test(odd_names_and_expressions_print_as_they_load),
		cmocka_unit_test(after_and_reconnect_undo_each_other),
		cmocka_unit_test(a_stage_joins_a_region_only_between_two_members),
		cmocka_unit_test(outputs_keep_their_places),
		cmocka_unit_test(after_and_reconnect_refuse_what_is_not_one_place),
		cmocka_unit_test(every_loose_end_is_listed),
		cmocka_unit_test(limits_are_reached_and_then_refused),
	};

	return cmocka_run_group_tests(tests, NULL, finish);
}
