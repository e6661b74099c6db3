/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Gives a sink its link's speed as a rate, where the link is what limits it. Otherwise the queue
 * would form in the device's ring, which no reliever can reach and no statistic shows.
 *
 * The pace must be under the link's, or the ring would fill all the same, and so it cannot carry
 * line rate. But a link that is fed by no more than its own speed has no queue, and needs no pace.
 */
#include "dpdk_app/engine/graph.h"

#include <math.h>

/* Covers the tolerance of the two clocks. DPDK may round the CPU's to 10 MHz. */
#define LINK_SHARE 0.99

static uint64_t pace_bps(const struct weir_graph *graph, unsigned port)
{
	return (uint64_t)(LINK_SHARE * 1e6 * graph->speeds[port].tx_mbit);
}

/* Whether the link's pace is at least as strict as the sink's rate, for frames of any length. */
static bool link_limits(const struct weir_stage *sink)
{
	const struct weir_rate rate = sink->traits.rate;
	const struct weir_framing framing = weir_stage_framing(sink);
	const uint64_t link_bps = pace_bps(sink->graph, sink->traits.port);

	if (!sink->traits.follows_link || !link_bps)
		return false;
	return !rate.per_s || (!rate.packets && rate.per_s > link_bps && !framing.cells &&
			       framing.overhead_bytes <= WEIR_ETHERNET_OVERHEAD_BYTES &&
			       framing.min_frame_bytes <= WEIR_ETHERNET_MIN_FRAME_BYTES);
}

/* Adds a source's speed to that of each port that its packets can reach. */
static void add_source(const struct weir_graph *graph, unsigned source,
		       double offered_mbit[WEIR_PORTS_MAX])
{
	const uint32_t mbit = graph->speeds[graph->stages[source].traits.port].rx_mbit;
	bool reached[WEIR_STAGES_MAX], counted[WEIR_PORTS_MAX] = { false };

	weir_config_reach(graph->config, (int)source, true, reached);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		const struct weir_stage_traits *traits = &graph->stages[i].traits;

		if (reached[i] && traits->sink && !counted[traits->port]) {
			counted[traits->port] = true;
			offered_mbit[traits->port] += mbit ? (double)mbit : INFINITY;
		}
	}
}

void weir_graph_pace_links(struct weir_graph *graph)
{
	double offered_mbit[WEIR_PORTS_MAX] = { 0 };
	unsigned n_seats[WEIR_PORTS_MAX] = { 0 };
	bool paced[WEIR_STAGES_MAX];

	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++)
		graph->speeds[port] = graph->params->wire->ports[port].speeds;
	for (unsigned i = 0; i < graph->n_stages; i++)
		if (graph->stages[i].traits.source)
			add_source(graph, i, offered_mbit);
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];
		const unsigned port = stage->traits.port;

		paced[i] = stage->traits.sink && link_limits(stage) &&
			   offered_mbit[port] > graph->speeds[port].tx_mbit;
		if (!paced[i])
			continue;
		stage->traits.rate = (struct weir_rate){ pace_bps(graph, port) };
		stage->link.first_seat = n_seats[port];
		n_seats[port] += stage->n_channels;
	}
	for (unsigned i = 0; i < graph->n_stages; i++) {
		struct weir_stage *stage = &graph->stages[i];

		if (!stage->traits.sink || !n_seats[stage->traits.port])
			continue;
		stage->link.pace_bps = pace_bps(graph, stage->traits.port);
		stage->link.n_seats = paced[i] ? n_seats[stage->traits.port] : 0;
	}
}

bool weir_graph_speeds_are_stale(const struct weir_graph *graph)
{
	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++) {
		const struct weir_speeds now = graph->params->wire->ports[port].speeds;

		if (now.tx_mbit != graph->speeds[port].tx_mbit ||
		    now.rx_mbit != graph->speeds[port].rx_mbit)
			return true;
	}
	return false;
}
