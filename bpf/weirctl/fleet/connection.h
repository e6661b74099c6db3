/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The connection to a job's buckets. -EAGAIN is a failure that may pass by itself, such
 * as an election; -ECONNREFUSED means that no server answers, and -EACCES that one refused.
 */
#pragma once

#include "bpf/weirctl/fleet/fleet.h"

#include <nats/nats.h>

#define FLEET_JOB_MAX 63
#define FLEET_SERVERS_MAX 16
#define FLEET_WAIT_MS 2000 /* for one answer from the server */

enum fleet_bucket {
	FLEET_SETTINGS, /* fractions, lists and ranges, kept for ever */
	FLEET_METRICS,
	FLEET_MEMBERS,
	FLEET_BUCKETS
};

struct weir_fleet {
	const char *url; /* which holds no secret */
	char job[FLEET_JOB_MAX + 1];
	natsOptions *options;
	natsConnection *connection;
	jsCtx *jetstream;
	kvStore *buckets[FLEET_BUCKETS]; /* opened on first use */
};

/* Reads the URL and the files into fleet->options (options.c). */
int fleet_configure(struct weir_fleet *fleet, const struct weir_fleet_options *options,
		    struct weir_err *err);

/* Connects if need be, and opens the bucket or creates it. */
int fleet_open_bucket(struct weir_fleet *fleet, enum fleet_bucket bucket, struct weir_err *err);

/* Makes the next use look the buckets up again: a server may have lost them. */
void fleet_close_buckets(struct weir_fleet *fleet);

void fleet_disconnect(struct weir_fleet *fleet);

/* revision may be NULL. */
int fleet_put(struct weir_fleet *fleet, enum fleet_bucket bucket, const char *key, const char *text,
	      uint64_t *revision, struct weir_err *err);

/* Grows whenever the library has moved to another server, or back to the same one. */
uint64_t fleet_reconnects(const struct weir_fleet *fleet);

/* How long the bucket keeps an entry, or 0 for ever. */
int64_t fleet_bucket_ttl_ns(enum fleet_bucket bucket);

/* Reports the library call that has just failed, as -EAGAIN. */
int fleet_fail(const struct weir_fleet *fleet, natsStatus status, const char *action,
	       struct weir_err *err);

/* The library's words for that failure. Valid until the next call of either. */
const char *fleet_cause(natsStatus status);
