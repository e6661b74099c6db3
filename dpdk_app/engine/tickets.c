/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/tickets.h"

#include "dpdk_app/engine/memory.h"

#include <rte_ring.h>

static void destroy(struct weir_rcu_head *head)
{
	struct weir_issuer *issuer = (struct weir_issuer *)head;

	issuer->ops->release(issuer);
	weir_free(issuer->allocator, issuer->returns);
	weir_free(issuer->allocator, issuer->replies);
	weir_free(issuer->allocator, issuer);
}

int weir_issuer_create(struct weir_lcore *lcore, const struct weir_issuer_params *params,
		       struct weir_issuer **result, struct weir_err *err)
{
	const struct weir_allocator *allocator = lcore->allocator;
	struct weir_issuer *issuer;
	uint32_t id = 0;

	while (id < WEIR_ISSUER_IDS && lcore->datapath->issuers[id])
		id++;
	if (id == WEIR_ISSUER_IDS)
		return weir_fail(err, -EINVAL,
				 "there are too many valves: at most %u channels in all",
				 WEIR_ISSUER_IDS / 2);
	issuer = weir_alloc(allocator, params->size);
	if (!issuer)
		return weir_fail(err, -ENOMEM, "out of memory");
	issuer->rcu.destroy = destroy;
	issuer->ops = params->ops;
	issuer->allocator = allocator;
	issuer->id = id;
	/* The first has a place for every ticket that can be out, so it is never full. */
	if (params->n_numbers)
		issuer->returns =
			weir_ring_create(allocator, params->n_numbers, sizeof(uint32_t), false);
	if (params->awaits_replies)
		issuer->replies =
			weir_ring_create(allocator, 2 * params->n_numbers, sizeof(uint64_t), false);
	if ((params->n_numbers && !issuer->returns) ||
	    (params->awaits_replies && !issuer->replies)) {
		destroy(&issuer->rcu);
		return weir_fail(err, -ENOMEM, "out of memory");
	}
	lcore->datapath->issuers[id] = *result = issuer;
	return 0;
}

/* No lcore polls an issuer that is not wanted, so the control thread takes its tickets back. */
static bool has_all_back(struct weir_issuer *issuer)
{
	uint32_t event;

	issuer->n_out -= atomic_exchange(&issuer->n_returned, 0);
	while (issuer->returns && !rte_ring_sc_dequeue_elem(issuer->returns, &event, sizeof(event)))
		issuer->n_out--;
	return !issuer->n_out;
}

void weir_issuers_collect(struct weir_datapath *datapath, bool all)
{
	for (unsigned id = 0; id < WEIR_ISSUER_IDS; id++) {
		struct weir_issuer *issuer = datapath->issuers[id];

		if (!issuer || (issuer->wanted && !all))
			continue;
		if (all || has_all_back(issuer)) {
			datapath->issuers[id] = NULL;
			weir_rcu_retire(&datapath->rcu, &issuer->rcu);
		}
	}
}

void weir_node_set_issuer(struct weir_node *node, struct weir_issuer *issuer)
{
	if (node->issuer && node->issuer != issuer)
		node->issuer->lcore = NULL;
	node->issuer = issuer;
	if (issuer) {
		issuer->node = node;
		issuer->lcore = node->lcore;
	}
}

static bool is_local(const struct weir_issuer *issuer, const struct weir_lcore *lcore)
{
	return lcore && atomic_load_explicit(&issuer->lcore, memory_order_relaxed) == lcore;
}

static void take_back(struct weir_issuer *issuer, uint32_t number, unsigned n,
		      enum weir_outcome outcome)
{
	issuer->n_out -= n;
	issuer->ops->complete(issuer, number, n, outcome);
	issuer->node->lcore->moved = true;
}

void weir_tickets_return(const struct weir_datapath *datapath, struct weir_lcore *lcore,
			 const uint32_t *tickets, unsigned n, enum weir_outcome outcome)
{
	for (unsigned i = 0, run; i < n; i += run) {
		struct weir_issuer *issuer = atomic_load_explicit(
			&datapath->issuers[tickets[i] >> WEIR_TICKET_NUMBER_BITS],
			memory_order_acquire);
		const uint32_t number = tickets[i] % WEIR_TICKET_NUMBERS;
		uint32_t event = 2 * number + outcome;

		/* Only tickets without numbers come in runs. */
		for (run = 1; i + run < n && tickets[i + run] == tickets[i];)
			run++;
		if (is_local(issuer, lcore))
			take_back(issuer, number, run, outcome);
		else if (issuer->returns)
			rte_ring_mp_enqueue_elem(issuer->returns, &event, sizeof(event));
		else
			atomic_fetch_add_explicit(&issuer->n_returned, run, memory_order_relaxed);
	}
	if (lcore)
		lcore->moved = true;
}

void weir_issuer_poll(struct weir_issuer *issuer)
{
	/* More than a round of any one other lcore can bring. */
	enum {
		MOST_EVENTS = 16 * WEIR_BURST_MAX
	};
	uint64_t fingerprint;
	uint32_t event;

	if (!issuer->returns) {
		if (atomic_load_explicit(&issuer->n_returned, memory_order_relaxed))
			take_back(issuer, 0, atomic_exchange(&issuer->n_returned, 0),
				  WEIR_OUTCOME_SENT);
		return;
	}
	for (unsigned left = MOST_EVENTS;
	     left && !rte_ring_sc_dequeue_elem(issuer->returns, &event, sizeof(event)); left--)
		take_back(issuer, event / 2, 1, event % 2);
	for (unsigned left = issuer->replies ? MOST_EVENTS : 0;
	     left && !rte_ring_sc_dequeue_elem(issuer->replies, &fingerprint, sizeof(fingerprint));
	     left--) {
		issuer->ops->reply(issuer, fingerprint);
		issuer->node->lcore->moved = true;
	}
}

void weir_issuers_see_replies(struct weir_lcore *lcore, const struct weir_burst *burst)
{
	const struct weir_globals *globals = lcore->globals;
	const struct weir_keyer *keyer = &globals->flow_keyer;

	for (unsigned i = 0; i < burst->n; i++) {
		const struct weir_view view = weir_pkt_view(burst->pkts[i], keyer->link);
		const struct weir_piece *piece = weir_view_piece(view);

		/* A reply in fragments is one reply. */
		if (piece && !piece->first)
			continue;

		uint64_t fingerprint = weir_key_reply_fingerprint(keyer, view);

		for (unsigned k = 0; k < globals->n_listeners; k++) {
			struct weir_issuer *issuer = globals->listeners[k];

			if (!issuer->ops->may_await(issuer, fingerprint))
				continue;
			if (is_local(issuer, lcore))
				issuer->ops->reply(issuer, fingerprint);
			else
				rte_ring_mp_enqueue_elem(issuer->replies, &fingerprint,
							 sizeof(fingerprint));
		}
	}
}
