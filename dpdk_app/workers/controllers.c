/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/workers/controllers.h"

#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/clock.h"
#include "core/shed/auto_shed.h"

#include <errno.h>

static double percent(const struct weir_controller *controller)
{
	return 100.0 * weir_shed_clamp(controller->word.ppm) / WEIR_PPM;
}

/* Clears the owner and keeps the fraction, unless somebody else has written the word. */
static void make_manual(struct weir_maps *maps, unsigned slot, struct weir_shed_word word)
{
	weir_shed_swap(maps, slot, &word, (struct weir_shed_word){ .ppm = word.ppm });
}

int weir_controllers_start(struct weir_controllers *controllers, const struct weir_auto_rule *rule,
			   const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_maps *maps = controllers->registry->maps;
	const int slot = weir_shed_find(maps, rule->variable);
	struct weir_controller *controller;
	struct weir_shed_word next;
	int cell;

	if (slot < 0)
		return weir_fail(err, -EINVAL, "no shed variable '%s'; `show shed` lists them",
				 rule->variable);
	if (weir_cell_find_row(maps, rule->worker) < 0)
		return weir_fail(
			err, -EINVAL,
			"no worker '%s': it is an lcore or a tx stage, and `show workers` lists them",
			rule->worker);
	cell = weir_cell_register(maps, rule->worker, rule->metric, err);
	if (cell < 0)
		return -EINVAL;
	if (!weir_cell_limit(maps, cell))
		weir_note(notes, "%s of %s has no range, so its limit is 100; `set range` sets one",
			  rule->metric, rule->worker);

	/* A variable that is in use keeps its slot. */
	controller = &controllers->slots[slot];
	if (!controller->active && weir_shed_register(maps, rule->variable, 0, err) < 0)
		return -EINVAL;
	*controller = (struct weir_controller){
		.active = true,
		.rule = *rule,
		.word = weir_shed_load(maps, slot),
		.started_ns = weir_clock_ns(),
	};
	next.owner = weir_shed_new_owner(maps, WEIR_OWNER_AUTO);
	do
		next.ppm = WEIR_MIN(weir_shed_clamp(controller->word.ppm), rule->max_ppm);
	while (!weir_shed_swap(maps, slot, &controller->word, next));
	return 0;
}

void weir_controllers_stop(struct weir_controllers *controllers, unsigned slot)
{
	struct weir_controller *controller = &controllers->slots[slot];

	if (!controller->active)
		return;
	controller->active = false;
	make_manual(controllers->registry->maps, slot, controller->word);
	weir_shed_release(controllers->registry->maps, slot);
}

/* Writes a fraction, or stops the controller if anyone else has written since the last time. */
static bool write_fraction(struct weir_controllers *controllers, unsigned slot, uint32_t ppm)
{
	struct weir_controller *controller = &controllers->slots[slot];
	const struct weir_shed_word next = { (int32_t)ppm, controller->word.owner };

	if (weir_shed_swap(controllers->registry->maps, slot, &controller->word, next))
		return true;
	weir_log_limited(&controllers->log, "shed %s was set to %g%%, which ends automatic control",
			 controller->rule.variable, percent(controller));
	controller->active = false;
	/* A writer may have copied our owner along with its own fraction. */
	if (controller->word.owner == next.owner)
		make_manual(controllers->registry->maps, slot, controller->word);
	weir_shed_release(controllers->registry->maps, slot);
	return false;
}

bool weir_controllers_is_active(struct weir_controllers *controllers, unsigned slot)
{
	return controllers->slots[slot].active &&
	       write_fraction(controllers, slot, controllers->slots[slot].word.ppm);
}

static void set_stale(struct weir_controllers *controllers, struct weir_controller *controller,
		      bool stale)
{
	const struct weir_auto_rule *rule = &controller->rule;

	if (stale && !controller->stale)
		weir_log_limited(&controllers->log, "shed %s holds at %g%%: %s of %s is stale",
				 rule->variable, percent(controller), rule->metric, rule->worker);
	if (!stale && controller->stale)
		weir_log_limited(&controllers->log, "shed %s follows %s of %s again",
				 rule->variable, rule->metric, rule->worker);
	controller->stale = stale;
}

static void follow_sample(struct weir_controllers *controllers, unsigned slot,
			  const struct weir_metric *metric)
{
	struct weir_controller *controller = &controllers->slots[slot];
	const struct weir_auto_rule *rule = &controller->rule;
	const double sample = metric->samples[metric->n_samples - 1];
	const uint32_t ppm =
		weir_auto_shed_step(controller->word.ppm, rule->max_ppm, sample, metric->limit);
	const bool at_max =
		(uint32_t)controller->word.ppm == rule->max_ppm && sample >= metric->limit;

	if (at_max && !controller->at_max)
		weir_log_limited(&controllers->log,
				 "shed %s is at its maximum of %g%%, and %s of %s is still %.1f",
				 rule->variable, percent(controller), rule->metric, rule->worker,
				 sample);
	controller->at_max = at_max;
	write_fraction(controllers, slot, ppm);
}

static void step(struct weir_controllers *controllers, unsigned slot, uint64_t now_ns)
{
	struct weir_controller *controller = &controllers->slots[slot];
	struct weir_registry *registry = controllers->registry;
	struct weir_registry_entry *entry = weir_registry_find(registry, controller->rule.worker);
	const struct weir_metric *metric =
		entry ? weir_worker_metric(&entry->worker, controller->rule.metric) : NULL;
	unsigned i;

	if (entry)
		entry->followed = true;
	if (!metric) {
		set_stale(controllers, controller,
			  now_ns > controller->started_ns + registry->settings->expiry_ns);
		return;
	}
	i = metric - entry->worker.metrics;
	set_stale(controllers, controller,
		  !weir_registry_is_fresh(registry, entry, i, now_ns) ||
			  metric->limit_state != WEIR_LIMIT_SET ||
			  metric->samples[metric->n_samples - 1] == WEIR_SAMPLE_FAILED);
	if (!controller->stale && controller->n_taken != entry->metrics[i].n_taken)
		follow_sample(controllers, slot, metric);
	controller->n_taken = entry->metrics[i].n_taken;
}

void weir_controllers_step(struct weir_controllers *controllers, uint64_t now_ns)
{
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_controllers_is_active(controllers, slot))
			step(controllers, slot, now_ns);
}
