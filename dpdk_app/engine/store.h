/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the ordinary packets of a relieve stage wait: a reliever, or for classes or priority a
 * shaper, put to work on mbufs. Functions without a comment are as their namesakes for a reliever.
 */
#pragma once

#include "dpdk_app/engine/bundles.h"
#include "dpdk_app/engine/protected_queue.h"

enum weir_marks {
	WEIR_MARKS_NONE,
	WEIR_MARKS_DSCP,
	WEIR_MARKS_SELECTED, /* by the node's selector */
};

/* What decides how a store is made. */
struct weir_store_shape {
	uint32_t capacity;
	struct weir_key_spec key;
	struct weir_optional_key fair;
	bool codel, priority;
	uint32_t newcomers_ppm;
	enum weir_class_side classes;
	bool whole_keys; /* with classes: a valve resumes keys, so a tunnel's class cannot split one
			  */
};

/* What its owner lends it. */
struct weir_store_owner {
	struct weir_node *node;
	struct weir_protected_queue *protect; /* takes the arrivals that are protected */
	uint64_t *n_marked;                   /* with ECN */
};

/*
 * Packets that a shaper has dropped, and that are sent after all. It is told once it can be called.
 */
struct weir_loan {
	uint32_t class, bytes;
	struct weir_load load;
};

struct weir_store {
	struct weir_reliever *reliever;
	struct weir_shaper *shaper; /* in its place */
	struct weir_store_owner owner;
	struct weir_store_shape shape;
	struct weir_bundles bundles;
	uint32_t budget, queues_budget; /* the second leaves out what the queues do not count */
	struct weir_framing framing;
	enum weir_marks marks;
	bool by_key;
	bool splits_keys; /* a key has a queue in each class */
	struct weir_keyer keyer, fair_keyer;
	struct weir_class_user user;
	unsigned n_loans;
	struct weir_loan loans[WEIR_BURST_MAX];
};

/* Control thread. NULL when out of memory. */
struct weir_store *weir_store_create(const struct weir_store_owner *owner,
				     const struct weir_store_shape *shape);

/* Control thread. Accepts NULL. */
void weir_store_destroy(struct weir_store *store);

/* False for NULL. */
bool weir_store_has_shape(const struct weir_store *store, const struct weir_store_shape *shape);

/* by_key: the node's edge is. */
void weir_store_update(struct weir_store *store, const struct weir_shaper_limits *limits,
		       enum weir_marks marks, bool by_key);

/* `rationed` has a bit for each packet that triage holds to a share. */
void weir_store_add(struct weir_store *store, struct rte_mbuf **pkts, unsigned n,
		    uint64_t rationed);

/* Drops packets on their way in. */
void weir_store_refuse(struct weir_store *store, struct rte_mbuf **pkts, unsigned n,
		       enum weir_drop reason);

/* Drops items that `sift` has taken. */
void weir_store_drop(struct weir_store *store, struct rte_mbuf **items, unsigned n,
		     enum weir_drop reason);

void weir_store_set_budget(struct weir_store *store, uint32_t budget);

/* Lets it be emptied into another store, which sends from now on. */
void weir_store_retire(struct weir_store *store, struct weir_store *successor);

/* A bit for each packet of whose key it has some. */
uint64_t weir_store_holds(const struct weir_store *store, struct rte_mbuf **pkts, unsigned n);

void weir_store_resume(struct weir_store *store, const struct weir_key *key);

/* Calls the function of this name, of whichever the store has. */
#define WEIR_STORE_CALL(store, name, ...)                                                          \
	((store)->shaper ? weir_shaper_##name((store)->shaper, ##__VA_ARGS__)                      \
			 : weir_reliever_##name((store)->reliever, ##__VA_ARGS__))

/* For bundles.c. */
void weir_store_enqueue(struct weir_store *store, struct weir_arrivals *arrivals, unsigned n,
			uint64_t rationed);
bool weir_store_lend(struct weir_store *store, const struct weir_pkt_list *pkts);
void weir_store_collect_loans(struct weir_store *store);
void weir_store_fit_budget(struct weir_store *store);

static inline unsigned weir_store_dequeue_items(struct weir_store *store, struct rte_mbuf **items,
						unsigned max, bool only_new)
{
	const uint64_t now_ns = store->owner.node->lcore->now_ns;

	return only_new ? WEIR_STORE_CALL(store, dequeue_new, now_ns, (void **)items, max)
			: WEIR_STORE_CALL(store, dequeue, now_ns, (void **)items, max);
}

static inline unsigned weir_store_dequeue(struct weir_store *store, struct rte_mbuf **pkts,
					  unsigned max, bool only_new)
{
	return weir_unlikely(weir_bundles_in_use(&store->bundles))
		       ? weir_bundles_dequeue(store, pkts, max, only_new)
		       : weir_store_dequeue_items(store, pkts, max, only_new);
}

/* A slice may be longer than WEIR_BURST_MAX. */
static inline bool weir_store_extract(struct weir_store *store, bool (*take)(void *ctx, void *pkt),
				      void *ctx)
{
	return weir_bundles_in_use(&store->bundles) ? weir_bundles_extract(store, take, ctx)
						    : WEIR_STORE_CALL(store, extract, take, ctx);
}

static inline uint32_t weir_store_held(const struct weir_store *store)
{
	return WEIR_STORE_CALL(store, held) + weir_bundles_held(&store->bundles);
}

static inline struct weir_backlog weir_store_backlog(const struct weir_store *store)
{
	return (struct weir_backlog){ weir_store_held(store), WEIR_STORE_CALL(store, held_bytes) };
}
