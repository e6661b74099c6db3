/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/key/sketch.h"

#include "core/base/util.h"

#define WINDOW_NS (100 * WEIR_NS_PER_MS)
#define WINDOW_SAMPLES 2048

void weir_sketch_add(struct weir_sketch *sketch, const struct weir_key *key, uint64_t pkts,
		     uint64_t bytes)
{
	const unsigned first = key->hash % (WEIR_SKETCH_KEYS / WEIR_SKETCH_WAYS) * WEIR_SKETCH_WAYS;
	unsigned chosen = first;

	for (unsigned i = first; i < first + WEIR_SKETCH_WAYS; i++) {
		if (sketch->ranks[i] && sketch->hashes[i] == key->hash) {
			sketch->ranks[i] += pkts;
			sketch->entries[i].pkts += pkts;
			sketch->entries[i].bytes += bytes;
			return;
		}
		if (sketch->ranks[i] < sketch->ranks[chosen])
			chosen = i;
	}
	sketch->hashes[chosen] = key->hash;
	sketch->ranks[chosen] += pkts;
	sketch->entries[chosen] = (struct weir_sketch_entry){ pkts, bytes, *key };
}

uint32_t weir_picker_take(struct weir_picker *sampler, uint64_t now_ns)
{
	const uint32_t weight = 1U << sampler->shift;
	const uint64_t elapsed_ns = now_ns - sampler->window_start_ns;

	if (elapsed_ns >= WINDOW_NS) {
		/* Aim for half the allowance at the rate that this window saw. */
		const uint64_t pkts =
			(uint64_t)sampler->window_samples * weight / (elapsed_ns / WINDOW_NS);

		while (sampler->shift && pkts >> (sampler->shift - 1) < WINDOW_SAMPLES / 2)
			sampler->shift--;
		sampler->window_start_ns = now_ns;
		sampler->window_samples = 0;
	} else if (++sampler->window_samples == WINDOW_SAMPLES) {
		sampler->shift++;
		sampler->window_samples /= 2;
	}
	/* Random gaps, so that periodic traffic cannot hide between samples. */
	sampler->skip = weir_rng_below(&sampler->rng, (2U << sampler->shift) - 1);
	return weight;
}
