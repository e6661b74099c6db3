/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/pacer/pacer.h"

/* Fine enough for 400 Gbit/s within 3 ppm, and coarse enough for 1 bit/s. */
#define FRACTION_BITS 24
#define ONE_NS (1ULL << FRACTION_BITS)

/* Caps costs at minutes for a byte or a packet, so that no sum overflows. */
static uint64_t to_cost(double ns)
{
	return (uint64_t)WEIR_MIN(ns * ONE_NS + 0.5, (double)(1ULL << 63));
}

void weir_pacer_init(struct weir_pacer *pacer, _Atomic uint64_t *wire_free_ns, double rate,
		     bool in_packets)
{
	const double unit_ns = WEIR_NS_PER_S / rate;

	*pacer = (struct weir_pacer){
		.wire_free_ns = wire_free_ns,
		.catch_up_ns = WEIR_PACER_CATCH_UP_NS,
		.byte_cost = in_packets ? 0 : to_cost(8 * unit_ns),
		.pkt_cost = in_packets ? to_cost(unit_ns) : 0,
	};
}

static unsigned __int128 cost_of(const struct weir_pacer *pacer, unsigned n, uint32_t bytes)
{
	return (unsigned __int128)pacer->byte_cost * bytes + (unsigned __int128)pacer->pkt_cost * n;
}

uint64_t weir_pacer_duration_ns(const struct weir_pacer *pacer, unsigned n, uint32_t bytes)
{
	return (uint64_t)(cost_of(pacer, n, bytes) >> FRACTION_BITS);
}

static uint64_t next_start_ns(const struct weir_pacer *pacer, uint64_t free_ns, uint64_t now_ns)
{
	const uint64_t oldest_ns = now_ns - WEIR_MIN(now_ns, pacer->catch_up_ns);

	return WEIR_MAX(free_ns, WEIR_MAX(pacer->earliest_ns, oldest_ns));
}

/* False if another pacer has booked since the wire was seen to be free at free_ns. */
static bool commit(struct weir_pacer *pacer, uint64_t free_ns, uint64_t end_ns, uint64_t carry)
{
	if (!atomic_compare_exchange_strong(pacer->wire_free_ns, &free_ns, end_ns))
		return false;
	pacer->carry = carry;
	pacer->earliest_ns = end_ns;
	return true;
}

unsigned weir_pacer_book(struct weir_pacer *pacer, struct weir_paced *pkts, unsigned n,
			 uint64_t now_ns)
{
	const uint64_t free_ns = weir_pacer_free_ns(pacer);
	uint64_t end_ns = next_start_ns(pacer, free_ns, now_ns), carry = pacer->carry;
	unsigned booked = 0;

	for (; booked < n && end_ns <= now_ns; booked++) {
		struct weir_paced *pkt = &pkts[booked];
		const unsigned __int128 cost = cost_of(pacer, 1, pkt->bytes) + carry;

		/* Another lcore's clock may have stamped it a moment ahead of ours. */
		end_ns = WEIR_MAX(end_ns, WEIR_MIN(pkt->arrival_ns, now_ns));
		end_ns += (uint64_t)(cost >> FRACTION_BITS);
		carry = (uint64_t)cost % ONE_NS;
		pkt->end_ns = end_ns;
	}
	return booked && commit(pacer, free_ns, end_ns, carry) ? booked : 0;
}

bool weir_pacer_book_run(struct weir_pacer *pacer, struct weir_paced *run, unsigned n,
			 uint64_t until_ns)
{
	const uint64_t free_ns = weir_pacer_free_ns(pacer);
	const uint64_t start_ns = next_start_ns(pacer, free_ns, until_ns);
	const unsigned __int128 cost = cost_of(pacer, n, run->bytes) + pacer->carry;

	run->end_ns = WEIR_MAX(start_ns, run->arrival_ns) + (uint64_t)(cost >> FRACTION_BITS);
	return run->end_ns <= until_ns &&
	       commit(pacer, free_ns, run->end_ns, (uint64_t)cost % ONE_NS);
}

uint64_t weir_pacer_due(const struct weir_pacer *pacer, uint32_t bytes, uint64_t until_ns)
{
	const uint64_t start_ns = next_start_ns(pacer, weir_pacer_free_ns(pacer), until_ns);
	const double cost = (double)pacer->byte_cost * bytes + (double)pacer->pkt_cost;

	return start_ns < until_ns
		       ? (uint64_t)((double)((until_ns - start_ns) * ONE_NS) / (cost + 1))
		       : 0;
}

void weir_pacer_charge(struct weir_pacer *pacer, unsigned n, uint32_t bytes, uint64_t now_ns)
{
	const uint64_t duration_ns = weir_pacer_duration_ns(pacer, n, bytes);
	uint64_t free_ns = weir_pacer_free_ns(pacer);

	while (free_ns < now_ns + WEIR_PACER_DEBT_MAX_NS &&
	       !atomic_compare_exchange_weak(pacer->wire_free_ns, &free_ns,
					     next_start_ns(pacer, free_ns, now_ns) + duration_ns))
		;
}

void weir_pacer_cancel(struct weir_pacer *pacer, uint64_t booked_ns, uint64_t free_ns)
{
	pacer->earliest_ns = free_ns;
	atomic_compare_exchange_strong(pacer->wire_free_ns, &booked_ns, free_ns);
}
