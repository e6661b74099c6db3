/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * valve limits the packets in flight. Each one that passes gets a ticket, which
 * comes back when it is sent or dropped. Tickets and replies from other lcores
 * arrive by a counter or a ring, and are taken in at the next poll.
 */
#include "dpdk_app/stages/stage.h"

struct options {
	int32_t threshold; /* positive, or WEIR_THRESHOLD_OFF or _AUTO */
	struct weir_key_spec key;
	uint32_t per_key;    /* 0 is off */
	bool reply;          /* complete reply, not complete tx */
	uint64_t timeout_ns; /* read only with reply */
};

static const struct weir_field fields[] = {
	{ "threshold", "N|auto|off", WEIR_FIELD_THRESHOLD, WEIR_OPTION(threshold),
	  "Close while this many packets are in flight. auto is as few as keep the port busy.",
	  WEIR_PACKETS, .required = true },
	{ "key", "KEY", WEIR_FIELD_KEY, WEIR_OPTION(key), "What per-key counts by." },
	{ "per-key", "N|off", WEIR_FIELD_NUMBER, WEIR_OPTION(per_key),
	  "Block a key while it has this many packets in flight.", WEIR_PACKETS, .zero = "off" },
	{ "complete", "tx|reply", WEIR_FIELD_CHOICE, WEIR_OPTION(reply),
	  "A packet is in flight until it has been sent, or until its reply comes back.",
	  .zero = "tx" },
	{ "timeout", "T", WEIR_FIELD_TIME, WEIR_OPTION(timeout_ns),
	  "With complete reply: how long to wait for a reply, from transmission." },
	{ NULL },
};

enum {
	CLOSED_NS,
	IN_FLIGHT,
	THRESHOLD,
	REPLIES,
	TIMEOUTS
};

#define DEFAULT_TIMEOUT_NS WEIR_NS_PER_S

static int check(void *draft, uint32_t given, struct weir_err *err)
{
	const struct weir_field *timeout =
		weir_options_find(&(struct weir_options){ fields }, "timeout");
	struct options *options = draft;

	if (options->reply && options->threshold == WEIR_THRESHOLD_AUTO)
		return weir_fail(
			err, -EINVAL,
			"'threshold auto' follows the port, not a server; with 'complete reply', "
			"give the number of requests that the server can have in hand");
	if (options->reply)
		return 0;
	if (given >> (timeout - fields) & 1)
		return weir_fail(err, -EINVAL, "'timeout' needs 'complete reply'");
	options->timeout_ns = DEFAULT_TIMEOUT_NS;
	return 0;
}

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->can_close = options->threshold != WEIR_THRESHOLD_OFF || options->per_key;
	traits->awaits_replies = options->reply;
	traits->total_name = "threshold";
	traits->total = WEIR_MAX(options->threshold, 0);
}

static struct weir_stage_share closed_share(const struct weir_counters *recent, uint64_t span_ns)
{
	return (struct weir_stage_share){ "closed_fraction", recent->own[CLOSED_NS], span_ns };
}

#ifdef WEIR_PACKET_PATH
#include "core/valve/flights.h"
#include "dpdk_app/engine/tickets.h"

#include <rte_ring.h>
#include <stdlib.h>

/* Flights that a valve with `threshold off` can tell apart. It closes when they are used up. */
#define UNLIMITED_FLIGHTS 65536
#define MIN_FLIGHTS 4096

/*
 * `threshold auto` allows two packets for each port, one on the wire and one
 * behind it. Unless the tx comes straight after, it adds as many as a rate sends
 * while an lcore looks away.
 */
#define AUTO_BASE_PKTS 2
#define AUTO_HORIZON_S 50e-6
#define AUTO_UNPACED_PKTS WEIR_BURST_MAX
#define AUTO_REMOTE_FACTOR 4 /* tickets that cross lcores take longer */
#define AUTO_MAX_PKTS 1024

/* What is in flight. It outlives a change of configuration that does not alter its meaning. */
struct ledger {
	struct weir_valve gate;
	struct weir_flights *flights; /* NULL if a count is enough */
	struct valve *valve;
	/* From other lcores. */
	struct rte_ring *fates;   /* a flight's number, doubled, plus its enum weir_fate */
	struct rte_ring *replies; /* fingerprints; if it is full, the request times out */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t completed; /* without flights */
};

struct valve {
	struct weir_node node;
	struct ledger *ledger;
	const struct options *options;
	uint32_t id, capacity; /* of flights; 0 if a count is enough */
	int64_t threshold;
	bool before_tx, closed;
	struct weir_node *reliever;       /* the paired one, or NULL */
	double horizon_bytes, mean_bytes; /* `threshold auto` before a rate in bits */
	struct weir_keyer keyer;
};

