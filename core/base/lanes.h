/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a byte for each packet of a burst, which loops over vectors make well, into a mask. */
#pragma once

#include "core/base/util.h"

#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

WEIR_INLINE uint64_t weir_lanes_with_portable(const uint8_t lanes[WEIR_BURST_MAX], uint8_t wanted)
{
	uint64_t found = 0;

	for (unsigned i = 0; i < WEIR_BURST_MAX; i++)
		found |= (uint64_t)(lanes[i] == wanted) << i;
	return found;
}

/* A bit for each lane with this value. */
WEIR_INLINE uint64_t weir_lanes_with(const uint8_t lanes[WEIR_BURST_MAX], uint8_t wanted)
{
#ifdef __SSE2__
	uint64_t found = 0;

	for (unsigned i = 0; i < WEIR_BURST_MAX; i += sizeof(__m128i)) {
		const __m128i some = _mm_loadu_si128((const __m128i *)&lanes[i]);

		found |= (uint64_t)_mm_movemask_epi8(
				 _mm_cmpeq_epi8(some, _mm_set1_epi8((char)wanted)))
			 << i;
	}
	return found;
#else
	return weir_lanes_with_portable(lanes, wanted);
#endif
}
