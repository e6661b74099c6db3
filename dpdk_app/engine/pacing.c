/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/pacing.h"

#include "dpdk_app/engine/graph.h"

#include <rte_ether.h>

/* A live lcore polls in bursts, so it cannot be exact, and this lets it pace in bursts too. */
#define LEAD_NS (20 * WEIR_NS_PER_US)

/* A link cannot make up for lost time, so whatever a late lcore catches up waits in the ring. */
#define LINK_CATCH_UP_NS (250 * WEIR_NS_PER_US)

#define TURN_GRACE_NS WEIR_NS_PER_MS

/* A new rate applies at once, even to the packet on the wire. At the same rate, nothing changes. */
bool weir_pacing_update(struct weir_pacing *pacing, const struct weir_vertex *vertex,
			struct weir_paced_wire *own)
{
	const struct weir_stage *stage = vertex->stage;
	const struct weir_graph *graph = stage->graph;
	const struct weir_rate rate = stage->traits.rate;
	const bool by_link = stage->link.n_seats;
	struct weir_paced_wire *link = &graph->datapath->links[stage->traits.port];
	struct weir_paced_wire *wire = by_link ? link : own;
	struct weir_pacer pacer = { 0 };

	pacing->lead_ns = graph->params->mode == WEIR_ENGINE_STEPPED ? 0 : LEAD_NS;
	pacing->long_bytes = pacing->long_bytes ?: RTE_ETHER_MAX_LEN;
	if (rate.per_s)
		weir_pacer_init(&pacer, &wire->free_ns, (double)rate.per_s, rate.packets);

	const bool changed = wire != pacing->wire || pacer.byte_cost != pacing->pacer.byte_cost ||
			     pacer.pkt_cost != pacing->pacer.pkt_cost;

	weir_pacing_ask_for_turn(pacing, false);
	pacing->on = rate.per_s > 0;
	pacing->by_link = by_link;
	pacing->takes_turns = pacing->on && (by_link ? stage->link.n_seats : stage->n_channels) > 1;
	pacing->seat = (stage->link.first_seat + vertex->channel) % WEIR_SEATS;
	pacing->wire = wire;
	pacing->framing =
		by_link ? weir_framing_on(WEIR_ETHERNET_FRAMING, true) : weir_stage_framing(stage);
	pacing->ring_pkts = graph->ports.grants[stage->traits.port].tx_ring_pkts;
	/* The others must be able to catch up on the time that a stalled sender wastes. */
	pacing->grace_ns = by_link ? LINK_CATCH_UP_NS / 2 : TURN_GRACE_NS;
	pacing->link = (struct weir_pacer){ 0 };
	if (!by_link && stage->link.pace_bps)
		weir_pacer_init(&pacing->link, &link->free_ns, (double)stage->link.pace_bps, false);
	pacing->link.catch_up_ns = LINK_CATCH_UP_NS;
	if (!changed)
		return false;
	wire->free_ns = 0;
	pacing->pacer = pacer;
	pacing->pacer.earliest_ns = vertex->lcore->now_ns;
	if (by_link)
		pacing->pacer.catch_up_ns = LINK_CATCH_UP_NS;
	return true;
}

static uint32_t wire_bytes_of(const struct weir_pacing *pacing, const struct rte_mbuf *pkt)
{
	return weir_wire_bytes(&pacing->framing, weir_pkt_bytes(pkt));
}

/* No packet of the burst is shorter than shortest_bytes. */
static uint32_t wire_bytes_of_burst(const struct weir_pacing *pacing,
				    const struct weir_burst *burst, uint32_t shortest_bytes)
{
	uint32_t bytes = 0;

	if (weir_likely(weir_framing_is_linear(&pacing->framing, shortest_bytes)))
		return burst->bytes + burst->n * pacing->framing.overhead_bytes;
	for (unsigned i = 0; i < burst->n; i++)
		bytes += wire_bytes_of(pacing, burst->pkts[i]);
	return bytes;
}

uint64_t weir_pacing_book_starting(struct weir_pacing *pacing, struct weir_run *run,
				   uint64_t now_ns)
{
	struct weir_paced paced[WEIR_BURST_MAX];
	struct weir_burst *burst = &run->burst;
	const unsigned n = burst->n;

	for (unsigned i = 0; i < n; i++)
		paced[i] = (struct weir_paced){ weir_pkt_meta(burst->pkts[i])->rx_ns,
						wire_bytes_of(pacing, burst->pkts[i]) };
	burst->n = weir_pacer_book(&pacing->pacer, paced, n, now_ns + pacing->lead_ns);
	for (unsigned i = burst->n; i < n; i++)
		burst->bytes -= weir_pkt_bytes(burst->pkts[i]);
	return burst->n ? paced[burst->n - 1].end_ns : 0;
}

uint64_t weir_pacing_book_ended(struct weir_pacing *pacing, struct weir_run *run, uint64_t now_ns)
{
	struct weir_burst *burst = &run->burst;

	pacing->long_bytes = WEIR_MAX(run->longest_bytes, pacing->long_bytes * 7 / 8);
	pacing->empty_since_ns = 0;
	for (uint32_t bytes = wire_bytes_of_burst(pacing, burst, run->shortest_bytes); burst->n;) {
		struct weir_paced whole = { run->first_rx_ns, bytes };

		if (weir_pacer_book_run(&pacing->pacer, &whole, burst->n, now_ns + pacing->lead_ns))
			return whole.end_ns;
		bytes -= wire_bytes_of(pacing, burst->pkts[--burst->n]);
		burst->bytes -= weir_pkt_bytes(burst->pkts[burst->n]);
	}
	return 0;
}

uint64_t weir_pacing_cancel(struct weir_pacing *pacing, uint64_t end_ns,
			    const struct weir_burst *refused, unsigned n_sent, uint64_t now_ns)
{
	const uint64_t free_ns =
		n_sent ? end_ns - weir_pacer_duration_ns(&pacing->pacer, refused->n,
							 wire_bytes_of_burst(pacing, refused, 0))
		       : 0;

	weir_pacer_cancel(&pacing->pacer, end_ns, WEIR_MAX(free_ns, now_ns));
	return free_ns;
}

/*
 * A sink with a rate of its own takes its time on the link from those that go by the link. And at a
 * pace just under the link's, a full ring would take a hundred times its length to drain, so as
 * many packets as it holds are charged twice.
 */
void weir_pacing_charge_link(struct weir_pacing *pacing, unsigned n, uint64_t bytes,
			     uint64_t now_ns)
{
	const uint32_t wire_bytes = WEIR_MAX(bytes, (uint64_t)n * WEIR_ETHERNET_MIN_FRAME_BYTES) +
				    (uint64_t)n * WEIR_ETHERNET_OVERHEAD_BYTES;

	pacing->excess_pkts -= WEIR_MIN(n, pacing->excess_pkts);
	weir_pacer_charge(pacing->by_link ? &pacing->pacer : &pacing->link, n, wire_bytes, now_ns);
}