static void on_unblocked(void *ledger, const struct weir_key *key)
{
	const struct valve *valve = ((struct ledger *)ledger)->valve;

	if (valve->reliever)
		weir_relieve_resume(valve->reliever, key);
}

static void destroy_ledger(struct ledger *ledger)
{
	if (!ledger)
		return;
	weir_flights_destroy(ledger->flights);
	weir_valve_release(&ledger->gate);
	free(ledger->fates);
	free(ledger->replies);
	free(ledger);
}

static bool create_ledger(struct valve *valve)
{
	struct ledger *ledger = aligned_alloc(RTE_CACHE_LINE_SIZE, sizeof(*ledger));
	const struct weir_flights_params params = {
		.capacity = valve->capacity,
		.per_key = valve->options->per_key,
		.await_reply = valve->options->reply,
		.timeout_ns = valve->options->timeout_ns,
		.unblocked = on_unblocked,
		.ctx = ledger,
	};

	if (!ledger)
		return false;
	valve->ledger = ledger;
	*ledger = (struct ledger){ .valve = valve };
	if (weir_valve_init(&ledger->gate, valve->threshold, valve->capacity + 1, NULL))
		return false;
	if (!valve->capacity)
		return true;
	ledger->flights = weir_flights_create(&ledger->gate, &params);
	ledger->fates = weir_ring_create(valve->capacity, sizeof(uint32_t), false);
	ledger->replies = weir_ring_create(2 * valve->capacity, sizeof(uint64_t), false);
	return ledger->flights && ledger->fates && ledger->replies;
}

static void add_auto_for_tx(struct valve *valve, const struct weir_stage *tx)
{
	const struct weir_rate rate = tx->traits.rate;
	const struct weir_node *own = tx->nodes[valve->node.channel % tx->n_channels];
	const unsigned factor = own->lcore == valve->node.lcore ? 1 : AUTO_REMOTE_FACTOR;
	const double horizon = (double)rate.per_s * AUTO_HORIZON_S * factor;

	valve->threshold += rate.per_s ? AUTO_BASE_PKTS : AUTO_UNPACED_PKTS * factor;
	if (valve->before_tx) /* which takes what is due without tickets */
		return;
	if (rate.packets)
		valve->threshold += (int64_t)WEIR_MIN(horizon, AUTO_MAX_PKTS);
	else
		valve->horizon_bytes += horizon / 8;
}

static void choose_auto_threshold(struct valve *valve)
{
	const struct weir_graph *graph = valve->node.graph;
	bool reached[WEIR_STAGES_MAX] = { false };

	reached[valve->node.stage - graph->stages] = graph->params->mode != WEIR_ENGINE_STEPPED;
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage *stage = &graph->stages[graph->order[i]];

		if (!reached[graph->order[i]])
			continue;
		if (stage->traits.sink)
			add_auto_for_tx(valve, stage);
		for (unsigned k = 0; k < stage->config->n_outputs; k++)
			if (stage->config->outputs[k] != WEIR_NONE)
				reached[stage->config->outputs[k]] = true;
	}
	valve->threshold = WEIR_MAX(valve->threshold, AUTO_BASE_PKTS);
	valve->mean_bytes = 1500;
}

static bool can_keep(const struct valve *valve, const struct valve *old)
{
	const struct options *now = valve->options, *before = old->options;
	const int64_t needed =
		valve->threshold ? WEIR_MIN(valve->threshold, valve->capacity) : valve->capacity;

	return needed <= old->capacity && now->per_key == before->per_key &&
	       now->reply == before->reply && weir_key_spec_equal(&now->key, &before->key);
}

/* An id of the running graph is not free, since packets still carry it. */
static bool choose_id(struct valve *valve)
{
	const struct weir_graph *graph = valve->node.graph;

	while (valve->id < WEIR_VALVE_IDS &&
	       (graph->valves[valve->id] || (graph->old && graph->old->valves[valve->id])))
		valve->id++;
	return valve->id < WEIR_VALVE_IDS;
}

