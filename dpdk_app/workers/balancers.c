/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/workers/balancers.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static_assert(WEIR_LEASES == WEIR_BALANCER_LEASES, "the balancer deals the engine's leases");
static_assert(WEIR_OWNERS_MAX <= WEIR_BALANCER_WORKERS_MAX, "every owner takes part");

struct weir_table_balancer {
	struct weir_table_balancer *next;
	uint64_t id;
	struct weir_balancer balancer;
	uint64_t counted_ns; /* when pkts was taken; 0 before the first time */
	uint64_t pkts[WEIR_LEASES];
};

/* The owners of one table. A worker that the maps have no room for has no entry. */
struct owners {
	struct weir_registry_entry *entries[WEIR_OWNERS_MAX];
	struct weir_worker metrics[WEIR_OWNERS_MAX];
	struct weir_balancer_worker workers[WEIR_OWNERS_MAX];
};

/* Moves the table with this id from the old list to the present one, or starts one there. */
static struct weir_table_balancer *keep_table(struct weir_balancers *balancers,
					      struct weir_table_balancer **old, uint64_t id)
{
	struct weir_table_balancer *table;

	while (*old && (*old)->id != id)
		old = &(*old)->next;
	table = *old;
	if (table) {
		*old = table->next;
	} else {
		table = calloc(1, sizeof(*table));
		if (!table)
			return NULL;
		table->id = id;
		table->balancer.rng.state = weir_rng_u64(&balancers->rng);
	}
	table->next = balancers->list;
	balancers->list = table;
	return table;
}

static void free_list(struct weir_table_balancer *table)
{
	while (table) {
		struct weir_table_balancer *next = table->next;

		free(table);
		table = next;
	}
}

static void gather_owners(struct weir_registry *registry, const struct weir_leases *leases,
			  uint64_t now_ns, struct owners *owners)
{
	for (unsigned i = 0; i < leases->n_owners; i++) {
		const struct weir_lease_owner *owner = &leases->owners[i];
		struct weir_registry_entry *entry = weir_registry_find(registry, owner->worker);
		enum weir_worker_state state = WEIR_WORKER_UNREPORTED;

		if (entry) {
			entry->link_down |= owner->down;
			state = weir_registry_assess(registry, entry, now_ns, &owners->metrics[i]);
		}
		owners->entries[i] = entry;
		owners->workers[i] = (struct weir_balancer_worker){
			.name = *owner->worker ? owner->worker : "a loose output",
			.state = owner->down ? WEIR_WORKER_LINK_DOWN : state,
			.metrics = &owners->metrics[i],
		};
	}
}

/* Returns false the first time, when there is nothing to compare with. */
static bool measure(struct weir_table_balancer *table,
		    const struct weir_balancer_settings *settings, const struct weir_leases *leases,
		    uint64_t now_ns)
{
	const bool known = table->counted_ns;
	uint64_t carried[WEIR_LEASES];

	for (unsigned i = 0; i < WEIR_LEASES; i++)
		carried[i] = leases->pkts[i] - WEIR_MIN(table->pkts[i], leases->pkts[i]);
	if (known)
		weir_balancer_measure(&table->balancer, settings, carried,
				      now_ns - table->counted_ns);
	memcpy(table->pkts, leases->pkts, sizeof(table->pkts));
	table->counted_ns = now_ns;
	return known;
}

static void record_decisions(const struct owners *owners, unsigned n, uint64_t now_ns)
{
	for (unsigned i = 0; i < n; i++) {
		if (owners->entries[i] && *owners->workers[i].decision.action) {
			owners->entries[i]->decision = owners->workers[i].decision;
			owners->entries[i]->decision_ns = now_ns;
		}
	}
}

static void update_table(struct weir_balancers *balancers, struct weir_table_balancer *table,
			 unsigned index, const struct weir_leases *leases, uint64_t now_ns,
			 bool end_of_round)
{
	const struct weir_balancer_settings *settings = balancers->registry->settings;
	struct weir_balancer *balancer = &table->balancer;
	const bool measured = end_of_round && measure(table, settings, leases, now_ns);
	const unsigned n = leases->n_owners;
	struct owners owners;
	struct weir_err err;
	unsigned moved = 0;

	memcpy(balancer->owner, leases->owner, sizeof(balancer->owner));
	gather_owners(balancers->registry, leases, now_ns, &owners);
	if (weir_engine_forwarding(balancers->engine)) {
		moved = weir_balancer_rescue(balancer, settings, owners.workers, n);
		/* A rescue changes the loads, so the metrics are too old to rebalance by. */
		if (measured && !moved)
			moved = weir_balancer_round(balancer, settings, owners.workers, n);
	}
	if (moved && weir_engine_move_leases(balancers->engine, index, balancer->owner, &err)) {
		weir_log_limited(&balancers->log, "cannot move the leases of %s: %s", leases->name,
				 err.text);
		memcpy(balancer->owner, leases->owner, sizeof(balancer->owner));
	} else {
		record_decisions(&owners, n, now_ns);
	}
	if (!leases->region)
		weir_engine_set_dead_owners(balancers->engine, index,
					    weir_balancer_dead_workers(owners.workers, n));

	for (unsigned i = 0; i < WEIR_LEASES; i++) {
		struct weir_registry_entry *entry = owners.entries[balancer->owner[i]];

		if (entry) {
			entry->leases++;
			entry->rate_pps += balancer->rate_pps[i];
		}
	}
}

void weir_balancers_update(struct weir_balancers *balancers, uint64_t now_ns, bool end_of_round)
{
	struct weir_table_balancer *old = balancers->list;

	balancers->list = NULL;
	for (unsigned i = 0; i < weir_engine_n_lease_tables(balancers->engine); i++) {
		struct weir_table_balancer *table;
		struct weir_leases leases;

		weir_engine_leases(balancers->engine, i, &leases);
		table = keep_table(balancers, &old, leases.id);
		if (table && leases.n_owners)
			update_table(balancers, table, i, &leases, now_ns, end_of_round);
	}
	free_list(old);
}

void weir_balancers_free(struct weir_balancers *balancers)
{
	free_list(balancers->list);
}
