/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/rng.h"
#include "tests/unit/placement_fixture.h"
#include "tests/unit/unit.h"

#include <errno.h>

/* The layout has a word for each stage, and in it a digit for each channel's lcore. */
static void assert_layout(const char *expected)
{
	char layout[256], *at = layout;

	assert_int_equal(solve(), 0);
	for (unsigned i = 0; i < fx.problem.n_stages; i++) {
		for (unsigned channel = 0; channel < fx.places[i].n_channels; channel++)
			*at++ = '0' + fx.places[i].lcore[channel];
		*at++ = ' ';
	}
	at[-1] = '\0';
	assert_string_equal(layout, expected);
}

static void assert_refused(const char *message)
{
	assert_int_equal(solve(), -EINVAL);
	assert_string_equal(fx.err.text, message);
}

static void pipelines_stay_whole_and_spread_out(void **state)
{
	begin(8, 3);
	chain(0, 2);
	chain(3, 5);
	assert_layout("1 1 1 2 2 2 3 3");
	assert_string_equal(fx.places[0].rule, "least loaded lcore");
	assert_string_equal(fx.places[2].rule, "follows s0");
}

static void a_heavy_stage_gets_an_lcore_to_itself(void **state)
{
	begin(4, 2);
	fx.stages[3].weight = 5;
	assert_layout("2 2 2 1");
}

static void a_pipeline_runs_near_its_port_unless_that_stacks_it(void **state)
{
	begin(3, 2);
	fx.lcores[1].numa_node = 1;
	chain(0, 1);
	fx.stages[1].numa_node = 1;
	assert_layout("2 2 1");
	assert_string_equal(fx.places[1].rule, "near its port, on numa1");
	fx.stages[2].numa_node = 1;
	assert_layout("2 2 1");
}

static void a_stage_leaves_free_the_lcore_that_another_prefers(void **state)
{
	begin(2, 2);
	fx.lcores[1].numa_node = 1;
	fx.stages[1].numa_node = 0;
	assert_layout("2 1");
}

static void a_group_needs_the_tags_of_all_its_members(void **state)
{
	begin(3, 3);
	tag_lcore(1, "a");
	tag_lcore(2, "b");
	tag_lcore(3, "a");
	fx.lcores[1].numa_node = fx.lcores[2].numa_node = 1;
	tag_stage(0, "a");
	tag_stage(1, "");
	tag_stage(2, "numa1");
	pair(COLOCATE, 0, 1);
	pair(COLOCATE, 2, 1);
	assert_layout("3 3 3");
	assert_string_equal(fx.places[0].rule, "colocate s0 s1; tag a");

	tag_stage(2, "b");
	fx.stages[1].n_tags = 0;
	assert_refused(
		"no worker lcore has all the tags needed by s0, s1, s2 (tag s0 a; tag s2 numa1 b; colocate s0 s1; colocate s2 s1)");
	fx.stage_tags[0][0] = "A";
	assert_refused("stage s0 needs tag A, which no worker lcore has");
}

static void isolation_cuts_a_pipeline_once_and_spares_the_valve(void **state)
{
	begin(5, 4);
	chain(0, 4);
	pair(TOGETHER, 2, 3);
	pair(ISOLATE, 0, 3);
	assert_layout("2 2 1 1 1");
	assert_string_equal(fx.places[3].rule, "isolate s0 s3");
	pair(ISOLATE, 2, 3);
	assert_layout("1 1 1 2 2");
}

static void channels_take_an_lcore_each_before_their_neighbours_do(void **state)
{
	static const char *const layouts[] = { "2 121 121 2", "1 123 123 2", "4 123 123 4",
					       "4 123 123 5" };

	for (unsigned i = 0; i < WEIR_LENGTH(layouts); i++) {
		begin(4, 2 + i);
		chain(0, 3);
		replicate("r", 3, 1, 2);
		fx.stages[1].weight = 10;
		assert_layout(layouts[i]);
	}
	assert_string_equal(fx.places[1].rule, "parallel r");
}

static void the_two_directions_of_a_region_share_each_channel(void **state)
{
	begin(4, 4);
	chain(0, 1);
	chain(2, 3);
	replicate("r", 2, 0, 3);
	assert_layout("12 12 12 12");
}

