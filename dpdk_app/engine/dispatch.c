/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/dispatch.h"

#include "dpdk_app/engine/graph.h"

void weir_dispatch_send(struct weir_dispatch *dispatch, const struct weir_burst *burst,
			const uint8_t *leases, const uint8_t *outputs, weir_send_fn *send)
{
	uint64_t members[WEIR_OWNERS_MAX], used = 0;

	memset(members, 0, dispatch->node.n_outputs * sizeof(members[0]));
	for (unsigned i = 0; i < burst->n; i++) {
		dispatch->load.pkts[leases[i]]++;
		dispatch->load.bytes[leases[i]] += weir_pkt_bytes(burst->pkts[i]);
		members[outputs[i]] |= 1ULL << i;
		used |= 1ULL << outputs[i];
	}
	for (; used; used &= used - 1) {
		const unsigned output = __builtin_ctzll(used);
		struct rte_mbuf *pkts[WEIR_BURST_MAX];
		struct weir_burst part = { .pkts = pkts, .fresh = burst->fresh };

		for (uint64_t left = members[output]; left; left &= left - 1)
			weir_burst_add(&part, burst->pkts[__builtin_ctzll(left)]);
		send(&dispatch->node.outputs[output], &part);
	}
}

void weir_dispatch_by_table(struct weir_dispatch *dispatch, const struct weir_burst *burst,
			    weir_send_fn *send)
{
	const uint8_t *owners = weir_lease_owners(dispatch->table);
	uint8_t leases[WEIR_BURST_MAX], outputs[WEIR_BURST_MAX];

	for (unsigned i = 0; i < burst->n; i++) {
		leases[i] = weir_lease_of(dispatch->table, burst->pkts[i]);
		outputs[i] = owners[leases[i]];
	}
	weir_dispatch_send(dispatch, burst, leases, outputs, send);
}

void weir_dispatch_snapshot(struct weir_node *node, struct weir_node_snapshot *snapshot)
{
	struct weir_dispatch *dispatch = weir_node_as(struct weir_dispatch, node);

	dispatch->load_snapshot = dispatch->load;
	snapshot->lease_pkts = dispatch->load_snapshot.pkts;
	snapshot->lease_bytes = dispatch->load_snapshot.bytes;
}

static void update(struct weir_node *node, const struct weir_vertex *vertex)
{
	weir_node_as(struct weir_dispatch, node)->table = vertex->stage->region;
}

static unsigned push(struct weir_node *node, const struct weir_burst *burst)
{
	if (!weir_node_outputs_ready(node))
		return 0;
	weir_dispatch_by_table(weir_node_as(struct weir_dispatch, node), burst, weir_edge_send);
	return burst->n;
}

static void push_protected(struct weir_node *node, const struct weir_burst *burst)
{
	weir_dispatch_by_table(weir_node_as(struct weir_dispatch, node), burst,
			       weir_edge_send_protected);
}

const struct weir_node_ops weir_dispatch_ops = {
	.size = sizeof(struct weir_dispatch),
	.input = { .push = push, .push_protected = push_protected },
	.update = update,
	.snapshot = weir_dispatch_snapshot,
};
