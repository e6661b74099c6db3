/* SPDX-License-Identifier: BSD-3-Clause */
/* branch sends the packets that match an expression to its first output, and the rest on. */
#include "dpdk_app/stages/stage.h"

struct options {
	char match[WEIR_EXPR_SIZE];
};

static const struct weir_field fields[] = {
	{ "match", "\"EXPR\"", WEIR_FIELD_EXPR, WEIR_OPTION(match),
	  "What goes to the first output.", .required = true },
	{ NULL },
};

enum {
	MATCHED
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->match = options->match;
}

static const struct weir_stage_output outputs[] = {
	{ "match", "first output, for the packets that match" },
	{ "rest", "second output, for the packets that do not match" },
};

#ifdef WEIR_PACKET_PATH

uint64_t weir_burst_match(const struct weir_match *match, const struct weir_burst *burst)
{
	struct weir_frame frames[WEIR_BURST_MAX];
	uint32_t wire_lens[WEIR_BURST_MAX];
	const size_t n = burst->n;
	uint64_t bytes = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++) {
		frames[i] = weir_pkt_frame(burst->pkts[i]);
		bytes += frames[i].len;
	}
	if (weir_likely(bytes == burst->bytes))
		return weir_match_burst(match, frames, NULL, weir_burst_mask(n));
	for (size_t i = 0; i < n; i++)
		wire_lens[i] = weir_pkt_bytes(burst->pkts[i]);
	return weir_match_burst(match, frames, wire_lens, weir_burst_mask(n));
}

static void split(struct weir_node *node, const struct weir_burst *burst,
		  void (*send)(struct weir_edge *edge, const struct weir_burst *burst))
{
	const uint64_t matches = weir_burst_match(node->stage->match, burst);
	struct rte_mbuf *pkts[2][WEIR_BURST_MAX];
	struct weir_burst parts[2] = {
		{ .pkts = pkts[0], .fresh = burst->fresh },
		{ .pkts = pkts[1], .fresh = burst->fresh },
	};

	for (unsigned i = 0; i < burst->n; i++)
		weir_burst_add(&parts[~matches >> i & 1], burst->pkts[i]);
	node->counters.own[MATCHED] += parts[0].n;
	for (unsigned i = 0; i < 2; i++)
		if (parts[i].n)
			send(&node->outputs[i], &parts[i]);
}

static unsigned branch_push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_node_outputs_ready(node))
		return 0;
	split(node, burst, weir_edge_send);
	return burst->n;
}

static void branch_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	split(node, burst, weir_edge_send_protected);
}

const struct weir_node_ops weir_branch_ops = {
	.size = sizeof(struct weir_node),
	.room = weir_node_room_of_outputs,
	.push = branch_push,
	.push_protected = branch_push_protected,
};
#endif

const struct weir_stage_type weir_branch_type = {
	.name = "branch",
	.help = "Send matching packets to the first output connected, and the rest to the second.",
	.options = WEIR_STAGE_OPTIONS(fields, ""),
	.counters = { [MATCHED] = WEIR_MATCHED_COUNTER },
	.outputs = { .min = 2, .max = 2, .named = outputs },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(weir_branch_ops),
};
