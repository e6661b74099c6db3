/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How often each source has sent lately. A cell holds a count under a fingerprint. Another source
 * wears the count down and then takes the cell, so a flood of new sources cannot flush a busy one.
 */
#pragma once

#include "core/base/util.h"

#include <stdint.h>
#include <string.h>

#define WEIR_SEEN_CELLS 65536

/* Every count is halved in this many steps, about once a minute. */
#define WEIR_SEEN_STEPS 1024
#define WEIR_SEEN_STEP_NS (64 * WEIR_NS_PER_MS)

struct weir_seen {
	uint16_t cells[WEIR_SEEN_CELLS];
};

/* The high 16 bits of a source choose its cell, and the next 8 are its fingerprint. */
WEIR_INLINE uint16_t *weir_seen_cell(struct weir_seen *seen, uint64_t source)
{
	return &seen->cells[source >> 48];
}

/*
 * A count as the trait WEIR_TRAIT_SEEN: floor(log2(2 count + 1)). Vectors can take that from a
 * float's exponent, and cannot count leading zeros.
 */
WEIR_INLINE uint16_t weir_seen_trait(uint16_t count)
{
	const float number = (float)(2 * count + 1);
	uint32_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return (bits >> 23) - 127;
}

/* A source's count if it is at most 255. Otherwise its cell is another source's. */
WEIR_INLINE uint16_t weir_seen_read(struct weir_seen *seen, uint64_t source)
{
	return *weir_seen_cell(seen, source) ^ (source >> 32 & 0xff00);
}

WEIR_INLINE uint16_t weir_seen_count_of(uint16_t reading)
{
	/* A mask, since no branch on this could be predicted. */
	return reading & -(uint16_t)(reading <= 0xff);
}

WEIR_INLINE uint16_t weir_seen_count(struct weir_seen *seen, uint64_t source)
{
	return weir_seen_count_of(weir_seen_read(seen, source));
}

WEIR_INLINE void weir_seen_add(struct weir_seen *seen, uint64_t source)
{
	uint16_t *const cell = weir_seen_cell(seen, source);
	const uint32_t count = *cell & 0xff, fingerprint = source >> 32 & 0xff00;

	if ((*cell & 0xff00) == fingerprint)
		*cell += count < 0xff;
	else
		*cell = count > 1 ? *cell - 1U : fingerprint + 1;
}

static inline void weir_seen_fade(struct weir_seen *seen, unsigned step)
{
	const unsigned n = WEIR_SEEN_CELLS / WEIR_SEEN_STEPS;
	uint16_t *const cells = &seen->cells[step % WEIR_SEEN_STEPS * n];

	for (unsigned i = 0; i < n; i++)
		cells[i] = (cells[i] & 0xff00) | (cells[i] & 0xff) >> 1;
}
