/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * tx holds a FIFO before a port, and sends at its rate, or at the pace of the link or the device.
 * Protected packets have a second FIFO. It goes first while it takes under a
 * tenth of the bytes, and whenever nothing else waits.
 */
#include "dpdk_app/stages/stage.h"

struct options {
	uint32_t port; /* several tx stages may share one */
	struct weir_rate rate;
	struct weir_framing framing;
	uint32_t queue;
	bool ignores_link;
};

static const struct weir_field fields[] = {
	{ "port", "P", WEIR_FIELD_NUMBER, WEIR_OPTION(port), "The port to send on.",
	  .max = WEIR_CONFIG_PORT_MAX, .names = "ports", .required = true },
	{ "rate", "R|off", WEIR_FIELD_RATE, WEIR_OPTION(rate), "Send no faster than this.",
	  .zero = "off" },
	{ "overhead", "BYTES", WEIR_FIELD_SIGNED, WEIR_OPTION(framing.overhead_bytes),
	  "What the rate counts on top of each frame: Ethernet's preamble, checksum and gap. It may be negative.",
	  .max = UINT16_MAX },
	{ "min-frame", "BYTES|auto", WEIR_FIELD_THRESHOLD, WEIR_OPTION(framing.min_frame_bytes),
	  "A shorter frame counts as this long. auto is 60 on Ethernet with the default overhead, and otherwise 0.",
	  .max = UINT16_MAX },
	{ "framing", "none|atm|ptm", WEIR_FIELD_CHOICE, WEIR_OPTION(framing.cells),
	  "Count the cells of ADSL, or the encoding of VDSL2, after the overhead.",
	  .zero = "none" },
	{ "queue", "N", WEIR_FIELD_NUMBER, WEIR_OPTION(queue), "Packets that the FIFO holds.",
	  WEIR_PACKETS },
	{ "pace", "auto|off", WEIR_FIELD_CHOICE, WEIR_OPTION(ignores_link),
	  "auto keeps the queue out of the device, by sending just under the link's speed where that is the limit.",
	  .zero = "auto" },
	{ NULL },
};

/* min-frame is read as a threshold is, which may also be `off`. */
static int check(void *given, uint32_t given_bits, struct weir_err *err)
{
	struct options *options = given;

	if (options->framing.min_frame_bytes == WEIR_THRESHOLD_OFF)
		options->framing.min_frame_bytes = 0;
	return 0;
}

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->port = options->port;
	traits->rate = options->rate;
	traits->framing = options->framing;
	traits->follows_link = !options->ignores_link;
}

#ifdef WEIR_PACKET_PATH
#include "dpdk_app/engine/pacing.h"
#include "dpdk_app/engine/tickets.h"

/* A protected byte is paid for by this many ordinary ones. */
#define PROTECTED_PRICE 9
#define PROTECTED_CREDIT_MAX (PROTECTED_PRICE * 4 * 1514)

/*
 * A device that refuses the first packet may be stalled, or may never take that
 * packet. After PROBE_NS the packets behind it are tried. If there are none, or
 * they are refused too, it is given up after GIVE_UP_NS.
 */
#define PROBE_NS (50 * WEIR_NS_PER_MS)
#define GIVE_UP_NS (10 * WEIR_NS_PER_S)

/* One on the wire, and one behind it. */
#define QUEUE_MIN_PKTS 2

struct tx {
	struct weir_node node;
	struct weir_wire *wire;
	const struct weir_port *device;
	uint16_t port, queue;
	uint32_t queue_pkts;
	/*
	 * A FIFO that outlasts its packets' deadlines would draw them out of the reliever only to
	 * drop them, blind to flows. So with no rate it shrinks when one expires, and grows when it
	 * is empty.
	 */
	uint32_t usable_pkts;
	struct weir_lanes fifos;
	int64_t protected_credit;
	unsigned batch_pkts; /* how many to take from a FIFO, going by how many went last time */

	struct weir_pacing pacing;
	/* A packet is in flight until its time on the wire ends. These are of the last one sent. */
	uint64_t wire_end_ns;
	unsigned n_wire_tickets;
	uint32_t wire_tickets[WEIR_PATH_VALVES_MAX];

	uint64_t refused_since_ns, probe_ns; /* 0 while the device takes packets */
	unsigned n_probes;
};

