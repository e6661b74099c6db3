/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/store.h"

#include "config/config.h"
#include "core/packet/ecn.h"
#include "dpdk_app/engine/arrivals.h"
#include "dpdk_app/engine/following.h"
#include "dpdk_app/engine/selector.h"

/* A bit for each of CS5, VA, EF, CS6 and CS7. */
#define PRIORITY_DSCPS (1ULL << 40 | 1ULL << 44 | 1ULL << 46 | 1ULL << 48 | 1ULL << 56)

static struct weir_node *node_of(const void *store)
{
	return ((const struct weir_store *)store)->owner.node;
}

void weir_store_drop(struct weir_store *store, struct rte_mbuf **items, unsigned n,
		     enum weir_drop reason)
{
	if (weir_unlikely(store->bundles.n_items))
		weir_bundles_drop(store, items, n, reason);
	else
		weir_node_drop(node_of(store), items, n, reason);
}

static void on_drop(void *store, void **pkts, unsigned n, enum weir_drop reason)
{
	/* They have waited, so they are out of the caches. */
	for (unsigned i = 0; i < n; i++) {
		rte_mbuf_prefetch_part1(pkts[i]);
		rte_mbuf_prefetch_part2(pkts[i]);
	}
	weir_store_drop(store, (struct rte_mbuf **)pkts, n, reason);
}

static uint64_t group_of(void *store, void *pkt)
{
	struct weir_key key;

	weir_pkt_key(&((struct weir_store *)store)->fair_keyer, pkt, &key);
	return key.hash;
}

static bool mark(void *ctx, void *opaque)
{
	const struct weir_store *store = ctx;
	struct rte_mbuf *pkt = opaque;
	const bool marked = weir_ecn_mark(weir_view_headers(weir_pkt_view(pkt, store->keyer.link)),
					  rte_pktmbuf_mtod(pkt, uint8_t *));

	*store->owner.n_marked += marked;
	/* CoDel lets a datagram that it has let begin go on. */
	return marked || weir_pkt_continues_datagram(pkt);
}

static bool blocked(void *store, void *pkt)
{
	return weir_edge_blocks(node_of(store)->outputs, pkt);
}

static unsigned doom(void *store, void *pkt)
{
	return weir_bundles_doom(store, pkt);
}

static struct weir_reliever_hooks hooks_of(struct weir_store *store, bool by_key)
{
	return (struct weir_reliever_hooks){
		store, on_drop, group_of, mark, by_key ? blocked : NULL, doom
	};
}

static bool create_queues(struct weir_store *store)
{
	const struct weir_store_shape *shape = &store->shape;
	const struct weir_node *node = node_of(store);
	const struct weir_reliever_hooks hooks = hooks_of(store, false);
	const struct weir_shaper_params params = {
		.queues = {
			.count = 1,
			.budget = shape->capacity,
			.newcomers_ppm = shape->newcomers_ppm,
			.slack = weir_reliever_slack(shape->capacity),
			.fair = shape->fair.on,
			.key_implies_group = weir_key_spec_implies(&shape->key, &shape->fair.spec),
			.codel = shape->codel,
			.allocator = node->allocator,
		},
		.classes = shape->classes,
		.priority = shape->priority,
		.use_of_all_time = node->datapath->params.mode == WEIR_ENGINE_STEPPED,
	};

	if (!shape->classes && !shape->priority)
		return (store->reliever = weir_reliever_create(&params.queues, &hooks));
	store->shaper = weir_shaper_create(&params, &hooks);
	store->user =
		(struct weir_class_user){ store->shaper, node,
					  shape->classes == WEIR_CLASSES_UP ? WEIR_UP : WEIR_DOWN };
	return store->shaper &&
	       (!shape->classes || weir_class_set_join(&node->datapath->classes, &store->user));
}

