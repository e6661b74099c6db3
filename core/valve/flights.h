/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The packets in flight past a valve that must tell them apart: because it
 * limits each key, or because it waits for replies. Keys become the valve's
 * addresses, and each flight completes exactly once.
 *
 * The caller reports one outcome for every flight, sent or dropped. A reply can
 * overtake that report when lcores are involved, so a flight's number stays
 * taken until both have come. One thread owns it all.
 */
#pragma once

#include "core/base/allocator.h"
#include "core/key/flow_key.h"
#include "core/valve/valve.h"

struct weir_flights_params {
	uint32_t capacity; /* most flights at once; they are numbered from 0 */
	uint32_t per_key;  /* 0 for no limit */
	bool await_reply;
	uint64_t timeout_ns;
	/* Optional. Hears of each key that stops being blocked. */
	void (*unblocked)(void *ctx, const struct weir_key *key);
	void *ctx;
	const struct weir_allocator *allocator;
};

struct weir_flights;

/* valve must have capacity + 1 addresses and outlive the result. NULL if memory is short. */
struct weir_flights *weir_flights_create(struct weir_valve *valve,
					 const struct weir_flights_params *params);
void weir_flights_destroy(struct weir_flights *flights);

/* Applies to requests already sent as well. */
void weir_flights_set_timeout(struct weir_flights *flights, uint64_t timeout_ns);

uint32_t weir_flights_free(const struct weir_flights *flights);
bool weir_flights_blocked(const struct weir_flights *flights, const struct weir_key *key);

/*
 * Starts a flight, for which one must be free, and returns its number. key is
 * read only with per_key. connection is a well-mixed fingerprint that the reply
 * will share, and is read only with await_reply.
 */
uint32_t weir_flights_begin(struct weir_flights *flights, const struct weir_key *key,
			    uint64_t connection);

void weir_flights_sent(struct weir_flights *flights, uint32_t flight, uint64_t now_ns);
void weir_flights_dropped(struct weir_flights *flights, uint32_t flight);

/* Completes the connection's oldest request. False if it has none. */
bool weir_flights_reply(struct weir_flights *flights, uint64_t connection);

/* False if the connection surely has no request in flight. Any thread may ask. */
bool weir_flights_may_await(const struct weir_flights *flights, uint64_t connection);

/*
 * Completes up to max of the requests that have timed out, oldest first, and returns
 * how many. If some are left, weir_flights_next_timeout is not after now_ns.
 */
uint32_t weir_flights_expire_some(struct weir_flights *flights, uint64_t now_ns, uint32_t max);

/* When the next request times out, or WEIR_NEVER. */
uint64_t weir_flights_next_timeout(const struct weir_flights *flights);
