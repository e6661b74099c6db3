/* SPDX-License-Identifier: BSD-3-Clause */
/* Questions about the shape of a configuration: order, loose ends, and where it could stall. */
#include "config/config.h"

#include <errno.h>
#include <string.h>

static void count_inputs(const struct weir_config *config, uint16_t inputs[WEIR_STAGES_MAX])
{
	memset(inputs, 0, WEIR_STAGES_MAX * sizeof(*inputs));
	for (unsigned i = 0; i < config->n_stages; i++)
		for (unsigned slot = 0; slot < config->stages[i].n_outputs; slot++)
			if (config->stages[i].outputs[slot] != WEIR_NONE)
				inputs[config->stages[i].outputs[slot]]++;
}

/* Each source is followed as far as it goes before the next, so pipelines come out whole. */
void weir_config_order(const struct weir_config *config, int *order)
{
	uint16_t inputs[WEIR_STAGES_MAX], ready[WEIR_STAGES_MAX];
	unsigned n_ready = 0;

	count_inputs(config, inputs);
	for (unsigned i = config->n_stages; i--;)
		if (!inputs[i])
			ready[n_ready++] = i;
	while (n_ready) {
		const struct weir_stage_config *stage = &config->stages[ready[--n_ready]];

		*order++ = stage - config->stages;
		for (unsigned slot = stage->n_outputs; slot--;)
			if (stage->outputs[slot] != WEIR_NONE && !--inputs[stage->outputs[slot]])
				ready[n_ready++] = stage->outputs[slot];
	}
}

void weir_config_reach(const struct weir_config *config, int from, bool past_relievers,
		       bool reached[WEIR_STAGES_MAX])
{
	uint16_t pending[WEIR_STAGES_MAX];
	unsigned n_pending = 0;

	memset(reached, 0, WEIR_STAGES_MAX * sizeof(*reached));
	reached[from] = true;
	pending[n_pending++] = from;
	while (n_pending) {
		const struct weir_stage_config *stage = &config->stages[pending[--n_pending]];

		if (stage->type->traits.absorbs && !past_relievers)
			continue;
		for (unsigned slot = 0; slot < stage->n_outputs; slot++) {
			const int to = stage->outputs[slot];

			if (to != WEIR_NONE && !reached[to]) {
				reached[to] = true;
				pending[n_pending++] = to;
			}
		}
	}
}

/* Completes "has no ...", or is NULL if the stage has all the connections that it needs. */
static const char *missing_end(const struct weir_stage_config *stage, unsigned n_inputs)
{
	const struct weir_stage_type *type = stage->type;

	if (type->outputs.min && !stage->n_outputs)
		return "output";
	for (unsigned slot = 0; type->outputs.named && slot < type->outputs.min; slot++)
		if (slot >= stage->n_outputs || stage->outputs[slot] == WEIR_NONE)
			return type->outputs.named[slot].purpose;
	return type->traits.source || n_inputs ? NULL : "input";
}

unsigned weir_config_loose_ends(const struct weir_config *config, int stages[WEIR_STAGES_MAX])
{
	uint16_t inputs[WEIR_STAGES_MAX];
	unsigned n = 0;

	count_inputs(config, inputs);
	for (unsigned i = 0; i < config->n_stages; i++)
		if (missing_end(&config->stages[i], inputs[i]))
			stages[n++] = i;
	return n;
}

int weir_config_check_ends(const struct weir_config *config, struct weir_err *err)
{
	uint16_t inputs[WEIR_STAGES_MAX];

	count_inputs(config, inputs);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];
		const char *missing = missing_end(stage, inputs[i]);

		if (missing)
			return weir_fail(err, -EINVAL,
					 "loose end: %s '%s' has no %s; connect it or delete it",
					 stage->type->name, stage->name, missing);
	}
	return 0;
}

enum weir_class_side weir_config_region_classes(const struct weir_config *config, int region)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].region == region &&
		    weir_stage_traits(&config->stages[i]).classes)
			return weir_stage_traits(&config->stages[i]).classes;
	return WEIR_CLASSES_OFF;
}

