/* SPDX-License-Identifier: BSD-3-Clause */
/* rx polls a port for as long as its output has room. */
#include "dpdk_app/stages/stage.h"

struct options {
	uint32_t port; /* no two rx stages share one */
};

static const struct weir_field fields[] = {
	{ "port", "P", WEIR_FIELD_NUMBER, WEIR_OPTION(port), "The port to poll.",
	  .max = WEIR_CONFIG_PORT_MAX, .names = "ports", .required = true },
	{ NULL },
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->port = options->port;
}

#ifdef WEIR_PACKET_PATH
#include "dpdk_app/engine/following.h"
#include "dpdk_app/engine/tickets.h"

/* A second burst, if the first was full, halves what a round costs each packet. */
#define BURSTS_A_ROUND 2

struct rx {
	struct weir_node node;
	struct weir_wire *wire;
	uint16_t port, first_queue, n_queues, turn;
	unsigned burst_pkts;
	struct weir_following following;
};

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct rx *rx = weir_node_as(struct rx, node);
	const struct weir_graph *graph = vertex->stage->graph;
	const struct options *options = node->options;

	rx->wire = graph->params->wire;
	rx->port = options->port;
	rx->first_queue = node->channel;
	rx->n_queues = node->n_channels > 1 ? 1 : graph->ports.grants[rx->port].rx_queues;
	weir_following_update(&rx->following, vertex);
	rx->turn = 0;
	rx->burst_pkts = WEIR_MAX(graph->params->burst ? graph->params->burst : WEIR_BURST_MAX,
				  rx->wire->ports[rx->port].least_burst);
}

/* Asks for `want` even if the room is less: vector drivers return nothing when asked for few. */
static unsigned receive(struct rx *rx, unsigned want)
{
	struct weir_node *node = &rx->node;
	struct weir_lcore *lcore = node->lcore;
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	struct weir_burst burst = { .pkts = pkts };

	burst.n = rx->wire->ops->receive(rx->wire, rx->port, rx->first_queue + rx->turn, pkts, want,
					 lcore->now_ns, &burst.bytes);
	if (!burst.n)
		return 0;
	burst.fresh = weir_pkt_meta(pkts[0])->rx_ns == lcore->now_ns;
	lcore->moved = true;
	lcore->live.in_pkts += burst.n;
	lcore->live.in_bytes += burst.bytes;
	node->counters.in_pkts += burst.n;
	node->counters.in_bytes += burst.bytes;
	weir_following_receive(&rx->following, lcore, &burst, burst.n == want);
	weir_flows_count(&lcore->flows[WEIR_FLOWS_RECEIVED], &lcore->globals->flow_keyer, pkts,
			 burst.n, lcore->now_ns);
	if (weir_unlikely(lcore->taps))
		weir_taps_show(lcore, &(struct weir_passage){ WEIR_TAP_RECEIVED, node->stage_id },
			       pkts, burst.n);
	if (lcore->globals->n_listeners)
		weir_issuers_see_replies(lcore, &burst);
	weir_edge_send(node->outputs, &burst);
	return burst.n;
}

static uint64_t rx_poll(struct weir_node *node)
{
	struct rx *rx = weir_node_as(struct rx, node);
	const unsigned most = BURSTS_A_ROUND * rx->burst_pkts;

	for (unsigned queues = rx->n_queues; queues; queues--) {
		for (unsigned left = most; left;) {
			const unsigned want =
				WEIR_MIN(WEIR_MIN(left, rx->burst_pkts), WEIR_BURST_MAX);

			if (!weir_edge_room(node->outputs).ordinary) {
				/* The queue that filled the room does not go first next time. */
				rx->turn = (rx->turn + (left < most)) % rx->n_queues;
				return WEIR_NEVER;
			}
			left = receive(rx, want) == want ? left - want : 0;
		}
		if (++rx->turn == rx->n_queues)
			rx->turn = 0;
	}
	return WEIR_NEVER;
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct rx),
	.poll = rx_poll,
	.update = update,
};
#endif

const struct weir_stage_type weir_rx_type = {
	.name = "rx",
	.help = "Receive from a port. It stops polling while its output has no room.",
	.options = WEIR_STAGE_OPTIONS(fields, 0),
	.outputs = { .min = 1, .max = 1 },
	.traits = { .source = true, .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
