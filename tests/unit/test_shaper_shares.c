/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded trees of classes, against a model in which traffic is a fluid. */
#include "core/base/rng.h"
#include "core/shaper/shaper.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define IDS 40
#define LINK_BPS 100e6
#define START_NS (1000 * WEIR_NS_PER_S)
#define WARM_UP_S 2
#define MEASURED_S 6
#define FRAME_MAX 1500

static struct model {
	struct weir_class_plan plan;
	unsigned depth, n_flows, frame_bytes;
	bool marks_all;
	double offered_bps; /* of its own */
	double demand_bps, share_bps, own_share_bps;
	double next_ns, sent_bits;
	unsigned n_lost;
} classes[IDS];

static struct weir_rng rng;

static double between(double low, double high)
{
	return low * pow(high / low, weir_rng_unit(&rng));
}

static void grow_tree(void)
{
	memset(classes, 0, sizeof(classes));
	for (unsigned id = WEIR_CLASS_FIRST; id < IDS; id++) {
		struct model *class = &classes[id];
		unsigned parent = weir_rng_below(&rng, 2) ? id - 1 : weir_rng_below(&rng, id);

		if (parent < WEIR_CLASS_FIRST || classes[parent].depth == WEIR_CLASS_DEPTH_MAX)
			parent = WEIR_CLASS_ROOT;
		class->depth = classes[parent].depth + 1;
		class->plan = (struct weir_class_plan){
			parent, weir_rng_below(&rng, 2) ? 1 : (uint32_t)between(1, 20)
		};
		if (weir_rng_below(&rng, 2))
			class->plan.rate.per_s = between(1e6, 60e6);
		if (!weir_rng_below(&rng, 3))
			class->plan.min.per_s = between(0.5e6, 40e6);
		class->n_flows = weir_rng_below(&rng, 2) ? 1 : 50;
		class->frame_bytes = between(200, FRAME_MAX);
		class->marks_all = !weir_rng_below(&rng, 4);
		class->offered_bps = between(0.2e6, 40e6);
		class->next_ns = (double)START_NS + between(1, 1e7);
		if (weir_rng_below(&rng, 4))
			classes[parent].offered_bps = 0;
	}
}

/* Pours `amount` into n vessels in proportion to their widths, each up to its room. */
static double pour(double amount, const double *widths, const double *rooms, double *filled,
		   unsigned n)
{
	double low = 0, high = 1e12, total = 0;

	for (unsigned step = 0; step < 100; step++) {
		const double level = (low + high) / 2;

		total = 0;
		for (unsigned i = 0; i < n; i++)
			total += fmin(level * widths[i], rooms[i]);
		*(total > amount ? &high : &low) = level;
	}
	for (unsigned i = 0; i < n; i++)
		filled[i] += fmin(low * widths[i], rooms[i]);
	return fmax(amount - total, 0);
}

/* A parent's own traffic stands in its own place among its children. */
static void share_out(unsigned parent)
{
	double mins[IDS] = { 0 }, weights[IDS] = { 0 }, demands[IDS] = { 0 }, rooms[IDS],
	       shares[IDS] = { 0 }, left;

	weights[parent] = 1;
	demands[parent] = classes[parent].offered_bps;
	for (unsigned id = parent + 1; id < IDS; id++) {
		if (classes[id].plan.parent != parent)
			continue;
		mins[id] = (double)classes[id].plan.min.per_s;
		weights[id] = classes[id].plan.weight;
		demands[id] = classes[id].demand_bps;
	}
	for (unsigned id = 0; id < IDS; id++)
		rooms[id] = fmin(mins[id], demands[id]);
	left = pour(classes[parent].share_bps, mins, rooms, shares, IDS);
	for (unsigned id = 0; id < IDS; id++)
		rooms[id] = demands[id] - shares[id];
	pour(left, weights, rooms, shares, IDS);
	classes[parent].own_share_bps = shares[parent];
	for (unsigned id = parent + 1; id < IDS; id++)
		classes[id].share_bps += shares[id];
}

static void solve_model(void)
{
	for (unsigned id = IDS - 1; id >= WEIR_CLASS_FIRST; id--) {
		struct model *class = &classes[id];

		class->demand_bps =
			fmin(class->demand_bps + class->offered_bps,
			     class->plan.rate.per_s ? (double)class->plan.rate.per_s : INFINITY);
		classes[class->plan.parent].demand_bps += class->demand_bps;
	}
	classes[WEIR_CLASS_ROOT].share_bps = LINK_BPS;
	for (unsigned id = WEIR_CLASS_ROOT; id < IDS; id++)
		share_out(id);
}