static int check_member(const struct weir_config *config, const struct weir_stage_config *stage,
			struct weir_err *err)
{
	const struct weir_stage_traits traits = weir_stage_traits(stage);
	const struct weir_region_config *region = &config->regions[stage->region];
	char own[WEIR_KEY_SPEC_TEXT_SIZE], regions[WEIR_KEY_SPEC_TEXT_SIZE];
	enum weir_class_side side;

	if (region->width == 1 || (!traits.classes && !traits.whole_key))
		return 0;
	side = weir_config_region_classes(config, stage->region);
	if (traits.classes && traits.classes != side)
		return weir_fail(
			err, -EINVAL,
			"the region '%s' has classes both down and up; give each direction a region of its own",
			region->name);
	if (!traits.whole_key || (weir_key_spec_implies(traits.whole_key, &region->key) &&
				  weir_key_implies_class(traits.whole_key, side)))
		return 0;
	return weir_fail(
		err, -EINVAL,
		"%s '%s' could not hold its rate: the region '%s' picks channels by %s%s, which would "
		"spread one %s over several. Take the stage out of the region, or give both the same key",
		stage->type->name, stage->name, region->name, side ? "class and " : "",
		weir_key_spec_format(&region->key, regions),
		weir_key_spec_format(traits.whole_key, own));
}

int weir_config_check_regions(const struct weir_config *config, struct weir_err *err)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].region != WEIR_NONE &&
		    check_member(config, &config->stages[i], err))
			return -EINVAL;
	return 0;
}

static void warn_shared_stall(const struct weir_config *config,
			      const struct weir_stage_config *stage, const struct weir_notes *notes)
{
	for (unsigned slot = 0; stage->n_outputs > 1 && slot < stage->n_outputs; slot++) {
		const int to = stage->outputs[slot];

		if (to != WEIR_NONE && !config->stages[to].type->traits.absorbs) {
			weir_note(
				notes,
				"warning: when '%s' is full it stalls the other outputs of %s '%s'; "
				"start each output with a relieve stage",
				config->stages[to].name, stage->type->name, stage->name);
			return;
		}
	}
}

/* A valve that can close, and whose back pressure reaches this rx. */
static int find_stopper(const struct weir_config *config, int rx)
{
	bool reached[WEIR_STAGES_MAX];

	weir_config_reach(config, rx, false, reached);
	for (unsigned i = 0; i < config->n_stages; i++) {
		if (reached[i] && weir_stage_traits(&config->stages[i]).can_close)
			return i;
	}
	return WEIR_NONE;
}

/* Replies come back on the ports that requests leave by or, if none of those has an rx, on any. */
static void warn_stopped_replies(const struct weir_config *config, int valve,
				 const struct weir_notes *notes)
{
	bool reached[WEIR_STAGES_MAX], ports[WEIR_CONFIG_PORT_MAX + 1] = { 0 };
	bool any_port = true;

	weir_config_reach(config, valve, true, reached);
	for (unsigned i = 0; i < config->n_stages; i++)
		if (reached[i] && config->stages[i].type->traits.sink)
			ports[weir_stage_port(&config->stages[i])] = true;
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].type->traits.source &&
		    ports[weir_stage_port(&config->stages[i])])
			any_port = false;

	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *rx = &config->stages[i];
		int stopper;

		if (!rx->type->traits.source || !(any_port || ports[weir_stage_port(rx)]))
			continue;
		stopper = find_stopper(config, i);
		if (stopper == WEIR_NONE)
			continue;
		weir_note(
			notes,
			"warning: closed valve '%s' can stop '%s' from seeing the replies that '%s' "
			"waits for; put a relieve stage before it",
			config->stages[stopper].name, rx->name, config->stages[valve].name);
		return;
	}
}

void weir_config_warn(const struct weir_config *config, const struct weir_notes *notes)
{
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		warn_shared_stall(config, stage, notes);
		if (weir_stage_traits(stage).awaits_replies)
			warn_stopped_replies(config, i, notes);
	}
}
