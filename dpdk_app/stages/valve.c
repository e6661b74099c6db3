/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * valve limits the packets in flight. Each one that passes gets a ticket, which
 * comes back when it is sent or dropped (engine/tickets.h).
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
	traits->limit_key = options->per_key ? &options->key : NULL;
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

/* With room to send this many at once, a valve invites none that would have to wait. */
#define AMPLE_AT_ONCE_PKTS 4

/* What is in flight. It lasts until a change of options alters what that means. */
struct in_flight {
	struct weir_issuer issuer;
	struct weir_valve gate;
	struct weir_flights *flights; /* NULL if a count is enough */
	uint32_t n_flights;
	struct options options; /* that it was made for */
};

/* The threshold in force is `pkts`, plus as many packets as make up `bytes`. */
struct threshold {
	int64_t pkts; /* 0 for none */
	double bytes; /* only for `auto`, before a rate in bits */
};

#define UNFINISHED_MAX 32

struct valve {
	struct weir_node node;
	unsigned n_unfinished; /* requests in fragments; see passes_free */
	struct in_flight *in_flight;
	struct threshold threshold;
	double mean_bytes;
	uint32_t per_key;
	bool reply;
	bool by_key;           /* its one input edge is */
	bool may_skip_tickets; /* its output can send at once, and sending completes a packet */
	bool closed;
	struct weir_keyer keyer;
};

static void on_complete(struct weir_issuer *issuer, uint32_t flight, unsigned n,
			enum weir_outcome outcome)
{
	struct in_flight *in_flight = (struct in_flight *)issuer;

	if (!in_flight->flights)
		weir_valve_complete_many(&in_flight->gate, n);
	else if (outcome == WEIR_OUTCOME_SENT)
		weir_flights_sent(in_flight->flights, flight, issuer->node->lcore->now_ns);
	else
		weir_flights_dropped(in_flight->flights, flight);
}

static bool may_await(const struct weir_issuer *issuer, uint64_t fingerprint)
{
	return weir_flights_may_await(((const struct in_flight *)issuer)->flights, fingerprint);
}

static void on_reply(struct weir_issuer *issuer, uint64_t fingerprint)
{
	issuer->node->counters.own[REPLIES] +=
		weir_flights_reply(((struct in_flight *)issuer)->flights, fingerprint);
}

static void on_unblocked(void *issuer, const struct weir_key *key)
{
	const struct weir_node *node = ((struct weir_issuer *)issuer)->node;

	if (weir_node_as(const struct valve, node)->by_key)
		weir_edge_resume(node->inputs[0], key);
}

static void release_in_flight(struct weir_issuer *issuer)
{
	weir_flights_destroy(((struct in_flight *)issuer)->flights);
	weir_valve_release(&((struct in_flight *)issuer)->gate);
}

static int create_in_flight(struct weir_vertex *vertex, uint32_t n_flights, struct weir_err *err)
{
	static const struct weir_issuer_ops issuer_ops = { on_complete, may_await, on_reply,
							   release_in_flight };
	const struct options *options = weir_vertex_options(vertex);
	const struct weir_allocator *allocator = vertex->node->allocator;
	const struct weir_issuer_params params = { sizeof(struct in_flight), &issuer_ops, n_flights,
						   options->reply };
	const int ret = weir_issuer_create(vertex->lcore, &params, &vertex->issuer, err);
	struct in_flight *in_flight = (struct in_flight *)vertex->issuer;

	if (ret)
		return ret;
	in_flight->n_flights = n_flights;
	in_flight->options = *options;
	if (weir_valve_init(&in_flight->gate, 0, n_flights + 1, allocator))
		return weir_fail(err, -ENOMEM, "out of memory");
	if (!n_flights)
		return 0;
	in_flight->flights =
		weir_flights_create(&in_flight->gate, &(struct weir_flights_params){
							      .capacity = n_flights,
							      .per_key = options->per_key,
							      .await_reply = options->reply,
							      .unblocked = on_unblocked,
							      .ctx = in_flight,
							      .allocator = allocator,
						      });
	return in_flight->flights ? 0 : weir_fail(err, -ENOMEM, "out of memory");
}

