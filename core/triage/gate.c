/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/gate.h"

#include "core/base/lanes.h"

/* With a smaller chance than this, a packet's kind is rationed. */
#define AMPLE_CHANCE 4

/* A new tree has the backlog sifted if it is this full. */
#define SIFTED_FILL 3

/* A source with 64 packets or more. */
#define SEEN_OFTEN 7

/* A source's luck goes once round in 17 s. */
#define LUCK_SHIFT 18
#define LUCKS 65536

/* Under this fill all packets pass, so that the link never idles. */
#define OPEN_FILL 0.5F

/* From one chosen packet to the next. It is random, so that periodic traffic cannot hide in it. */
static uint32_t gap(struct weir_gate *gate, uint32_t stride)
{
	return stride == 1 ? 1 : 1 + weir_rng_below(&gate->rng, 2 * stride - 1);
}

void weir_gate_sample(struct weir_gate *gate, weir_view_fn *view_of, const void *burst, unsigned n)
{
	/* Acquires from the planner, which has done with the samples before this. */
	const uint32_t end = atomic_load(&gate->n_read) + WEIR_GATE_SAMPLES;
	uint32_t n_written = WEIR_GATE_READ(gate->n_written);
	unsigned i = gate->skip;

	for (; i < n && n_written != end; i += gap(gate, gate->plan.stride)) {
		struct weir_sample *const sample = &gate->samples[n_written++ % WEIR_GATE_SAMPLES];

		weir_sample_read(sample, &gate->usual->secret, view_of(burst, i));
		sample->traits[WEIR_TRAIT_SEEN] =
			weir_seen_trait(weir_seen_count(&gate->seen, sample->source));
		if (!gate->plan.engaged)
			weir_seen_add(&gate->seen, sample->source);
	}
	gate->skip = i - WEIR_MIN(i, n);
	__builtin_prefetch(&gate->samples[n_written % WEIR_GATE_SAMPLES], 1);
	atomic_store_explicit(&gate->n_written, n_written, memory_order_release);
}

void weir_gate_collect(struct weir_gate *gate)
{
	/* Acquires the samples. It comes first, so that none is newer than the counts. */
	gate->n_collected = atomic_load(&gate->n_written);
	gate->collected = (struct weir_gate_counts){
		WEIR_GATE_READ(gate->offered_pkts), WEIR_GATE_READ(gate->offered_bytes),
		WEIR_GATE_READ(gate->sent_pkts),    WEIR_GATE_READ(gate->sent_bytes),
		WEIR_GATE_READ(gate->n_lulls),
	};
}

bool weir_gate_take_mail(struct weir_gate *gate, uint64_t now_ns)
{
	const uint32_t n_trees = gate->plan.n_trees;

	gate->plan = gate->mail;
	atomic_store(&gate->has_mail, false);

	gate->skip = WEIR_MIN(gate->skip, 2 * (gate->plan.stride - 1));
	/* Mail comes more often than this, while there is traffic. */
	if (now_ns >= gate->fade_ns) {
		weir_seen_fade(&gate->seen, gate->n_fades++);
		gate->fade_ns = WEIR_MAX(gate->fade_ns + WEIR_SEEN_STEP_NS, now_ns);
	}
	return gate->plan.engaged && gate->plan.n_trees != n_trees &&
	       weir_plan_fill(&gate->plan, weir_gate_backlog(gate)) > SIFTED_FILL;
}

/*
 * The lower, the better. A light stranger keeps its luck for a while, so that some connections get
 * through whole instead of all in part.
 */
WEIR_INLINE uint16_t luck_of(uint16_t seen, uint16_t senior, uint16_t own, uint16_t random,
			     uint64_t now_ns)
{
	return ((seen < SEEN_OFTEN) & !senior) ? (uint16_t)(own - (uint16_t)(now_ns >> LUCK_SHIFT))
					       : random;
}

WEIR_INLINE uint16_t own_luck(uint64_t source)
{
	return source >> 24;
}

/* The luck that a chance of 1 needs: LUCKS times 4^(1 - fill), to within 7%. */
WEIR_INLINE float luck_needed(float fill)
{
	const uint32_t bits = (uint32_t)(int32_t)((127 + 2 - 2 * WEIR_MIN(fill, 16)) * (1 << 23));
	float power;

	memcpy(&power, &bits, sizeof(power));
	return LUCKS * power;
}

uint32_t weir_gate_traits(const struct weir_gate *gate)
{
	const uint32_t of_net =
		1U << WEIR_TRAIT_VERSION | 1U << WEIR_TRAIT_SRC_HIGH | 1U << WEIR_TRAIT_SRC_LOW;
	const uint32_t tested = gate->plan.tree.traits;

	return tested | 1U << WEIR_TRAIT_SENIOR | (tested >> WEIR_TRAIT_KNOWN_NET & 1 ? of_net : 0);
}