/* The time by which the wire is run. */
static uint64_t wire_now_ns(const struct tx *tx)
{
	return tx->node.lcore->now_ns + tx->pacing.lead_ns;
}

static bool link_down(const struct tx *tx)
{
	return atomic_load_explicit(&tx->device->link_down, memory_order_relaxed);
}

static uint32_t n_queued(const struct tx *tx)
{
	return tx->fifos.ordinary.n + tx->fifos.protect.n;
}

static bool has_turn(const struct tx *tx)
{
	return weir_pacing_has_turn(&tx->pacing, tx->node.lcore->now_ns);
}

static void end_wire_packet(struct tx *tx)
{
	weir_tickets_return(tx->node.datapath, tx->node.lcore, tx->wire_tickets, tx->n_wire_tickets,
			    WEIR_OUTCOME_SENT);
	tx->n_wire_tickets = 0;
}

/* Sending. Every packet goes through send_run. */

#define SENDABLE WEIR_DROP_COUNT

/* Why a packet must be dropped instead of sent, or SENDABLE. */
static enum weir_drop reason_to_drop(const struct tx *tx, struct rte_mbuf *pkt)
{
	const struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	const uint32_t max_bytes = tx->device->max_frame_bytes;

	if ((meta->flags & WEIR_PKT_REFUSED) || (max_bytes && pkt->pkt_len > max_bytes))
		return WEIR_DROP_TX_ERROR;
	if (meta->rx_ns < tx->wire->overtaken_ns && !weir_node_classify(&tx->node, pkt))
		return WEIR_DROP_OVERTAKEN;
	if (!(meta->flags & WEIR_PKT_DEADLINE) ||
	    weir_pkt_cold(pkt)->deadline_ns >= tx->node.lcore->now_ns ||
	    weir_node_classify(&tx->node, pkt))
		return SENDABLE;
	return meta->flags & WEIR_PKT_ORPHAN ? WEIR_DROP_ORPHANED : WEIR_DROP_EXPIRED;
}

/* A prefix of a burst in which no packet has to be dropped. */
struct run {
	struct weir_run pkts;
	bool has_tickets;
};

/* Reads no packet of a fresh burst, unless a rate or the longest frame makes that necessary. */
WEIR_INLINE void find_run(struct run *found, const struct tx *tx, const struct weir_burst *burst)
{
	const uint32_t max_bytes =
		atomic_load_explicit(&tx->device->max_frame_bytes, memory_order_relaxed);
	struct weir_run *const run = &found->pkts;
	const size_t n = burst->n;
	uint64_t first_rx_ns = tx->node.lcore->now_ns;
	uint32_t longest_bytes = 0, shortest_bytes = UINT32_MAX;
	uint8_t tickets = 0, flags = 0;

	/* Field by field: a copy of a whole struct would wait for the stores that have just made
	 * it. */
	run->burst.pkts = burst->pkts;
	run->burst.n = n;
	run->burst.fresh = burst->fresh;
	run->burst.bytes = burst->bytes;
	found->has_tickets = false;
	if (burst->fresh && !tx->pacing.on && (!max_bytes || burst->bytes <= max_bytes))
		return;
	for (size_t i = 0; i < n; i++) {
		const struct rte_mbuf *pkt = burst->pkts[i];
		const struct weir_pkt_meta *meta = weir_pkt_meta(pkt);

		tickets |= meta->n_tickets;
		flags |= meta->flags;
		first_rx_ns = WEIR_MIN(first_rx_ns, meta->rx_ns);
		longest_bytes = WEIR_MAX(longest_bytes, pkt->pkt_len);
		shortest_bytes = WEIR_MIN(shortest_bytes, pkt->pkt_len);
	}
	run->first_rx_ns = first_rx_ns;
	run->longest_bytes = longest_bytes;
	run->shortest_bytes = shortest_bytes;
	found->has_tickets = tickets;
	if ((flags & (WEIR_PKT_DEADLINE | WEIR_PKT_REFUSED)) ||
	    (max_bytes && longest_bytes > max_bytes) ||
	    first_rx_ns < atomic_load_explicit(&tx->wire->overtaken_ns, memory_order_relaxed)) {
		run->burst.n = 0;
		while (run->burst.n < n &&
		       reason_to_drop(tx, burst->pkts[run->burst.n]) == SENDABLE)
			run->burst.n++;
		run->burst.bytes -= weir_burst_after(burst, run->burst.n).bytes;
	}
}

