/* SPDX-License-Identifier: BSD-3-Clause */
/* Triage before a plain FIFO, over spans and at rates that a replay would take too long for. */
#include "core/triage/triage.h"
#include "tests/unit/frames.h"
#include "tests/unit/unit.h"

#include <math.h>

#define MINUTE_S 60

/* Its sources are numbered from `first`, and each sends a 100-byte frame at random. */
struct stream {
	double pps;
	uint32_t first, n_sources;
	uint64_t offered, refused;
};

static struct {
	struct weir_triage *triage;
	struct weir_gate *gate;
	struct weir_rng rng;
	uint64_t now_ns;
	double link_pps, step_s;
	uint32_t backlog;
	unsigned n_told;
} t;

static void on_flood(void *ctx, const struct weir_flood *flood)
{
	assert_int_equal(flood->active, t.n_told++ % 2 == 0);
}

/* With a rate that triage is not told of. */
static void start(double link_pps, double step_s)
{
	t = (typeof(t)){ weir_triage_create(1, on_flood, NULL), weir_alloc(NULL, sizeof(*t.gate)),
			 .now_ns = WEIR_NS_PER_S, .link_pps = link_pps, .step_s = step_s };
	weir_triage_set(t.triage, &(struct weir_triage_setting){ 1, 8192, .rate.packets = true });
	weir_triage_add_gate(t.triage, t.gate);
}

static int stop(void **state)
{
	weir_triage_remove_gate(t.triage, t.gate);
	weir_triage_destroy(t.triage);
	weir_free(NULL, t.gate);
	return 0;
}

static struct weir_view frame_from(uint32_t source)
{
	static struct frame frame;
	static struct weir_headers headers;
	static uint8_t form;
	const uint32_t address = source * 0x9e3779b1U;

	if (!frame.len)
		frame = frame_of(MACS "0800" IP4("11") UDP);
	memcpy(frame.data + WEIR_PLAIN4_ADDRS, &address, sizeof(address));
	form = 0;
	return (struct weir_view){
		frame.data, frame.len, 100, WEIR_LINK_ETHERNET, &form, &headers
	};
}

static struct weir_view view_of(const void *sources, unsigned i)
{
	return frame_from(((const uint32_t *)sources)[i]);
}

static struct weir_backlog backlog(void)
{
	return (struct weir_backlog){ t.backlog, 100ULL * t.backlog };
}

static unsigned count_refused(const uint32_t *sources, unsigned n)
{
	struct weir_columns columns;
	struct weir_sample sample;

	weir_columns_begin(&columns, n, false, false);
	for (unsigned i = 0; i < n; i++)
		weir_columns_add_other(&columns, i);
	weir_columns_read(&columns, weir_gate_traits(t.gate));
	for (unsigned i = 0; i < n; i++) {
		weir_sample_read(&sample, &t.gate->usual->secret, frame_from(sources[i]));
		weir_columns_put(&columns, i, &sample);
	}
	return __builtin_popcountll(
		weir_gate_judge(t.gate, &columns, weir_burst_mask(n), backlog(), t.now_ns).refused);
}

static void offer(struct stream *stream)
{
	for (unsigned left = (unsigned)(stream->pps * t.step_s), n; left; left -= n) {
		uint32_t sources[WEIR_BURST_MAX];
		unsigned refused;

		n = WEIR_MIN(left, WEIR_BURST_MAX);
		for (unsigned i = 0; i < n; i++)
			sources[i] = stream->first + weir_rng_below(&t.rng, stream->n_sources);
		if (weir_gate_count_offered(t.gate, n, 100ULL * n))
			weir_gate_sample(t.gate, view_of, sources, n);
		refused = t.gate->plan.engaged ? count_refused(sources, n) : 0;
		stream->offered += n;
		stream->refused += refused;
		t.backlog = WEIR_MIN(t.backlog + n - refused, 8192);
	}
}