struct weir_store *weir_store_create(const struct weir_store_owner *owner,
				     const struct weir_store_shape *shape)
{
	const struct weir_datapath *datapath = owner->node->datapath;
	struct weir_store *store = weir_alloc(owner->node->allocator, sizeof(*store));

	if (!store)
		return NULL;
	store->owner = *owner;
	store->shape = *shape;
	store->splits_keys = !weir_key_implies_class(&shape->key, shape->classes);
	weir_keyer_init(&store->keyer, &shape->key, datapath->link, datapath->params.seed);
	if (shape->fair.on)
		weir_keyer_init(&store->fair_keyer, &shape->fair.spec, datapath->link,
				datapath->params.seed);
	store->budget = store->queues_budget = shape->capacity;
	if (!weir_bundles_init(&store->bundles, shape->capacity, owner->node->allocator) &&
	    create_queues(store))
		return store;
	weir_bundles_release(&store->bundles);
	weir_shaper_destroy(store->shaper);
	weir_free(owner->node->allocator, store);
	return NULL;
}

void weir_store_destroy(struct weir_store *store)
{
	if (!store)
		return;
	if (store->shape.classes)
		weir_class_set_leave(&node_of(store)->datapath->classes, &store->user);
	weir_bundles_release(&store->bundles);
	weir_reliever_destroy(store->reliever);
	weir_shaper_destroy(store->shaper);
	weir_free(node_of(store)->allocator, store);
}

bool weir_store_has_shape(const struct weir_store *store, const struct weir_store_shape *shape)
{
	const struct weir_store_shape *own = store ? &store->shape : NULL;

	return own && own->capacity == shape->capacity && own->codel == shape->codel &&
	       own->priority == shape->priority && own->classes == shape->classes &&
	       own->whole_keys == shape->whole_keys && own->newcomers_ppm == shape->newcomers_ppm &&
	       own->fair.on == shape->fair.on && weir_key_spec_equal(&own->key, &shape->key) &&
	       weir_key_spec_equal(&own->fair.spec, &shape->fair.spec);
}

void weir_store_update(struct weir_store *store, const struct weir_shaper_limits *limits,
		       enum weir_marks marks, bool by_key)
{
	const struct weir_reliever_hooks hooks = hooks_of(store, by_key);

	store->marks = marks;
	store->by_key = by_key;
	store->framing = limits->framing;
	WEIR_STORE_CALL(store, set_hooks, &hooks);
	if (store->shaper)
		weir_shaper_set_limits(store->shaper, limits);
	else
		weir_reliever_set_limits(store->reliever, limits->count, limits->max_age_ns);
}

static void set_queues_budget(struct weir_store *store, uint32_t budget)
{
	store->queues_budget = budget = WEIR_MAX(budget, WEIR_MAX(WEIR_STORE_CALL(store, held), 1));
	WEIR_STORE_CALL(store, set_budget, budget);
}

void weir_store_set_budget(struct weir_store *store, uint32_t budget)
{
	store->budget = WEIR_MIN(budget, store->shape.capacity);
	set_queues_budget(
		store, store->budget - WEIR_MIN(store->budget, weir_bundles_held(&store->bundles)));
}

/* One item at a time, since each may take followers with it. */
void weir_store_fit_budget(struct weir_store *store)
{
	while (weir_store_held(store) > store->budget && WEIR_STORE_CALL(store, held) > 1)
		WEIR_STORE_CALL(store, drop_one);
	weir_store_set_budget(store, store->budget);
}

void weir_store_retire(struct weir_store *store, struct weir_store *successor)
{
	weir_store_set_budget(store, store->shape.capacity);
	store->bundles.closed = true;
	weir_bundles_close_all(store);
	weir_store_collect_loans(store);
	weir_list_join(&successor->bundles.leaving, &store->bundles.leaving);
}

/* Arrivals. */

static void classify(const struct weir_store *store, struct rte_mbuf **pkts, unsigned n,
		     uint32_t *ids)
{
	if (store->shape.classes)
		weir_class_set_classify(&node_of(store)->datapath->classes, store->shape.classes,
					store->keyer.link, pkts, n, ids);
	else
		for (unsigned i = 0; i < n; i++)
			ids[i] = WEIR_CLASS_ROOT;
}

