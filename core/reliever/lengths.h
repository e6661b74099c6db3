/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An array of lengths in which a greatest one can be found quickly, although most
 * changes to it cost only a store.
 *
 * Each row of sixteen has an upper bound, each row of bounds has a bound, and so on up
 * to `top`. A length that falls leaves the bounds alone. Only the search lowers them,
 * when it finds that a row falls short. It goes on from where it last stopped, so
 * equals are found in turn.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/base/util.h"

#define LENGTHS_ROW 16U
#define LENGTHS_LEVELS_MAX 7

struct lengths {
	uint32_t *levels[LENGTHS_LEVELS_MAX]; /* the lengths, then their bounds; all whole rows */
	uint32_t n_levels;                    /* at least two; the last is one row */
	uint32_t top;
	uint32_t hand;
};

/* How long this one may grow without a call of lengths_raise(). */
WEIR_INLINE uint32_t lengths_bound(const struct lengths *lengths, uint32_t id)
{
	return lengths->levels[1][id / LENGTHS_ROW];
}

WEIR_INLINE void lengths_raise(struct lengths *lengths, uint32_t id)
{
	const uint32_t length = lengths->levels[0][id];

	for (unsigned level = 1; level < lengths->n_levels; level++) {
		id /= LENGTHS_ROW;
		if (lengths->levels[level][id] >= length)
			return;
		lengths->levels[level][id] = length;
	}
	lengths->top = WEIR_MAX(lengths->top, length);
}

WEIR_INLINE unsigned row_equals_portable(const uint32_t *row, uint32_t value)
{
	unsigned equals = 0;

	for (unsigned i = 0; i < LENGTHS_ROW; i++)
		equals |= (unsigned)(row[i] == value) << i;
	return equals;
}

/* A bit for each place in the row that holds this value. */
WEIR_INLINE unsigned row_equals(const uint32_t *row, uint32_t value)
{
#ifdef __SSE2__
	const __m128i wanted = _mm_set1_epi32((int)value);
	__m128i parts[4];

	for (unsigned i = 0; i < 4; i++)
		parts[i] = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)row + i), wanted);
	return _mm_movemask_epi8(_mm_packs_epi16(_mm_packs_epi32(parts[0], parts[1]),
						 _mm_packs_epi32(parts[2], parts[3])));
#else
	return row_equals_portable(row, value);
#endif
}

WEIR_INLINE uint32_t row_greatest(const uint32_t *row)
{
	uint32_t greatest = 0;

	for (unsigned i = 0; i < LENGTHS_ROW; i++)
		greatest = WEIR_MAX(greatest, row[i]);
	return greatest;
}

/* The place of a greatest length. Some length must be more than 0. */
WEIR_INLINE uint32_t lengths_greatest(struct lengths *lengths)
{
	uint32_t row = lengths->hand / LENGTHS_ROW, from = lengths->hand % LENGTHS_ROW + 1;

	for (unsigned level = 0;;) {
		const uint32_t *const values = &lengths->levels[level][(size_t)row * LENGTHS_ROW];
		const unsigned found = row_equals(values, lengths->top) >> from;

		if (found) {
			row = row * LENGTHS_ROW + from + __builtin_ctz(found);
			if (!level--)
				return lengths->hand = row;
			from = 0;
		} else if (level + 1 < lengths->n_levels) {
			lengths->levels[++level][row] = row_greatest(values);
			from = row % LENGTHS_ROW + 1;
			row /= LENGTHS_ROW;
		} else {
			lengths->top = row_greatest(values);
			from = 0;
		}
	}
}
