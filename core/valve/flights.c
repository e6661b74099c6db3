/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/valve/flights.h"

#include "core/base/util.h"
#include "core/key/key_index.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum phase {
	UNSENT,   /* on its way to the wire */
	AWAITING, /* sent, and in the timer list */
	ANSWERED, /* complete, but its outcome has not been reported */
};

struct flight {
	TAILQ_ENTRY(flight) in_connection;
	TAILQ_ENTRY(flight) in_order; /* the timer list, or the free list */
	uint64_t sent_ns;
	uint32_t key, connection; /* ids in the two tables */
	enum phase phase;
};

TAILQ_HEAD(flight_list, flight);

struct connection {
	uint64_t fingerprint;
	struct flight_list requests; /* oldest first; never empty */
};

struct weir_flights {
	struct weir_flights_params params;
	struct weir_valve *valve;
	struct weir_key_index keys;
	struct weir_hash_table connections;
	/* For other threads, which may not search the table: connections by fingerprint & mask. */
	_Atomic uint32_t *filter;
	uint32_t filter_mask;
	struct flight_list timers, unused;
	uint32_t n_free;
	struct flight all[];
};

struct weir_flights *weir_flights_create(struct weir_valve *valve,
					 const struct weir_flights_params *params)
{
	const uint32_t capacity = params->capacity;
	const uint32_t n_connections = params->await_reply ? capacity : 0;
	struct weir_flights *flights =
		weir_alloc(params->allocator, sizeof(*flights) + capacity * sizeof(struct flight));

	if (!flights)
		return NULL;
	flights->params = *params;
	flights->valve = valve;
	flights->n_free = capacity;
	while (flights->filter_mask + 1 < 2 * n_connections)
		flights->filter_mask = 2 * flights->filter_mask + 1;
	flights->filter = weir_alloc(params->allocator,
				     (flights->filter_mask + 1) * sizeof(*flights->filter));
	if (!flights->filter ||
	    weir_key_index_init(&flights->keys, params->per_key ? capacity : 0,
				params->allocator) ||
	    weir_hash_table_init(&flights->connections, n_connections, sizeof(struct connection),
				 params->allocator)) {
		weir_flights_destroy(flights);
		return NULL;
	}
	TAILQ_INIT(&flights->timers);
	TAILQ_INIT(&flights->unused);
	for (uint32_t i = 0; i < capacity; i++)
		TAILQ_INSERT_TAIL(&flights->unused, &flights->all[i], in_order);
	return flights;
}

void weir_flights_destroy(struct weir_flights *flights)
{
	if (!flights)
		return;
	weir_key_index_release(&flights->keys);
	weir_hash_table_release(&flights->connections);
	weir_free(flights->params.allocator, (void *)flights->filter);
	weir_free(flights->params.allocator, flights);
}

void weir_flights_set_timeout(struct weir_flights *flights, uint64_t timeout_ns)
{
	flights->params.timeout_ns = timeout_ns;
}

uint32_t weir_flights_free(const struct weir_flights *flights)
{
	return flights->n_free;
}

bool weir_flights_blocked(const struct weir_flights *flights, const struct weir_key *key)
{
	return flights->valve->blocked[weir_key_index_find(&flights->keys, key)];
}

static bool has_fingerprint(const void *record, const void *fingerprint)
{
	return ((const struct connection *)record)->fingerprint == *(const uint64_t *)fingerprint;
}

static uint32_t find_connection(const struct weir_flights *flights, uint64_t fingerprint)
{
	return weir_hash_table_find(&flights->connections, fingerprint, has_fingerprint,
				    &fingerprint);
}

static struct connection *connection_at(const struct weir_flights *flights, uint32_t id)
{
	return weir_hash_table_record(&flights->connections, id);
}

/* The owner is the only writer, so a load and a store will do. */
static void add_to_filter(struct weir_flights *flights, uint64_t fingerprint, int change)
{
	_Atomic uint32_t *count = &flights->filter[fingerprint & flights->filter_mask];

	atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
			      memory_order_relaxed);
}

