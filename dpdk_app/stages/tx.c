/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * tx holds a FIFO before a port, and sends at the port's pace or at its rate.
 * Protected packets have a second FIFO. It goes first while it takes under a
 * tenth of the bytes, and whenever nothing else waits.
 */
#include "dpdk_app/stages/stage.h"

struct options {
	uint32_t port; /* several tx stages may share one */
	struct weir_rate rate;
	uint32_t overhead_bytes, queue;
};

static const struct weir_field fields[] = {
	{ "port", "P", WEIR_FIELD_NUMBER, WEIR_OPTION(port), "The port to send on.",
	  .max = WEIR_CONFIG_PORT_MAX, .names = "ports", .required = true },
	{ "rate", "R|off", WEIR_FIELD_RATE, WEIR_OPTION(rate), "Send no faster than this.",
	  .zero = "off" },
	{ "overhead", "BYTES", WEIR_FIELD_NUMBER, WEIR_OPTION(overhead_bytes),
	  "What the rate counts on top of each frame: Ethernet's preamble, checksum and gap.",
	  .max = UINT16_MAX },
	{ "queue", "N", WEIR_FIELD_NUMBER, WEIR_OPTION(queue), "Packets that the FIFO holds.",
	  WEIR_PACKETS },
	{ NULL },
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->port = options->port;
	traits->rate = options->rate;
}

#ifdef WEIR_PACKET_PATH
#include "dpdk_app/stages/tx_state.h"

#include <rte_ether.h>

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

/*
 * A live lcore hands the device packets this far ahead of their time. It polls
 * in bursts, so it cannot be exact, and this lets it pace them in bursts too.
 */
#define LEAD_NS (20 * WEIR_NS_PER_US)

static int tx_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	struct tx *tx = weir_node_as(struct tx, node);
	struct weir_stage *stage = node->stage;
	const struct options *options = weir_stage_options(stage->config);

	tx->wire = node->graph->params->wire;
	tx->port = options->port;
	tx->device = &tx->wire->ports[tx->port];
	tx->queue = stage->first_queue + node->channel;
	tx->queue_pkts = weir_node_share(node, options->queue);
	tx->protected_credit = PROTECTED_CREDIT_MAX;
	tx->batch_pkts = 1;
	tx->lead_ns = node->graph->params->mode == WEIR_ENGINE_STEPPED ? 0 : LEAD_NS;
	tx->long_bytes = RTE_ETHER_MAX_LEN;
	tx->paced = options->rate.per_s > 0;
	tx->shares_wire = tx->paced && stage->n_channels > 1;
	if (tx->paced)
		weir_pacer_init(&tx->pacer, &stage->wire_free_ns, (double)options->rate.per_s,
				options->rate.packets, options->overhead_bytes);
	node->capacity_pkts = tx->queue_pkts + WEIR_PROTECTED_RESERVE;
	return 0;
}

static void ask_for_turn(const struct tx *tx, bool wanted)
{
	const uint64_t own = 1ULL << tx->node.channel;

	if (wanted != !!(tx->node.stage->wire_waiters & own))
		tx->node.stage->wire_waiters ^= own;
}

static void tx_settle(struct weir_node *node)
{
	weir_tx_end_wire_packet(weir_node_as(struct tx, node));
}

/* The packets come back through the inbox. At an unchanged rate the wire stays booked. */
static void tx_adopt(struct weir_node *node, struct weir_node *old)
{
	struct tx *tx = weir_node_as(struct tx, node);
	const struct tx *before = weir_node_as(struct tx, old);

	tx->protected_credit = before->protected_credit;
	tx->refused_since_ns = before->refused_since_ns;
	tx->probe_ns = before->probe_ns;
	tx->pacer.earliest_ns = before->pacer.earliest_ns;
	tx->empty_since_ns = before->empty_since_ns;
	if (tx->pacer.byte_cost == before->pacer.byte_cost &&
	    tx->pacer.pkt_cost == before->pacer.pkt_cost)
		node->stage->wire_free_ns = old->stage->wire_free_ns;
	else
		tx->pacer.earliest_ns = old->lcore->now_ns;
}