static int valve_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	struct valve *valve = weir_node_as(struct valve, node);
	const struct valve *before = weir_node_as(const struct valve, old);
	const struct options *options = weir_stage_options(node->stage->config);
	struct weir_graph *graph = node->graph;
	const struct weir_node *to = node->outputs->to;

	valve->options = options;
	valve->before_tx = to && to->ops == &weir_tx_ops && !options->reply;
	weir_keyer_init(&valve->keyer, &options->key, graph->protection.link, graph->params->seed);
	if (options->threshold == WEIR_THRESHOLD_AUTO)
		choose_auto_threshold(valve);
	else if (options->threshold > 0)
		valve->threshold = weir_node_share(node, options->threshold);
	if (options->per_key || options->reply) {
		/* Twice the threshold: an answered request keeps its number until it has left. */
		const int64_t wanted = valve->threshold ? 2 * valve->threshold : UNLIMITED_FLIGHTS;

		valve->capacity = WEIR_MIN(WEIR_MAX(wanted, MIN_FLIGHTS), WEIR_FLIGHTS_MAX);
	}

	if (before && can_keep(valve, before)) {
		valve->id = before->id;
		valve->capacity = before->capacity;
	} else if (!choose_id(valve)) {
		return weir_fail(err, -EINVAL,
				 "there are too many valves: at most %u channels in all",
				 WEIR_VALVE_IDS / 2);
	} else if (!create_ledger(valve)) {
		return weir_fail(err, -ENOMEM, "out of memory");
	}
	graph->valves[valve->id] = node;
	if (options->reply)
		graph->reply_valves[graph->n_reply_valves++] = node;
	return 0;
}

static void valve_adopt(struct weir_node *node, struct weir_node *old)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct valve *before = weir_node_as(struct valve, old);

	if (valve->ledger)
		return;
	valve->ledger = before->ledger;
	before->ledger = NULL;
	valve->ledger->valve = valve;
	valve->ledger->gate.threshold = valve->threshold;
	if (valve->ledger->flights)
		weir_flights_set_timeout(valve->ledger->flights, valve->options->timeout_ns);
}

static void valve_release(struct weir_node *node)
{
	destroy_ledger(weir_node_as(struct valve, node)->ledger);
}

bool weir_valve_pair(struct weir_node *node, struct weir_node *reliever)
{
	struct valve *valve = weir_node_as(struct valve, node);

	if (node->ops != &weir_valve_ops || node->n_inputs > 1 || !valve->options->per_key ||
	    !weir_key_spec_equal(&valve->options->key, reliever->stage->traits.queue_key))
		return false;
	valve->reliever = reliever;
	return true;
}

bool weir_valve_blocks(const struct weir_node *node, const struct rte_mbuf *pkt)
{
	const struct valve *valve = weir_node_as(const struct valve, node);
	struct weir_key key;

	if (!valve->ledger->gate.n_blocked)
		return false;
	weir_pkt_key(&valve->keyer, pkt, &key);
	return weir_flights_blocked(valve->ledger->flights, &key);
}

static void end_flight(struct valve *valve, uint32_t flight, enum weir_fate fate)
{
	if (fate == WEIR_FATE_SENT)
		weir_flights_sent(valve->ledger->flights, flight, valve->node.lcore->now_ns);
	else
		weir_flights_dropped(valve->ledger->flights, flight);
}

void weir_tickets_return(const struct weir_graph *graph, struct weir_lcore *lcore,
			 const uint32_t *tickets, unsigned n, enum weir_fate fate)
{
	for (unsigned i = 0, run; i < n; i += run) {
		struct valve *valve =
			weir_node_as(struct valve, graph->valves[weir_ticket_valve(tickets[i])]);
		struct ledger *ledger = valve->ledger;
		const uint32_t flight = tickets[i] % WEIR_FLIGHTS_MAX, event = 2 * flight + fate;
		const bool local = valve->node.lcore == lcore;

		/* Without flights, all of a valve's tickets are alike. */
		for (run = 1; i + run < n && tickets[i + run] == tickets[i];)
			run++;
		if (!valve->capacity && local)
			weir_valve_complete_many(&ledger->gate, run);
		else if (!valve->capacity)
			atomic_fetch_add_explicit(&ledger->completed, run, memory_order_relaxed);
		else if (local)
			end_flight(valve, flight, fate);
		else /* It has a place for every flight. */
			rte_ring_mp_enqueue_elem(ledger->fates, (void *)&event, sizeof(event));
	}
	if (lcore)
		lcore->moved = true;
}

static void take_reply(struct valve *valve, uint64_t connection)
{
	valve->node.counters.own[REPLIES] += weir_flights_reply(valve->ledger->flights, connection);
}

