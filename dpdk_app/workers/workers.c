/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/workers/workers.h"

#include "bpf/shed_vars.h"
#include "cli/clock.h"
#include "config/config.h"
#include "dpdk_app/workers/balancers.h"
#include "dpdk_app/workers/controllers.h"
#include "dpdk_app/workers/lcore_metrics.h"

#include <errno.h>
#include <stdlib.h>

/* weirctl starts timers unannounced, so one that is shorter than this may end late. */
#define TIMER_POLL_NS (20 * WEIR_NS_PER_MS)

struct weir_workers {
	struct weir_engine *engine;
	struct weir_balancer_settings settings;
	uint64_t read_ns, round_ns; /* when each was last due */
	struct weir_registry registry;
	struct weir_lcore_metrics lcores;
	struct weir_balancers balancers;
	struct weir_controllers controllers;
};

int weir_workers_create(struct weir_engine *engine, struct weir_maps *maps, uint64_t seed,
			struct weir_workers **created, struct weir_err *err)
{
	struct weir_workers *workers = calloc(1, sizeof(*workers));

	*created = workers;
	if (!workers)
		return weir_fail(err, -ENOMEM, "out of memory");
	workers->engine = engine;
	workers->settings = WEIR_BALANCER_DEFAULTS;
	workers->registry.maps = maps;
	workers->registry.settings = &workers->settings;
	workers->balancers = (struct weir_balancers){ engine, &workers->registry, { seed } };
	workers->controllers.registry = &workers->registry;
	return 0;
}

void weir_workers_destroy(struct weir_workers *workers)
{
	if (!workers)
		return;
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		weir_controllers_stop(&workers->controllers, slot);
	weir_balancers_free(&workers->balancers);
	free(workers);
}

void weir_workers_configure(struct weir_workers *workers,
			    const struct weir_balancer_settings *settings)
{
	workers->settings = *settings;
}

static void register_workers(struct weir_workers *workers)
{
	const struct weir_config *config = weir_engine_config(workers->engine);
	bool has_room = true;

	weir_registry_refresh(&workers->registry);
	weir_lcore_metrics_register(&workers->lcores, &workers->registry);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const char *name = config->stages[i].name;

		/* A refusal takes the maps' lock, so after one, only note those that have rows. */
		if (config->stages[i].type->traits.sink &&
		    (has_room || weir_registry_find(&workers->registry, name)))
			has_room &= weir_registry_add(&workers->registry, name) != NULL;
	}
}

/* Keeps the periods even, but does not make up for periods that were missed. */
static bool is_due(uint64_t *last_ns, uint64_t period_ns, uint64_t now_ns)
{
	if (*last_ns && now_ns - *last_ns < period_ns)
		return false;
	*last_ns =
		*last_ns && now_ns - *last_ns < period_ns * 3 / 2 ? *last_ns + period_ns : now_ns;
	return true;
}

uint64_t weir_workers_tick(struct weir_workers *workers, uint64_t now_ns)
{
	const struct weir_balancer_settings *settings = &workers->settings;
	const bool end_of_round = is_due(&workers->round_ns, settings->round_ns, now_ns);
	uint64_t next_ns = weir_shed_expire(workers->registry.maps, now_ns, &weir_log_notes);

	if (end_of_round)
		weir_lcore_metrics_report(&workers->lcores, workers->engine,
					  workers->registry.maps);
	if (is_due(&workers->read_ns, settings->sample_ns, now_ns) || end_of_round) {
		register_workers(workers);
		weir_registry_read(&workers->registry, now_ns, end_of_round);
		weir_balancers_update(&workers->balancers, now_ns, end_of_round);
		weir_controllers_step(&workers->controllers, now_ns);
		weir_registry_reclaim(&workers->registry, now_ns);
		weir_registry_publish(&workers->registry, now_ns);
	}
	next_ns = WEIR_MIN(next_ns, workers->round_ns + settings->round_ns);
	next_ns = WEIR_MIN(next_ns, workers->read_ns + settings->sample_ns);
	return WEIR_MIN(next_ns - now_ns, TIMER_POLL_NS);
}

int weir_workers_start_auto(struct weir_workers *workers, const struct weir_auto_rule *rule,
			    const struct weir_notes *notes, struct weir_err *err)
{
	/* The worker may be newer than the last tick, or there may have been none. */
	if (!workers->lcores.n_lcores)
		weir_lcore_metrics_report(&workers->lcores, workers->engine,
					  workers->registry.maps);
	register_workers(workers);
	return weir_controllers_start(&workers->controllers, rule, notes, err);
}

const struct weir_auto_rule *weir_workers_auto_rule(struct weir_workers *workers,
						    const char *variable)
{
	const int slot = weir_shed_find(workers->registry.maps, variable);

	if (slot < 0 || !weir_controllers_is_active(&workers->controllers, slot))
		return NULL;
	return &workers->controllers.slots[slot].rule;
}
