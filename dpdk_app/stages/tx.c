/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * tx holds a FIFO before a port, and sends at the port's pace or at its rate.
 * Protected packets have a second FIFO. It goes first while it takes under a
 * tenth of the bytes, and whenever nothing else waits.
 */
#include "core/pacer.h"
#include "dpdk_app/engine/tickets.h"
#include "dpdk_app/stages/stages.h"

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

/* A channel whose turn it is loses it when it leaves the wire idle for this long. */
#define TURN_GRACE_NS WEIR_NS_PER_MS

struct tx {
	struct weir_node node;
	struct weir_wire *wire;
	const struct weir_port *device;
	uint16_t port, queue;
	bool paced;
	uint32_t queue_pkts;
	struct weir_pkt_list fifo, protected_fifo;
	int64_t protected_credit;
	unsigned batch_pkts; /* how many to take from a FIFO, going by how many went last time */

	struct weir_pacer pacer;
	uint64_t lead_ns;
	bool shares_wire;        /* with other channels */
	uint64_t turn_ns;        /* the round of its last turn */
	uint32_t long_bytes;     /* about the longest of recent packets */
	uint64_t empty_since_ns; /* the last poll, if nothing was queued then or since */
	/* Of the packet that has started on the wire and not yet ended. */
	uint64_t wire_end_ns;
	unsigned n_wire_tickets;
	uint32_t wire_tickets[WEIR_PATH_VALVES_MAX];

	uint64_t refused_since_ns, probe_ns; /* 0 while the device takes packets */
	unsigned n_probes;
};

static int tx_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	struct tx *tx = weir_node_as(struct tx, node);
	struct weir_stage *stage = node->stage;
	const struct weir_tx_options *options = &stage->config->tx;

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

/* The time by which the wire is run. */
static uint64_t wire_now_ns(const struct tx *tx)
{
	return tx->node.lcore->now_ns + tx->lead_ns;
}

/* Without turns, the channel that is polled first could keep the wire for ever. */
static bool has_turn(const struct tx *tx)
{
	const struct weir_node *node = &tx->node;
	const uint64_t now_ns = node->lcore->now_ns;
	uint64_t waiters, later;

	if (!tx->shares_wire || tx->turn_ns == now_ns ||
	    weir_pacer_free_ns(&tx->pacer) + TURN_GRACE_NS < now_ns)
		return true;
	waiters = node->stage->wire_waiters | 1ULL << node->channel;
	later = waiters & ~weir_burst_mask(node->stage->wire_user + 1);
	return (unsigned)__builtin_ctzll(later ? later : waiters) == node->channel;
}

static void ask_for_turn(const struct tx *tx, bool wanted)
{
	const uint64_t own = 1ULL << tx->node.channel;

	if (wanted != !!(tx->node.stage->wire_waiters & own))
		tx->node.stage->wire_waiters ^= own;
}

static void end_wire_packet(struct tx *tx)
{
	struct weir_node *node = &tx->node;

	weir_tickets_return(node->graph, node->lcore, tx->wire_tickets, tx->n_wire_tickets,
			    WEIR_FATE_SENT);
	tx->n_wire_tickets = 0;
}