static void draw(struct weir_gate *gate, uint16_t numbers[WEIR_BURST_MAX], size_t n)
{
	for (size_t i = 0; i < n; i += sizeof(uint64_t) / sizeof(*numbers)) {
		const uint64_t random = weir_rng_u64(&gate->rng);

		memcpy(&numbers[i], &random, sizeof(random));
	}
}

static void look_up_history(struct weir_gate *gate, struct weir_columns *restrict columns)
{
	const struct weir_seniors *const seniors = &gate->usual->seniors;
	const uint32_t tested = gate->plan.tree.traits;
	uint16_t(*const traits)[WEIR_BURST_MAX] = columns->traits;
	const size_t n = weir_columns_lanes(columns);

	/* In two passes, so that the second is done in vectors. */
#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++)
		traits[WEIR_TRAIT_SEEN][i] = weir_seen_read(&gate->seen, columns->sources[i]);
	for (size_t i = 0; i < n; i++)
		traits[WEIR_TRAIT_SEEN][i] =
			weir_seen_trait(weir_seen_count_of(traits[WEIR_TRAIT_SEEN][i]));
	for (size_t i = 0; (tested >> WEIR_TRAIT_SENIOR & 1) && i < columns->n; i++)
		traits[WEIR_TRAIT_SENIOR][i] = weir_seniors_has(seniors, columns->sources[i]);
	for (size_t i = 0; (tested >> WEIR_TRAIT_KNOWN_NET & 1) && i < columns->n; i++)
		traits[WEIR_TRAIT_KNOWN_NET][i] =
			weir_seniors_has_net(seniors, weir_net_of(traits[WEIR_TRAIT_VERSION][i],
								  traits[WEIR_TRAIT_SRC_HIGH][i],
								  traits[WEIR_TRAIT_SRC_LOW][i]));
}

/* As thinly as in calm times, or every source would look busier than usual. */
static void count_sources(struct weir_gate *gate, const struct weir_columns *columns)
{
	unsigned i = gate->count_skip;

	for (; i < columns->n; i += gap(gate, gate->plan.count_stride))
		weir_seen_add(&gate->seen, columns->sources[i]);
	gate->count_skip = i - columns->n;
}

struct weir_verdicts weir_gate_judge(struct weir_gate *gate, struct weir_columns *columns,
				     uint64_t among, struct weir_backlog backlog, uint64_t now_ns)
{
	const struct weir_plan *const plan = &gate->plan;
	const uint16_t *const lengths = columns->traits[WEIR_TRAIT_LENGTH];
	const size_t n = columns->n;
	uint16_t leaves[WEIR_BURST_MAX], random[WEIR_BURST_MAX];
	float chances[WEIR_BURST_MAX], lucks[WEIR_BURST_MAX];
	float fill = weir_plan_fill(plan, backlog);
	struct weir_verdicts verdicts = { .refused = among };
	uint8_t hopeful[WEIR_BURST_MAX] = { 0 };

	look_up_history(gate, columns);
	count_sources(gate, columns);
	weir_tree_sort(&plan->tree, columns, leaves);
	draw(gate, random, n);
	for (size_t i = 0; i < n; i++)
		chances[i] = weir_leaf_chance(&plan->tree.nodes[leaves[i]], lengths[i]);
	for (size_t i = 0; i < n; i++)
		lucks[i] = luck_of(columns->traits[WEIR_TRAIT_SEEN][i],
				   columns->traits[WEIR_TRAIT_SENIOR][i],
				   own_luck(columns->sources[i]), random[i], now_ns);
	/* The fill only rises, so most packets can be ruled out at once. */
	for (size_t i = 0; i < n; i++)
		hopeful[i] = (fill < OPEN_FILL) | (lucks[i] < chances[i] * luck_needed(fill));
	for (uint64_t left = among & weir_lanes_with(hopeful, true); left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);

		if (fill >= OPEN_FILL && lucks[i] >= chances[i] * luck_needed(fill))
			continue;
		verdicts.refused ^= 1ULL << i;
		verdicts.rationed |= (uint64_t)(chances[i] < AMPLE_CHANCE) << i;
		backlog.pkts++;
		backlog.bytes += lengths[i];
		fill = weir_plan_fill(plan, backlog);
	}
	return verdicts;
}

bool weir_gate_refuses(struct weir_gate *gate, struct weir_view view, uint64_t now_ns)
{
	struct weir_sample sample;
	uint32_t count;

	weir_sample_read(&sample, &gate->usual->secret, view);
	weir_seniors_look_up(&gate->usual->seniors, &sample);
	/* The tree knows counts as they were before each packet. */
	count = weir_seen_count(&gate->seen, sample.source);
	sample.traits[WEIR_TRAIT_SEEN] = weir_seen_trait(count - (count > 0));
	return (float)luck_of(sample.traits[WEIR_TRAIT_SEEN], sample.traits[WEIR_TRAIT_SENIOR],
			      own_luck(sample.source), weir_rng_u64(&gate->rng),
			      now_ns) >= LUCKS * weir_tree_chance(&gate->plan.tree, &sample);
}
