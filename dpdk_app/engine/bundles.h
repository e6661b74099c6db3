/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps fragmented datagrams whole in a store. The fragments of one gather into a bundle, which the
 * store's queues take as one item, and so keep, drop or send as one. Each counts against the
 * budget.
 *
 * A bundle closes early when another packet of its key comes, when its fragments stop, or when the
 * output has nothing else to send. Its datagram is then in several items. If one is dropped, so are
 * those after it. And if those before it have been sent, an item that would be dropped is sent.
 */
#pragma once

#include "core/base/hash_table.h"
#include "dpdk_app/engine/arrivals.h"
#include "dpdk_app/engine/node.h"

struct weir_store;

struct weir_bundles {
	struct weir_hash_table open;  /* by key */
	struct weir_pkt_list leaving; /* out of the queues, and next to be sent */
	uint32_t n_items;             /* bundles in the queues */
	uint32_t n_open,
		n_followers; /* packets in open bundles, and behind the first in those items */
	uint32_t credit;     /* packets that may be sent out of turn */
	bool dequeues_many;  /* so an item that is dropped now may be behind one that is sent */
	bool closed;         /* none may stay open, or be sent out of turn */
};

/* Control thread. Returns 0 or -ENOMEM. */
int weir_bundles_init(struct weir_bundles *bundles, uint32_t budget,
		      const struct weir_allocator *allocator);
void weir_bundles_release(struct weir_bundles *bundles);

/* The packets that the queues do not count. */
static inline uint32_t weir_bundles_held(const struct weir_bundles *bundles)
{
	return bundles->n_open + bundles->n_followers + bundles->leaving.n;
}

/*
 * If not, the store need call none of the functions below, except for arrivals that are fragments.
 */
static inline bool weir_bundles_in_use(const struct weir_bundles *bundles)
{
	return bundles->n_items | bundles->n_open | bundles->leaving.n;
}

/* The packet after this one of an item, or NULL. */
static inline struct rte_mbuf *weir_bundle_next(const struct rte_mbuf *pkt)
{
	return weir_pkt_meta(pkt)->flags & WEIR_PKT_BUNDLE ? weir_pkt_cold(pkt)->next : NULL;
}

void weir_bundles_add(struct weir_store *store, const struct weir_arrivals *arrivals, unsigned n,
		      uint64_t rationed);
unsigned weir_bundles_dequeue(struct weir_store *store, struct rte_mbuf **pkts, unsigned max,
			      bool only_new);

/* For items that have left the queues. */
void weir_bundles_drop(struct weir_store *store, struct rte_mbuf **items, unsigned n,
		       enum weir_drop reason);

/* Why an earlier part of a fragment's datagram was dropped, plus one; or 0. */
unsigned weir_bundles_doom(const struct weir_store *store, const struct rte_mbuf *pkt);

/* Puts the open bundles in the queues. */
void weir_bundles_close_all(struct weir_store *store);

/* As weir_store_extract. */
bool weir_bundles_extract(struct weir_store *store, bool (*take)(void *ctx, void *pkt), void *ctx);
