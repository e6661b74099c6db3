/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/bundles.h"

#include "dpdk_app/engine/siblings.h"
#include "dpdk_app/engine/store.h"

#define OPEN_MAX 1024
#define PATIENCE_NS (200 * WEIR_NS_PER_MS)

/*
 * The budget is shared out by items. So that long bundles cannot crowd out plain packets, they are
 * cut at this length while their followers have half of it.
 */
#define SHORT_PKTS 8

/*
 * Packets sent in their turn earn this, so a sender can at most double its share by splitting. A
 * class pays for all that it sends, so there they earn more.
 */
#define CREDIT_MAX WEIR_BURST_MAX

struct bundle {
	struct weir_key_digest key;
	struct weir_pkt_list pkts;
	uint64_t last_ns;
	uint32_t bytes;
	bool rationed;
};

/* Items on their way into the queues. */
struct batch {
	struct weir_store *store;
	struct weir_arrivals arrivals;
	unsigned n;
	uint64_t rationed;
};

int weir_bundles_init(struct weir_bundles *bundles, uint32_t budget,
		      const struct weir_allocator *allocator)
{
	bundles->credit = CREDIT_MAX;
	return weir_hash_table_init(&bundles->open, WEIR_MIN(budget, OPEN_MAX),
				    sizeof(struct bundle), allocator);
}

void weir_bundles_release(struct weir_bundles *bundles)
{
	weir_hash_table_release(&bundles->open);
}

static struct bundle *bundle_at(const struct weir_bundles *bundles, uint32_t id)
{
	return weir_hash_table_record(&bundles->open, id);
}

static bool has_key(const void *record, const void *key)
{
	return weir_key_digest_equal(((const struct bundle *)record)->key.words, key);
}

unsigned weir_bundles_doom(const struct weir_store *store, const struct rte_mbuf *pkt)
{
	const struct weir_piece *piece = weir_pkt_piece(pkt);

	return piece->opens ? 0 : weir_siblings_ask(store->owner.node, WEIR_ASK_DROPPED, piece, 0);
}

static bool is_bundle(const struct rte_mbuf *item)
{
	return weir_pkt_meta(item)->flags & WEIR_PKT_BUNDLE;
}

/* The packets of an item that has left the queues. */
static struct weir_pkt_list untie(struct weir_bundles *bundles, struct rte_mbuf *item)
{
	struct weir_pkt_list pkts = { 0 };

	bundles->n_items -= is_bundle(item);
	while (item) {
		struct rte_mbuf *next = weir_bundle_next(item);

		weir_pkt_meta(item)->flags &= ~WEIR_PKT_BUNDLE;
		weir_list_append(&pkts, item);
		item = next;
	}
	bundles->n_followers -= pkts.n - 1;
	return pkts;
}

/* Arrivals. */

static void commit(struct batch *batch)
{
	/* The first packets of its bundles no longer count apart from the queues. */
	weir_store_set_budget(batch->store, batch->store->budget);
	if (batch->n)
		weir_store_enqueue(batch->store, &batch->arrivals, batch->n, batch->rationed);
	batch->n = batch->rationed = 0;
}

static void put(struct batch *batch, struct weir_reliever_item item,
		const struct weir_key_digest *key, bool rationed)
{
	batch->arrivals.items[batch->n] = item;
	batch->arrivals.keys[batch->n] = *key;
	batch->rationed |= (uint64_t)rationed << batch->n;
	if (++batch->n == WEIR_BURST_MAX)
		commit(batch);
}

/* It stays readable until the next is opened. */
static const struct bundle *remove_open(struct weir_bundles *bundles, uint32_t id)
{
	weir_hash_table_remove(&bundles->open, id);
	bundles->n_open -= bundle_at(bundles, id)->pkts.n;
	return bundle_at(bundles, id);
}

static void close_bundle(struct batch *batch, uint32_t id)
{
	struct weir_bundles *bundles = &batch->store->bundles;
	const struct bundle *bundle = remove_open(bundles, id);
	struct rte_mbuf *first = bundle->pkts.head;

	weir_pkt_cold(bundle->pkts.tail)->next = NULL;
	for (struct rte_mbuf *pkt = first; pkt; pkt = weir_pkt_cold(pkt)->next)
		weir_pkt_meta(pkt)->flags |= WEIR_PKT_BUNDLE;
	bundles->n_items++;
	bundles->n_followers += bundle->pkts.n - 1;
	put(batch, weir_reliever_item_of(first, weir_pkt_meta(first)->rx_ns, bundle->bytes),
	    &bundle->key, bundle->rationed);
}

