/* SPDX-License-Identifier: BSD-3-Clause */
/* When a sink may send: by its rate or its link's speed, and in turn with others on that wire. */
#pragma once

#include "core/pacer/framing.h"
#include "core/pacer/pacer.h"
#include "dpdk_app/engine/packet.h"

#define WEIR_SEATS 64

/* What the senders on one wire share: the channels of a sink with a rate, or all on a link. */
struct weir_paced_wire {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t free_ns; /* when the next packet may start */
	_Atomic uint64_t waiters; /* a bit for each seat that has packets */
	_Atomic unsigned last_seat;
};

struct weir_pacing {
	bool on, by_link, takes_turns;
	unsigned seat;
	struct weir_paced_wire *wire;
	struct weir_pacer pacer;
	struct weir_framing framing;
	struct weir_pacer link; /* in use if it has a rate, but others on its port go by the link */
	uint64_t grace_ns; /* a sender loses its turn when it leaves the wire idle for this long */
	uint64_t lead_ns;  /* the device gets packets this far ahead of their time */
	uint64_t turn_ns;  /* the round of its last turn */
	uint32_t long_bytes;     /* about the longest of recent packets */
	uint64_t empty_since_ns; /* the last poll, if nothing was queued then or since */
	uint32_t ring_pkts;      /* what the device holds when it is full */
	uint32_t excess_pkts;    /* how many of those are thought to be there still */
};

struct weir_vertex;

/* Follows a sink's traits. `own` is the wire of its rate. True if the pace has changed. */
bool weir_pacing_update(struct weir_pacing *pacing, const struct weir_vertex *vertex,
			struct weir_paced_wire *own);

/* Without turns, the sender that is polled first could keep the wire for ever. */
static inline bool weir_pacing_has_turn(const struct weir_pacing *pacing, uint64_t now_ns)
{
	uint64_t waiters, later;

	if (!pacing->takes_turns || pacing->turn_ns == now_ns ||
	    weir_pacer_free_ns(&pacing->pacer) + pacing->grace_ns < now_ns)
		return true;
	waiters = pacing->wire->waiters | 1ULL << pacing->seat;
	later = waiters & ~weir_burst_mask(pacing->wire->last_seat + 1);
	return (unsigned)__builtin_ctzll(later ? later : waiters) == pacing->seat;
}

static inline void weir_pacing_ask_for_turn(const struct weir_pacing *pacing, bool wanted)
{
	const uint64_t own = 1ULL << pacing->seat;

	if (!pacing->takes_turns || wanted == !!(pacing->wire->waiters & own))
		return;
	if (wanted)
		pacing->wire->waiters |= own;
	else
		pacing->wire->waiters &= ~own;
}

static inline void weir_pacing_use_turn(struct weir_pacing *pacing, uint64_t now_ns)
{
	if (pacing->takes_turns) {
		pacing->turn_ns = now_ns;
		pacing->wire->last_seat = pacing->seat;
	}
}

static inline bool weir_pacing_is_busy(const struct weir_pacing *pacing, uint64_t now_ns)
{
	return pacing->on && weir_pacer_free_ns(&pacing->pacer) > now_ns + pacing->lead_ns;
}

/* How many packets like the recent ones could have ended by now. */
static inline uint64_t weir_pacing_due(const struct weir_pacing *pacing, uint64_t now_ns)
{
	return weir_pacer_due(&pacing->pacer, weir_wire_bytes(&pacing->framing, pacing->long_bytes),
			      now_ns + pacing->lead_ns);
}

/* For each round in which the sender has nothing queued. */
static inline void weir_pacing_idle(struct weir_pacing *pacing, uint64_t now_ns)
{
	if (pacing->empty_since_ns || !pacing->pacer.earliest_ns)
		weir_pacer_idle(&pacing->pacer, pacing->empty_since_ns, now_ns);
	pacing->empty_since_ns = now_ns;
}

/* Packets that are about to be sent together. */
struct weir_run {
	struct weir_burst burst;
	uint32_t longest_bytes, shortest_bytes;
	uint64_t first_rx_ns;
};

/*
 * These two book the wire for a prefix of a run, cut the run to that, and return the time at which
 * it ends, or 0. The first takes packets that can start by now. The second takes those that can
 * have ended by now, and books them as one.
 */
uint64_t weir_pacing_book_starting(struct weir_pacing *pacing, struct weir_run *run,
				   uint64_t now_ns);
uint64_t weir_pacing_book_ended(struct weir_pacing *pacing, struct weir_run *run, uint64_t now_ns);

/*
 * The device took n_sent packets of what was booked until end_ns, and refused the rest. Returns
 * when the part that it took ends.
 */
uint64_t weir_pacing_cancel(struct weir_pacing *pacing, uint64_t end_ns,
			    const struct weir_burst *refused, unsigned n_sent, uint64_t now_ns);

/* The device has taken nothing, so its ring is full. */
static inline void weir_pacing_note_refusal(struct weir_pacing *pacing)
{
	pacing->excess_pkts = pacing->ring_pkts;
}

void weir_pacing_charge_link(struct weir_pacing *pacing, unsigned n, uint64_t bytes,
			     uint64_t now_ns);

/* For packets that the device has taken. */
static inline void weir_pacing_sent(struct weir_pacing *pacing, unsigned n, uint64_t bytes,
				    uint64_t now_ns)
{
	if (weir_unlikely(pacing->by_link ? pacing->excess_pkts : pacing->link.byte_cost))
		weir_pacing_charge_link(pacing, n, bytes, now_ns);
}
