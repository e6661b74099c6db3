/* SPDX-License-Identifier: BSD-3-Clause */
/* The mock's packet path: a capture arrives through its filters, and frames leave at its speed. */
#include "core/base/util.h"
#include "tests/system/mock_nic/mock.h"

#include <rte_errno.h>
#include <rte_net.h>
#include <rte_thash.h>
#include <stdlib.h>
#include <unistd.h>

#define RECLAIM_STEP 32
#define WIRE_EXTRA_BYTES 24 /* preamble, checksum and gap */

/* From the monotonic clock to that of the capture last played, on whichever port. */
static _Atomic uint64_t clock_offset_ns;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * WEIR_NS_PER_S + now.tv_nsec;
}

/* Adds to the earlier frames, since a ring may still hold some of those. */
void mock_play(struct mock *mock, const char *path, bool timed)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, error);
	struct pcap_pkthdr *header;
	const uint8_t *data;
	size_t n = mock->n_frames, room = n;

	mock_require(mock, file, error);
	mock_require(mock, mock->n_arrived == mock->n_frames, "the last capture is still playing");
	for (; pcap_next_ex(file, &header, &data) == 1; n++) {
		if (n == room)
			mock->frames = reallocarray(mock->frames, room = 2 * room + 64,
						    sizeof(*mock->frames));

		uint8_t *copy = malloc(header->caplen);

		mock_require(mock, mock->frames && copy, "out of memory");
		mock->frames[n] = (struct mock_frame){
			.time_ns = header->ts.tv_sec * WEIR_NS_PER_S + header->ts.tv_usec,
			.bytes = header->len,
			.kept_bytes = header->caplen,
			.data = memcpy(copy, data, header->caplen),
		};
	}
	pcap_close(file);
	mock->n_frames = n;
	mock->timed = timed;
	if (n > mock->n_arrived)
		clock_offset_ns = mock->frames[mock->n_arrived].time_ns - now_ns();
	for (size_t i = mock->n_arrived; i < n; i++)
		mock->frames[i].time_ns -= clock_offset_ns;
}

static bool passes_filter(const struct mock *mock, const struct mock_frame *frame)
{
	const struct rte_ether_addr *to = (const void *)frame->data;

	if (rte_is_broadcast_ether_addr(to))
		return true;
	if (rte_is_multicast_ether_addr(to))
		return mock->is_allmulti || (mock->is_promisc && !mock->unicast_only);
	return mock->is_promisc;
}

/* Reads only untagged IPv4 without options. A device without RTE_ETH_RSS_IPV4 is like i40e. */
static void hash(const struct mock *mock, struct mock_frame *frame)
{
	const uint64_t functions = mock->conf.rx_adv_conf.rss_conf.rss_hf;
	const uint8_t *ip = frame->data + RTE_ETHER_HDR_LEN;
	uint32_t tuple[3];

	if (mock->conf.rxmode.mq_mode != RTE_ETH_MQ_RX_RSS ||
	    frame->kept_bytes < RTE_ETHER_HDR_LEN + 24 || ip[-2] != 8 || ip[-1] || ip[0] != 0x45)
		return;

	const bool ports = (ip[9] == IPPROTO_TCP && functions & RTE_ETH_RSS_NONFRAG_IPV4_TCP) ||
			   (ip[9] == IPPROTO_UDP && functions & RTE_ETH_RSS_NONFRAG_IPV4_UDP);

	memcpy(tuple, ip + 12, sizeof(tuple));
	for (size_t i = 0; i < RTE_DIM(tuple); i++)
		tuple[i] = rte_be_to_cpu_32(tuple[i]);
	frame->hashed = ports || functions & RTE_ETH_RSS_IPV4;
	frame->hash = frame->hashed ? rte_softrss(tuple, 2 + ports, mock->key) : 0;
}

static unsigned longest_frame(const struct mock *mock)
{
	return mock->device_mtu + mock->overhead - RTE_ETHER_CRC_LEN;
}