static void run(double seconds, struct stream *honest, struct stream *flood)
{
	for (unsigned steps = (unsigned)(seconds / t.step_s); steps; steps--) {
		const uint32_t sent = WEIR_MIN(t.backlog, (uint32_t)(t.link_pps * t.step_s));

		t.now_ns += (uint64_t)(t.step_s * WEIR_NS_PER_S);
		t.backlog -= sent;
		weir_gate_count_sent(t.gate, sent, 100ULL * sent);
		weir_gate_report(t.gate, backlog(), t.backlog);
		weir_triage_plan(t.triage, t.now_ns);
		if (weir_gate_has_mail(t.gate))
			weir_gate_take_mail(t.gate, t.now_ns);
		offer(honest);
		if (flood)
			offer(flood);
	}
}

static double senior_share(const struct stream *stream)
{
	const struct weir_usual *usual = weir_triage_usual(t.triage);
	struct weir_sample sample;
	unsigned n = 0;

	for (uint32_t i = 0; i < stream->n_sources; i++) {
		weir_sample_read(&sample, &usual->secret, frame_from(stream->first + i));
		n += weir_seniors_has(&usual->seniors, sample.source);
	}
	return (double)n / stream->n_sources;
}

static double usual_pps(void)
{
	return weir_triage_usual(t.triage)->traffic.pkts / weir_triage_usual(t.triage)->seconds;
}

static void what_is_usual_ages_in_calm_times(void **state)
{
	struct stream morning = { 100, 1, 50 }, noon = { 30, 1000, 50 };

	start(200, 0.1);
	run(5 * MINUTE_S, &morning, NULL);
	assert_true(senior_share(&morning) == 1 && senior_share(&noon) == 0);
	assert_true(fabs(usual_pps() - 100) < 1);
	run(9 * MINUTE_S, &noon, NULL);
	assert_true(senior_share(&morning) == 1 && senior_share(&noon) == 1);
	run(21 * MINUTE_S, &noon, NULL);
	assert_true(senior_share(&morning) == 0 && senior_share(&noon) == 1);
	assert_true(usual_pps() > 30 && usual_pps() < 33);
}

static void an_hour_of_overload_teaches_nothing_and_forgets_nothing(void **state)
{
	struct stream day = { 50, 1, 50 }, evening = { 300, 1000, 5000 }, none = { 0 };
	struct weir_flood floods[WEIR_FLOODS_KEPT];

	start(100, 0.2);
	run(MINUTE_S, &day, NULL);
	run(60 * MINUTE_S, &none, &evening);
	assert_true(senior_share(&day) == 1 && senior_share(&evening) < 0.001);
	assert_true(fabs(usual_pps() - 50) < 1);
	run(MINUTE_S, &day, NULL);
	assert_int_equal(weir_triage_floods(t.triage, floods), 1);
	assert_int_equal(t.n_told, 2);
	assert_true(fabs(weir_flood_times_link(floods) - 3) < 0.1);
}

/* Only one packet in 122 is sampled, so that a flow of 500 pps is seen four times a second. */
static void at_a_million_packets_a_second_samples_are_enough(void **state)
{
	struct stream honest = { 1e6, 1, 2000 }, flood = { 6e6, 10000, 1U << 30 };

	start(2e6, 0.0002);
	run(4, &honest, NULL);
	assert_true(senior_share(&honest) > 0.99);
	honest.offered = 0;
	run(0.2, &honest, &flood);
	assert_true(flood.refused > 0.75 * flood.offered);
	assert_true(honest.refused < 0.01 * honest.offered);
}

static void endless_new_sources_do_not_make_everyone_a_senior(void **state)
{
	struct stream passing = { 8000, 1, 1U << 30 }, regulars = { 200, 1U << 31, 50 };

	start(20000, 0.05);
	run(2 * MINUTE_S, &regulars, &passing);
	assert_true(senior_share(&regulars) == 1);
	assert_true(senior_share(&(struct stream){ .first = 3U << 30, .n_sources = 20000 }) < 0.02);
}