/* The tickets of a run, in order. Packet i has those from before[i] up to before[i + 1]. */
struct run_tickets {
	uint32_t all[WEIR_BURST_MAX * WEIR_PATH_VALVES_MAX];
	uint16_t before[WEIR_BURST_MAX + 1];
};

static void copy_tickets(struct run_tickets *tickets, const struct weir_burst *burst)
{
	unsigned n = tickets->before[0] = 0;

	for (unsigned i = 0; i < burst->n; i++) {
		for (unsigned k = 0; k < weir_pkt_meta(burst->pkts[i])->n_tickets; k++)
			tickets->all[n++] = weir_pkt_cold(burst->pkts[i])->tickets[k];
		tickets->before[i + 1] = n;
	}
}

/* Returns the tickets of the packets sent, but keeps the last one's if it is still on the wire. */
static void return_tickets(struct tx *tx, const struct run_tickets *tickets, unsigned n_sent,
			   uint64_t end_ns)
{
	const unsigned n_ended = tickets->before[n_sent - (end_ns > wire_now_ns(tx))];

	tx->wire_end_ns = end_ns;
	tx->n_wire_tickets = tickets->before[n_sent] - n_ended;
	memcpy(tx->wire_tickets, tickets->all + n_ended, tx->n_wire_tickets * sizeof(uint32_t));
	weir_tickets_return(tx->node.datapath, tx->node.lcore, tickets->all, n_ended,
			    WEIR_OUTCOME_SENT);
}

WEIR_INLINE unsigned transmit(struct tx *tx, struct rte_mbuf **pkts, unsigned n)
{
	struct weir_lcore *lcore = tx->node.lcore;

	weir_pacing_use_turn(&tx->pacing, lcore->now_ns);
	if (weir_unlikely(lcore->taps))
		weir_taps_look(lcore, &(struct weir_passage){ WEIR_TAP_SENT, tx->node.stage_id },
			       pkts, n);
	n = tx->wire->ops->transmit(tx->wire, tx->port, tx->queue, pkts, n, lcore->now_ns);
	if (weir_unlikely(lcore->taps))
		weir_taps_keep(lcore, &(struct weir_passage){ WEIR_TAP_SENT, tx->node.stage_id },
			       n);
	if (n) {
		tx->refused_since_ns = 0;
		lcore->moved = true;
	} else if (!tx->refused_since_ns) {
		tx->refused_since_ns = tx->probe_ns = lcore->now_ns;
		tx->n_probes = 0;
		weir_pacing_note_refusal(&tx->pacing);
	}
	return n;
}

/* Sends the prefix that the rate and the device allow, and returns its length. */
WEIR_INLINE unsigned send_run(struct tx *tx, struct run *run, bool must_end)
{
	struct weir_counters *counters = &tx->node.counters;
	const struct weir_burst *burst = &run->pkts.burst;
	const uint64_t now_ns = tx->node.lcore->now_ns;
	uint64_t end_ns = 0, ages_ns[WEIR_BURST_MAX];
	struct run_tickets tickets;
	struct weir_burst refused;

	if (tx->pacing.on &&
	    !(end_ns = must_end ? weir_pacing_book_ended(&tx->pacing, &run->pkts, now_ns)
				: weir_pacing_book_starting(&tx->pacing, &run->pkts, now_ns)))
		return 0;
	const unsigned n = burst->n, stride = burst->fresh ? n : weir_delay_stride(n);

	/* A packet that the device takes is gone, so what is needed afterwards is copied first. */
	for (unsigned i = 0; i < n; i += stride)
		ages_ns[i] = weir_age_ns(weir_pkt_meta(burst->pkts[i])->rx_ns, now_ns);
	if (run->has_tickets)
		copy_tickets(&tickets, burst);

	const unsigned n_sent = transmit(tx, burst->pkts, n);

	refused = weir_burst_after(burst, n_sent);
	if (tx->pacing.on && refused.n)
		end_ns = weir_pacing_cancel(&tx->pacing, end_ns, &refused, n_sent, now_ns);
	if (!n_sent)
		return 0;
	weir_pacing_sent(&tx->pacing, n_sent, burst->bytes - refused.bytes, now_ns);
	counters->out_pkts += n_sent;
	counters->out_bytes += burst->bytes - refused.bytes;
	for (unsigned i = 0; i < WEIR_MIN(n_sent, n); i += stride)
		weir_histogram_add(&counters->delay, ages_ns[i], WEIR_MIN(stride, n_sent - i));
	if (tx->n_wire_tickets)
		end_wire_packet(tx);
	if (run->has_tickets)
		return_tickets(tx, &tickets, n_sent, end_ns);
	return n_sent;
}