void weir_valves_see_replies(const struct weir_node *rx, const struct weir_burst *burst)
{
	const struct weir_graph *graph = rx->graph;

	for (unsigned i = 0; i < burst->n; i++) {
		const struct weir_frame frame = weir_pkt_frame(burst->pkts[i]);
		uint64_t connection =
			weir_key_reply_fingerprint(&graph->flow_keyer, frame.data, frame.len);

		for (unsigned k = 0; k < graph->n_reply_valves; k++) {
			struct valve *valve = weir_node_as(struct valve, graph->reply_valves[k]);

			if (!weir_flights_may_await(valve->ledger->flights, connection))
				continue;
			if (valve->node.lcore == rx->lcore)
				take_reply(valve, connection);
			else
				rte_ring_mp_enqueue_elem(valve->ledger->replies, &connection,
							 sizeof(connection));
		}
	}
}

/* Takes in what other lcores have reported. */
static void valve_settle(struct weir_node *node)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct ledger *ledger = valve->ledger;
	uint64_t connection;
	uint32_t event;

	if (!valve->capacity) {
		if (atomic_load_explicit(&ledger->completed, memory_order_relaxed)) {
			weir_valve_complete_many(&ledger->gate,
						 atomic_exchange(&ledger->completed, 0));
			node->lcore->moved = true;
		}
		return;
	}
	while (!rte_ring_sc_dequeue_elem(ledger->fates, &event, sizeof(event))) {
		end_flight(valve, event / 2, event % 2);
		node->lcore->moved = true;
	}
	/* Bounded, since a flood of replies could refill the ring for ever. */
	for (unsigned left = rte_ring_get_capacity(ledger->replies); left; left--) {
		if (rte_ring_sc_dequeue_elem(ledger->replies, &connection, sizeof(connection)))
			break;
		take_reply(valve, connection);
		node->lcore->moved = true;
	}
}

static uint32_t own_room(const struct valve *valve)
{
	const struct ledger *ledger = valve->ledger;
	const uint32_t room = WEIR_MIN(weir_valve_room(&ledger->gate), WEIR_ROOM_AMPLE);

	if (!valve->capacity)
		return room;
	if (ledger->gate.n_blocked && !valve->reliever)
		return 0;
	return WEIR_MIN(room, weir_flights_free(ledger->flights));
}

/* Packets that a device takes at once are never in flight, and need no tickets. */
static bool may_send_now(const struct valve *valve)
{
	return valve->before_tx && !valve->ledger->gate.pending &&
	       !valve->node.outputs->to->waiting;
}

static struct weir_room valve_room(const struct weir_node *node)
{
	const struct valve *valve = weir_node_as(const struct valve, node);
	const uint32_t per_key = valve->options->per_key;
	const uint32_t own =
		own_room(valve) + (may_send_now(valve) ? weir_tx_room_now(node->outputs->to) : 0);
	struct weir_room room = weir_edge_room(node->outputs);

	room.ordinary = WEIR_MIN(room.ordinary, own);
	/* More might all be of one key, and would grow stale before the valve. */
	if (per_key)
		room.ordinary = WEIR_MIN(room.ordinary, per_key);
	return room;
}

static uint32_t begin_flight(struct valve *valve, const struct rte_mbuf *pkt)
{
	const struct weir_frame frame = weir_pkt_frame(pkt);
	struct weir_key key;
	uint64_t connection = 0;

	if (valve->options->per_key)
		weir_pkt_key(&valve->keyer, pkt, &key);
	if (valve->options->reply)
		connection = weir_key_request_fingerprint(&valve->node.graph->flow_keyer,
							  frame.data, frame.len);
	return weir_flights_begin(valve->ledger->flights, &key, connection);
}

/* Gives tickets to the prefix that may pass, and returns its length. */
static unsigned issue_tickets(struct valve *valve, struct rte_mbuf **pkts, unsigned n)
{
	const struct weir_protection *protection = &valve->node.graph->protection;
	const uint64_t now_ns = valve->node.lcore->now_ns;
	uint32_t room = own_room(valve);

	for (unsigned i = 0; i < n; i++) {
		struct weir_pkt_meta *meta = weir_pkt_meta(pkts[i]);
		uint32_t ticket = valve->id << WEIR_FLIGHT_BITS;

		/* Only a packet that a change sent through valves again can be out of places. */
		if (weir_unlikely(weir_classify(protection, pkts[i], now_ns) ||
				  meta->n_tickets == WEIR_PATH_VALVES_MAX))
			continue;
		if (!room)
			return i;
		if (valve->capacity) {
			ticket |= begin_flight(valve, pkts[i]);
			room = own_room(valve);
		} else {
			weir_valve_register(&valve->ledger->gate, 1);
			room--;
		}
		weir_pkt_cold(pkts[i])->tickets[meta->n_tickets++] = ticket;
	}
	return n;
}