static bool can_skip_tickets(const struct weir_vertex *vertex)
{
	const struct options *options = weir_vertex_options(vertex);

	return !options->reply && vertex->outputs[0] && vertex->outputs[0]->ops->input.send_now;
}

static void add_auto_for_sink(struct threshold *threshold, const struct weir_vertex *vertex,
			      const struct weir_stage *sink)
{
	const struct weir_rate rate = sink->traits.rate;
	const struct weir_vertex *own = sink->channels[vertex->channel % sink->n_channels];
	const unsigned factor = own->lcore == vertex->lcore ? 1 : AUTO_REMOTE_FACTOR;
	const double horizon = (double)rate.per_s * AUTO_HORIZON_S * factor;

	threshold->pkts += rate.per_s ? AUTO_BASE_PKTS : AUTO_UNPACED_PKTS * factor;
	if (can_skip_tickets(vertex))
		return;
	if (rate.packets)
		threshold->pkts += (int64_t)WEIR_MIN(horizon, AUTO_MAX_PKTS);
	else
		threshold->bytes += horizon / 8;
}

/* In replay no lcore ever looks away, so the base is enough. */
static struct threshold auto_threshold(const struct weir_vertex *vertex)
{
	const struct weir_graph *graph = vertex->stage->graph;
	struct threshold threshold = { 0 };
	bool reached[WEIR_STAGES_MAX];

	weir_config_reach(graph->config, (int)weir_stage_index(vertex->stage), true, reached);
	for (unsigned i = 0; graph->params->mode != WEIR_ENGINE_STEPPED && i < graph->n_stages; i++)
		if (reached[i] && graph->stages[i].traits.sink)
			add_auto_for_sink(&threshold, vertex, &graph->stages[i]);
	threshold.pkts = WEIR_MAX(threshold.pkts, AUTO_BASE_PKTS);
	return threshold;
}

static bool can_keep(const struct in_flight *in_flight, const struct options *now, int64_t n_needed)
{
	return in_flight && n_needed <= in_flight->n_flights &&
	       now->per_key == in_flight->options.per_key &&
	       now->reply == in_flight->options.reply &&
	       weir_key_spec_equal(&now->key, &in_flight->options.key);
}

static int prepare(struct weir_vertex *vertex, struct weir_err *err)
{
	const struct options *options = weir_vertex_options(vertex);
	struct threshold *threshold = vertex->prepared;
	int64_t n_flights = 0;

	if (options->threshold == WEIR_THRESHOLD_AUTO)
		*threshold = auto_threshold(vertex);
	else if (options->threshold > 0)
		threshold->pkts = weir_vertex_share(vertex, options->threshold);
	if (options->per_key || options->reply) {
		/* Twice the threshold: an answered request keeps its number until it has left. */
		n_flights = threshold->pkts ? 2 * threshold->pkts : UNLIMITED_FLIGHTS;
		n_flights = WEIR_MIN(WEIR_MAX(n_flights, MIN_FLIGHTS), WEIR_TICKET_NUMBERS);
	}
	if (!vertex->stage->voids_tickets &&
	    can_keep((struct in_flight *)vertex->issuer, options,
		     threshold->pkts ? WEIR_MIN(threshold->pkts, n_flights) : n_flights))
		return 0;
	return create_in_flight(vertex, n_flights, err);
}

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct valve *valve = weir_node_as(struct valve, node);
	const struct options *options = node->options;

	valve->in_flight = (struct in_flight *)node->issuer;
	valve->threshold = *(const struct threshold *)vertex->prepared;
	valve->in_flight->gate.threshold = valve->threshold.pkts;
	valve->mean_bytes = 1500;
	valve->per_key = options->per_key;
	valve->reply = options->reply;
	valve->by_key = vertex->n_inputs && weir_vertex_sends_by_key(vertex->inputs[0].from);
	valve->may_skip_tickets = can_skip_tickets(vertex);
	weir_keyer_init(&valve->keyer, &options->key, node->datapath->link,
			node->datapath->params.seed);
	if (valve->in_flight->flights)
		weir_flights_set_timeout(valve->in_flight->flights, options->timeout_ns);
}