static void the_saved_form_is_refused_if_its_figures_make_no_sense(void **state)
{
	static uint8_t saved[WEIR_USUAL_BYTES], again[WEIR_USUAL_BYTES];
	static struct weir_usual restored;
	struct weir_err err;

	start(200, 0.1);
	run(10, &(struct stream){ 100, 1, 50 }, NULL);
	weir_usual_encode(weir_triage_usual(t.triage), saved);
	assert_int_equal(weir_usual_decode(&restored, saved, &err), 0);
	weir_usual_encode(&restored, again);
	assert_memory_equal(saved, again, sizeof(saved));
	/* Each of the four real figures, and the number of samples. */
	for (unsigned offset = 32; offset <= 64; offset += 8) {
		memcpy(again, saved, sizeof(saved));
		memset(again + offset, 0xff, 8);
		assert_int_not_equal(weir_usual_decode(&restored, again, &err), 0);
	}
}

static void assert_same_leaves(const struct weir_columns *columns,
			       const struct weir_sample *samples, struct weir_rng *rng)
{
	struct weir_tree tree = { .n_nodes = WEIR_TREE_NODES };
	uint16_t leaves[WEIR_BURST_MAX];

	for (unsigned n = 1, i; n < WEIR_TREE_NODES; n += 2) {
		const unsigned trait = weir_rng_below(rng, WEIR_TRAIT_SENIOR);
		const uint16_t value = samples[weir_rng_below(rng, columns->n)].traits[trait];

		do
			i = weir_rng_below(rng, n);
		while (tree.nodes[i].child);
		tree.nodes[i] = (struct weir_tree_node){ n % 4 == 1 ? value : 0,
							 n % 4 == 1 ? 0 : value, trait, n };
		tree.nodes[n].chance = (float)n;
		tree.nodes[n + 1].chance = (float)n + 1;
	}
	weir_tree_sort(&tree, columns, leaves);
	for (unsigned i = 0; i < columns->n; i++)
		assert_true(weir_leaf_chance(&tree.nodes[leaves[i]],
					     samples[i].traits[WEIR_TRAIT_LENGTH]) ==
			    weir_tree_chance(&tree, &samples[i]));
}

static void columns_agree_with_the_parser(void **state)
{
	static struct frame frames[WEIR_BURST_MAX];
	const struct weir_sample_secret secret = { { 1, 2, 3, 0x9e3779b97f4a7c15 } };
	struct weir_rng rng = { 1 };

	for (unsigned round = 0; round < 300; round++) {
		const unsigned n = 1 + weir_rng_below(&rng, WEIR_BURST_MAX);
		struct weir_sample samples[WEIR_BURST_MAX];
		struct weir_columns columns;

		weir_columns_begin(&columns, n, true, true);
		for (unsigned i = 0; i < n;) {
			frame_random(&frames[i], &rng);

			const struct weir_view view =
				WEIR_VIEW(WEIR_LINK_ETHERNET, frames[i].data, frames[i].len);
			const unsigned form = weir_view_form(view);

			weir_sample_read(&samples[i], &secret, view);
			if (form & (WEIR_FORM_PLAIN4 | WEIR_FORM_PLAIN6))
				weir_columns_add_plain(&columns, i++, &secret, view,
						       form & WEIR_FORM_PLAIN6);
		}
		weir_columns_read(&columns, (1U << WEIR_TREE_TRAITS) - 1);
		for (unsigned i = 0; i < n; i++) {
			assert_int_equal(columns.sources[i], samples[i].source);
			for (unsigned trait = 0; trait < WEIR_TREE_TRAITS; trait++)
				assert_int_equal(columns.traits[trait][i],
						 samples[i].traits[trait]);
		}
		assert_same_leaves(&columns, samples, &rng);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(what_is_usual_ages_in_calm_times, stop),
		cmocka_unit_test_teardown(an_hour_of_overload_teaches_nothing_and_forgets_nothing,
					  stop),
		cmocka_unit_test_teardown(at_a_million_packets_a_second_samples_are_enough, stop),
		cmocka_unit_test_teardown(endless_new_sources_do_not_make_everyone_a_senior, stop),
		cmocka_unit_test_teardown(the_saved_form_is_refused_if_its_figures_make_no_sense,
					  stop),
		cmocka_unit_test(columns_agree_with_the_parser),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
