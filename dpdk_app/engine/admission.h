/* SPDX-License-Identifier: BSD-3-Clause */
/* Triage for one node: its gate (core/triage/gate.h), put to work on mbufs before a reliever. */
#pragma once

#include "dpdk_app/engine/store.h"

struct weir_admission {
	struct weir_gate gate;
	struct weir_node *node;
	struct weir_planner *planner;
	uint64_t plan_due_ns; /* WEIR_NEVER if a thread of its own does the planning */
	bool sifting;
};

/* Control thread. Returns NULL when out of memory. */
struct weir_admission *weir_admission_create(struct weir_node *node, struct weir_planner *planner);

/* Control thread. Accepts NULL. */
void weir_admission_destroy(struct weir_admission *admission);

/* For weir_admission_see. */
void weir_admission_sample(struct weir_admission *admission, const struct weir_burst *burst);

/* For every burst that arrives. */
static inline void weir_admission_see(struct weir_admission *admission,
				      const struct weir_burst *burst)
{
	if (weir_gate_count_offered(&admission->gate, burst->n, burst->bytes))
		weir_admission_sample(admission, burst);
}

/*
 * During a flood, for packets that must wait. Drops those that are refused, moves the others to the
 * front, and returns how many they are. *rationed gets a bit for each one that is rationed.
 */
unsigned weir_admission_admit(struct weir_admission *admission, struct weir_store *store,
			      struct rte_mbuf **pkts, unsigned n, uint64_t *rationed);

/* For weir_admission_poll. */
void weir_admission_poll_backlog(struct weir_admission *admission, struct weir_store *store);

/* For weir_admission_poll. */
unsigned weir_admission_take_plan(struct weir_admission *admission);

/*
 * For every poll, after sending. `store` is NULL if nothing waits for the output. Returns how
 * many floods have begun, which only the first channel is told.
 */
static inline unsigned weir_admission_poll(struct weir_admission *admission,
					   struct weir_store *store)
{
	const uint64_t now_ns = admission->node->lcore->now_ns;

	if (store)
		weir_admission_poll_backlog(admission, store);
	else
		weir_gate_report(&admission->gate, (struct weir_backlog){ 0 }, 0);
	if (weir_unlikely(now_ns >= admission->plan_due_ns))
		admission->plan_due_ns = weir_triage_plan(admission->planner->triage, now_ns);
	return weir_unlikely(weir_gate_has_mail(&admission->gate))
		       ? weir_admission_take_plan(admission)
		       : 0;
}
