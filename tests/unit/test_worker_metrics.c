/* SPDX-License-Identifier: BSD-3-Clause */
/* The head of tests/vectors/worker_metrics.tsv describes the fields, which count from 1. */
#include "core/balance/worker_metrics.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOW_NS (10 * WEIR_WORKER_STALE_NS)

struct line {
	char text[1024];
	const char *field[32];
};

static bool read_line(FILE *file, struct line *line)
{
	char *rest = line->text;

	do {
		if (!fgets(line->text, sizeof(line->text), file))
			return false;
	} while (line->text[0] == '#');
	for (unsigned i = 1; i < WEIR_LENGTH(line->field); i++)
		line->field[i] = rest ? strsep(&rest, "\t\n") : "";
	return true;
}

static bool is(const struct line *line, unsigned field, const char *text)
{
	return !strcmp(line->field[field], text);
}

static double number(const struct line *line, unsigned field)
{
	char *end;
	const double value = strtod(line->field[field], &end);

	assert_true(end != line->field[field] && !*end);
	return value;
}

static void expect(const struct line *line, unsigned field, double actual)
{
	double wanted;

	if (is(line, field, "X"))
		return;
	wanted = number(line, field);
	if (isnan(wanted) ? !isnan(actual) : wanted != actual || signbit(wanted) != signbit(actual))
		fail_msg("%s %s %s, field %u: %.17g, not %.17g", line->field[1], line->field[2],
			 line->field[3], field, actual, wanted);
}

static void load_metric(struct weir_metric *metric, const struct line *m, double alpha)
{
	snprintf(metric->name, sizeof(metric->name), "%s", m->field[2]);
	if (is(m, 3, "E")) {
		metric->limit_state = WEIR_LIMIT_EMPTY;
	} else if (!is(m, 3, "-")) {
		metric->limit_state = WEIR_LIMIT_SET;
		metric->limit = number(m, 3);
	}
	metric->mean = is(m, 4, "-") ? NAN : number(m, 4);
	metric->sampled = number(m, 5) >= 0;
	for (int i = 0; i < number(m, 5); i++)
		weir_metric_append(metric, number(m, 12 + i), alpha);
}

static void check_case(const struct weir_worker *worker, const struct line *w, const struct line *m)
{
	const struct weir_peer_load real = { number(w, 9), number(w, 11) };
	const struct weir_peer_load whole = { number(w, 9), number(w, 12) };
	struct weir_worker rated = *worker, leased = *worker, both;

	weir_worker_add_rate(&rated, &real, number(w, 10));
	weir_worker_add_lease(&leased, &whole);
	both = rated;
	weir_worker_add_lease(&both, &whole);

	expect(w, 13, weir_worker_uses_default(worker));
	expect(w, 14, weir_worker_valid(worker));
	expect(w, 15, weir_worker_failing(worker));
	expect(w, 16, weir_worker_older_than(worker, NOW_NS, 60 * WEIR_NS_PER_S));
	expect(w, 17, weir_worker_older_than(worker, NOW_NS, WEIR_WORKER_STALE_NS));
	expect(w, 18, weir_worker_headroom(worker));
	expect(w, 19, weir_worker_above_any(worker));
	expect(w, 20, weir_worker_would_exceed(worker, &real, number(w, 10)));
	expect(w, 21, weir_worker_headroom(&both));
	for (unsigned i = 0; i < worker->n_metrics; i++) {
		expect(&m[i], 6, weir_worker_metric(worker, m[i].field[2]) != NULL);
		expect(&m[i], 7, worker->metrics[i].value);
		expect(&m[i], 8, weir_metric_above_limit(&worker->metrics[i]));
		expect(&m[i], 9, rated.metrics[i].value);
		expect(&m[i], 10, leased.metrics[i].value);
		expect(&m[i], 11, both.metrics[i].value);
	}
}

static void the_model_matches_the_reference_bit_for_bit(void **state)
{
	static struct line w, m[WEIR_WORKER_METRICS_MAX];
	const char *folder = getenv("WEIR_VECTORS");
	unsigned n_cases = 0;
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/worker_metrics.tsv", folder ? folder : "tests/vectors");
	file = fopen(path, "r");
	assert_non_null(file);
	for (; read_line(file, &w); n_cases++) {
		struct weir_worker worker = {
			.updated = !is(&w, 6, "-"),
			.lacks_samples = is(&w, 7, "0"),
			.lacks_limits = is(&w, 8, "0"),
			.n_metrics = number(&w, 4),
		};

		assert_in_range(worker.n_metrics, 0, WEIR_WORKER_METRICS_MAX);
		if (worker.updated)
			worker.update_ns =
				NOW_NS - (int64_t)((number(&w, 6) + 0.5) * WEIR_NS_PER_S);
		for (unsigned i = 0; i < worker.n_metrics; i++) {
			assert_true(read_line(file, &m[i]));
			load_metric(&worker.metrics[i], &m[i], number(&w, 5));
		}
		check_case(&worker, &w, m);
	}
	fclose(file);
	assert_true(n_cases > 0);
}

static void a_sample_is_the_rounded_mean_of_the_good_readings(void **state)
{
	struct weir_sampler sampler = { 0 };

	weir_sampler_read(&sampler, 1);
	for (unsigned i = 0; i < 31; i++)
		weir_sampler_read(&sampler, 0);
	weir_sampler_read(&sampler, -1);
	weir_sampler_read(&sampler, 10001);
	assert_true(weir_sampler_take(&sampler) == 0.000313); /* 0.0003125 */

	assert_false(sampler.heard);
	weir_sampler_read(&sampler, -1);
	assert_true(sampler.heard);
	assert_true(weir_sampler_take(&sampler) == WEIR_SAMPLE_FAILED);
}

static void only_the_newest_readings_and_samples_are_kept(void **state)
{
	struct weir_sampler sampler = { 0 };
	struct weir_metric metric = { 0 };

	for (unsigned i = 0; i < 400; i++)
		weir_sampler_read(&sampler, i < 100 ? 0 : 10000);
	assert_true(weir_sampler_take(&sampler) == 100);

	for (unsigned i = 0; i < 12; i++)
		weir_metric_append(&metric, i < 2 ? 100 : 8, 0.5);
	assert_int_equal(metric.n_samples, 10);
	assert_true(metric.value == 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_model_matches_the_reference_bit_for_bit),
		cmocka_unit_test(a_sample_is_the_rounded_mean_of_the_good_readings),
		cmocka_unit_test(only_the_newest_readings_and_samples_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
