/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/holding.h"

/* The two stores together keep within the claim, or within what there was to begin with. */
static void apply_claim(struct weir_holding *holding)
{
	uint32_t budget = holding->claim;

	if (holding->previous) {
		const uint32_t both = WEIR_MAX(budget, holding->n_at_change);

		budget =
			WEIR_MIN(budget, both - WEIR_MIN(both, weir_store_held(holding->previous)));
	}
	budget = WEIR_MAX(budget, WEIR_MAX(weir_store_held(holding->store), 1));
	weir_store_set_budget(holding->store, budget);
}

/* Gets as near to `wanted` as the other channels' claims allow. */
static void raise_claim(struct weir_holding *holding, uint32_t wanted)
{
	uint32_t claimed = atomic_load_explicit(holding->claimed, memory_order_relaxed), more;

	do {
		more = WEIR_MIN(wanted - holding->claim,
				holding->total - WEIR_MIN(claimed, holding->total));
		if (!more)
			return;
	} while (!atomic_compare_exchange_weak(holding->claimed, &claimed, claimed + more));
	holding->claim += more;
	apply_claim(holding);
}

static void lower_claim(struct weir_holding *holding, uint32_t less)
{
	less = WEIR_MIN(less, holding->claim);
	atomic_fetch_sub(holding->claimed, less);
	holding->claim -= less;
	apply_claim(holding);
}

void weir_holding_give_back(struct weir_holding *holding)
{
	const uint32_t needed = WEIR_MAX(holding->share, weir_holding_held(holding));

	if (holding->claim > needed)
		lower_claim(holding, holding->claim - needed);
}

void weir_holding_set_budget(struct weir_holding *holding, uint32_t share, uint32_t total,
			     _Atomic uint32_t *claimed)
{
	holding->share = share;
	holding->total = total;
	holding->claimed = claimed;
	lower_claim(holding,
		    holding->claim - WEIR_MIN(holding->claim, holding->store->shape.capacity));
}

/* Stores the packets whose keys the previous store still has, and counts the others. */
static __rte_noinline unsigned join_previous(struct weir_holding *holding, struct rte_mbuf **pkts,
					     unsigned n)
{
	const uint64_t held = weir_store_holds(holding->previous, pkts, n);
	struct rte_mbuf *joining[WEIR_BURST_MAX];
	unsigned n_joining = 0, n_others = 0;

	for (unsigned i = 0; i < n; i++) {
		if (held >> i & 1)
			joining[n_joining++] = pkts[i];
		else
			pkts[n_others++] = pkts[i];
	}
	if (n_joining)
		weir_store_add(holding->previous, joining, n_joining, 0);
	holding->n_into_previous += n_joining;
	apply_claim(holding);
	return n_others;
}

void weir_holding_add(struct weir_holding *holding, struct rte_mbuf **pkts, unsigned n,
		      uint64_t rationed, bool moved)
{
	const uint32_t most = moved ? holding->store->shape.capacity : holding->share;

	if (weir_unlikely(holding->claim < most) && weir_holding_held(holding) + n > holding->claim)
		raise_claim(holding, WEIR_MIN(weir_holding_held(holding) + n, most));
	if (weir_unlikely(holding->previous))
		weir_store_add(holding->store, pkts, join_previous(holding, pkts, n), 0);
	else
		weir_store_add(holding->store, pkts, n, rationed);
}

unsigned weir_holding_set_aside(struct weir_holding *holding, struct rte_mbuf **pkts, unsigned n)
{
	unsigned n_kept = 0;

	for (unsigned i = 0; i < n; i++)
		if (!weir_extraction_take(holding->extraction, pkts[i]))
			pkts[n_kept++] = pkts[i];
	lower_claim(holding, n - n_kept);
	return n_kept;
}

struct weir_store *weir_holding_replace(struct weir_holding *holding, struct weir_store *store)
{
	struct weir_store *old = holding->store;

	holding->store = store;
	holding->n_at_change = old ? weir_store_held(old) : 0;
	if (holding->n_at_change) {
		holding->previous = old;
		weir_store_retire(old, store);
	}
	return old;
}

/* Packets that are out of the caches. Only those past a burst are touched, to be linked. */
struct slice {
	struct rte_mbuf *pkts[WEIR_BURST_MAX];
	unsigned n;
	struct weir_pkt_list more;
};

static bool add_to_slice(void *ctx, void *pkt)
{
	struct slice *slice = ctx;

	rte_mbuf_prefetch_part1(pkt);
	rte_mbuf_prefetch_part2(pkt);
	if (slice->n < WEIR_BURST_MAX)
		slice->pkts[slice->n++] = pkt;
	else
		weir_list_append(&slice->more, pkt);
	return true;
}

static void take_over(struct weir_holding *holding, struct rte_mbuf **pkts, unsigned n)
{
	for (unsigned i = 0; i < n; i++)
		rte_prefetch0(rte_pktmbuf_mtod(pkts[i], void *));
	if (holding->extraction)
		n = weir_holding_set_aside(holding, pkts, n);
	apply_claim(holding);
	weir_store_add(holding->store, pkts, n, 0);
}

/* Moves at least as many as have joined the previous store, so that it is sure to empty. */
static void move_from_previous(struct weir_holding *holding)
{
	for (unsigned slices = 1 + holding->n_into_previous / WEIR_BURST_MAX;
	     slices && holding->previous; slices--) {
		struct slice slice = { .n = 0 };

		/*
		 * If the classes change while a packet joins it, that may get a new key, which this
		 * pass has missed.
		 */
		if (weir_store_extract(holding->previous, add_to_slice, &slice) &&
		    !weir_store_held(holding->previous))
			holding->previous = NULL;
		do
			take_over(holding, slice.pkts, slice.n);
		while ((slice.n = weir_list_take(&slice.more, slice.pkts, WEIR_BURST_MAX)));
	}
	holding->n_into_previous %= WEIR_BURST_MAX;
}

bool weir_holding_catch_up(struct weir_holding *holding)
{
	move_from_previous(holding);
	return !holding->previous && WEIR_STORE_CALL(holding->store, catch_up);
}

static bool take_if_leaving(void *extraction, void *pkt)
{
	return weir_extraction_take(extraction, pkt);
}

bool weir_holding_extract(struct weir_holding *holding, struct weir_extraction *extraction)
{
	const uint32_t n_before = extraction->taken.n;

	if (!holding->store)
		return true;
	holding->extraction = extraction;
	if (holding->previous) /* which weir_holding_catch_up is sorting */
		return false;
	if (weir_store_extract(holding->store, take_if_leaving, extraction))
		holding->extraction = NULL;
	lower_claim(holding, extraction->taken.n - n_before);
	return !holding->extraction;
}