/*
 * Sends or drops a prefix of a burst, and returns its length. With must_end, it
 * sends only packets whose time on the wire is over, and so are complete.
 */
static unsigned send_prefix(struct tx *tx, const struct weir_burst *burst, bool must_end)
{
	struct weir_burst rest = *burst;

	while (rest.n) {
		struct run run;

		find_run(&run, tx, &rest);

		const unsigned n_run = run.pkts.burst.n;
		const unsigned n_sent = n_run ? send_run(tx, &run, must_end) : 0;
		enum weir_drop reason;

		if (weir_likely(n_sent == rest.n))
			return burst->n;
		/* The driver may just have marked the next one as a packet that it never takes. */
		rest = weir_burst_after(&rest, n_sent);
		while (rest.n && (reason = reason_to_drop(tx, rest.pkts[0])) != SENDABLE) {
			rest.bytes -= weir_pkt_bytes(rest.pkts[0]);
			weir_node_drop(&tx->node, rest.pkts++, 1, reason);
			rest.n--;
			if (reason == WEIR_DROP_EXPIRED && (tx->pacing.by_link || !tx->pacing.on))
				tx->usable_pkts = WEIR_MIN(tx->queue_pkts, QUEUE_MIN_PKTS);
		}
		if (n_sent < n_run && rest.pkts == run.pkts.burst.pkts + n_sent)
			break;
	}
	return burst->n - rest.n;
}

static bool is_clear(const struct tx *tx)
{
	return !n_queued(tx) && !link_down(tx);
}

static uint32_t room_now(const struct weir_node *node)
{
	const struct tx *tx = weir_node_as(const struct tx, node);

	if (!tx->pacing.on || !tx->pacing.lead_ns || !is_clear(tx) || tx->refused_since_ns ||
	    !has_turn(tx))
		return 0;
	return WEIR_MIN(weir_pacing_due(&tx->pacing, node->lcore->now_ns), WEIR_ROOM_AMPLE);
}

static unsigned send_now(struct weir_node *node, const struct weir_burst *burst)
{
	struct tx *tx = weir_node_as(struct tx, node);

	return (tx->pacing.on ? room_now(node) : is_clear(tx)) ? send_prefix(tx, burst, true) : 0;
}

/* Queueing. */

/* Sends from one FIFO. False if some of those that it tried stay. */
static bool send_from(struct tx *tx, struct weir_pkt_list *fifo, unsigned max)
{
	const bool contended = tx->fifos.ordinary.n || tx->protected_credit > 0;
	const uint64_t bytes_before = tx->node.counters.out_bytes;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_list_take(fifo, pkts, max);
	const struct weir_burst burst = weir_burst_of(pkts, n, false);
	const unsigned done = send_prefix(tx, &burst, false);
	const int64_t bytes = (int64_t)(tx->node.counters.out_bytes - bytes_before);

	weir_list_put_back(fifo, pkts + done, n - done);
	if (done < n || n == tx->batch_pkts)
		tx->batch_pkts = WEIR_MIN(2 * done + 1, WEIR_BURST_MAX);
	if (fifo == &tx->fifos.ordinary)
		tx->protected_credit = WEIR_MIN(tx->protected_credit + bytes, PROTECTED_CREDIT_MAX);
	else if (contended)
		tx->protected_credit -= PROTECTED_PRICE * bytes;
	return done == n;
}

/*
 * The device has refused the first packet of this FIFO again. Skips one or more
 * and offers the next. If the device takes that, the skipped ones are dropped.
 */
