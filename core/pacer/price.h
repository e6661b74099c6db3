/* SPDX-License-Identifier: BSD-3-Clause */
/* What a frame costs: in bytes of a wire, and in time at a rate. */
#pragma once

#include "core/base/units.h"

enum weir_cells {
	WEIR_CELLS_NONE,
	WEIR_CELLS_ATM, /* 53 bytes for every 48 or part of that */
	WEIR_CELLS_PTM, /* one more byte for every 64 or part of that */
};

/* How a wire carries frames. */
struct weir_framing {
	int32_t overhead_bytes;
	int32_t min_frame_bytes; /* or WEIR_MIN_FRAME_AUTO, until weir_framing_on has been applied
				  */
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

/* Buckets keep time in ticks, which are fine enough for a short frame at 100 Gbit/s. */
#define WEIR_TICKS_PER_NS 16

WEIR_INLINE uint64_t weir_ticks(uint64_t ns)
{
	return ns * WEIR_TICKS_PER_NS;
}

/* In ticks. All zero is no rate. */
struct weir_price {
	float of_byte, of_packet;
};

static inline struct weir_price weir_price_of(struct weir_rate rate)
{
	const float unit = rate.per_s ? (float)weir_ticks(WEIR_NS_PER_S) / (float)rate.per_s : 0;

	return rate.packets ? (struct weir_price){ 0, unit } : (struct weir_price){ 8 * unit, 0 };
}

WEIR_INLINE bool weir_price_is_set(struct weir_price price)
{
	return price.of_byte + price.of_packet > 0;
}

/* Some packets that travel together. */
struct weir_load {
	uint32_t wire_bytes, n_pkts;
};

WEIR_INLINE uint64_t weir_price_of_load(struct weir_price price, struct weir_load load)
{
	/* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative */
	return (int64_t)(price.of_byte * (float)load.wire_bytes +
			 price.of_packet * (float)load.n_pkts + 0.5F);
}

WEIR_INLINE uint64_t weir_price_ticks(struct weir_price price, uint32_t wire_bytes)
{
	return weir_price_of_load(price, (struct weir_load){ wire_bytes, 1 });
}
