/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frees the tables that lcores read. The control thread builds a new one, swaps
 * a pointer, and retires the old one here. An lcore keeps no pointer to a table
 * from one round to the next, and says so between rounds, so the old one is
 * freed once every running lcore has begun another round. Nobody waits.
 */
#pragma once

#include "core/base/allocator.h"

#include <rte_rcu_qsbr.h>

/* The first member of whatever is retired. */
struct weir_rcu_head {
	void (*destroy)(struct weir_rcu_head *head);
	struct weir_rcu_head *next;
	uint64_t token;
};

struct weir_rcu {
	/* For tables that are edited in place. What it is told to free, it retires. */
	struct weir_allocator allocator;
	struct rte_rcu_qsbr *qsbr; /* its readers are numbered by lcore id */
	struct weir_rcu_head *retired;
};

/* Returns 0 or -ENOMEM. */
int weir_rcu_init(struct weir_rcu *rcu);

/* No lcore may be running. */
void weir_rcu_release(struct weir_rcu *rcu);

/* Takes over something to which no new pointer can be had any more. Accepts NULL. */
void weir_rcu_retire(struct weir_rcu *rcu, struct weir_rcu_head *head);

/* Destroys whatever no lcore can still be reading. */
void weir_rcu_reclaim(struct weir_rcu *rcu);
