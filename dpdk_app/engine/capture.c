/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/capture.h"

#include "dpdk_app/engine/burst_match.h"
#include "dpdk_app/engine/graph.h"

#define RING_BYTES (4U << 20)

/* What an lcore may do in each window of time. */
#define WINDOW_NS (100 * WEIR_NS_PER_MS)
#define WINDOW_TESTS 100000
#define WINDOW_COPIES 10000

/* Positions only grow. A record is never split: the last one may run over the ring's end. */
struct lcore_part {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t written, n_skipped;
	uint64_t window_ns;
	unsigned n_tests, n_copies;
	/* Of the burst that was looked at: a bit for each packet, and where each copy ends. */
	uint64_t copied, skipped;
	uint64_t ends[WEIR_BURST_MAX];

	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t read;
	_Alignas(RTE_CACHE_LINE_SIZE)
		uint8_t ring[RING_BYTES + sizeof(struct weir_captured) + WEIR_CAPTURE_SNAP_BYTES];
};

struct weir_capture {
	struct weir_tap tap;
	struct weir_datapath *datapath;
	struct weir_match *match;
	struct lcore_part *lent; /* its oldest record is with the reader */
	unsigned n_parts;
	struct lcore_part parts[];
};

static uint64_t record_bytes(uint32_t len)
{
	return RTE_ALIGN(sizeof(struct weir_captured) + len, _Alignof(struct weir_captured));
}

static struct weir_captured *record_at(struct lcore_part *part, uint64_t position)
{
	return (struct weir_captured *)&part->ring[position % RING_BYTES];
}

static void copy(struct weir_captured *record, const struct rte_mbuf *pkt)
{
	const void *data = rte_pktmbuf_read(pkt, 0, record->len, record->data);

	if (data != record->data)
		memcpy(record->data, data, record->len);
}

static void look(struct weir_tap *tap, const struct weir_lcore *lcore,
		 const struct weir_passage *passage, struct rte_mbuf *const *pkts, unsigned n)
{
	struct weir_capture *capture = (struct weir_capture *)tap;
	struct lcore_part *part = &capture->parts[lcore->index];
	/* Acquires the room from the reader. */
	const uint64_t limit = atomic_load(&part->read) + RING_BYTES;
	uint64_t end = atomic_load_explicit(&part->written, memory_order_relaxed);

	if (lcore->now_ns - part->window_ns >= WINDOW_NS) {
		part->window_ns = lcore->now_ns;
		part->n_tests = part->n_copies = 0;
	}
	part->copied = 0;
	part->skipped = weir_burst_mask(n);
	if (part->n_tests >= WINDOW_TESTS)
		return;
	part->n_tests += n;
	if (capture->match) {
		const struct weir_burst burst = weir_burst_of((struct rte_mbuf **)pkts, n, false);

		part->skipped = weir_burst_match(capture->match, &burst);
	}
	for (; part->skipped && part->n_copies < WINDOW_COPIES;
	     part->skipped &= part->skipped - 1) {
		const unsigned i = __builtin_ctzll(part->skipped);
		const uint32_t len = WEIR_MIN(pkts[i]->pkt_len, WEIR_CAPTURE_SNAP_BYTES);
		struct weir_captured *record = record_at(part, end);

		if (end + record_bytes(len) > limit)
			return;
		*record = (struct weir_captured){ lcore->now_ns, *passage, len,
						  weir_pkt_bytes(pkts[i]) };
		copy(record, pkts[i]);
		part->ends[i] = end += record_bytes(len);
		part->copied |= 1ULL << i;
		part->n_copies++;
	}
}

static void keep(struct weir_tap *tap, const struct weir_lcore *lcore, unsigned n)
{
	struct lcore_part *part = &((struct weir_capture *)tap)->parts[lcore->index];
	const uint64_t copied = part->copied & weir_burst_mask(n);
	const uint64_t n_skipped = atomic_load_explicit(&part->n_skipped, memory_order_relaxed) +
				   __builtin_popcountll(part->skipped & weir_burst_mask(n));

	atomic_store_explicit(&part->n_skipped, n_skipped, memory_order_relaxed);
	if (copied)
		atomic_store_explicit(&part->written, part->ends[63 - __builtin_clzll(copied)],
				      memory_order_release);
}

static void free_capture(struct weir_rcu_head *head)
{
	weir_match_free(((struct weir_capture *)head)->match);
	weir_free(NULL, head);
}

static const struct weir_tap_type tap_type = { look, keep, free_capture };

int weir_capture_create(struct weir_engine *engine, enum weir_tap_point point, int stage,
			const char *match, struct weir_capture **result, struct weir_err *err)
{
	const struct weir_graph *graph = weir_engine_graph(engine);
	struct weir_capture *capture =
		weir_alloc(NULL, sizeof(*capture) + graph->lcores->n * sizeof(*capture->parts));
	int ret = 0;

	if (!capture)
		return weir_fail(err, -ENOMEM, "out of memory");
	weir_tap_init(&capture->tap, &tap_type, graph, point, stage);
	capture->datapath = graph->datapath;
	capture->n_parts = graph->lcores->n;
	if (match)
		ret = weir_match_compile(match, graph->params->wire->link_type, &capture->match,
					 err);
	if (ret || (ret = weir_tap_add(graph->datapath, &capture->tap, err)))
		free_capture(&capture->tap.rcu);
	else
		*result = capture;
	return ret;
}

const struct weir_captured *weir_capture_next(struct weir_capture *capture)
{
	const struct weir_captured *oldest = NULL;
	struct lcore_part *part = capture->lent;

	if (part)
		part->read += record_bytes(record_at(part, part->read)->len);
	capture->lent = NULL;
	for (part = capture->parts; part < capture->parts + capture->n_parts; part++) {
		if (part->read != part->written &&
		    (!oldest || record_at(part, part->read)->time_ns < oldest->time_ns)) {
			oldest = record_at(part, part->read);
			capture->lent = part;
		}
	}
	return oldest;
}

uint64_t weir_capture_skipped(const struct weir_capture *capture)
{
	uint64_t n = 0;

	for (unsigned i = 0; i < capture->n_parts; i++)
		n += capture->parts[i].n_skipped;
	return n;
}

void weir_capture_stop(struct weir_capture *capture)
{
	weir_tap_remove(capture->datapath, &capture->tap);
}

void weir_capture_destroy(struct weir_capture *capture)
{
	if (!capture)
		return;
	weir_capture_stop(capture);
	weir_rcu_retire(&capture->datapath->rcu, &capture->tap.rcu);
}
