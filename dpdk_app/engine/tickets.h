/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet carries a ticket for each stage that counts it as in flight. Whoever
 * sends or drops the packet returns them, on whichever lcore that happens.
 *
 * A ticket names an issuer, which is the part of a node that does the counting.
 * When the node is deleted or starts counting anew, its issuer is retired, but
 * stays to take back its tickets. So a change never has to look for them.
 */
#pragma once

#include "dpdk_app/engine/node.h"

/* A ticket is an issuer's id, and below it a number of the issuer's own. */
#define WEIR_TICKET_NUMBER_BITS (32 - WEIR_ISSUER_ID_BITS)
#define WEIR_TICKET_NUMBERS (1U << WEIR_TICKET_NUMBER_BITS)

enum weir_outcome {
	WEIR_OUTCOME_SENT,
	WEIR_OUTCOME_DROPPED,
};

struct weir_issuer_ops {
	/* On its node's lcore: n tickets with this number have come back. */
	void (*complete)(struct weir_issuer *issuer, uint32_t number, unsigned n,
			 enum weir_outcome outcome);
	/* On any lcore: false if no request with this fingerprint waits for a reply. */
	bool (*may_await)(const struct weir_issuer *issuer, uint64_t fingerprint);
	/* On its node's lcore: what may be a reply has been received. */
	void (*reply)(struct weir_issuer *issuer, uint64_t fingerprint);
	/* Frees what the structure that begins with the issuer owns. */
	void (*release)(struct weir_issuer *issuer);
};

struct weir_issuer {
	struct weir_rcu_head rcu;
	const struct weir_issuer_ops *ops;
	const struct weir_allocator *allocator;
	uint32_t id;
	bool wanted; /* control thread: a node of the running graph has it */

	struct weir_node *node;
	struct weir_lcore *_Atomic lcore; /* its node's; NULL before it starts, and once retired */
	uint64_t n_out;                   /* tickets that it has issued and not taken back */

	/* From other lcores. */
	struct rte_ring *returns; /* a ticket's number, doubled, plus its outcome; or NULL */
	struct rte_ring *replies; /* fingerprints, or NULL. If it is full, a request times out. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t n_returned; /* without `returns` */
};

struct weir_issuer_params {
	size_t size; /* of the structure that begins with the issuer */
	const struct weir_issuer_ops *ops;
	uint32_t n_numbers; /* 0 if its tickets are all alike */
	bool awaits_replies;
};

/* Control thread. The engine frees it, once it is not wanted and has all its tickets back. */
int weir_issuer_create(struct weir_lcore *lcore, const struct weir_issuer_params *params,
		       struct weir_issuer **issuer, struct weir_err *err);

/* Control thread. With `all`, no lcore may be running, and tickets no longer matter. */
void weir_issuers_collect(struct weir_datapath *datapath, bool all);

/* Makes this the node's issuer, which may be NULL, and retires any other that it had. */
void weir_node_set_issuer(struct weir_node *node, struct weir_issuer *issuer);

/* The packet must have fewer than WEIR_PATH_VALVES_MAX tickets. */
static inline void weir_ticket_issue(struct weir_issuer *issuer, struct rte_mbuf *pkt,
				     uint32_t number)
{
	weir_pkt_cold(pkt)->tickets[weir_pkt_meta(pkt)->n_tickets++] =
		issuer->id << WEIR_TICKET_NUMBER_BITS | number;
	issuer->n_out++;
}

/* lcore is the caller's, or NULL on the control thread. */
void weir_tickets_return(const struct weir_datapath *datapath, struct weir_lcore *lcore,
			 const uint32_t *tickets, unsigned n, enum weir_outcome outcome);

/* On its node's lcore, once a round: takes in tickets and replies from other lcores. */
void weir_issuer_poll(struct weir_issuer *issuer);

/* Shows packets that a source has received to the issuers that wait for replies. */
void weir_issuers_see_replies(struct weir_lcore *lcore, const struct weir_burst *burst);
