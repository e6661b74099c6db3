/* SPDX-License-Identifier: BSD-3-Clause */
/* A fair sample of a stream of any length (Chao's method). It starts zeroed. */
#pragma once

#include "core/base/rng.h"
#include "core/triage/sample.h"

#define WEIR_RESERVOIR_SAMPLES 2048

struct weir_reservoir {
	uint32_t n;
	double pkts; /* that they stand for. Scale it down to favour what comes later. */
	struct weir_sample samples[WEIR_RESERVOIR_SAMPLES];
};

static inline void weir_reservoir_add(struct weir_reservoir *reservoir,
				      const struct weir_sample *sample, double pkts,
				      struct weir_rng *rng)
{
	reservoir->pkts += pkts;
	if (reservoir->n < WEIR_RESERVOIR_SAMPLES)
		reservoir->samples[reservoir->n++] = *sample;
	else if (weir_rng_unit(rng) * reservoir->pkts < WEIR_RESERVOIR_SAMPLES * pkts)
		reservoir->samples[weir_rng_below(rng, WEIR_RESERVOIR_SAMPLES)] = *sample;
}

static inline void weir_reservoir_clear(struct weir_reservoir *reservoir)
{
	reservoir->n = 0;
	reservoir->pkts = 0;
}