static bool blocks(const struct weir_node *node, struct rte_mbuf *pkt)
{
	const struct valve *valve = weir_node_as(const struct valve, node);
	struct weir_key key;

	if (!valve->in_flight->gate.n_blocked)
		return false;
	weir_pkt_key(&valve->keyer, pkt, &key);
	return weir_flights_blocked(valve->in_flight->flights, &key);
}

/* A blocked key closes the valve to all, unless the sender can hold that key back by itself. */
static uint32_t own_room(const struct valve *valve)
{
	const struct in_flight *in_flight = valve->in_flight;
	const uint64_t open = valve->by_key ? weir_valve_room(&in_flight->gate)
					    : weir_valve_open_room(&in_flight->gate);
	const uint32_t room = WEIR_MIN(open, WEIR_ROOM_AMPLE);

	return in_flight->flights ? WEIR_MIN(room, weir_flights_free(in_flight->flights)) : room;
}

/* Packets that a device takes at once are never in flight, and need no tickets. */
static bool may_send_now(const struct valve *valve)
{
	return valve->may_skip_tickets && !valve->in_flight->gate.pending &&
	       weir_edge_can_send_now(valve->node.outputs);
}

static struct weir_room valve_room(const struct weir_node *node)
{
	const struct valve *valve = weir_node_as(const struct valve, node);
	const uint32_t at_once = may_send_now(valve) ? weir_edge_room_now(node->outputs) : 0;
	const uint32_t own = at_once + (at_once < AMPLE_AT_ONCE_PKTS ? own_room(valve) : 0);
	struct weir_room room = weir_edge_room(node->outputs);

	room.ordinary = WEIR_MIN(room.ordinary, own);
	/* More might all be of one key, and would grow stale before the valve. */
	if (valve->per_key)
		room.ordinary = WEIR_MIN(room.ordinary, valve->per_key);
	return room;
}

static uint32_t begin_flight(struct valve *valve, struct rte_mbuf *pkt)
{
	const struct weir_keyer *keyer = &valve->node.lcore->globals->flow_keyer;
	uint64_t fingerprint = 0;
	struct weir_key key;

	if (valve->per_key)
		weir_pkt_key(&valve->keyer, pkt, &key);
	if (valve->reply)
		fingerprint = weir_key_request_fingerprint(keyer, weir_pkt_view(pkt, keyer->link));
	return weir_flights_begin(valve->in_flight->flights, &key, fingerprint);
}

/*
 * A request in fragments is one request. It cannot be answered until all of it has passed, so the
 * ticket goes to the fragment that completes it. Some never complete, and so while too many are
 * unfinished, a first fragment needs a ticket too.
 */
static bool passes_free(struct valve *valve, const struct weir_piece *piece, bool has_room)
{
	if (!valve->reply || !piece)
		return false;
	if (piece->completes) {
		valve->n_unfinished -= has_room && valve->n_unfinished;
		return false;
	}
	if (piece->first && valve->n_unfinished == UNFINISHED_MAX)
		return false;
	valve->n_unfinished += piece->first;
	return true;
}