static bool can_join(const struct weir_store *store, const struct bundle *bundle,
		     const struct rte_mbuf *pkt)
{
	const unsigned most = store->bundles.n_followers < store->shape.capacity / 2
				      ? WEIR_BURST_MAX
				      : SHORT_PKTS;

	return weir_pkt_piece(pkt) &&
	       weir_pkt_piece(pkt)->datagram == weir_pkt_piece(bundle->pkts.head)->datagram &&
	       bundle->pkts.n < WEIR_MIN(most, store->shape.capacity) &&
	       bundle->bytes + weir_pkt_bytes(pkt) <= UINT16_MAX;
}

/* `id` is of the open bundle that it can join, or 0. */
static void gather(struct batch *batch, uint32_t id, struct rte_mbuf *pkt,
		   const struct weir_key_digest *key, bool rationed)
{
	struct weir_bundles *bundles = &batch->store->bundles;

	if (id) {
		weir_hash_table_touch(&bundles->open, id);
	} else {
		if (bundles->open.n == bundles->open.capacity)
			close_bundle(batch, weir_hash_table_oldest(&bundles->open));
		id = weir_hash_table_add(&bundles->open, key->hash);
		*bundle_at(bundles, id) = (struct bundle){ *key, .rationed = rationed };
	}

	struct bundle *bundle = bundle_at(bundles, id);

	weir_list_append(&bundle->pkts, pkt);
	bundle->bytes += weir_pkt_bytes(pkt);
	bundle->last_ns = batch->store->owner.node->lcore->now_ns;
	bundles->n_open++;
	if (weir_pkt_piece(pkt)->completes || bundles->closed)
		close_bundle(batch, id);
	/* One datagram may have all of a small budget. */
	while (bundles->open.n > 1 && bundles->n_open > batch->store->shape.capacity / 2)
		close_bundle(batch, weir_hash_table_oldest(&bundles->open));
}

void weir_bundles_add(struct weir_store *store, const struct weir_arrivals *arrivals, unsigned n,
		      uint64_t rationed)
{
	struct weir_bundles *bundles = &store->bundles;
	struct batch batch;

	batch.store = store;
	batch.n = batch.rationed = 0;
	for (unsigned i = 0; i < n; i++) {
		const struct weir_key_digest *key = &arrivals->keys[i];
		struct rte_mbuf *pkt = arrivals->items[i].pkt;
		const unsigned doom = weir_pkt_piece(pkt) ? weir_bundles_doom(store, pkt) : 0;
		uint32_t id = bundles->n_open ? weir_hash_table_find(&bundles->open, key->hash,
								     has_key, key)
					      : 0;

		if (id && (doom || !can_join(store, bundle_at(bundles, id), pkt))) {
			close_bundle(&batch, id);
			id = 0;
		}
		if (doom)
			weir_store_refuse(store, &pkt, 1, doom - 1);
		else if (weir_pkt_piece(pkt))
			gather(&batch, id, pkt, key, rationed >> i & 1);
		else
			put(&batch, arrivals->items[i], key, rationed >> i & 1);
	}
	commit(&batch);
	weir_store_fit_budget(store);
}

/* Closes those that have had no fragment since this time. */
static void close_idle(struct weir_store *store, uint64_t since_ns, unsigned most)
{
	struct weir_bundles *bundles = &store->bundles;
	struct batch batch;
	uint32_t id;

	batch.store = store;
	batch.n = batch.rationed = 0;
	while (most-- && (id = weir_hash_table_oldest(&bundles->open)) &&
	       bundle_at(bundles, id)->last_ns <= since_ns)
		close_bundle(&batch, id);
	commit(&batch);
}

void weir_bundles_close_all(struct weir_store *store)
{
	close_idle(store, WEIR_NEVER, OPEN_MAX);
}

/* Losses. */

static void drop_all(const struct weir_store *store, struct weir_pkt_list *pkts,
		     enum weir_drop reason)
{
	weir_node_drop_from(store->owner.node, pkts, pkts->n, reason);
}

/* Out of turn it might have to wait for a key that a valve has blocked. */
static bool must_finish(const struct weir_store *store, const struct weir_pkt_list *pkts)
{
	const struct weir_bundles *bundles = &store->bundles;

	return !bundles->dequeues_many && !weir_pkt_piece(pkts->head)->opens && !store->by_key &&
	       !bundles->closed && pkts->n <= bundles->credit &&
	       bundles->leaving.n < WEIR_BURST_MAX && !weir_bundles_doom(store, pkts->head);
}

void weir_bundles_drop(struct weir_store *store, struct rte_mbuf **items, unsigned n,
		       enum weir_drop reason)
{
	struct weir_bundles *bundles = &store->bundles;
	unsigned n_plain = 0;

