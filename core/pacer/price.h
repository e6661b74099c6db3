/* SPDX-License-Identifier: BSD-3-Clause */
/* What a frame costs in time at a rate. */
#pragma once

#include "core/base/units.h"
#include "core/pacer/framing.h"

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
