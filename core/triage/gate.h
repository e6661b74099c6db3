/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The part of triage that runs on an lcore, one for each channel. It counts and samples what
 * arrives, and during a flood it admits packets by the latest plan. It talks with the planner
 * (triage.h) through a ring of samples and a mailbox, and never waits for it.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/triage/seen.h"
#include "core/triage/tree.h"

#define WEIR_GATE_SAMPLES 2048

struct weir_plan {
	uint32_t stride; /* sample one packet in this many */
	struct weir_cost cost;
	/*
	 * The backlog that triage steers towards: this cost or this many packets, if that is less.
	 */
	float queue_cost, queue_pkts;
	uint64_t n_floods;

	bool engaged;
	uint32_t n_trees;
	uint32_t count_stride; /* the stride of calm times */
	struct weir_tree tree;
};

struct weir_backlog {
	uint32_t pkts;
	uint64_t bytes;
};

/* The backlog as a multiple of the one that is steered towards. */
WEIR_INLINE float weir_plan_fill(const struct weir_plan *plan, struct weir_backlog backlog)
{
	const float by_cost =
		(float)weir_cost_of(plan->cost, backlog.pkts, backlog.bytes) / plan->queue_cost;
	const float by_pkts = (float)backlog.pkts / plan->queue_pkts;

	return WEIR_MAX(by_cost, by_pkts);
}

struct weir_gate_counts {
	uint64_t offered_pkts, offered_bytes, sent_pkts, sent_bytes;
	uint64_t n_lulls; /* polls at which the output had room, or nothing waited */
};

struct weir_gate {
	/* Written by the lcore, and read by the planner. */
	_Atomic uint64_t offered_pkts, offered_bytes, sent_pkts, sent_bytes, n_lulls;
	_Atomic uint64_t backlog_bytes;
	_Atomic uint32_t backlog_pkts, n_waiting;
	_Atomic uint32_t n_written;

	/* Written by the planner. The lcore clears has_mail. */
	_Alignas(WEIR_CACHE_LINE_BYTES) _Atomic uint32_t n_read;
	atomic_bool has_mail;
	struct weir_plan mail;

	/* The lcore's own. */
	_Alignas(WEIR_CACHE_LINE_BYTES) uint32_t skip; /* packets before the next sample */
	uint32_t count_skip;
	unsigned n_fades;
	uint64_t fade_ns;
	struct weir_rng rng;
	const struct weir_usual *usual;
	struct weir_plan plan;
	struct weir_seen seen;

	/* The planner's own. */
	_Alignas(WEIR_CACHE_LINE_BYTES) struct weir_gate *next;
	struct weir_gate_counts collected;
	uint32_t n_collected; /* samples */
	bool is_behind;       /* it has yet to be sent the latest plan */

	_Alignas(WEIR_CACHE_LINE_BYTES) struct weir_sample samples[WEIR_GATE_SAMPLES];
};

/* Only one thread writes each, and none guards other memory. */
#define WEIR_GATE_READ(figure) atomic_load_explicit(&(figure), memory_order_relaxed)
#define WEIR_GATE_SET(figure, value) atomic_store_explicit(&(figure), value, memory_order_relaxed)
#define WEIR_GATE_ADD(figure, more) WEIR_GATE_SET(figure, WEIR_GATE_READ(figure) + (more))

/* As it was last reported. */
static inline struct weir_backlog weir_gate_backlog(const struct weir_gate *gate)
{
	return (struct weir_backlog){ WEIR_GATE_READ(gate->backlog_pkts),
				      WEIR_GATE_READ(gate->backlog_bytes) };
}

/* For the planner: brings `collected` and `n_collected` up to date. */
void weir_gate_collect(struct weir_gate *gate);

/* For every burst that arrives. True if it must go to weir_gate_sample. */
WEIR_INLINE bool weir_gate_count_offered(struct weir_gate *gate, unsigned n, uint64_t bytes)
{
	WEIR_GATE_ADD(gate->offered_pkts, n);
	WEIR_GATE_ADD(gate->offered_bytes, bytes);
	if (gate->skip < n)
		return true;
	gate->skip -= n;
	return false;
}

/* Reads only the packets that it samples. */
void weir_gate_sample(struct weir_gate *gate, weir_view_fn *view_of, const void *burst, unsigned n);

/* For every burst that leaves. */
WEIR_INLINE void weir_gate_count_sent(struct weir_gate *gate, unsigned n, uint64_t bytes)
{
	WEIR_GATE_ADD(gate->sent_pkts, n);
	WEIR_GATE_ADD(gate->sent_bytes, bytes);
}

/*
 * For every poll, after sending. n_waiting counts the groups and newcomers that await a turn. A
 * backlog does not count while the output has room, as when only blocked keys wait.
 */
WEIR_INLINE void weir_gate_report(struct weir_gate *gate, struct weir_backlog backlog,
				  uint32_t n_waiting)
{
	WEIR_GATE_SET(gate->backlog_pkts, backlog.pkts);
	WEIR_GATE_SET(gate->backlog_bytes, backlog.bytes);
	WEIR_GATE_SET(gate->n_waiting, n_waiting);
	WEIR_GATE_ADD(gate->n_lulls, !backlog.pkts);
}

/* Ask on every poll. */
WEIR_INLINE bool weir_gate_has_mail(const struct weir_gate *gate)
{
	return atomic_load_explicit(&gate->has_mail, memory_order_acquire);
}

/* Adopts the new plan. True if it has a new tree, and so much waits that it is worth sifting. */
bool weir_gate_take_mail(struct weir_gate *gate, uint64_t now_ns);

/* A bit for each packet of a burst. */
struct weir_verdicts {
	uint64_t refused;
	uint64_t rationed; /* admitted, but of a kind that is held to its share */
};

/* The rest is only for a plan that is engaged. These are the traits that the columns must have. */
uint32_t weir_gate_traits(const struct weir_gate *gate);

/* Judges the packets of `among`, which are to join this backlog. */
struct weir_verdicts weir_gate_judge(struct weir_gate *gate, struct weir_columns *columns,
				     uint64_t among, struct weir_backlog backlog, uint64_t now_ns);

/* The same for a packet that is waiting already. */
bool weir_gate_refuses(struct weir_gate *gate, struct weir_view view, uint64_t now_ns);