/* Gives tickets to the prefix that may pass, and returns its length. */
static unsigned issue_tickets(struct valve *valve, struct rte_mbuf **pkts, unsigned n)
{
	struct in_flight *in_flight = valve->in_flight;
	uint32_t room = own_room(valve);

	for (unsigned i = 0; i < n; i++) {
		uint32_t flight = 0;

		/* Only a packet that a change sent through valves again can be out of places. */
		if (weir_unlikely(weir_node_classify(&valve->node, pkts[i]) ||
				  passes_free(valve, weir_pkt_piece(pkts[i]), room) ||
				  weir_pkt_meta(pkts[i])->n_tickets == WEIR_PATH_VALVES_MAX))
			continue;
		if (!room)
			return i;
		if (in_flight->flights) {
			flight = begin_flight(valve, pkts[i]);
			room = own_room(valve);
		} else {
			weir_valve_register(&in_flight->gate, 1);
			room--;
		}
		weir_ticket_issue(&in_flight->issuer, pkts[i], flight);
	}
	return n;
}

/*
 * Turns the part of the threshold that is in bytes into packets, by a running mean of their size.
 */
static void follow_packet_size(struct valve *valve, const struct weir_burst *burst)
{
	const double weight = (double)burst->n / (2 * WEIR_BURST_MAX);

	valve->mean_bytes +=
		(double)burst->bytes / (2 * WEIR_BURST_MAX) - valve->mean_bytes * weight;
	valve->in_flight->gate.threshold =
		valve->threshold.pkts +
		(int64_t)WEIR_MIN(valve->threshold.bytes / (valve->mean_bytes + 1), AUTO_MAX_PKTS);
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct weir_edge *edge = node->outputs;
	struct weir_burst rest;
	unsigned n_sent, n_passed;

	if (!weir_edge_ready(edge))
		return 0;
	if (!valve->threshold.pkts && !valve->in_flight->flights) {
		weir_edge_send(edge, burst);
		return burst->n;
	}
	rest = may_send_now(valve) ? weir_edge_send_now(edge, burst) : *burst;
	n_sent = burst->n - rest.n;
	if (weir_likely(!rest.n) || !(n_passed = issue_tickets(valve, rest.pkts, rest.n)))
		return n_sent;
	rest.bytes -= weir_burst_after(&rest, n_passed).bytes;
	rest.n = n_passed;
	rest.fresh = false;
	if (valve->threshold.bytes > 0)
		follow_packet_size(valve, &rest);
	weir_edge_send(edge, &rest);
	valve->closed = !own_room(valve);
	return n_sent + n_passed;
}

static uint64_t valve_poll(struct weir_node *node)
{
	struct valve *valve = weir_node_as(struct valve, node);
	struct weir_flights *flights = valve->in_flight->flights;
	struct weir_lcore *lcore = node->lcore;
	uint32_t n_expired;

	if (valve->closed)
		node->counters.own[CLOSED_NS] += lcore->elapsed_ns / node->n_channels;
	weir_issuer_poll(node->issuer);
	n_expired = flights ? weir_flights_expire_some(flights, lcore->now_ns, WEIR_SLICE_PKTS) : 0;
	if (n_expired) {
		node->counters.own[TIMEOUTS] += n_expired;
		lcore->moved = true;
	}
	valve->closed = !own_room(valve);
	return flights ? weir_flights_next_timeout(flights) : WEIR_NEVER;
}

static void read_gauges(struct weir_node *node, struct weir_node_snapshot *snapshot)
{
	const struct weir_valve *gate = &weir_node_as(struct valve, node)->in_flight->gate;

	snapshot->gauges[IN_FLIGHT] = gate->pending;
	snapshot->gauges[THRESHOLD] = gate->threshold;
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct valve),
	.input = { .push = push, .room = valve_room },
	.poll = valve_poll,
	.prepared_size = sizeof(struct threshold),
	.prepare = prepare,
	.update = update,
	.blocks = blocks,
	.snapshot = read_gauges,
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
	.summary = "closed {closed_fraction} of the time ({closed_ns} in all), "
		   "{in_flight}[ of {threshold}] in flight",
	.outputs = { .min = 1, .max = 1 },
	.traits = { .gates = true },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
