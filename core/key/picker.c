/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/picker.h"

#include "core/base/util.h"

#define WINDOW_NS (100 * WEIR_NS_PER_MS)
#define WINDOW_SAMPLES 2048

uint32_t weir_picker_take(struct weir_picker *picker, uint64_t now_ns)
{
	const uint32_t weight = 1U << picker->shift;
	const uint64_t elapsed_ns = now_ns - picker->window_start_ns;

	if (elapsed_ns >= WINDOW_NS) {
		/* Aim for half the allowance at the rate that this window saw. */
		const uint64_t pkts =
			(uint64_t)picker->window_samples * weight / (elapsed_ns / WINDOW_NS);

		while (picker->shift && pkts >> (picker->shift - 1) < WINDOW_SAMPLES / 2)
			picker->shift--;
		picker->window_start_ns = now_ns;
		picker->window_samples = 0;
	} else if (++picker->window_samples == WINDOW_SAMPLES) {
		picker->shift++;
		picker->window_samples /= 2;
	}
	/* Random gaps, so that periodic traffic cannot hide between samples. */
	picker->skip = weir_rng_below(&picker->rng, (2U << picker->shift) - 1);
	return weight;
}