/* False if the frame must wait. A timed one never does. */
static bool arrive(struct mock *mock, struct mock_frame *frame)
{
	if (!mock->started || mock->dead)
		return mock->timed;
	if (!passes_filter(mock, frame))
		return true;
	if (frame->bytes > longest_frame(mock)) {
		mock->stats.ierrors++;
		return true;
	}
	hash(mock, frame);

	struct mock_queue *queue =
		&mock->rx[frame->hashed ? mock->entries[frame->hash % mock->table] : 0];

	if (queue->head - queue->tail == queue->size) {
		mock->stats.imissed += mock->timed;
		return mock->timed;
	}
	queue->slots[queue->head++ % queue->size].frame = frame - mock->frames;
	mock->stats.ipackets++;
	mock->stats.ibytes += frame->bytes;
	return true;
}

void mock_arrive(struct mock *mock)
{
	const uint64_t time_ns = mock->timed ? now_ns() : UINT64_MAX;

	while (mock->n_arrived < mock->n_frames &&
	       mock->frames[mock->n_arrived].time_ns <= time_ns &&
	       arrive(mock, &mock->frames[mock->n_arrived]))
		mock->n_arrived++;
}

static struct mock *enter(struct mock_queue *queue)
{
	struct mock *mock = queue->mock;

	mock_require(mock, !atomic_exchange(&queue->in_use, true), "two lcores use one queue");
	for (; mock->trapping; usleep(100))
		mock->trapped = true;
	pthread_mutex_lock(&mock->lock);
	mock_require(mock, mock->started, "a burst on a device that is stopped");
	return mock;
}

static void leave(struct mock_queue *queue)
{
	pthread_mutex_unlock(&queue->mock->lock);
	queue->in_use = false;
}

/* What the capture left out of a frame becomes zeros. Returns NULL if mbufs have run out. */
static struct rte_mbuf *fill(const struct mock_queue *queue, const struct mock_frame *frame)
{
	struct rte_mbuf *pkt = NULL;

	for (unsigned done = 0, bytes; done < frame->bytes; done += bytes) {
		struct rte_mbuf *part = rte_pktmbuf_alloc(queue->pool);

		if (!part) {
			rte_pktmbuf_free(pkt);
			return NULL;
		}
		bytes = RTE_MIN(frame->bytes - done, rte_pktmbuf_tailroom(part));

		char *to = memset(rte_pktmbuf_append(part, bytes), 0, bytes);

		if (done < frame->kept_bytes)
			memcpy(to, frame->data + done, RTE_MIN(bytes, frame->kept_bytes - done));
		if (pkt)
			rte_pktmbuf_chain(pkt, part);
		else
			pkt = part;
	}
	if (pkt && frame->hashed) {
		pkt->hash.rss = frame->hash;
		pkt->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
	}
	return pkt;
}

static uint16_t receive(void *arg, struct rte_mbuf **pkts, uint16_t wanted)
{
	struct mock_queue *queue = arg;
	struct mock *mock = enter(queue);
	uint16_t n = 0;

	mock_arrive(mock);
	wanted -= wanted % mock->rx_step;
	for (; !mock->dead && n < wanted && queue->tail < queue->head; n++, queue->tail++) {
		pkts[n] = fill(queue, &mock->frames[queue->slots[queue->tail % queue->size].frame]);
		if (!pkts[n]) {
			mock->stats.rx_nombuf++;
			break;
		}
	}
	queue->pkts += n;
	leave(queue);
	return n;
}

/* Records the frame with the time at which it starts on the wire, and returns when it ends. */
static uint64_t send_frame(struct mock *mock, const struct rte_mbuf *pkt, uint64_t time_ns)
{
	const uint64_t start_ns = RTE_MAX(time_ns, mock->wire_free_ns);
	const uint64_t stamp_ns = start_ns + clock_offset_ns;
	const uint64_t bits = 8 * (RTE_MAX(pkt->pkt_len, 60U) + WIRE_EXTRA_BYTES);
	const struct pcap_pkthdr header = {
		.ts = { stamp_ns / WEIR_NS_PER_S, stamp_ns % WEIR_NS_PER_S },
		.caplen = RTE_MIN(pkt->pkt_len, mock->snap),
		.len = pkt->pkt_len,
	};
	uint8_t copy[RTE_ETHER_MAX_JUMBO_FRAME_LEN];

	/* Sending, NICs allow for tags. */
	mock_require(mock, pkt->pkt_len <= mock->device_mtu + 22, "a frame is too long to send");
	mock_require(mock, pkt->nb_segs <= mock->max_segs, "a chain has too many segments");
	mock_require(mock,
		     pkt->nb_segs == 1 ||
			     mock->conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
		     "a chain without the offload for it");
	pcap_dump((u_char *)mock->output, &header, rte_pktmbuf_read(pkt, 0, header.caplen, copy));
	mock->n_sent++;
	mock->stats.opackets++;
	mock->stats.obytes += pkt->pkt_len;
	return mock->wire_free_ns = start_ns + (mock->speed ? bits * 1000 / mock->speed : 0);
}