/* In a tunnel, the class may be the outer packet's and the key the inner one's. */
static struct weir_key_digest key_in_class(const struct weir_store *store,
					   const struct rte_mbuf *pkt, struct weir_key_digest key,
					   uint32_t class)
{
	if (!store->splits_keys && (!(weir_pkt_meta(pkt)->form & WEIR_FORM_TUNNEL) ||
				    store->shape.whole_keys || !store->shape.classes))
		return key;
	return weir_key_digest(&store->keyer,
			       (const uint64_t[]){ key.words[0], key.words[1], class }, 3);
}

static uint64_t find_marked(const struct weir_store *store, struct rte_mbuf **pkts, unsigned n)
{
	uint64_t marked = 0;

	/* A store that is being emptied may outlast its stage's selector. */
	if (store->marks == WEIR_MARKS_SELECTED && node_of(store)->selector) {
		const struct weir_burst burst = weir_burst_of(pkts, n, false);

		return weir_node_select(node_of(store), &burst);
	}
	for (unsigned i = 0; store->marks == WEIR_MARKS_DSCP && i < n; i++)
		marked |= (PRIORITY_DSCPS >>
				   weir_view_dscp(weir_pkt_view(pkts[i], store->keyer.link)) &
			   1)
			  << i;
	return marked;
}

static struct weir_load load_of(const struct weir_store *store, const struct rte_mbuf *item)
{
	struct weir_load load = { 0 };

	for (; item; item = weir_bundle_next(item), load.n_pkts++)
		load.wire_bytes += weir_wire_bytes(&store->framing,
						   WEIR_MIN(weir_pkt_bytes(item), UINT16_MAX));
	return load;
}

static void shape(struct weir_store *store, struct weir_arrivals *arrivals, unsigned n,
		  uint64_t rationed)
{
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	uint32_t classes[WEIR_BURST_MAX];
	struct weir_load loads[WEIR_BURST_MAX];
	const bool has_bundles = store->bundles.n_items;
	uint64_t doubtful = 0;

	if (!n)
		return;
	for (unsigned i = 0; i < n; i++)
		pkts[i] = arrivals->items[i].pkt;
	classify(store, pkts, n, classes);
	for (unsigned i = 0; i < n; i++)
		arrivals->keys[i] = key_in_class(store, pkts[i], arrivals->keys[i], classes[i]);
	for (unsigned i = 0; has_bundles && i < n; i++) {
		loads[i] = load_of(store, pkts[i]);
		doubtful |= (uint64_t) !!weir_pkt_piece(pkts[i]) << i;
	}
	weir_shaper_enqueue(store->shaper,
			    &(struct weir_shaper_arrivals){ n, arrivals->items, arrivals->keys,
							    classes, has_bundles ? loads : NULL,
							    find_marked(store, pkts, n), rationed,
							    doubtful },
			    node_of(store)->lcore->now_ns);
}

/*
 * A protected packet counts against its class, and is an ordinary one past that class's share. So
 * is one that comes straight after such a packet of its key, to keep a session in order. A key such
 * as src-ip holds other traffic too, which it overtakes.
 */
static bool stays_protected(struct weir_store *store, struct rte_mbuf *pkt)
{
	const struct weir_lcore *lcore = node_of(store)->lcore;
	struct weir_pkt_meta *meta = weir_pkt_meta(pkt);
	struct weir_arrivals one;
	struct weir_key_digest key;
	struct rte_mbuf *newest;
	uint32_t class;

	classify(store, &pkt, 1, &class);
	one.keys[0] = weir_pkt_digest(&store->keyer, pkt);
	key = key_in_class(store, pkt, one.keys[0], class);
	newest = weir_shaper_newest(store->shaper, &key);
	if (weir_shaper_pass(store->shaper, class, weir_pkt_bytes(pkt),
			     newest && weir_protection_covers(&lcore->globals->protection, newest),
			     lcore->now_ns))
		return true;
	meta->protect = WEIR_PROTECT_NONE;
	one.items[0] = weir_reliever_item_of(pkt, meta->rx_ns, weir_pkt_bytes(pkt));
	shape(store, &one, 1, 0);
	return false;
}

