/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/pacer.h"

/* Fine enough for 400 Gbit/s within 3 ppm, and coarse enough for 1 bit/s. */
#define FRACTION_BITS 24
#define ONE_NS (1ULL << FRACTION_BITS)

/* Caps costs at minutes for a byte or a packet, so that no sum overflows. */
static uint64_t to_cost(double ns)
{
	return (uint64_t)WEIR_MIN(ns * ONE_NS + 0.5, (double)(1ULL << 63));
}

void weir_pacer_init(struct weir_pacer *pacer, _Atomic uint64_t *wire_free_ns, double rate,
		     bool in_packets, uint32_t overhead_bytes)
{
	const double unit_ns = WEIR_NS_PER_S / rate;

	*pacer = (struct weir_pacer){
		.wire_free_ns = wire_free_ns,
		.byte_cost = in_packets ? 0 : to_cost(8 * unit_ns),
		.pkt_cost = to_cost(in_packets ? unit_ns : 8 * unit_ns * overhead_bytes),
	};
}

static unsigned __int128 cost_of(const struct weir_pacer *pacer, uint32_t bytes)
{
	return (unsigned __int128)pacer->byte_cost * bytes + pacer->pkt_cost;
}

unsigned weir_pacer_book(struct weir_pacer *pacer, struct weir_paced *pkts, unsigned n,
			 uint64_t now_ns)
{
	const uint64_t oldest_ns = now_ns - WEIR_MIN(now_ns, WEIR_PACER_CATCH_UP_NS);
	uint64_t free_ns = weir_pacer_free_ns(pacer);
	uint64_t end_ns = WEIR_MAX(free_ns, WEIR_MAX(pacer->earliest_ns, oldest_ns));
	uint64_t carry = pacer->carry;
	unsigned booked = 0;

	for (; booked < n && end_ns <= now_ns; booked++) {
		struct weir_paced *pkt = &pkts[booked];
		const unsigned __int128 cost = cost_of(pacer, pkt->bytes) + carry;

		/* Another lcore's clock may have stamped it a moment ahead of ours. */
		end_ns = WEIR_MAX(end_ns, WEIR_MIN(pkt->arrival_ns, now_ns));
		end_ns += (uint64_t)(cost >> FRACTION_BITS);
		carry = (uint64_t)cost % ONE_NS;
		pkt->end_ns = end_ns;
	}
	/* If another pacer booked meanwhile, the wire is its. */
	if (!booked || !atomic_compare_exchange_strong(pacer->wire_free_ns, &free_ns, end_ns))
		return 0;
	pacer->carry = carry;
	pacer->earliest_ns = end_ns;
	return booked;
}

void weir_pacer_cancel(struct weir_pacer *pacer, const struct weir_paced *pkts, unsigned n_taken,
		       unsigned n_booked, uint64_t now_ns)
{
	uint64_t booked_ns = pkts[n_booked - 1].end_ns;

	/* A device that pushes back leaves nothing to catch up. */
	pacer->earliest_ns = n_taken ? WEIR_MAX(pkts[n_taken - 1].end_ns, now_ns) : now_ns;
	atomic_compare_exchange_strong(pacer->wire_free_ns, &booked_ns, pacer->earliest_ns);
}