static unsigned n_free(const struct mock_queue *queue)
{
	return queue->size - (queue->head - queue->tail);
}

/* Like Intel's drivers, it takes descriptors back only when short of them, and only in steps. */
static uint16_t transmit(void *arg, struct rte_mbuf **pkts, uint16_t offered)
{
	struct mock_queue *queue = arg;
	struct mock *mock = enter(queue);
	const uint64_t time_ns = now_ns();
	uint16_t n = 0;

	for (; !mock->dead && n < offered; n++) {
		if (n_free(queue) < RECLAIM_STEP &&
		    queue->slots[(queue->tail + RECLAIM_STEP - 1) % queue->size].end_ns <= time_ns)
			for (unsigned i = 0; i < RECLAIM_STEP; i++)
				rte_pktmbuf_free(queue->slots[queue->tail++ % queue->size].mbuf);
		if (!n_free(queue))
			break;
		queue->slots[queue->head++ % queue->size] = (struct mock_slot){
			.mbuf = pkts[n],
			.end_ns = send_frame(mock, pkts[n], time_ns),
		};
	}
	queue->pkts += n;
	leave(queue);
	return n;
}

static uint16_t prepare(void *arg, struct rte_mbuf **pkts, uint16_t offered)
{
	struct mock_queue *queue = arg;
	const struct mock *mock = enter(queue);
	uint16_t n = 0;

	while (n < offered && pkts[n]->nb_segs <= mock->max_segs)
		n++;
	if (n < offered)
		rte_errno = EINVAL;
	leave(queue);
	return n;
}

/* Each rx descriptor holds an mbuf, as on a real device, though frames go into fresh ones. */
void mock_start_queues(struct mock *mock)
{
	static void *no_callbacks[MOCK_QUEUES];

	for (unsigned i = 0; i < MOCK_QUEUES; i++) {
		struct mock_queue *rx = &mock->rx[i];

		mock->rx_data[i] = i < mock->n_rx ? rx : NULL;
		mock->tx_data[i] = i < mock->n_tx ? &mock->tx[i] : NULL;
		mock_require(mock,
			     (i >= mock->n_rx || rx->slots) &&
				     (i >= mock->n_tx || mock->tx[i].slots),
			     "a queue was not set up");
		for (unsigned k = 0; i < mock->n_rx && k < rx->size; k++)
			mock_require(mock, (rx->slots[k].mbuf = rte_pktmbuf_alloc(rx->pool)),
				     "the pool does not cover the rx rings");
	}
	rte_eth_fp_ops[mock->port] = (struct rte_eth_fp_ops){
		.rx_pkt_burst = receive,
		.tx_pkt_burst = transmit,
		.tx_pkt_prepare = prepare,
		.rxq = { .data = mock->rx_data, .clbk = no_callbacks },
		.txq = { .data = mock->tx_data, .clbk = no_callbacks },
	};
}

void mock_stop_queues(struct mock *mock)
{
	for (unsigned i = 0; i < MOCK_QUEUES; i++) {
		struct mock_queue *rx = &mock->rx[i], *tx = &mock->tx[i];

		mock_require(mock, !rx->in_use && !tx->in_use,
			     "stopped while an lcore is in the driver");
		for (unsigned k = 0; i < mock->n_rx && k < rx->size; k++)
			rte_pktmbuf_free(rx->slots[k].mbuf);
		rx->tail = rx->head;
		while (tx->tail < tx->head)
			rte_pktmbuf_free(tx->slots[tx->tail++ % tx->size].mbuf);
	}
}