void weir_store_enqueue(struct weir_store *store, struct weir_arrivals *arrivals, unsigned n,
			uint64_t rationed)
{
	const uint64_t now_ns = node_of(store)->lcore->now_ns;

	if (store->shaper)
		shape(store, arrivals, n, rationed);
	else if (rationed)
		weir_reliever_enqueue_rationed(store->reliever, arrivals->items, arrivals->keys, n,
					       rationed, now_ns);
	else
		weir_reliever_enqueue(store->reliever, arrivals->items, arrivals->keys, n, now_ns);
}

void weir_store_add(struct weir_store *store, struct rte_mbuf **pkts, unsigned n, uint64_t rationed)
{
	struct weir_arrivals arrivals;
	uint64_t protected =
		weir_arrivals_fill(&arrivals, node_of(store)->lcore, &store->keyer, pkts, n);

	for (unsigned n_out = 0; protected; protected &= protected - 1, n_out++, n--) {
		const unsigned i = __builtin_ctzll(protected);
		const uint64_t before = weir_burst_mask(i - n_out);

		if (!store->shape.classes || stays_protected(store, pkts[i]))
			weir_protected_queue_add(store->owner.protect, node_of(store), pkts[i]);
		rationed = (rationed & before) | (rationed >> 1 & ~before);
	}
	if (weir_unlikely(arrivals.has_pieces || store->bundles.n_open ||
			  store->queues_budget != store->budget))
		weir_bundles_add(store, &arrivals, n, rationed);
	else
		weir_store_enqueue(store, &arrivals, n, rationed);
}

void weir_store_refuse(struct weir_store *store, struct rte_mbuf **pkts, unsigned n,
		       enum weir_drop reason)
{
	uint32_t classes[WEIR_BURST_MAX];

	if (store->shape.classes) {
		classify(store, pkts, n, classes);
		for (unsigned i = 0; i < n; i++)
			weir_shaper_count_drop(store->shaper, classes[i],
					       node_of(store)->lcore->now_ns);
	}
	weir_node_drop(node_of(store), pkts, n, reason);
}

bool weir_store_lend(struct weir_store *store, const struct weir_pkt_list *pkts)
{
	struct weir_loan loan = { .load.n_pkts = pkts->n };
	struct rte_mbuf *pkt = pkts->head;

	if (!store->shape.classes)
		return true;
	classify(store, &pkt, 1, &loan.class);
	if (store->n_loans == WEIR_LENGTH(store->loans) ||
	    weir_shaper_is_far_ahead(store->shaper, loan.class))
		return false;
	for (unsigned i = 0; i < pkts->n; i++, pkt = weir_pkt_cold(pkt)->next) {
		loan.bytes += weir_pkt_bytes(pkt);
		loan.load.wire_bytes += weir_wire_bytes(&store->framing, weir_pkt_bytes(pkt));
	}
	store->loans[store->n_loans++] = loan;
	return true;
}

void weir_store_collect_loans(struct weir_store *store)
{
	for (; store->n_loans; store->n_loans--) {
		const struct weir_loan *loan = &store->loans[store->n_loans - 1];

		weir_shaper_count_undropped(store->shaper, loan->class, loan->bytes, loan->load,
					    node_of(store)->lcore->now_ns);
	}
}

uint64_t weir_store_holds(const struct weir_store *store, struct rte_mbuf **pkts, unsigned n)
{
	struct weir_key_digest keys[WEIR_BURST_MAX];
	uint32_t classes[WEIR_BURST_MAX];

	if (!n)
		return 0;
	weir_following_catch_up(node_of(store)->lcore, pkts, weir_burst_mask(n));
	classify(store, pkts, n, classes);
	for (unsigned i = 0; i < n; i++)
		keys[i] = key_in_class(store, pkts[i], weir_pkt_digest(&store->keyer, pkts[i]),
				       classes[i]);
	return WEIR_STORE_CALL(store, holds, keys, n);
}

void weir_store_resume(struct weir_store *store, const struct weir_key *key)
{
	const struct weir_key_digest digest =
		weir_key_digest(&store->keyer, key->words, key->n_words);

	WEIR_STORE_CALL(store, resume, &digest);
}