static void isolated_replicas_divide_the_lcores_evenly(void **state)
{
	begin(2, 4);
	replicate("r", 4, 0, 1);
	pair(ISOLATE, 0, 1);
	assert_layout("1313 2424");
}

static void a_member_outside_the_region_pulls_in_every_replica(void **state)
{
	begin(4, 3);
	replicate("r", 2, 0, 1);
	replicate("q", 2, 2, 2);
	pair(COLOCATE, 0, 1);
	assert_layout("13 13 21 2");
	assert_string_equal(fx.note.text, "");

	pair(COLOCATE, 1, 2);
	assert_layout("11 11 11 2");
	assert_non_null(strstr(fx.note.text, "all 2 channels of s0 will share one lcore"));
}

static void a_contradiction_names_its_rules(void **state)
{
	begin(3, 2);
	pair(COLOCATE, 0, 1);
	pair(TIE, 1, 2);
	assert_layout("1 1 1");
	assert_string_equal(fx.places[2].rule, "with s1: they share a queue");
	pair(ISOLATE, 0, 2);
	assert_refused(
		"isolate s0 s2 cannot be met: they must share an lcore (colocate s0 s1; s1 and s2: they share a queue)");

	begin(1, 2);
	pair(ISOLATE, 0, 0);
	assert_refused("cannot isolate stage s0 from itself");
}

static void a_shortage_of_lcores_names_only_the_stages_at_fault(void **state)
{
	begin(4, 2);
	tag_lcore(2, "fast");
	tag_stage(1, "fast");
	tag_stage(2, "fast");
	pair(ISOLATE, 0, 3);
	pair(ISOLATE, 1, 2);
	assert_refused(
		"cannot keep s1, s2 apart on the 1 worker lcore open to them (isolate s1 s2; tag s1 fast; tag s2 fast)");
}

static void limits_are_refused(void **state)
{
	begin(0, 0);
	assert_int_equal(solve(), 0);
	begin(1, 0);
	assert_refused("there is no worker lcore to run stage s0 on");
	begin(1, 1);
	replicate("r", WEIR_PLACE_WIDTH_MAX + 1, 0, 0);
	assert_int_equal(solve(), -E2BIG);
	begin(1, 1);
	fx.problem.n_lcores = WEIR_PLACE_LCORES_MAX + 1;
	assert_int_equal(solve(), -E2BIG);
	begin(1, 1);
	fx.problem.n_stages = WEIR_PLACE_STAGES_MAX + 1;
	assert_int_equal(solve(), -E2BIG);
}

static void the_largest_problem_loads_every_lcore_equally(void **state)
{
	unsigned load[WEIR_PLACE_LCORES_MAX + 1] = { 0 };

	begin(WEIR_PLACE_STAGES_MAX, WEIR_PLACE_LCORES_MAX);
	assert_int_equal(solve(), 0);
	for (unsigned i = 0; i < WEIR_PLACE_STAGES_MAX; i++)
		load[fx.places[i].lcore[0]]++;
	for (unsigned id = 1; id <= WEIR_PLACE_LCORES_MAX; id++)
		assert_int_equal(load[id], WEIR_PLACE_STAGES_MAX / WEIR_PLACE_LCORES_MAX);
}

/* No two lcores are alike here, so plain backtracking would try 64! orders. */
static void one_stage_too_many_is_seen_without_a_search(void **state)
{
	begin(65 + 64, 64);
	for (unsigned a = 0; a < 65; a++)
		for (unsigned b = 0; b < a; b++)
			pair(ISOLATE, b, a);
	for (unsigned i = 0; i < 64; i++) {
		tag_lcore(i + 1, fx.names[i]);
		tag_stage(65 + i, fx.names[i]);
		pair(ISOLATE, i, 65 + i);
	}
	assert_int_equal(solve(), -EINVAL);
	assert_non_null(strstr(fx.err.text, "isolate"));
}