static void probe(struct tx *tx, struct weir_pkt_list *fifo)
{
	const uint64_t now_ns = tx->node.lcore->now_ns;
	const uint64_t sent_before = tx->node.counters.out_pkts;
	struct weir_pkt_list *other =
		fifo == &tx->fifos.ordinary ? &tx->fifos.protect : &tx->fifos.ordinary;
	/* One must be left to try. */
	const unsigned most_skipped = WEIR_MIN(fifo->n - !other->n, WEIR_BURST_MAX);
	struct rte_mbuf *skipped[WEIR_BURST_MAX];
	unsigned n_skipped;

	if (now_ns - tx->refused_since_ns >= GIVE_UP_NS) {
		weir_node_drop_from(&tx->node, fifo, 1, WEIR_DROP_TX_ERROR);
		tx->refused_since_ns = 0;
		return;
	}
	if (now_ns - tx->probe_ns < PROBE_NS || !most_skipped)
		return;
	tx->probe_ns = now_ns;
	n_skipped = weir_list_take(fifo, skipped, 1 + tx->n_probes++ % most_skipped);
	send_from(tx, fifo->n ? fifo : other, 1);
	if (tx->node.counters.out_pkts != sent_before)
		weir_node_drop(&tx->node, skipped, n_skipped, WEIR_DROP_TX_ERROR);
	else
		weir_list_put_back(fifo, skipped, n_skipped);
}

/*
 * Sends a slice of what is queued. Protected packets past their share may use a
 * wire that would be idle, but only with may_overdraw.
 */
static void serve(struct tx *tx, bool may_overdraw)
{
	struct weir_pkt_list *ordinary = &tx->fifos.ordinary, *protect = &tx->fifos.protect;
	const uint32_t last_n = n_queued(tx) - WEIR_MIN(n_queued(tx), WEIR_SLICE_PKTS);

	if (weir_unlikely(link_down(tx))) {
		weir_node_drop_from(&tx->node, ordinary, WEIR_MIN(ordinary->n, WEIR_SLICE_PKTS),
				    WEIR_DROP_LINK_DOWN);
		weir_node_drop_from(&tx->node, protect, WEIR_MIN(protect->n, WEIR_SLICE_PKTS),
				    WEIR_DROP_LINK_DOWN);
		tx->refused_since_ns = 0;
		return;
	}
	while (n_queued(tx) > last_n && !weir_pacing_is_busy(&tx->pacing, tx->node.lcore->now_ns) &&
	       has_turn(tx)) {
		const bool protected_next =
			protect->n && (tx->protected_credit > 0 || (may_overdraw && !ordinary->n));
		struct weir_pkt_list *fifo = protected_next ? protect : ordinary;

		if (!fifo->n)
			return;
		if (send_from(tx, fifo, protected_next && ordinary->n ? 1 : tx->batch_pkts))
			continue;
		if (weir_unlikely(tx->refused_since_ns))
			probe(tx, fifo);
		return;
	}
}

/* Protected packets beyond their reserve use ordinary room, for as long as there is some. */
static uint32_t ordinary_room(const struct tx *tx)
{
	const uint32_t used = tx->fifos.ordinary.n +
			      WEIR_MAX(tx->fifos.protect.n, WEIR_PROTECTED_RESERVE) -
			      WEIR_PROTECTED_RESERVE;

	return tx->usable_pkts - WEIR_MIN(used, tx->usable_pkts);
}

/* Few protected packets are invited, so that they wait in a reliever, by protocol. */
static struct weir_room tx_room(const struct weir_node *node)
{
	const struct tx *tx = weir_node_as(const struct tx, node);
	const uint32_t invited = tx->pacing.on ? 2 + room_now(node) : WEIR_BURST_MAX;

	return (struct weir_room){ ordinary_room(tx),
				   invited - WEIR_MIN(tx->fifos.protect.n, invited) };
}

static void keep_protected(struct tx *tx, struct rte_mbuf *pkt)
{
	if (tx->fifos.protect.n < WEIR_PROTECTED_RESERVE || ordinary_room(tx))
		weir_list_append(&tx->fifos.protect, pkt);
	else
		weir_node_drop(&tx->node, &pkt, 1, WEIR_DROP_PROTECTED_FULL);
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	struct tx *tx = weir_node_as(struct tx, node);
	unsigned taken = send_now(node, burst);

	if (taken == burst->n)
		return taken;
	for (; taken < burst->n; taken++) {
		struct rte_mbuf *pkt = burst->pkts[taken];

		if (weir_unlikely(weir_node_classify(node, pkt)))
			keep_protected(tx, pkt);
		else if (ordinary_room(tx))
			weir_list_append(&tx->fifos.ordinary, pkt);
		else
			break;
	}
	tx->pacing.empty_since_ns = 0;
	serve(tx, true);
	return taken;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	struct tx *tx = weir_node_as(struct tx, node);

	for (unsigned i = 0; i < burst->n; i++)
		keep_protected(tx, burst->pkts[i]);
	tx->pacing.empty_since_ns = 0;
	serve(tx, false);
	node->lcore->moved = true;
}

