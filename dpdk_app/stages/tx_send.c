/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Books the wire for packets and gives them to the device. A burst that carries no
 * tickets and finds nothing queued goes whole; others are paced packet by packet.
 */
#include "dpdk_app/engine/tickets.h"
#include "dpdk_app/stages/tx_state.h"

void weir_tx_end_wire_packet(struct tx *tx)
{
	struct weir_node *node = &tx->node;

	weir_tickets_return(node->graph, node->lcore, tx->wire_tickets, tx->n_wire_tickets,
			    WEIR_FATE_SENT);
	tx->n_wire_tickets = 0;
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
		const struct weir_pkt_meta *meta = weir_pkt_meta(pkts[i]);

		paced[i] = (struct weir_paced){ meta->rx_ns, weir_pkt_bytes(pkts[i]) };
		for (unsigned k = 0; k < meta->n_tickets; k++)
			tickets[n_tickets++] = weir_pkt_cold(pkts[i])->tickets[k];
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
		weir_tx_end_wire_packet(tx);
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
	return (weir_pkt_meta(pkt)->flags & WEIR_PKT_REFUSED) ||
	       (tx->device->max_frame_bytes && pkt->pkt_len > tx->device->max_frame_bytes);
}

static bool too_old(const struct tx *tx, const struct rte_mbuf *pkt)
{
	const struct weir_pkt_meta *meta = weir_pkt_meta(pkt);

	if (meta->rx_ns < tx->wire->overtaken_ns)
		return true;
	return (meta->flags & WEIR_PKT_DEADLINE) && !meta->protect &&
	       weir_pkt_cold(pkt)->deadline_ns < tx->node.lcore->now_ns;
}

unsigned weir_tx_send_prefix(struct tx *tx, struct rte_mbuf **pkts, unsigned n)
{
	unsigned done = 0;

	while (done < n) {
		unsigned end = done;

		while (end < n && !unsendable(tx, pkts[end]) && !too_old(tx, pkts[end]))
			end++;
		if (end == done) {
			weir_node_drop(&tx->node, &pkts[done], 1,
				       unsendable(tx, pkts[done]) ? WEIR_DROP_TX_ERROR
				       : weir_pkt_meta(pkts[done])->rx_ns < tx->wire->overtaken_ns
					       ? WEIR_DROP_OVERTAKEN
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
			const struct weir_pkt_meta *meta = weir_pkt_meta(pkt);

			tickets |= meta->n_tickets;
			flags |= meta->flags;
			survey.first_rx_ns = WEIR_MIN(survey.first_rx_ns, meta->rx_ns);
			survey.longest_bytes = WEIR_MAX(survey.longest_bytes, pkt->pkt_len);
		}
	}
	survey.simple = !tickets && survey.first_rx_ns >= tx->wire->overtaken_ns &&
			(!limit || survey.longest_bytes <= limit);
	if (flags & WEIR_PKT_DEADLINE)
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
	unsigned sent;

	if (tx->paced ? !weir_tx_room_now(node) : !is_clear(tx))
		return 0;
	survey = survey_burst(tx, &burst);
	if (!survey.simple)
		return tx->paced ? 0 : weir_tx_send_prefix(tx, burst.pkts, burst.n);
	if (tx->paced) {
		tx->long_bytes = WEIR_MAX(survey.longest_bytes, tx->long_bytes * 7 / 8);
		tx->empty_since_ns = 0;
		if (!(booked_ns = book_prefix(tx, &burst, survey.first_rx_ns)))
			return 0;
	}
	const unsigned n = burst.n, stride = burst.fresh ? n : weir_delay_stride(n);

	for (unsigned i = 0; i < n; i += stride)
		ages_ns[i] = weir_age_ns(weir_pkt_meta(burst.pkts[i])->rx_ns, now_ns);

	sent = transmit(tx, burst.pkts, n);
	refused = weir_burst_after(&burst, sent);
	node->counters.out_bytes += burst.bytes - refused.bytes;
	for (unsigned i = 0; i < WEIR_MIN(sent, n); i += stride)
		weir_histogram_add(&node->counters.delay, ages_ns[i], WEIR_MIN(stride, sent - i));
	if (tx->paced && refused.n) {
		const uint64_t free_ns =
			booked_ns - weir_pacer_duration_ns(&tx->pacer, refused.n, refused.bytes);

		weir_pacer_cancel(&tx->pacer, booked_ns, WEIR_MAX(free_ns, now_ns));
	}
	return sent;
}
