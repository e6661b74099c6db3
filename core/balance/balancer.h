/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides who owns each lease of one region or `balance` stage.
 *
 * Workers that are well above the mean of a metric give part of their excess
 * to those with the most headroom, but never lift one above the mean. That
 * rule, with damping and a dead band, is what makes leases come to rest.
 */
#pragma once

#include "core/balance/balancer_settings.h"
#include "core/balance/worker_metrics.h"
#include "core/base/rng.h"

#define WEIR_BALANCER_LEASES 256
#define WEIR_BALANCER_WORKERS_MAX 64

enum weir_worker_state {
	/* These give and receive. */
	WEIR_WORKER_OK,
	WEIR_WORKER_UNREPORTED, /* judged by its throughput */
	/* These keep what they have. */
	WEIR_WORKER_FAILING,
	WEIR_WORKER_INVALID,
	/* These lose their leases. */
	WEIR_WORKER_EXPIRED,
	WEIR_WORKER_LINK_DOWN,
};

enum weir_worker_state weir_worker_state(const struct weir_worker *worker, bool link_down,
					 uint64_t now_ns, uint64_t expiry_ns);

const char *weir_worker_state_name(enum weir_worker_state state);

struct weir_decision {
	char action[64]; /* empty if there was none */
	char reason[192];
};

/* One owner of leases. */
struct weir_balancer_worker {
	const char *name;
	enum weir_worker_state state;
	const struct weir_worker *metrics; /* read only in WEIR_WORKER_OK */
	struct weir_decision decision;     /* out */
};

struct weir_balancer {
	uint8_t owner[WEIR_BALANCER_LEASES]; /* the caller fills it, and carries out changes */
	double rate_pps[WEIR_BALANCER_LEASES];
	bool measured;
	/* 1 + the worker that it was rescued from, or 0. */
	uint8_t rescued_from[WEIR_BALANCER_LEASES];
	uint64_t rounds;
	struct weir_rng rng; /* the caller seeds it; the rest starts zeroed */
};

/* Smooths in the packets that each lease has carried since the last call. */
void weir_balancer_measure(struct weir_balancer *balancer,
			   const struct weir_balancer_settings *settings,
			   const uint64_t pkts[WEIR_BALANCER_LEASES], uint64_t elapsed_ns);

/*
 * Moves the leases of expired and link-down workers, and hands idle ones back
 * to those that have recovered. Call it at any time. Returns the leases moved.
 */
unsigned weir_balancer_rescue(struct weir_balancer *balancer,
			      const struct weir_balancer_settings *settings,
			      struct weir_balancer_worker *workers, unsigned n_workers);

/*
 * A bit for each expired worker, whose live connections must leave it. None while
 * no worker is left to take them, since a move would then only split connections.
 */
uint64_t weir_balancer_dead_workers(const struct weir_balancer_worker *workers, unsigned n_workers);

/* Counts a round, and rebalances if this one is due to. Returns the leases moved. */
unsigned weir_balancer_round(struct weir_balancer *balancer,
			     const struct weir_balancer_settings *settings,
			     struct weir_balancer_worker *workers, unsigned n_workers);