static uint64_t tx_poll(struct weir_node *node)
{
	struct tx *tx = weir_node_as(struct tx, node);
	const uint64_t now_ns = node->lcore->now_ns;
	const bool ended = tx->n_wire_tickets && tx->wire_end_ns <= wire_now_ns(tx);
	uint64_t next_ns = WEIR_NEVER;

	if (ended)
		end_wire_packet(tx);
	if (n_queued(tx)) {
		/* A valve that has just reopened gets one round to offer an ordinary packet. */
		serve(tx, !ended);
		if (tx->refused_since_ns)
			next_ns = tx->probe_ns + PROBE_NS > now_ns ? tx->probe_ns + PROBE_NS
								   : now_ns + PROBE_NS;
		else
			next_ns = tx->pacing.on ? weir_pacer_free_ns(&tx->pacing.pacer) -
							  tx->pacing.lead_ns
						: now_ns;
	} else {
		tx->usable_pkts = WEIR_MIN(2 * tx->usable_pkts, tx->queue_pkts);
		if (tx->pacing.on)
			weir_pacing_idle(&tx->pacing, now_ns);
	}
	weir_pacing_ask_for_turn(&tx->pacing, n_queued(tx));
	return tx->n_wire_tickets ? WEIR_MIN(next_ns, tx->wire_end_ns - tx->pacing.lead_ns)
				  : next_ns;
}

/* Changes. */

static size_t shared_size(const void *options)
{
	return sizeof(struct weir_paced_wire);
}

static int prepare(struct weir_vertex *vertex, struct weir_err *err)
{
	const struct options *options = weir_vertex_options(vertex);

	vertex->capacity_pkts = weir_vertex_share(vertex, options->queue) + WEIR_PROTECTED_RESERVE;
	return 0;
}

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct tx *tx = weir_node_as(struct tx, node);
	const struct options *options = node->options;

	if (!tx->wire) {
		tx->wire = node->datapath->params.wire;
		tx->protected_credit = PROTECTED_CREDIT_MAX;
		tx->batch_pkts = 1;
	}
	if (tx->port != options->port)
		tx->refused_since_ns = 0;
	tx->port = options->port;
	tx->device = &tx->wire->ports[tx->port];
	tx->queue = vertex->stage->first_queue + node->channel;
	tx->usable_pkts = tx->queue_pkts = weir_vertex_share(vertex, options->queue);
	if (weir_pacing_update(&tx->pacing, vertex, node->shared))
		end_wire_packet(tx);
}

static uint64_t held(const struct weir_node *node)
{
	return n_queued(weir_node_as(const struct tx, node));
}

static void unload(struct weir_node *node, struct weir_lanes *lanes)
{
	struct tx *tx = weir_node_as(struct tx, node);

	/* If no lcore will poll it again, this is the last chance. */
	if (!node->lcore) {
		end_wire_packet(tx);
		weir_pacing_ask_for_turn(&tx->pacing, false);
	}
	weir_list_join(&lanes->protect, &tx->fifos.protect);
	weir_list_join(&lanes->ordinary, &tx->fifos.ordinary);
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct tx),
	.shared_size = shared_size,
	.input = {
		.push = push,
		.room = tx_room,
		.push_protected = push_protected,
		.send_now = send_now,
		.room_now = room_now,
	},
	.poll = tx_poll,
	.prepare = prepare,
	.update = update,
	.held = held,
	.unload = unload,
};
#endif

const struct weir_stage_type weir_tx_type = {
	.name = "tx",
	.help = "Send on a port, through a FIFO.",
	.options = WEIR_STAGE_OPTIONS(
		fields, .framing = { WEIR_ETHERNET_OVERHEAD_BYTES, WEIR_MIN_FRAME_AUTO },
		.queue = 1024),
	.check = check,
	.traits = { .sink = true, .measures_delay = true, .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
