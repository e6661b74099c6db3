/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/capture_clock.h"

/* A step of this size may be a wild stamp, such as 0, after which the old clock goes on. */
#define WILD_NS (60 * WEIR_NS_PER_S)

/*
 * Each wild stamp adds years, and a signed 64-bit time holds 292. So a silence gets at most
 * half of what is left of these. That shortens none in a capture without steps, which spans
 * at most 136 years.
 */
#define HORIZON_NS (WEIR_NS_PER_S * 86400 * 365 * 280)

static void step_back(struct weir_capture_clock *clock, uint64_t stamp_ns)
{
	const uint64_t step_ns = clock->now.stamp_ns - stamp_ns;
	struct weir_clock_steps *steps = &clock->steps;

	if (step_ns < WEIR_CLOCK_STEP_NS)
		return;
	if (!steps->count++)
		steps->first_packet = clock->packets;
	steps->largest_ns = WEIR_MAX(steps->largest_ns, step_ns);
	if (step_ns >= WILD_NS)
		clock->before_step = clock->now;
	clock->now.stamp_ns = stamp_ns;
}

/* Whether the stamps since the last large step were a brief excursion, which this one ends. */
static bool returns(const struct weir_capture_clock *clock, uint64_t stamp_ns)
{
	const struct weir_clock_reading *before = &clock->before_step;

	return before->stamp_ns && clock->now.elapsed_ns - before->elapsed_ns < WEIR_NS_PER_S &&
	       stamp_ns + WEIR_CLOCK_STEP_NS > before->stamp_ns;
}

static void jump_ahead(struct weir_capture_clock *clock, uint64_t stamp_ns)
{
	struct weir_clock_reading from = clock->now;

	if (returns(clock, stamp_ns)) {
		from = clock->before_step;
		clock->before_step.stamp_ns = 0;
		stamp_ns = WEIR_MAX(stamp_ns, from.stamp_ns);
	}

	const uint64_t left_ns = HORIZON_NS - WEIR_MIN(from.elapsed_ns, HORIZON_NS);
	const uint64_t longest_ns = WEIR_MAX(left_ns / 2, WEIR_NS_PER_S);
	const uint64_t gap_ns = WEIR_MIN(stamp_ns - from.stamp_ns, longest_ns);

	clock->now.elapsed_ns = WEIR_MAX(clock->now.elapsed_ns, from.elapsed_ns + gap_ns);
	clock->now.stamp_ns = stamp_ns;
}

void weir_capture_clock_jump(struct weir_capture_clock *clock, uint64_t stamp_ns)
{
	if (clock->packets == 1)
		clock->first_stamp_ns = clock->now.stamp_ns = stamp_ns;
	else if (stamp_ns < clock->now.stamp_ns)
		step_back(clock, stamp_ns);
	else
		jump_ahead(clock, stamp_ns);
}
