/* SPDX-License-Identifier: BSD-3-Clause */
/* A valve with flights against a naive model: one list of packets, searched every time. */
#include "core/base/rng.h"
#include "core/base/util.h"
#include "core/valve/flights.h"
#include "tests/unit/counting_allocator.h"
#include "tests/unit/unit.h"

#include <string.h>

#define CAPACITY 24
#define KEYS 9

struct packet {
	uint32_t flight, key, connection;
	bool sent, complete;
	uint64_t sent_ns;
};

struct model {
	struct weir_flights_params params;
	struct packet packets[CAPACITY]; /* oldest first */
	unsigned n;
	unsigned unblocks[KEYS]; /* expected, less those heard */
};

static struct weir_key key_of(uint32_t number)
{
	/* Few hashes and two lengths, so that collisions and comparisons are exercised. */
	return (struct weir_key){ .hash = number % 2,
				  .n_words = 2 + number % 3,
				  .words = { 7, number } };
}

static unsigned count(const struct model *model, uint32_t key)
{
	unsigned n = 0;

	for (unsigned i = 0; i < model->n; i++)
		n += !model->packets[i].complete && (key == KEYS || model->packets[i].key == key);
	return n;
}

static bool is_blocked(const struct model *model, uint32_t key)
{
	return model->params.per_key && count(model, key) >= model->params.per_key;
}

static void complete(struct model *model, struct packet *packet)
{
	if (!packet->complete)
		model->unblocks[packet->key] += is_blocked(model, packet->key);
	packet->complete = true;
}

static void forget_finished(struct model *model)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < model->n; i++)
		if (!model->packets[i].complete || !model->packets[i].sent)
			model->packets[kept++] = model->packets[i];
	model->n = kept;
}

static void heard(void *ctx, const struct weir_key *key)
{
	((struct model *)ctx)->unblocks[key->words[1]]--;
}

static void reply(struct model *model, struct weir_flights *flights, uint32_t connection)
{
	struct packet *oldest = NULL;

	for (unsigned i = model->n; i--;)
		if (!model->packets[i].complete && model->packets[i].connection == connection)
			oldest = &model->packets[i];
	if (oldest) {
		assert_true(weir_flights_may_await(flights, connection));
		complete(model, oldest);
	}
	assert_int_equal(weir_flights_reply(flights, connection), oldest != NULL);
}

static void expire(struct model *model, struct weir_flights *flights, uint64_t now_ns)
{
	uint64_t next_ns = WEIR_NEVER;
	unsigned n = 0;

	for (struct packet *packet = model->packets; packet < model->packets + model->n; packet++) {
		const uint64_t due_ns = packet->sent_ns + model->params.timeout_ns;

		if (!packet->sent)
			continue;
		if (due_ns <= now_ns) {
			complete(model, packet);
			n++;
		} else {
			next_ns = WEIR_MIN(next_ns, due_ns);
		}
	}
	assert_int_equal(weir_flights_expire_some(flights, now_ns, CAPACITY), n);
	assert_int_equal(weir_flights_next_timeout(flights), next_ns);
}

static void step(struct model *model, struct weir_flights *flights, struct weir_rng *rng,
		 uint64_t now_ns)
{
	struct packet *packet = &model->packets[weir_rng_below(rng, WEIR_MAX(model->n, 1))];
	const uint32_t key = weir_rng_below(rng, KEYS), connection = 64 * weir_rng_below(rng, 5);
	const unsigned operation = weir_rng_below(rng, 10);

	if (operation < 4 && model->n < CAPACITY && !is_blocked(model, key)) {
		const struct weir_key value = key_of(key);

		model->packets[model->n++] =
			(struct packet){ weir_flights_begin(flights, &value, connection), key,
					 connection };
	} else if (operation >= 4 && operation < 8 && model->n && !packet->sent) {
		const bool dropped = operation == 7;

		if (dropped || !model->params.await_reply)
			complete(model, packet);
		packet->sent = true;
		packet->sent_ns = now_ns;
		if (dropped)
			weir_flights_dropped(flights, packet->flight);
		else
			weir_flights_sent(flights, packet->flight, now_ns);
	} else if (operation == 8 && model->params.await_reply) {
		reply(model, flights, connection);
	} else {
		expire(model, flights, now_ns);
	}
	forget_finished(model);
}