/* Sends from one FIFO. False if some of those that it tried stay. */
static bool send_from(struct tx *tx, struct weir_pkt_list *fifo, unsigned max)
{
	const bool contended = tx->fifo.n || tx->protected_credit > 0;
	const uint64_t bytes_before = tx->node.counters.out_bytes;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_list_take(fifo, pkts, max);
	const unsigned done = weir_tx_send_prefix(tx, pkts, n);
	const int64_t bytes = (int64_t)(tx->node.counters.out_bytes - bytes_before);

	weir_list_put_back(fifo, pkts + done, n - done);
	if (done < n || n == tx->batch_pkts)
		tx->batch_pkts = WEIR_MIN(2 * done + 1, WEIR_BURST_MAX);
	if (fifo == &tx->fifo)
		tx->protected_credit = WEIR_MIN(tx->protected_credit + bytes, PROTECTED_CREDIT_MAX);
	else if (contended)
		tx->protected_credit -= PROTECTED_PRICE * bytes;
	return done == n;
}

static void drop_from(struct tx *tx, struct weir_pkt_list *fifo, unsigned n, enum weir_drop reason)
{
	while (n) {
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		const unsigned taken = weir_list_take(fifo, pkts, WEIR_MIN(n, WEIR_BURST_MAX));

		weir_node_drop(&tx->node, pkts, taken, reason);
		n -= taken;
	}
}