static void tx_settle(struct weir_node *node)
{
	end_wire_packet(weir_node_as(struct tx, node));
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

static unsigned transmit(struct tx *tx, struct rte_mbuf **pkts, unsigned n)
{
	struct weir_lcore *lcore = tx->node.lcore;

	if (tx->shares_wire) {
		tx->turn_ns = lcore->now_ns;
		tx->node.stage->wire_user = tx->node.channel;
	}
	n = tx->wire->ops->transmit(tx->wire, tx->port, tx->queue, pkts, n, lcore->now_ns);
	if (n) {
		tx->node.counters.out_pkts += n;
		tx->refused_since_ns = 0;
		lcore->moved = true;
	} else if (!tx->refused_since_ns) {
		tx->refused_since_ns = tx->probe_ns = lcore->now_ns;
		tx->n_probes = 0;
	}
	return n;
}

/* Sends the prefix that the rate and the device allow, and returns its length. */
static unsigned send_run(struct tx *tx, struct rte_mbuf **pkts, unsigned n)
{
	struct weir_node *node = &tx->node;
	const uint64_t now_ns = node->lcore->now_ns;
	/* A packet that the device takes is gone, so what is needed afterwards is copied first. */
	struct weir_paced paced[WEIR_BURST_MAX];
	uint32_t tickets[WEIR_BURST_MAX * WEIR_PATH_VALVES_MAX];
	unsigned tickets_before[WEIR_BURST_MAX + 1] = { 0 }, n_tickets = 0, sent, ended;

	for (unsigned i = 0; i < n; i++) {
		const struct weir_pkt_meta *meta = weir_meta(pkts[i]);

		paced[i] = (struct weir_paced){ meta->rx_ns, weir_pkt_bytes(pkts[i]) };
		for (unsigned k = 0; k < meta->n_tickets; k++)
			tickets[n_tickets++] = weir_meta_cold(pkts[i])->tickets[k];
		tickets_before[i + 1] = n_tickets;
	}
	if (tx->paced && !(n = weir_pacer_book(&tx->pacer, paced, n, wire_now_ns(tx))))
		return 0;
	sent = transmit(tx, pkts, n);
	if (tx->paced && sent < n)
		weir_pacer_cancel(&tx->pacer, paced[n - 1].end_ns,
				  sent ? WEIR_MAX(paced[sent - 1].end_ns, now_ns) : now_ns);
	if (!sent)
		return 0;

	for (unsigned i = 0; i < sent; i++)
		node->counters.out_bytes += paced[i].bytes;
	for (unsigned i = 0, stride = weir_delay_stride(sent); i < sent; i += stride)
		weir_histogram_add(&node->counters.delay, weir_age_ns(paced[i].arrival_ns, now_ns),
				   WEIR_MIN(stride, sent - i));
	if (tx->n_wire_tickets)
		end_wire_packet(tx);
	tx->wire_end_ns = paced[sent - 1].end_ns;
	ended = tickets_before[sent - (tx->wire_end_ns > wire_now_ns(tx))];
	tx->n_wire_tickets = tickets_before[sent] - ended;
	memcpy(tx->wire_tickets, tickets + ended, tx->n_wire_tickets * sizeof(tickets[0]));
	if (ended)
		weir_tickets_return(node->graph, node->lcore, tickets, ended, WEIR_FATE_SENT);
	return sent;
}

static bool unsendable(const struct tx *tx, const struct rte_mbuf *pkt)
{
	return (weir_meta(pkt)->flags & WEIR_META_REFUSED) ||
	       (tx->device->max_frame_bytes && pkt->pkt_len > tx->device->max_frame_bytes);
}

static bool too_old(const struct tx *tx, const struct rte_mbuf *pkt)
{
	const struct weir_pkt_meta *meta = weir_meta(pkt);

	return (meta->flags & WEIR_META_DEADLINE) && !meta->protect &&
	       weir_meta_cold(pkt)->deadline_ns < tx->node.lcore->now_ns;
}

/* Sends or drops a prefix, and returns its length. */
static unsigned send_pkts(struct tx *tx, struct rte_mbuf **pkts, unsigned n)
{
	unsigned done = 0;

	while (done < n) {
		unsigned end = done;

		while (end < n && !unsendable(tx, pkts[end]) && !too_old(tx, pkts[end]))
			end++;
		if (end == done) {
			weir_node_drop(&tx->node, &pkts[done], 1,
				       unsendable(tx, pkts[done]) ? WEIR_DROP_TX_ERROR
								  : WEIR_DROP_EXPIRED);
			done++;
			continue;
		}
		done += send_run(tx, pkts + done, end - done);
		if (done < end && !unsendable(tx, pkts[done]))
			break;
	}
	return done;
}

static bool link_down(const struct tx *tx)
{
	return atomic_load_explicit(&tx->device->link_down, memory_order_relaxed);
}

static bool is_clear(const struct tx *tx)
{
	return !tx->fifo.n && !tx->protected_fifo.n && !link_down(tx);
}

uint32_t weir_tx_room_now(const struct weir_node *node)
{
	const struct tx *tx = weir_node_as(const struct tx, node);
	uint64_t due;

	if (!tx->paced || !tx->lead_ns || !is_clear(tx) || tx->refused_since_ns || !has_turn(tx))
		return 0;
	due = weir_pacer_due(&tx->pacer, tx->long_bytes, wire_now_ns(tx));
	return WEIR_MIN(due, WEIR_ROOM_AMPLE);
}

/* What must be known of a burst to send it whole, without looking at each packet again. */
struct survey {
	bool simple; /* no packet needs more than to be sent */
	uint32_t longest_bytes;
	uint64_t first_rx_ns;
};

static struct survey survey_burst(const struct tx *tx, const struct weir_burst *burst)
{
	const uint32_t limit = tx->device->max_frame_bytes;
	struct survey survey = { .first_rx_ns = tx->node.lcore->now_ns };
	const size_t n = burst->n;
	uint8_t tickets = 0, flags = 0;

	if (!burst->fresh || tx->paced || (limit && burst->bytes > limit)) {
		for (size_t i = 0; i < n; i++) {
			const struct rte_mbuf *pkt = burst->pkts[i];
			const struct weir_pkt_meta *meta = weir_meta(pkt);

			tickets |= meta->n_tickets;
			flags |= meta->flags;
			survey.first_rx_ns = WEIR_MIN(survey.first_rx_ns, meta->rx_ns);
			survey.longest_bytes = WEIR_MAX(survey.longest_bytes, pkt->pkt_len);
		}
	}
	survey.simple = !tickets && (!limit || survey.longest_bytes <= limit);
	if (flags & WEIR_META_DEADLINE)
		for (size_t i = 0; i < n; i++)
			survey.simple &= !too_old(tx, burst->pkts[i]);
	return survey;
}

/* Cuts a burst to the packets that can have ended by now, and books the wire for them. */
static uint64_t book_prefix(struct tx *tx, struct weir_burst *burst, uint64_t first_rx_ns)
{
	for (; burst->n; burst->bytes -= weir_pkt_bytes(burst->pkts[--burst->n])) {
		struct weir_paced run = { first_rx_ns, burst->bytes };

		if (weir_pacer_book_run(&tx->pacer, &run, burst->n, wire_now_ns(tx)))
			return run.end_ns;
	}
	return 0;
}

unsigned weir_tx_send_now(struct weir_node *node, const struct weir_burst *offered)
{
	struct tx *tx = weir_node_as(struct tx, node);
	const uint64_t now_ns = node->lcore->now_ns;
	struct weir_burst burst = *offered, refused;
	uint64_t ages_ns[WEIR_BURST_MAX], booked_ns = 0;
	struct survey survey;
	unsigned sent, stride;

	if (tx->paced ? !weir_tx_room_now(node) : !is_clear(tx))
		return 0;
	survey = survey_burst(tx, &burst);
	if (!survey.simple)
		return tx->paced ? 0 : send_pkts(tx, burst.pkts, burst.n);
	if (tx->paced) {
		tx->long_bytes = WEIR_MAX(survey.longest_bytes, tx->long_bytes * 7 / 8);
		tx->empty_since_ns = 0;
		if (!(booked_ns = book_prefix(tx, &burst, survey.first_rx_ns)))
			return 0;
	}
	stride = burst.fresh ? burst.n : weir_delay_stride(burst.n);
	for (unsigned i = 0; i < burst.n; i += stride)
		ages_ns[i] = weir_age_ns(weir_meta(burst.pkts[i])->rx_ns, now_ns);

	sent = transmit(tx, burst.pkts, burst.n);
	refused = weir_burst_after(&burst, sent);
	node->counters.out_bytes += burst.bytes - refused.bytes;
	for (unsigned i = 0; i < WEIR_MIN(sent, burst.n); i += stride)
		weir_histogram_add(&node->counters.delay, ages_ns[i], WEIR_MIN(stride, sent - i));
	if (tx->paced && refused.n) {
		const uint64_t free_ns =
			booked_ns - weir_pacer_duration_ns(&tx->pacer, refused.n, refused.bytes);

		weir_pacer_cancel(&tx->pacer, booked_ns, WEIR_MAX(free_ns, now_ns));
	}
	return sent;
}

/* Sends from one FIFO. False if some of those that it tried stay. */
static bool send_from(struct tx *tx, struct weir_pkt_list *fifo, unsigned max)
{
	const bool contended = tx->fifo.n || tx->protected_credit > 0;
	const uint64_t bytes_before = tx->node.counters.out_bytes;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	const unsigned n = weir_list_take(fifo, pkts, max);
	const unsigned done = send_pkts(tx, pkts, n);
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

/* The device has just refused the first of this FIFO again. If it takes a later one, it means it.
 */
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
		end_wire_packet(tx);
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
