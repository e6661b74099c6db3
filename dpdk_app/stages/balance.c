/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * balance sends each packet to the output that owns its lease. Unless `sticky
 * off`, a live connection stays with the output that it has. All channels share
 * that memory, so it also holds for a connection that changes channel.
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
#include "dpdk_app/engine/dispatch.h"
#include "dpdk_app/engine/hints.h"

struct balance {
	struct weir_dispatch dispatch;
	const struct weir_port *exits[WEIR_OWNERS_MAX]; /* behind each output; may be NULL */
	struct weir_tunnel_watch watch;
};

static size_t shared_size(const void *given)
{
	const struct options *options = given;

	return options->sticky ? sizeof(struct weir_sticky) : 0;
}

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	struct balance *balance = weir_node_as(struct balance, node);
	const struct weir_port *ports = node->datapath->params.wire->ports;

	balance->dispatch.table = vertex->stage->outputs;
	for (unsigned i = 0; i < node->n_outputs; i++) {
		const struct weir_stage *sink =
			weir_stage_exit(weir_stage_output(vertex->stage, i));

		balance->exits[i] = sink ? &ports[sink->traits.port] : NULL;
	}
}

/* The outputs on which a connection can stay. */
static uint64_t usable_outputs(const struct balance *balance)
{
	const struct weir_lease_table *table = balance->dispatch.table;
	uint64_t usable = table->possible_owners &
			  ~atomic_load_explicit(&table->dead_owners, memory_order_relaxed);

	for (unsigned i = 0; i < balance->dispatch.node.n_outputs; i++)
		if (balance->exits[i] &&
		    atomic_load_explicit(&balance->exits[i]->link_down, memory_order_relaxed))
			usable &= ~(1ULL << i);
	return usable;
}

static void spread_sticky(struct balance *balance, const struct weir_burst *burst,
			  weir_send_fn *send)
{
	const struct weir_node *node = &balance->dispatch.node;
	const struct weir_lease_table *table = balance->dispatch.table;
	const uint8_t *owners = weir_lease_owners(table);
	const uint64_t usable = usable_outputs(balance);
	uint8_t leases[WEIR_BURST_MAX], outputs[WEIR_BURST_MAX];

	for (unsigned i = 0; i < burst->n; i++) {
		struct weir_key key;

		weir_pkt_key(&table->keyer, burst->pkts[i], &key);
		leases[i] = weir_key_lease(&key);
		outputs[i] = weir_sticky_output(node->shared, key.hash, owners[leases[i]], usable,
						node->lcore->now_ns);
	}
	weir_dispatch_send(&balance->dispatch, burst, leases, outputs, send);
}

static void spread(struct weir_node *node, const struct weir_burst *burst, weir_send_fn *send)
{
	struct balance *balance = weir_node_as(struct balance, node);

	weir_hints_watch_tunnels(node, &balance->watch, burst);
	if (node->shared)
		spread_sticky(balance, burst, send);
	else
		weir_dispatch_by_table(&balance->dispatch, burst, send);
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_node_outputs_ready(node))
		return 0;
	spread(node, burst, weir_edge_send);
	return burst->n;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	spread(node, burst, weir_edge_send_protected);
}

static const struct weir_node_ops ops = {
	.size = sizeof(struct balance),
	.shared_size = shared_size,
	.input = { .push = push, .push_protected = push_protected },
	.update = update,
	.snapshot = weir_dispatch_snapshot,
};
#endif

const struct weir_stage_type weir_balance_type = {
	.name = "balance",
	.help = "Spread keys over any number of outputs, by the load that their workers report.",
	.options = WEIR_STAGE_OPTIONS(fields, .sticky = true),
	.outputs = { .min = 1, .max = WEIR_OUTPUTS_MAX },
	.traits = { .weight = 2 },
	.describe = describe,
	.ops = WEIR_STAGE_OPS(ops),
};
