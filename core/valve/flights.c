/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/valve/flights.h"

#include "core/base/util.h"
#include "core/key/key_index.h"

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
	uint32_t key, connection; /* slots in the two indexes */
	enum phase phase;
};

TAILQ_HEAD(flight_list, flight);

struct weir_flights {
	struct weir_flights_params params;
	struct weir_valve *valve;
	struct weir_key_index keys, connections;
	struct flight_list *requests; /* by connection slot, oldest first */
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
	flights->requests =
		weir_alloc(params->allocator, (n_connections + 1) * sizeof(*flights->requests));
	if (!flights->requests ||
	    weir_key_index_init(&flights->keys, params->per_key ? capacity : 0,
				params->allocator) ||
	    weir_key_index_init(&flights->connections, n_connections, params->allocator)) {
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
	weir_key_index_release(&flights->connections);
	weir_free(flights->params.allocator, flights->requests);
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

static void connection_key(uint64_t connection, struct weir_key *key)
{
	key->hash = key->words[0] = connection;
	key->n_words = 1;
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
		if (flights->keys.slots[flight->key].uses >= flights->params.per_key)
			weir_valve_block(flights->valve, flight->key);
	}
	if (flights->params.await_reply) {
		struct flight_list *requests;
		struct weir_key name;

		connection_key(connection, &name);
		flight->connection = weir_key_index_get(&flights->connections, &name);
		requests = &flights->requests[flight->connection];
		if (TAILQ_EMPTY(requests))
			TAILQ_INIT(requests);
		TAILQ_INSERT_TAIL(requests, flight, in_connection);
	}
	return flight - flights->all;
}

static void complete(struct weir_flights *flights, struct flight *flight)
{
	const bool was_blocked = flights->valve->blocked[flight->key];

	weir_valve_complete(flights->valve, flight->key);
	if (flights->params.await_reply) {
		TAILQ_REMOVE(&flights->requests[flight->connection], flight, in_connection);
		weir_key_index_put(&flights->connections, flight->connection);
	}
	if (flights->params.per_key)
		weir_key_index_put(&flights->keys, flight->key);
	if (was_blocked && flights->params.unblocked)
		flights->params.unblocked(flights->params.ctx,
					  &flights->keys.slots[flight->key].key);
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
	struct flight *flight;
	struct weir_key name;
	uint32_t slot;

	connection_key(connection, &name);
	slot = weir_key_index_find(&flights->connections, &name);
	if (slot == WEIR_KEY_ABSENT)
		return false;
	flight = TAILQ_FIRST(&flights->requests[slot]);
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
	return weir_key_index_may_hold(&flights->connections, connection);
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
