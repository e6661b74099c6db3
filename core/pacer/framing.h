/* SPDX-License-Identifier: BSD-3-Clause */
/* What a frame costs in bytes of a wire. */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

enum weir_cells {
	WEIR_CELLS_NONE,
	WEIR_CELLS_ATM, /* 53 bytes for every 48 or part of that */
	WEIR_CELLS_PTM, /* one more byte for every 64 or part of that */
};

/* How a wire carries frames. */
struct weir_framing {
	int32_t overhead_bytes;
	/* Or WEIR_MIN_FRAME_AUTO, until weir_framing_on has been applied. */
	int32_t min_frame_bytes;
	enum weir_cells cells;
};

#define WEIR_MIN_FRAME_AUTO (-2)

/* Ethernet's preamble, checksum and gap, and the length to which it pads a frame. */
#define WEIR_ETHERNET_OVERHEAD_BYTES 24
#define WEIR_ETHERNET_MIN_FRAME_BYTES 60
#define WEIR_ETHERNET_FRAMING                                                                      \
	((struct weir_framing){ WEIR_ETHERNET_OVERHEAD_BYTES, WEIR_MIN_FRAME_AUTO })

static inline struct weir_framing weir_framing_on(struct weir_framing framing, bool ethernet)
{
	if (framing.min_frame_bytes == WEIR_MIN_FRAME_AUTO)
		framing.min_frame_bytes =
			ethernet && framing.overhead_bytes == WEIR_ETHERNET_OVERHEAD_BYTES
				? WEIR_ETHERNET_MIN_FRAME_BYTES
				: 0;
	return framing;
}

/* At least 1. */
WEIR_INLINE uint32_t weir_wire_bytes(const struct weir_framing *framing, uint32_t frame_bytes)
{
	const uint32_t bytes = WEIR_MAX(WEIR_MAX((int64_t)frame_bytes, framing->min_frame_bytes) +
						framing->overhead_bytes,
					1);

	if (weir_likely(!framing->cells))
		return bytes;
	return framing->cells == WEIR_CELLS_ATM ? (bytes + 47) / 48 * 53
						: bytes + (bytes + 63) / 64;
}

/* Whether frames of this length or more each take just their length and the overhead. */
WEIR_INLINE bool weir_framing_is_linear(const struct weir_framing *framing, uint32_t frame_bytes)
{
	return !framing->cells && (int64_t)frame_bytes >= WEIR_MAX(framing->min_frame_bytes,
								   1 - framing->overhead_bytes);
}
