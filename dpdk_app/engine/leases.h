/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lease is a bucket of keys. A table says which channel of a region, or which
 * output of a stage, owns each. A table outlives changes of configuration that
 * leave its key and its possible owners as they are.
 */
#pragma once

#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/rcu.h"
#include "dpdk_app/engine/wire.h"

/* Never changes: a move puts a new one in its place. */
struct weir_lease_owners {
	struct weir_rcu_head rcu;
	uint8_t of[WEIR_LEASES];
};

struct weir_lease_table {
	struct weir_lease_owners *_Atomic owners;
	uint64_t possible_owners;     /* a bit for each channel, or each connected output */
	_Atomic uint64_t dead_owners; /* see weir_engine_set_dead_owners */
	unsigned rss_buckets;         /* not 0: the port's hash picks the lease */
	struct weir_keyer keyer;
	/* With a side, a packet that has a class has the lease of that class's subtree. */
	enum weir_class_side side;
	const struct weir_class_set *classes;

	/* For the control thread. */
	unsigned refs; /* graphs that use it */
	uint64_t id;
	char name[WEIR_NAME_SIZE];
	bool region;
	/* Counted by nodes that are gone. */
	uint64_t base_pkts[WEIR_LEASES], base_bytes[WEIR_LEASES];
};

/* NULL when out of memory. */
struct weir_lease_owners *weir_lease_owners_create(const uint8_t owner[WEIR_LEASES]);

/* Good until the end of the round. Acquires from weir_graph_move_leases. */
static inline const uint8_t *weir_lease_owners(const struct weir_lease_table *table)
{
	return atomic_load_explicit(&table->owners, memory_order_acquire)->of;
}

static inline unsigned weir_lease_of(const struct weir_lease_table *table, struct rte_mbuf *pkt)
{
	struct weir_key key;
	uint32_t class;

	if (weir_unlikely(table->side)) {
		weir_class_set_classify(table->classes, table->side, table->keyer.link, &pkt, 1,
					&class);
		if (class != WEIR_CLASS_OTHER)
			return table->classes->map->leases[class];
	}
	if (table->rss_buckets && (pkt->ol_flags & RTE_MBUF_F_RX_RSS_HASH))
		return pkt->hash.rss & (table->rss_buckets - 1);
	weir_key_words_of_view(&table->keyer, weir_pkt_view(pkt, table->keyer.link), &key);
	return weir_key_lease(&key);
}

/* Some of a table's leases. Where a pointer to one is NULL, it stands for all packets. */
struct weir_lease_set {
	const struct weir_lease_table *table;
	bool has[WEIR_LEASES];
};

static inline bool weir_lease_set_has(const struct weir_lease_set *set, struct rte_mbuf *pkt)
{
	return !set || set->has[weir_lease_of(set->table, pkt)];
}