static void follow_packet_size(struct valve *valve, const struct weir_burst *burst)
{
	const double weight = (double)burst->n / (2 * WEIR_BURST_MAX);

	valve->mean_bytes +=
		(double)burst->bytes / (2 * WEIR_BURST_MAX) - valve->mean_bytes * weight;
	valve->ledger->gate.threshold =
		valve->threshold +
		(int64_t)WEIR_MIN(valve->horizon_bytes / (valve->mean_bytes + 1), AUTO_MAX_PKTS);
}

static unsigned valve_push(struct weir_node *node, const struct weir_burst *burst)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct weir_edge *edge = node->outputs;
	struct weir_burst rest = *burst;
	unsigned taken = 0, passed;

	if (!weir_edge_ready(edge))
		return 0;
	if (!valve->threshold && !valve->capacity) {
		weir_edge_send(edge, burst);
		return burst->n;
	}
	if (may_send_now(valve)) {
		taken = weir_tx_send_now(edge->to, burst);
		rest = weir_burst_after(burst, taken);
		edge->pkts += taken;
		edge->bytes += burst->bytes - rest.bytes;
		if (weir_likely(!rest.n))
			return taken;
	}
	passed = issue_tickets(valve, rest.pkts, rest.n);
	if (!passed)
		return taken;
	rest.bytes -= weir_burst_after(&rest, passed).bytes;
	rest.n = passed;
	rest.fresh = false;
	if (valve->horizon_bytes > 0)
		follow_packet_size(valve, &rest);
	weir_edge_send(edge, &rest);
	valve->closed = !own_room(valve);
	return taken + passed;
}

static void valve_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	weir_edge_send_protected(node->outputs, burst);
}

static uint64_t valve_poll(struct weir_node *node)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct weir_flights *flights = valve->ledger->flights;
	struct weir_lcore *lcore = node->lcore;
	uint32_t n_expired;

	if (valve->closed)
		node->counters.own[CLOSED_NS] += lcore->elapsed_ns / node->stage->n_channels;
	valve_settle(node);
	n_expired = flights ? weir_flights_expire(flights, lcore->now_ns) : 0;
	if (n_expired) {
		node->counters.own[TIMEOUTS] += n_expired;
		lcore->moved = true;
	}
	valve->closed = !own_room(valve);
	return flights ? weir_flights_next_timeout(flights) : WEIR_NEVER;
}

static void valve_snapshot(struct weir_node *node, struct weir_node_snapshot *snapshot)
{
	const struct ledger *ledger = weir_node_as(struct valve, node)->ledger;

	if (!ledger)
		return;
	snapshot->gauges[IN_FLIGHT] = ledger->gate.pending;
	snapshot->gauges[THRESHOLD] = ledger->gate.threshold;
}

const struct weir_node_ops weir_valve_ops = {
	.size = sizeof(struct valve),
	.init = valve_init,
	.settle = valve_settle,
	.adopt = valve_adopt,
	.release = valve_release,
	.room = valve_room,
	.push = valve_push,
	.push_protected = valve_push_protected,
	.poll = valve_poll,
	.snapshot = valve_snapshot,
};
#endif

const struct weir_stage_type weir_valve_type = {
	.name = "valve",
	.help = "Limit the packets in flight, so that the queue forms before this stage. It drops "
"nothing.",
	.options = WEIR_STAGE_OPTIONS(fields, .key.parts = WEIR_KEY_FLOW, .timeout_ns = DEFAULT_TIMEOUT_NS),
	.check = check,
	.counters = {
		[CLOSED_NS] = { "closed_ns", "weir_valve_closed_seconds_total",
				"Time for which the valve had no room.", .quiet = true },
		[IN_FLIGHT] = { "in_flight", "weir_valve_in_flight_packets",
				"Packets past the valve and not complete.", .gauge = true, .quiet = true },
		[THRESHOLD] = { "threshold", "weir_valve_threshold_packets",
				"The threshold in force; 0 for none.", .gauge = true, .quiet = true },
		[REPLIES] = { "replies", "weir_valve_replies_total", "Requests completed by a reply." },
		[TIMEOUTS] = { "timeouts", "weir_valve_timeouts_total",
			       "Requests whose reply did not come in time." },
	},
	.share = closed_share,
	.outputs = { .min = 1, .max = 1 },
	.traits = { .gates = true },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(weir_valve_ops),
};
