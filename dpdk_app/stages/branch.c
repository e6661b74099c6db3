/* SPDX-License-Identifier: BSD-3-Clause */
/* branch sends the packets that it selects to its first output, and the rest on. */
#include "dpdk_app/stages/stage.h"

struct options {
	struct weir_selectors selectors;
};

static const struct weir_field fields[] = {
	WEIR_SELECTOR_OPTIONS,
	{ NULL },
};

enum {
	MATCHED
};

static int check(void *given, uint32_t given_bits, struct weir_err *err)
{
	const struct options *options = given;

	return weir_selectors_if_any(&options->selectors)
		       ? 0
		       : weir_fail(
				 err, -EINVAL,
				 "a branch needs 'match \"EXPR\"', 'match-ip \"EXPR\"', or a list as in 'from LIST'");
}

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->selectors = weir_selectors_if_any(&options->selectors);
}

static const struct weir_stage_output outputs[] = {
	{ "match", "first output, for the packets that match" },
	{ "rest", "second output, for the packets that do not match" },
};

#ifdef WEIR_PACKET_PATH
static void split(struct weir_node *node, const struct weir_burst *burst,
		  void (*send)(struct weir_edge *edge, const struct weir_burst *burst))
{
	const uint64_t matches = weir_node_select(node, burst);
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

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_node_outputs_ready(node))
		return 0;
	split(node, burst, weir_edge_send);
	return burst->n;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	split(node, burst, weir_edge_send_protected);
}

static const struct weir_node_ops ops = {
	.input = { .push = push, .push_protected = push_protected },
};
#endif

const struct weir_stage_type weir_branch_type = {
	.name = "branch",
	.help = "Send the selected packets to the first output connected, and the rest to the second.",
	.options = WEIR_STAGE_OPTIONS(fields, .selectors.match = ""),
	.check = check,
	.counters = { [MATCHED] = WEIR_MATCHED_COUNTER },
	.outputs = { .min = 2, .max = 2, .named = outputs },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
