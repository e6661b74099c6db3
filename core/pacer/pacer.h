/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pacer models a wire of a given rate: a packet may start when the one before
 * it has ended, and never before it arrived. A caller that looks late may catch
 * up with packets that were waiting, but time in which it had nothing to send
 * earns nothing.
 *
 * Each pacer has one thread. Several may share one wire, and then one rate.
 */
#pragma once

#include "core/base/util.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The most that a late caller catches up by default, and so the largest burst. */
#define WEIR_PACER_CATCH_UP_NS (10 * WEIR_NS_PER_MS)

#define WEIR_PACER_DEBT_MAX_NS (100 * WEIR_NS_PER_MS)

struct weir_pacer {
	_Atomic uint64_t *wire_free_ns;
	uint64_t byte_cost, pkt_cost; /* in fractions of a nanosecond */
	uint64_t carry;               /* the fraction left over from the last packet */
	uint64_t catch_up_ns;
	uint64_t earliest_ns; /* time before this is used up or forfeited */
};

struct weir_paced {
	uint64_t arrival_ns;
	uint32_t bytes;
	uint64_t end_ns; /* result: when it will have left the wire */
};

/* rate is in bits or packets a second. All lengths are those on the wire. */
void weir_pacer_init(struct weir_pacer *pacer, _Atomic uint64_t *wire_free_ns, double rate,
		     bool in_packets);

/* When the next packet may start. */
static inline uint64_t weir_pacer_free_ns(const struct weir_pacer *pacer)
{
	return atomic_load_explicit(pacer->wire_free_ns, memory_order_relaxed);
}

/* Books the wire for the prefix of pkts that can start by now_ns, and returns its length. */
unsigned weir_pacer_book(struct weir_pacer *pacer, struct weir_paced *pkts, unsigned n,
			 uint64_t now_ns);

/*
 * Books n packets as one, if they would all have ended by until_ns. run has
 * their bytes and the earliest of their arrivals.
 */
bool weir_pacer_book_run(struct weir_pacer *pacer, struct weir_paced *run, unsigned n,
			 uint64_t until_ns);

/* How many packets of this length could end by until_ns, if they have arrived in time. */
uint64_t weir_pacer_due(const struct weir_pacer *pacer, uint32_t bytes, uint64_t until_ns);

/*
 * The device refused part of what was just booked until booked_ns. The wire is
 * free from free_ns instead, and there is nothing to catch up.
 */
void weir_pacer_cancel(struct weir_pacer *pacer, uint64_t booked_ns, uint64_t free_ns);

/* The time that n packets with these bytes in all take on the wire. */
uint64_t weir_pacer_duration_ns(const struct weir_pacer *pacer, unsigned n, uint32_t bytes);

/* Books the wire for packets that have gone already. No debt grows past WEIR_PACER_DEBT_MAX_NS. */
void weir_pacer_charge(struct weir_pacer *pacer, unsigned n, uint32_t bytes, uint64_t now_ns);

/* The caller had nothing to send from since_ns until now_ns. */
static inline void weir_pacer_idle(struct weir_pacer *pacer, uint64_t since_ns, uint64_t now_ns)
{
	since_ns = WEIR_MAX(since_ns, pacer->earliest_ns);
	if (now_ns > since_ns)
		pacer->earliest_ns += now_ns - since_ns;
}
