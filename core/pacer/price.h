/* SPDX-License-Identifier: BSD-3-Clause */
/* What a frame costs: in bytes of a wire, and in time at a rate. */
#pragma once

#include "core/base/units.h"

/* How a wire carries frames. */
struct weir_framing {
	int32_t overhead_bytes;
};

/* Ethernet's preamble, checksum and gap. */
#define WEIR_ETHERNET_OVERHEAD_BYTES 24
#define WEIR_ETHERNET_FRAMING ((struct weir_framing){ WEIR_ETHERNET_OVERHEAD_BYTES })

WEIR_INLINE uint32_t weir_wire_bytes(const struct weir_framing *framing, uint32_t frame_bytes)
{
	return frame_bytes + framing->overhead_bytes;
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

WEIR_INLINE uint64_t weir_price_ticks(struct weir_price price, uint32_t wire_bytes)
{
	return (int64_t)(price.of_byte * (float)wire_bytes + price.of_packet + 0.5F);
}
