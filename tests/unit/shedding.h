/* SPDX-License-Identifier: BSD-3-Clause */
/* A shedder's verdicts on bare frames, with no protection. */
#pragma once

#include "core/shed/shedder.h"

/* Bit i is set if frames[i] is to be dropped. */
static inline uint64_t shed_frames(struct weir_shedder *shedder, const struct weir_frame *frames,
				   unsigned n, int32_t ppm)
{
	const uint64_t cutoff = weir_shed_cutoff(ppm);
	const uint64_t drawn = shedder->by_key ? 0 : weir_shedder_draw(shedder, n, cutoff);
	uint64_t drops = 0;

	for (unsigned i = 0; i < n; i++)
		drops |= (uint64_t)weir_shedder_drops(shedder, frames[i], cutoff, drawn >> i & 1)
			 << i;
	return drops;
}