	for (unsigned i = 0; i < n; i++) {
		if (!is_bundle(items[i])) {
			items[n_plain++] = items[i];
			continue;
		}

		struct weir_pkt_list pkts = untie(bundles, items[i]);

		if (must_finish(store, &pkts) && weir_store_lend(store, &pkts)) {
			bundles->credit -= pkts.n;
			weir_list_join(&bundles->leaving, &pkts);
			continue;
		}
		if (!weir_pkt_piece(pkts.tail)->completes)
			weir_siblings_tell(store->owner.node, WEIR_ASK_DROPPED,
					   weir_pkt_piece(pkts.head), reason + 1);
		drop_all(store, &pkts, reason);
	}
	if (n_plain)
		weir_node_drop(store->owner.node, items, n_plain, reason);
}

/* Departures. */

static void take_item(struct weir_store *store, struct rte_mbuf *item)
{
	struct weir_bundles *bundles = &store->bundles;
	const bool earns = is_bundle(item);
	/* A shaper has asked already, since it must not charge for what is dropped. */
	const unsigned doom = earns && store->reliever ? weir_bundles_doom(store, item) : 0;
	struct weir_pkt_list pkts = untie(bundles, item);

	if (doom) {
		drop_all(store, &pkts, doom - 1);
		return;
	}
	bundles->credit =
		WEIR_MIN(bundles->credit + earns * pkts.n * (store->shape.classes ? SHORT_PKTS : 1),
			 CREDIT_MAX);
	weir_list_join(&bundles->leaving, &pkts);
}

unsigned weir_bundles_dequeue(struct weir_store *store, struct rte_mbuf **pkts, unsigned max,
			      bool only_new)
{
	struct weir_bundles *bundles = &store->bundles;
	const uint64_t now_ns = store->owner.node->lcore->now_ns;

	if (bundles->n_open && !bundles->leaving.n)
		close_idle(store,
			   WEIR_STORE_CALL(store, held) ? now_ns - WEIR_MIN(now_ns, PATIENCE_NS)
							: WEIR_NEVER,
			   WEIR_BURST_MAX);
	if (bundles->leaving.n < max) {
		/* On a slow output, a second bundle would keep others waiting for long. */
		unsigned n = max < SHORT_PKTS ? !bundles->leaving.n : max - bundles->leaving.n;

		bundles->dequeues_many = n > 1;
		n = weir_store_dequeue_items(store, pkts, n, only_new);
		bundles->dequeues_many = false;
		for (unsigned i = 0; i < n; i++)
			take_item(store, pkts[i]);
	}
	weir_store_collect_loans(store);
	return weir_list_take(&bundles->leaving, pkts, max);
}

struct taker {
	struct weir_bundles *bundles;
	bool (*take)(void *ctx, void *pkt);
	void *ctx;
};

/* Those that are declined are to be sent from here. */
static void offer(const struct taker *taker, struct weir_pkt_list pkts)
{
	while (pkts.n) {
		struct rte_mbuf *pkt = weir_list_pop(&pkts);

		if (!taker->take(taker->ctx, pkt))
			weir_list_append(&taker->bundles->leaving, pkt);
	}
}

static bool take_whole(void *ctx, void *item)
{
	const struct taker *taker = ctx;
	struct rte_mbuf *followers = weir_bundle_next(item);
	const bool was_bundle = is_bundle(item);

	if (!taker->take(taker->ctx, item))
		return false;
	weir_pkt_meta(item)->flags &= ~WEIR_PKT_BUNDLE;
	if (followers) {
		taker->bundles->n_followers--;
		offer(taker, untie(taker->bundles, followers));
	} else {
		taker->bundles->n_items -= was_bundle;
	}
	return true;
}

bool weir_bundles_extract(struct weir_store *store, bool (*take)(void *ctx, void *pkt), void *ctx)
{
	struct weir_bundles *bundles = &store->bundles;
	struct taker taker = { bundles, take, ctx };
	const bool has_lcore = store->owner.node->lcore;
	struct weir_pkt_list oldest = { 0 };

	if (has_lcore)
		weir_bundles_close_all(store);
	weir_list_join(&oldest, &bundles->leaving);
	offer(&taker, oldest);
	if (!WEIR_STORE_CALL(store, extract, take_whole, &taker))
		return false;
	/* Without an lcore nothing may be dropped, but then all packets are wanted. */
	while (bundles->open.n)
		offer(&taker, remove_open(bundles, weir_hash_table_oldest(&bundles->open))->pkts);
	return true;
}