/* The device has refused the first of this FIFO again. If it takes a later one, it means it. */
static void probe(struct tx *tx, struct weir_pkt_list *fifo)
{
	const uint64_t now_ns = tx->node.lcore->now_ns;
	const uint64_t sent_before = tx->node.counters.out_pkts;
	struct weir_pkt_list *other = fifo == &tx->fifo ? &tx->protected_fifo : &tx->fifo;
	/* One must be left to try. */
	const unsigned most_skipped = WEIR_MIN(fifo->n - !other->n, WEIR_BURST_MAX);
	struct rte_mbuf *skipped[WEIR_BURST_MAX];
	unsigned n_skipped;

	if (now_ns - tx->refused_since_ns >= GIVE_UP_NS) {
		drop_from(tx, fifo, 1, WEIR_DROP_TX_ERROR);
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

static bool wire_busy(const struct tx *tx)
{
	return tx->paced && weir_pacer_free_ns(&tx->pacer) > wire_now_ns(tx);
}

/* may_overdraw: protected packets past their share may use a wire that would be idle. */
static void serve(struct tx *tx, bool may_overdraw)
{
	if (weir_unlikely(link_down(tx))) {
		drop_from(tx, &tx->fifo, tx->fifo.n, WEIR_DROP_LINK_DOWN);
		drop_from(tx, &tx->protected_fifo, tx->protected_fifo.n, WEIR_DROP_LINK_DOWN);
		tx->refused_since_ns = 0;
		return;
	}
	while (!wire_busy(tx) && has_turn(tx)) {
		const bool protect = tx->protected_fifo.n &&
				     (tx->protected_credit > 0 || (may_overdraw && !tx->fifo.n));
		struct weir_pkt_list *fifo = protect ? &tx->protected_fifo : &tx->fifo;

		if (!fifo->n)
			return;
		if (send_from(tx, fifo, protect && tx->fifo.n ? 1 : tx->batch_pkts))
			continue;
		if (weir_unlikely(tx->refused_since_ns))
			probe(tx, fifo);
		return;
	}
}

/* Protected packets beyond their reserve use ordinary room, for as long as there is some. */
static uint32_t ordinary_room(const struct tx *tx)
{
	const uint32_t used = tx->fifo.n + WEIR_MAX(tx->protected_fifo.n, WEIR_PROTECTED_RESERVE) -
			      WEIR_PROTECTED_RESERVE;

	return tx->queue_pkts - WEIR_MIN(used, tx->queue_pkts);
}

/* Few protected packets are invited, so that they wait in a reliever, by protocol. */
static struct weir_room tx_room(const struct weir_node *node)
{
	const struct tx *tx = weir_node_as(const struct tx, node);
	const uint32_t invited = tx->paced ? 2 + weir_tx_room_now(node) : WEIR_BURST_MAX;

	return (struct weir_room){ ordinary_room(tx),
				   invited - WEIR_MIN(tx->protected_fifo.n, invited) };
}

static void keep_protected(struct tx *tx, struct rte_mbuf *pkt)
{
	if (tx->protected_fifo.n < WEIR_PROTECTED_RESERVE || ordinary_room(tx))
		weir_list_append(&tx->protected_fifo, pkt);
	else
		weir_node_drop(&tx->node, &pkt, 1, WEIR_DROP_PROTECTED_FULL);
}

static unsigned tx_push(struct weir_node *node, const struct weir_burst *burst)
{
	struct tx *tx = weir_node_as(struct tx, node);
	unsigned taken = weir_tx_send_now(node, burst);

	if (taken == burst->n)
		return taken;
	for (; taken < burst->n; taken++) {
		struct rte_mbuf *pkt = burst->pkts[taken];

		if (weir_unlikely(
			    weir_classify(&node->graph->protection, pkt, node->lcore->now_ns)))
			keep_protected(tx, pkt);
		else if (ordinary_room(tx))
			weir_list_append(&tx->fifo, pkt);
		else
			break;
	}
	tx->empty_since_ns = 0;
	serve(tx, true);
	return taken;
}

static void tx_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	struct tx *tx = weir_node_as(struct tx, node);

	for (unsigned i = 0; i < burst->n; i++)
		keep_protected(tx, burst->pkts[i]);
	tx->empty_since_ns = 0;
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
		weir_tx_end_wire_packet(tx);
	if (tx->fifo.n || tx->protected_fifo.n) {
		/* A valve that has just reopened gets one round to offer an ordinary packet. */
		serve(tx, !ended);
		if (tx->refused_since_ns)
			next_ns = tx->probe_ns + PROBE_NS > now_ns ? tx->probe_ns + PROBE_NS
								   : now_ns + PROBE_NS;
		else
			next_ns = tx->paced ? weir_pacer_free_ns(&tx->pacer) - tx->lead_ns : now_ns;
	} else if (tx->paced) {
		if (tx->empty_since_ns || !tx->pacer.earliest_ns)
			weir_pacer_idle(&tx->pacer, tx->empty_since_ns, now_ns);
		tx->empty_since_ns = now_ns;
	}
	if (tx->shares_wire)
		ask_for_turn(tx, tx->fifo.n || tx->protected_fifo.n);
	return tx->n_wire_tickets ? WEIR_MIN(next_ns, tx->wire_end_ns - tx->lead_ns) : next_ns;
}

static void tx_extract(struct weir_node *node, struct weir_sieve *sieve)
{
	struct tx *tx = weir_node_as(struct tx, node);

	weir_list_sift(&tx->protected_fifo, sieve);
	weir_list_sift(&tx->fifo, sieve);
}

static void tx_snapshot(struct weir_node *node, struct weir_node_snapshot *snapshot)
{
	const struct tx *tx = weir_node_as(struct tx, node);

	snapshot->held_pkts += tx->fifo.n + tx->protected_fifo.n;
}

const struct weir_node_ops weir_tx_ops = {
	.size = sizeof(struct tx),
	.init = tx_init,
	.settle = tx_settle,
	.adopt = tx_adopt,
	.extract = tx_extract,
	.room = tx_room,
	.push = tx_push,
	.push_protected = tx_push_protected,
	.poll = tx_poll,
	.snapshot = tx_snapshot,
};
#endif

const struct weir_stage_type weir_tx_type = {
	.name = "tx",
	.help = "Send on a port, through a FIFO.",
	.options = WEIR_STAGE_OPTIONS(fields, .overhead_bytes = 24, .queue = 1024),
	.traits = { .sink = true, .measures_delay = true, .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(weir_tx_ops),
};