/* Mycielski's graphs need one more colour at each step, yet have no triangle. */
static void isolate_as_mycielski(unsigned colours, unsigned n_lcores)
{
	begin(3 * (1U << (colours - 2)) - 1, n_lcores);
	pair(ISOLATE, 0, 1);
	for (unsigned n = 2; n < fx.problem.n_stages; n = 2 * n + 1) {
		for (unsigned i = 0, n_rules = fx.problem.isolate.n; i < n_rules; i++) {
			pair(ISOLATE, fx.pairs[ISOLATE][i].a, n + fx.pairs[ISOLATE][i].b);
			pair(ISOLATE, n + fx.pairs[ISOLATE][i].a, fx.pairs[ISOLATE][i].b);
		}
		for (unsigned i = 0; i < n; i++)
			pair(ISOLATE, n + i, 2 * n);
	}
}

static void a_search_ends_with_a_proof_or_gives_up(void **state)
{
	isolate_as_mycielski(5, 4);
	assert_int_equal(solve(), -EINVAL);
	isolate_as_mycielski(8, 8);
	assert_int_equal(solve(), 0);
	isolate_as_mycielski(8, 7);
	assert_int_equal(solve(), -E2BIG);
	assert_non_null(strstr(fx.err.text, "gave up on the isolate rules among s"));
}

static void a_hidden_placement_is_found(void **state)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		struct weir_rng rng = { seed };

		begin(90, 3);
		while (fx.problem.isolate.n < 210) {
			const unsigned a = weir_rng_below(&rng, 90), b = weir_rng_below(&rng, 90);

			if (a % 3 != b % 3)
				pair(ISOLATE, a, b);
		}
		chain(0, 89);
		assert_int_equal(solve(), 0);
		for (unsigned i = 0; i < fx.problem.isolate.n; i++)
			assert_int_not_equal(fx.places[fx.pairs[ISOLATE][i].a].lcore[0],
					     fx.places[fx.pairs[ISOLATE][i].b].lcore[0]);
	}
}

/* The reference: the rules as the manual words them, checked replica by replica. */
#define SMALL_STAGES 7

static bool joined[SMALL_STAGES][SMALL_STAGES];

static void close_colocation(void)
{
	const unsigned n = fx.problem.n_stages;

	memset(joined, 0, sizeof(joined));
	for (unsigned i = 0; i < fx.problem.colocate.n; i++) {
		const struct weir_place_pair *rule = &fx.pairs[COLOCATE][i];

		joined[rule->a][rule->b] = joined[rule->b][rule->a] = true;
	}
	for (unsigned via = 0; via < n; via++)
		for (unsigned a = 0; a < n; a++)
			for (unsigned b = 0; b < n; b++)
				joined[a][b] |= joined[a][via] && joined[via][b];
}

static bool must_share(unsigned a, unsigned channel_a, unsigned b, unsigned channel_b)
{
	bool one_region = true;

	for (unsigned i = 0; i < fx.problem.n_stages; i++)
		if (joined[a][i] &&
		    (!fx.stages[i].region || fx.stages[i].region != fx.stages[a].region))
			one_region = false;
	return joined[a][b] && (!one_region || channel_a == channel_b);
}

static bool must_differ(unsigned a, unsigned b)
{
	for (unsigned i = 0; i < fx.problem.isolate.n; i++) {
		const struct weir_place_pair *rule = &fx.pairs[ISOLATE][i];

		if ((rule->a == a && rule->b == b) || (rule->a == b && rule->b == a))
			return true;
	}
	return false;
}

static unsigned channels_of(unsigned stage)
{
	return fx.stages[stage].replicated ? fx.stages[stage].width : 1;
}

/* Whether one replica agrees with its tags, and with itself and the replicas before it. */
static bool replica_fits(const struct weir_place *places, unsigned stage, unsigned channel)
{
	const unsigned id = places[stage].lcore[channel];

	for (unsigned t = 0; t < fx.stages[stage].n_tags; t++) {
		bool has = false;

		for (unsigned i = 0; i < fx.lcores[id - 1].n_tags; i++)
			has |= fx.lcore_tags[id - 1][i] == fx.stage_tags[stage][t];
		if (!has)
			return false;
	}
	for (unsigned other = 0; other <= stage; other++)
		for (unsigned c = 0; c < (other == stage ? channel + 1 : channels_of(other)); c++)
			if (places[other].lcore[c] == id ? must_differ(stage, other)
							 : must_share(stage, channel, other, c))
				return false;
	return true;
}

