/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of node, and the few things that one kind asks of another. */
#pragma once

#include "dpdk_app/engine/graph.h"

extern const struct weir_node_ops weir_rx_ops, weir_shed_ops, weir_relieve_ops, weir_valve_ops,
	weir_tx_ops, weir_branch_ops, weir_balance_ops;

/* Plumbing: picks the channel of the stage that it leads to. Has an output for each. */
extern const struct weir_node_ops weir_dispatch_ops;

/* Plumbing: the two ends of an edge between lcores. Join them before their init. */
extern const struct weir_node_ops weir_ring_in_ops, weir_ring_out_ops;
void weir_ring_join(struct weir_node *in, struct weir_node *out);

/* A single-consumer rte_ring outside DPDK's heap, for free(). NULL if memory is short. */
struct rte_ring *weir_ring_create(unsigned capacity, unsigned element_bytes, bool one_producer);

/*
 * If the tx has nothing queued, hands the device the prefix whose time on the
 * wire is over, and returns its length. Those packets are complete.
 */
unsigned weir_tx_send_now(struct weir_node *tx, const struct weir_burst *burst);

/* How many packets that is expected to be at the tx's rate. 0 if it has none. */
uint32_t weir_tx_room_now(const struct weir_node *tx);

/* Shows received packets to the valves that wait for replies. */
void weir_valves_see_replies(const struct weir_node *rx, const struct weir_burst *burst);

/*
 * At init. True if the node is a valve whose blocked keys can wait in this
 * reliever, which it will then resume; otherwise they make all input wait.
 */
bool weir_valve_pair(struct weir_node *node, struct weir_node *reliever);
bool weir_valve_blocks(const struct weir_node *valve, const struct rte_mbuf *pkt);
void weir_relieve_resume(struct weir_node *reliever, const struct weir_key *key);

/* Tests a burst against an expression: a bit for each packet that matches. */
uint64_t weir_burst_match(const struct weir_match *match, const struct weir_burst *burst);