static void add_request(struct weir_flights *flights, struct flight *flight, uint64_t fingerprint)
{
	uint32_t id = find_connection(flights, fingerprint);

	if (!id) {
		id = weir_hash_table_add(&flights->connections, fingerprint);
		connection_at(flights, id)->fingerprint = fingerprint;
		TAILQ_INIT(&connection_at(flights, id)->requests);
		add_to_filter(flights, fingerprint, 1);
	}
	flight->connection = id;
	TAILQ_INSERT_TAIL(&connection_at(flights, id)->requests, flight, in_connection);
}

static void remove_request(struct weir_flights *flights, struct flight *flight)
{
	struct connection *connection = connection_at(flights, flight->connection);

	TAILQ_REMOVE(&connection->requests, flight, in_connection);
	if (TAILQ_EMPTY(&connection->requests)) {
		add_to_filter(flights, connection->fingerprint, -1);
		weir_hash_table_remove(&flights->connections, flight->connection);
	}
}

uint32_t weir_flights_begin(struct weir_flights *flights, const struct weir_key *key,
			    uint64_t connection)
{
	struct flight *flight = TAILQ_FIRST(&flights->unused);

	TAILQ_REMOVE(&flights->unused, flight, in_order);
	flights->n_free--;
	flight->phase = UNSENT;
	weir_valve_register(flights->valve, 1);

	if (flights->params.per_key) {
		flight->key = weir_key_index_get(&flights->keys, key);
		if (weir_key_index_slot(&flights->keys, flight->key)->uses >=
		    flights->params.per_key)
			weir_valve_block(flights->valve, flight->key);
	}
	if (flights->params.await_reply)
		add_request(flights, flight, connection);
	return flight - flights->all;
}

static void complete(struct weir_flights *flights, struct flight *flight)
{
	const bool was_blocked = flights->valve->blocked[flight->key];

	weir_valve_complete(flights->valve, flight->key);
	if (flights->params.await_reply)
		remove_request(flights, flight);
	if (flights->params.per_key)
		weir_key_index_put(&flights->keys, flight->key);
	if (was_blocked && flights->params.unblocked)
		flights->params.unblocked(flights->params.ctx,
					  &weir_key_index_slot(&flights->keys, flight->key)->key);
}

static void retire(struct weir_flights *flights, struct flight *flight)
{
	if (flight->phase == AWAITING)
		TAILQ_REMOVE(&flights->timers, flight, in_order);
	if (flight->phase != ANSWERED)
		complete(flights, flight);
	TAILQ_INSERT_HEAD(&flights->unused, flight, in_order);
	flights->n_free++;
}

void weir_flights_sent(struct weir_flights *flights, uint32_t number, uint64_t now_ns)
{
	struct flight *flight = &flights->all[number];

	if (!flights->params.await_reply || flight->phase == ANSWERED) {
		retire(flights, flight);
		return;
	}
	flight->phase = AWAITING;
	flight->sent_ns = now_ns;
	TAILQ_INSERT_TAIL(&flights->timers, flight, in_order);
}

void weir_flights_dropped(struct weir_flights *flights, uint32_t number)
{
	retire(flights, &flights->all[number]);
}

bool weir_flights_reply(struct weir_flights *flights, uint64_t connection)
{
	const uint32_t id = find_connection(flights, connection);
	struct flight *flight;

	if (!id)
		return false;
	flight = TAILQ_FIRST(&connection_at(flights, id)->requests);
	if (flight->phase == AWAITING) {
		retire(flights, flight);
	} else {
		complete(flights, flight);
		flight->phase = ANSWERED;
	}
	return true;
}

bool weir_flights_may_await(const struct weir_flights *flights, uint64_t connection)
{
	return atomic_load_explicit(&flights->filter[connection & flights->filter_mask],
				    memory_order_relaxed);
}

uint64_t weir_flights_next_timeout(const struct weir_flights *flights)
{
	const struct flight *oldest = TAILQ_FIRST(&flights->timers);

	return oldest ? oldest->sent_ns + flights->params.timeout_ns : WEIR_NEVER;
}

uint32_t weir_flights_expire_some(struct weir_flights *flights, uint64_t now_ns, uint32_t max)
{
	uint32_t n = 0;

	for (; n < max && !TAILQ_EMPTY(&flights->timers) &&
	       weir_flights_next_timeout(flights) <= now_ns;
	     n++)
		retire(flights, TAILQ_FIRST(&flights->timers));
	return n;
}