/* A packet is the address of its class. */
static void on_drop(void *ctx, void **pkts, unsigned n, enum weir_drop reason)
{
	for (unsigned i = 0; i < n; i++)
		((struct model *)pkts[i])->n_lost++;
}

static void arrive(struct weir_shaper *shaper, struct model *class, uint64_t now_ns)
{
	const uint32_t id = class - classes, flow = weir_rng_below(&rng, class->n_flows);
	const struct weir_reliever_item item =
		weir_reliever_item_of(class, now_ns, class->frame_bytes);
	const struct weir_key_digest key = { { id, flow },
					     weir_rng_u64(&(struct weir_rng){ id << 8 | flow }) };

	weir_shaper_enqueue(
		shaper,
		&(struct weir_shaper_arrivals){ 1, &item, &key, &id, NULL, class->marks_all },
		now_ns);
	class->next_ns += 8e9 * class->frame_bytes / class->offered_bps;
}

static struct model *next_to_arrive(void)
{
	struct model *first = NULL;

	for (struct model *class = classes; class < classes + IDS; class ++)
		if (class->offered_bps && (!first || class->next_ns < first->next_ns))
			first = class;
	return first;
}

static void run(struct weir_shaper *shaper)
{
	const uint64_t from_ns = START_NS + WARM_UP_S * WEIR_NS_PER_S;
	uint64_t now_ns = START_NS, link_ns = WEIR_NEVER, free_ns = 0;
	struct model *next = next_to_arrive(), *sent;

	while (now_ns < from_ns + MEASURED_S * WEIR_NS_PER_S) {
		if (next->next_ns < (double)link_ns) {
			arrive(shaper, next, now_ns = (uint64_t)next->next_ns);
			next = next_to_arrive();
			link_ns = WEIR_MAX(free_ns, now_ns);
		} else if (weir_shaper_dequeue(shaper, now_ns = link_ns, (void **)&sent, 1)) {
			sent->sent_bits += now_ns < from_ns ? 0 : 8 * sent->frame_bytes;
			link_ns = free_ns = now_ns + (uint64_t)(8e9 * sent->frame_bytes / LINK_BPS);
		} else if (!weir_shaper_cut_short(shaper)) {
			link_ns = weir_shaper_next_ns(shaper);
		}
	}
}

static void every_class_gets_the_share_of_the_model(void **state)
{
	const unsigned n_seeds = strtoul(getenv("WEIR_GRAPHS") ?: "120", NULL, 10) / 2;
	unsigned n_busy = 0, n_light = 0;

	for (unsigned seed = 1; seed <= n_seeds; seed++) {
		const struct weir_shaper_params params = { .queues.budget = 2000,
							   .classes = true,
							   .priority = true };
		struct weir_shaper *shaper = weir_shaper_create(
			&params, &(struct weir_reliever_hooks){ .drop = on_drop });

		rng.state = seed;
		grow_tree();
		solve_model();
		weir_shaper_set_limits(
			shaper, &(struct weir_shaper_limits){ 1000, .priority_ppm = WEIR_PPM / 4 });
		for (unsigned id = WEIR_CLASS_FIRST; id < IDS; id++)
			weir_shaper_define(shaper, id, &classes[id].plan, START_NS);
		run(shaper);
		for (const struct model *class = classes; class < classes + IDS; class ++) {
			const double expected = class->own_share_bps * MEASURED_S;
			const bool light = class->offered_bps &&
					   class->own_share_bps > 0.999 * class->offered_bps;

			if (fabs(class->sent_bits - expected) >
				    0.02 * expected + 3 * 8 * FRAME_MAX ||
			    (light && class->n_lost))
				fail_msg(
					"seed %u, class %td: %.0f bit/s, not %.0f of %.0f; lost %u",
					seed, class - classes, class->sent_bits / MEASURED_S,
					class->own_share_bps, class->offered_bps, class->n_lost);
			n_light += light;
			n_busy += class->offered_bps && !light;
		}
		weir_shaper_destroy(shaper);
	}
	assert_true(n_busy > 5 * n_seeds && n_light > 3 * n_seeds);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		every_class_gets_the_share_of_the_model) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