static bool brute_force(struct weir_place *places, unsigned stage, unsigned channel)
{
	if (stage == fx.problem.n_stages)
		return true;
	if (channel == channels_of(stage))
		return brute_force(places, stage + 1, 0);
	for (unsigned id = 1; id <= fx.problem.n_lcores; id++) {
		places[stage].lcore[channel] = id;
		if (replica_fits(places, stage, channel) && brute_force(places, stage, channel + 1))
			return true;
	}
	return false;
}

static void draw_small_problem(struct weir_rng *rng)
{
	static const char *const tags[] = { "a", "b", "c" }, *const regions[] = { "r", "q" };
	const unsigned n = 2 + weir_rng_below(rng, SMALL_STAGES - 1);
	const unsigned counts[PAIR_KINDS] = { n, 3, 2 * n, 1, 3 };

	begin(n, 1 + weir_rng_below(rng, 4));
	for (unsigned t = 0; t < WEIR_LENGTH(tags); t++) {
		for (unsigned id = 1; id <= fx.problem.n_lcores; id++)
			if (weir_rng_below(rng, 3))
				tag_lcore(id, tags[t]);
		for (unsigned i = 0; i < n; i++)
			if (!weir_rng_below(rng, 6))
				tag_stage(i, tags[t]);
	}
	for (unsigned i = 0; i < n; i++)
		if (!weir_rng_below(rng, 3))
			replicate(regions[!weir_rng_below(rng, 4)], 2, i, i);
	for (unsigned kind = 0; kind < PAIR_KINDS; kind++) {
		for (unsigned left = weir_rng_below(rng, counts[kind]); left; left--) {
			const unsigned a = weir_rng_below(rng, n);

			pair(kind, a, (a + 1 + weir_rng_below(rng, n - 1)) % n);
		}
	}
}

static void the_solver_agrees_with_brute_force(void **state)
{
	struct weir_place scratch[SMALL_STAGES] = { 0 };
	unsigned solvable = 0;

	for (unsigned seed = 0; seed < 10000; seed++) {
		struct weir_rng rng = { seed };

		draw_small_problem(&rng);
		close_colocation();
		assert_int_equal(solve(), brute_force(scratch, 0, 0) ? 0 : -EINVAL);
		if (solve())
			continue;
		solvable++;
		memcpy(scratch, fx.places, sizeof(scratch));
		assert_int_equal(solve(), 0);
		assert_memory_equal(scratch, fx.places, sizeof(scratch));
		for (unsigned i = 0; i < fx.problem.n_stages; i++) {
			assert_int_equal(fx.places[i].n_channels, channels_of(i));
			for (unsigned channel = 0; channel < channels_of(i); channel++)
				assert_true(replica_fits(fx.places, i, channel));
		}
	}
	assert_in_range(solvable, 3000, 7000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pipelines_stay_whole_and_spread_out),
		cmocka_unit_test(a_heavy_stage_gets_an_lcore_to_itself),
		cmocka_unit_test(a_pipeline_runs_near_its_port_unless_that_stacks_it),
		cmocka_unit_test(a_stage_leaves_free_the_lcore_that_another_prefers),
		cmocka_unit_test(a_group_needs_the_tags_of_all_its_members),
		cmocka_unit_test(isolation_cuts_a_pipeline_once_and_spares_the_valve),
		cmocka_unit_test(channels_take_an_lcore_each_before_their_neighbours_do),
		cmocka_unit_test(the_two_directions_of_a_region_share_each_channel),
		cmocka_unit_test(isolated_replicas_divide_the_lcores_evenly),
		cmocka_unit_test(a_member_outside_the_region_pulls_in_every_replica),
		cmocka_unit_test(a_contradiction_names_its_rules),
		cmocka_unit_test(a_shortage_of_lcores_names_only_the_stages_at_fault),
		cmocka_unit_test(limits_are_refused),
		cmocka_unit_test(the_largest_problem_loads_every_lcore_equally),
		cmocka_unit_test(one_stage_too_many_is_seen_without_a_search),
		cmocka_unit_test(a_search_ends_with_a_proof_or_gives_up),
		cmocka_unit_test(a_hidden_placement_is_found),
		cmocka_unit_test(the_solver_agrees_with_brute_force),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