static void flights_behave_as_the_model(void **state)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct weir_rng rng = { seed };
		struct model model = { .params = { CAPACITY, seed % 4, seed % 3, 100, heard,
						   &model } };
		const int64_t threshold = weir_rng_below(&rng, CAPACITY);
		struct weir_flights *flights;
		struct weir_valve valve;

		assert_int_equal(weir_valve_init(&valve, threshold, CAPACITY + 1, NULL), 0);
		assert_non_null(flights = weir_flights_create(&valve, &model.params));
		for (uint64_t now_ns = 0; now_ns < 1000; now_ns++) {
			bool closed;

			if (now_ns == 500)
				weir_flights_set_timeout(flights,
							 model.params.timeout_ns = 1 + seed % 60);
			step(&model, flights, &rng, now_ns);
			closed = threshold && count(&model, KEYS) >= threshold;
			for (uint32_t key = 0; key < KEYS; key++) {
				const struct weir_key value = key_of(key);

				assert_int_equal(weir_flights_blocked(flights, &value),
						 is_blocked(&model, key));
				assert_int_equal(model.unblocks[key], 0);
				closed |= is_blocked(&model, key);
			}
			assert_int_equal(valve.pending, count(&model, KEYS));
			assert_int_equal(weir_valve_open_room(&valve) == 0, closed);
			assert_int_equal(weir_flights_free(flights), CAPACITY - model.n);
		}
		assert_false(weir_flights_may_await(flights, 1));
		weir_flights_destroy(flights);
		weir_valve_release(&valve);
	}
}

static void expiry_stops_at_its_bound_and_takes_the_oldest_first(void **state)
{
	const struct weir_flights_params params = { CAPACITY, .await_reply = true,
						    .timeout_ns = 100 };
	struct weir_flights *flights;
	struct weir_valve valve;

	assert_int_equal(weir_valve_init(&valve, 0, CAPACITY + 1, NULL), 0);
	assert_non_null(flights = weir_flights_create(&valve, &params));
	for (uint64_t i = 0; i < 10; i++)
		weir_flights_sent(flights, weir_flights_begin(flights, NULL, i), i);
	assert_int_equal(weir_flights_expire_some(flights, 106, 0), 0);
	assert_int_equal(weir_flights_expire_some(flights, 106, 4), 4);
	assert_int_equal(weir_flights_next_timeout(flights), 104);
	assert_int_equal(weir_flights_expire_some(flights, 106, 4), 3);
	assert_int_equal(valve.pending, 3);
	for (uint64_t i = 0; i < 10; i++)
		assert_int_equal(weir_flights_may_await(flights, i), i >= 7);
	weir_flights_destroy(flights);
	weir_valve_release(&valve);
}

static void memory_comes_from_the_allocator_and_goes_back_if_some_is_refused(void **state)
{
	struct weir_flights *flights = NULL;
	struct weir_valve valve = { 0 };

	for (unsigned granted = 0; !flights; granted++) {
		struct counting_allocator memory = counting_allocator(granted);
		const struct weir_flights_params params = { 1000, 1, true,
							    .allocator = &memory.allocator };

		flights = weir_flights_create(&valve, &params);
		if (flights)
			assert_true(memory.bytes > 1000 * sizeof(struct weir_key));
		weir_flights_destroy(flights);
		assert_int_equal(memory.n_held, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(flights_behave_as_the_model),
		cmocka_unit_test(expiry_stops_at_its_bound_and_takes_the_oldest_first),
		cmocka_unit_test(memory_comes_from_the_allocator_and_goes_back_if_some_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
