/* SPDX-License-Identifier: BSD-3-Clause */
/* Times the placement of 256 stages on 64 lcores. Fails if any problem takes 100 ms. */
#include "core/base/rng.h"
#include "tests/unit/placement_fixture.h"

#include <time.h>

#define STAGES 256
#define LCORES 64
#define SEEDS 20
#define GOAL_MS 100

/* Rules are drawn to agree with this hidden placement, so that each problem has an answer. */
static unsigned hidden_lcore(unsigned stage)
{
	return stage % LCORES;
}

static void draw_problem(struct weir_rng *rng, unsigned n_isolate, unsigned width)
{
	static const char *const tags[] = { "a", "b", "c" };

	begin(STAGES, LCORES);
	for (unsigned i = 0; i < LCORES; i++) {
		fx.lcores[i].numa_node = i % 2;
		tag_lcore(i + 1, tags[i % WEIR_LENGTH(tags)]);
	}
	for (unsigned first = 0; first < STAGES; first += 4) {
		chain(first, first + 3);
		pair(TOGETHER, first + 1, first + 2);
		fx.stages[first].numa_node = weir_rng_below(rng, 2);
		if (width > 1)
			replicate(fx.names[first], width, first, first + 3);
	}
	for (unsigned i = 0; i < STAGES && n_isolate; i++) {
		if (!weir_rng_below(rng, 3))
			tag_stage(i, tags[hidden_lcore(i) % WEIR_LENGTH(tags)]);
		if (!weir_rng_below(rng, 8))
			pair(COLOCATE, i, (i + LCORES) % STAGES);
	}
	while (fx.problem.isolate.n < n_isolate) {
		const unsigned a = weir_rng_below(rng, STAGES), b = weir_rng_below(rng, STAGES);

		if (hidden_lcore(a) != hidden_lcore(b))
			pair(ISOLATE, a, b);
	}
}

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(void)
{
	static const struct {
		unsigned n_isolate, width;
	} cases[] = { { 0, 1 }, { 256, 1 }, { 4096, 1 }, { 0, 64 }, { 256, 8 } };
	bool met = true;

	printf("%d stages on %d lcores, %d problems a row\n", STAGES, LCORES, SEEDS);
	printf("isolate rules  width  mean ms  worst ms\n");
	for (unsigned i = 0; i < WEIR_LENGTH(cases); i++) {
		double sum_ms = 0, worst_ms = 0;

		for (unsigned seed = 0; seed < SEEDS; seed++) {
			struct weir_rng rng = { seed };
			double ms;

			draw_problem(&rng, cases[i].n_isolate, cases[i].width);
			ms = cpu_ms();
			if (solve()) {
				fprintf(stderr, "%s\n", fx.err.text);
				return 1;
			}
			ms = cpu_ms() - ms;
			sum_ms += ms;
			worst_ms = WEIR_MAX(worst_ms, ms);
		}
		printf("%13u  %5u  %7.2f  %8.2f\n", cases[i].n_isolate, cases[i].width,
		       sum_ms / SEEDS, worst_ms);
		met &= worst_ms < GOAL_MS;
	}
	return !met;
}
