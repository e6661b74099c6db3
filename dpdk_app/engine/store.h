/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the ordinary packets of a relieve stage wait: a reliever, or for classes or priority a
 * shaper, put to work on mbufs. Functions without a comment are as their namesakes for a reliever.
 */
#pragma once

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
};

/* What its owner lends it. */
struct weir_store_owner {
	struct weir_node *node;
	struct weir_protected_queue *protect; /* takes the arrivals that are protected */
	uint64_t *n_marked;                   /* with ECN */
};

struct weir_store {
	struct weir_reliever *reliever;
	struct weir_shaper *shaper; /* in its place */
	struct weir_store_owner owner;
	struct weir_store_shape shape;
	enum weir_marks marks;
	bool splits_keys; /* a key has a queue in each class */
	struct weir_keyer keyer, fair_keyer;
	struct weir_class_user user;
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

/* For packets that are about to be dropped on their way in. */
void weir_store_count_drops(struct weir_store *store, struct rte_mbuf **pkts, unsigned n);

/* A bit for each packet of whose key it has some. */
uint64_t weir_store_holds(const struct weir_store *store, struct rte_mbuf **pkts, unsigned n);

void weir_store_resume(struct weir_store *store, const struct weir_key *key);

/* Calls the function of this name, of whichever the store has. */
#define WEIR_STORE_CALL(store, name, ...)                                                          \
	((store)->shaper ? weir_shaper_##name((store)->shaper, ##__VA_ARGS__)                      \
			 : weir_reliever_##name((store)->reliever, ##__VA_ARGS__))

static inline uint32_t weir_store_held(const struct weir_store *store)
{
	return WEIR_STORE_CALL(store, held);
}

static inline struct weir_backlog weir_store_backlog(const struct weir_store *store)
{
	return (struct weir_backlog){ weir_store_held(store), WEIR_STORE_CALL(store, held_bytes) };
}
