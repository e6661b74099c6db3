/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends each packet to the owner of its lease. As plumbing it picks a region's
 * channel. As the `balance` stage it picks an output, and unless `sticky off`
 * a live connection stays with the output that it has.
 */
#include "dpdk_app/stages/stage.h"

struct options {
	struct weir_key_spec key;
	bool sticky;
};

static const struct weir_field fields[] = {
	{ "key", "KEY", WEIR_FIELD_KEY, WEIR_OPTION(key), "What stays together on one output.",
	  .required = true },
	{ "sticky", "on|off", WEIR_FIELD_CHOICE, WEIR_OPTION(sticky),
	  "Live keys stay with their output when their lease moves.", .zero = "off" },
	{ NULL },
};

static void describe(const void *given, struct weir_stage_traits *traits)
{
	const struct options *options = given;

	traits->lease_key = &options->key;
}

#ifdef WEIR_PACKET_PATH
#include "core/balance/sticky.h"

#include <stdlib.h>

struct lease_load {
	uint64_t pkts[WEIR_LEASES], bytes[WEIR_LEASES];
};

struct dispatch {
	struct weir_node node;
	const struct weir_lease_table *table;
	bool wants_sticky;
	struct weir_sticky *sticky;
	const struct weir_port *exits[WEIR_OWNERS_MAX]; /* behind each output; may be NULL */
	struct lease_load load, load_snapshot;
};

static int dispatch_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	weir_node_as(struct dispatch, node)->table = node->stage->region;
	return 0;
}

static int balance_init(struct weir_node *node, const struct weir_node *old, struct weir_err *err)
{
	struct dispatch *balance = weir_node_as(struct dispatch, node);
	const struct dispatch *before = weir_node_as(const struct dispatch, old);
	const struct weir_graph *graph = node->graph;

	balance->table = node->stage->outputs;
	balance->wants_sticky =
		((const struct options *)weir_stage_options(node->stage->config))->sticky;
	for (unsigned i = 0; i < node->n_outputs; i++) {
		const struct weir_stage *tx =
			weir_stage_exit(graph, weir_stage_output(graph, node->stage, i));

		if (tx)
			balance->exits[i] = &graph->params->wire->ports[tx->traits.port];
	}
	if (!balance->wants_sticky || (before && before->sticky))
		return 0;
	balance->sticky = calloc(1, sizeof(*balance->sticky));
	return balance->sticky ? 0 : weir_fail(err, -ENOMEM, "out of memory");
}

static void balance_adopt(struct weir_node *node, struct weir_node *old)
{
	struct dispatch *balance = weir_node_as(struct dispatch, node);
	struct dispatch *before = weir_node_as(struct dispatch, old);

	if (balance->wants_sticky && !balance->sticky) {
		balance->sticky = before->sticky;
		before->sticky = NULL;
	}
}

static void balance_release(struct weir_node *node)
{
	free(weir_node_as(struct dispatch, node)->sticky);
}

/* The outputs on which a connection can stay. */
static uint64_t usable_outputs(const struct dispatch *dispatch)
{
	uint64_t usable = dispatch->table->owners & ~dispatch->table->dead_owners;

	for (unsigned i = 0; i < dispatch->node.n_outputs; i++)
		if (dispatch->exits[i] &&
		    atomic_load_explicit(&dispatch->exits[i]->link_down, memory_order_relaxed))
			usable &= ~(1ULL << i);
	return usable;
}

static void spread(struct weir_node *node, const struct weir_burst *burst,
		   void (*send)(struct weir_edge *edge, const struct weir_burst *burst))
{
	struct dispatch *dispatch = weir_node_as(struct dispatch, node);
	const struct weir_lease_table *table = dispatch->table;
	const uint64_t usable = dispatch->sticky ? usable_outputs(dispatch) : 0;
	uint64_t members[WEIR_OWNERS_MAX], used = 0;

	memset(members, 0, node->n_outputs * sizeof(members[0]));
	for (unsigned i = 0; i < burst->n; i++) {
		const struct rte_mbuf *pkt = burst->pkts[i];
		unsigned lease, output;

		if (dispatch->sticky) {
			struct weir_key key;

			weir_pkt_key(&table->keyer, pkt, &key);
			lease = weir_key_lease(&key);
			output = weir_sticky_output(dispatch->sticky, key.hash, table->owner[lease],
						    usable, node->lcore->now_ns);
		} else {
			lease = weir_lease_of(table, pkt);
			output = table->owner[lease];
		}
		dispatch->load.pkts[lease]++;
		dispatch->load.bytes[lease] += weir_pkt_bytes(pkt);
		members[output] |= 1ULL << i;
		used |= 1ULL << output;
	}
	for (; used; used &= used - 1) {
		const unsigned output = __builtin_ctzll(used);
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		struct weir_burst part = { .pkts = pkts, .fresh = burst->fresh };

		for (uint64_t left = members[output]; left; left &= left - 1)
			weir_burst_add(&part, burst->pkts[__builtin_ctzll(left)]);
		send(&node->outputs[output], &part);
	}
}

static unsigned dispatch_push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_node_outputs_ready(node))
		return 0;
	spread(node, burst, weir_edge_send);
	return burst->n;
}

static void dispatch_push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	spread(node, burst, weir_edge_send_protected);
}

static void dispatch_snapshot(struct weir_node *node, struct weir_node_snapshot *snapshot)
{
	struct dispatch *dispatch = weir_node_as(struct dispatch, node);

	dispatch->load_snapshot = dispatch->load;
	snapshot->lease_pkts = dispatch->load_snapshot.pkts;
	snapshot->lease_bytes = dispatch->load_snapshot.bytes;
}

const struct weir_node_ops weir_dispatch_ops = {
	.size = sizeof(struct dispatch),
	.init = dispatch_init,
	.room = weir_node_room_of_outputs,
	.push = dispatch_push,
	.push_protected = dispatch_push_protected,
	.snapshot = dispatch_snapshot,
};

const struct weir_node_ops weir_balance_ops = {
	.size = sizeof(struct dispatch),
	.init = balance_init,
	.adopt = balance_adopt,
	.release = balance_release,
	.room = weir_node_room_of_outputs,
	.push = dispatch_push,
	.push_protected = dispatch_push_protected,
	.snapshot = dispatch_snapshot,
};
#endif

const struct weir_stage_type weir_balance_type = {
	.name = "balance",
	.help = "Spread keys over any number of outputs, by the load that their workers report.",
	.options = WEIR_STAGE_OPTIONS(fields, .sticky = true),
	.outputs = { .min = 1, .max = WEIR_OUTPUTS_MAX },
	.traits = { .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(weir_balance_ops),
};
