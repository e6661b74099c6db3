/* SPDX-License-Identifier: BSD-3-Clause */
/* Packets in bulk: the bursts that stages hand on, and the lists in which they wait. */
#pragma once

#include "core/base/histogram.h"
#include "core/key/key.h"
#include "dpdk_app/engine/meta.h"

/* The receiver may reorder and overwrite the part of pkts that it takes. */
struct weir_burst {
	struct rte_mbuf **pkts;
	unsigned n; /* 1 to WEIR_BURST_MAX */
	/* Straight from rx in this round: none has waited, and no valve counts any. */
	bool fresh;
	bool moved; /* here by a change, from where they were held before */
	uint64_t bytes;
};

static inline uint64_t weir_pkts_bytes(struct rte_mbuf *const *pkts, unsigned n)
{
	uint64_t bytes = 0;

	for (unsigned i = 0; i < n; i++)
		bytes += weir_pkt_bytes(pkts[i]);
	return bytes;
}

static inline struct weir_burst weir_burst_of(struct rte_mbuf **pkts, unsigned n, bool fresh)
{
	return (struct weir_burst){ pkts, n, fresh, .bytes = weir_pkts_bytes(pkts, n) };
}

static inline void weir_burst_add(struct weir_burst *burst, struct rte_mbuf *pkt)
{
	burst->pkts[burst->n++] = pkt;
	burst->bytes += weir_pkt_bytes(pkt);
}

/* What is left after the first n. Those are not read, since they may be gone. */
static inline struct weir_burst weir_burst_after(const struct weir_burst *burst, unsigned n)
{
	return n ? weir_burst_of(burst->pkts + n, burst->n - n, burst->fresh) : *burst;
}

/* Headers are read from the first segment only. */
static inline struct weir_frame weir_pkt_frame(const struct rte_mbuf *pkt)
{
	return (struct weir_frame){ rte_pktmbuf_mtod(pkt, const uint8_t *), pkt->data_len };
}

/* Every stage reads headers through this, so the packet is parsed once. */
WEIR_INLINE struct weir_view weir_pkt_view(struct rte_mbuf *pkt, enum weir_link link)
{
	return (struct weir_view){ rte_pktmbuf_mtod(pkt, const uint8_t *),
				   pkt->data_len,
				   weir_pkt_bytes(pkt),
				   link,
				   &weir_pkt_meta(pkt)->form,
				   &weir_pkt_cold(pkt)->headers };
}

/* As weir_view_piece. */
WEIR_INLINE const struct weir_piece *weir_pkt_piece(const struct rte_mbuf *pkt)
{
	return weir_unlikely(weir_pkt_meta(pkt)->form & WEIR_FORM_PIECE)
		       ? &weir_pkt_cold(pkt)->headers.piece
		       : NULL;
}

static inline bool weir_pkt_continues_datagram(const struct rte_mbuf *pkt)
{
	const struct weir_piece *piece = weir_pkt_piece(pkt);

	return piece && !piece->opens && !piece->surplus;
}

WEIR_INLINE void weir_pkt_key(const struct weir_keyer *keyer, struct rte_mbuf *pkt,
			      struct weir_key *key)
{
	weir_key_of_view(keyer, weir_pkt_view(pkt, keyer->link), key);
}

/* The packet is dropped if it cannot start on the wire by then, or by an earlier deadline. */
static inline void weir_pkt_set_deadline(struct rte_mbuf *pkt, uint64_t deadline_ns)
{
	struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	uint64_t *own_ns = &weir_pkt_cold(pkt)->deadline_ns;

	if (!(meta->flags & WEIR_PKT_DEADLINE) || deadline_ns < *own_ns)
		*own_ns = deadline_ns;
	meta->flags |= WEIR_PKT_DEADLINE;
}

/* Lcores read the clock at different moments, so a stamp may be just ahead of now_ns. */
static inline uint64_t weir_age_ns(uint64_t rx_ns, uint64_t now_ns)
{
	return now_ns > rx_ns ? now_ns - rx_ns : 0;
}

/* In long bursts one packet's delay stands for several: percentiles need no more. */
static inline unsigned weir_delay_stride(unsigned n)
{
	return n < 16 ? 1 : 8;
}

static inline void weir_burst_count_delays(const struct weir_burst *burst,
					   struct weir_histogram *delays, uint64_t now_ns)
{
	const unsigned stride = burst->fresh ? burst->n : weir_delay_stride(burst->n);

	for (unsigned i = 0; i < burst->n; i += stride)
		weir_histogram_add(delays,
				   weir_age_ns(weir_pkt_meta(burst->pkts[i])->rx_ns, now_ns),
				   WEIR_MIN(stride, burst->n - i));
}

/* A FIFO linked through the packets, so it needs no memory and is never full. Starts zeroed. */
struct weir_pkt_list {
	struct rte_mbuf *head, *tail;
	uint32_t n;
};

static inline void weir_list_append(struct weir_pkt_list *list, struct rte_mbuf *pkt)
{
	if (list->n++)
		weir_pkt_cold(list->tail)->next = pkt;
	else
		list->head = pkt;
	list->tail = pkt;
}

/* The list must not be empty. */
static inline struct rte_mbuf *weir_list_pop(struct weir_pkt_list *list)
{
	struct rte_mbuf *pkt = list->head;

	list->head = weir_pkt_cold(pkt)->next;
	list->n--;
	return pkt;
}

static inline unsigned weir_list_take(struct weir_pkt_list *list, struct rte_mbuf **pkts,
				      unsigned max)
{
	const unsigned n = WEIR_MIN(max, list->n);

	for (unsigned i = 0; i < n; i++)
		pkts[i] = weir_list_pop(list);
	return n;
}

/* Undoes the taking of these packets. */
static inline void weir_list_put_back(struct weir_pkt_list *list, struct rte_mbuf *const *pkts,
				      unsigned n)
{
	while (n--) {
		if (!list->n++)
			list->tail = pkts[n];
		weir_pkt_cold(pkts[n])->next = list->head;
		list->head = pkts[n];
	}
}

/* Moves all of `from` to the end of `list`. */
static inline void weir_list_join(struct weir_pkt_list *list, struct weir_pkt_list *from)
{
	if (!from->n)
		return;
	weir_list_append(list, from->head);
	list->tail = from->tail;
	list->n += from->n - 1;
	from->n = 0;
}

/* Moves all of `from` to the front of `list`. */
static inline void weir_list_join_front(struct weir_pkt_list *list, struct weir_pkt_list *from)
{
	weir_list_join(from, list);
	*list = *from;
	from->n = 0;
}
