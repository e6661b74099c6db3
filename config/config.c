/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/config.h"

#include <stdlib.h>
#include <string.h>

/* Not calloc, which would touch all of it once the allocator reuses a block. */
struct weir_config *weir_config_new(void)
{
	struct weir_config *config = malloc(sizeof(*config));

	if (!config)
		return NULL;
	memset(config, 0, offsetof(struct weir_config, stages));
	config->stage_tags.n = config->lcore_tags.n = 0;
	config->protect.limit = (struct weir_rate){ WEIR_PROTECT_LIMIT_PPS, .packets = true };
	config->balancer = WEIR_BALANCER_DEFAULTS;
	return config;
}

static void copy_tags(struct weir_tag_list *to, const struct weir_tag_list *from)
{
	to->n = from->n;
	memcpy(to->items, from->items, from->n * sizeof(*from->items));
}

struct weir_config *weir_config_clone(const struct weir_config *config)
{
	struct weir_config *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	memcpy(copy, config, offsetof(struct weir_config, stages));
	memcpy(copy->stages, config->stages, config->n_stages * sizeof(*config->stages));
	memcpy(copy->regions, config->regions, config->n_regions * sizeof(*config->regions));
	memcpy(copy->rules, config->rules, config->n_rules * sizeof(*config->rules));
	copy_tags(&copy->stage_tags, &config->stage_tags);
	copy_tags(&copy->lcore_tags, &config->lcore_tags);
	return copy;
}

int weir_config_find_stage(const struct weir_config *config, const char *name)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (strcmp(config->stages[i].name, name) == 0)
			return i;
	return WEIR_NONE;
}

int weir_config_find_region(const struct weir_config *config, const char *name)
{
	for (unsigned i = 0; i < config->n_regions; i++)
		if (strcmp(config->regions[i].name, name) == 0)
			return i;
	return WEIR_NONE;
}

struct weir_stage_traits weir_stage_traits(const struct weir_stage_config *stage)
{
	struct weir_stage_traits traits = stage->type->traits;

	if (stage->type->describe)
		stage->type->describe(stage->options, &traits);
	return traits;
}

int weir_stage_port(const struct weir_stage_config *stage)
{
	const struct weir_stage_traits traits = weir_stage_traits(stage);

	return traits.source || traits.sink ? (int)traits.port : WEIR_NONE;
}

bool weir_key_implies_class(const struct weir_key_spec *key, enum weir_class_side side)
{
	const struct weir_key_spec address = { side == WEIR_CLASSES_UP ? WEIR_KEY_SRC_IP
								       : WEIR_KEY_DST_IP };

	return !side || weir_key_spec_implies(key, &address);
}

bool weir_stage_uses_list(const struct weir_stage_config *stage, const char *list)
{
	const struct weir_selectors *selectors = weir_stage_traits(stage).selectors;

	for (unsigned role = 0; selectors && role < WEIR_LIST_ROLES; role++)
		if (!strcmp(selectors->lists[role], list))
			return true;
	return false;
}

bool weir_stage_options_equal(const struct weir_stage_config *a, const struct weir_stage_config *b)
{
	if (a->type != b->type)
		return false;
	for (const struct weir_field *field = a->type->options.fields; field->keyword; field++)
		if (!weir_field_equal(field, a->options, b->options))
			return false;
	return true;
}

bool weir_config_has_limit(const struct weir_config *config)
{
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_traits traits = weir_stage_traits(&config->stages[i]);

		if (traits.rate.per_s || traits.awaits_replies || traits.classes)
			return true;
	}
	return false;
}

int weir_config_find_source(const struct weir_config *config, unsigned port)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].type->traits.source &&
		    weir_stage_port(&config->stages[i]) == (int)port)
			return (int)i;
	return WEIR_NONE;
}

unsigned weir_stage_n_connected(const struct weir_stage_config *stage)
{
	unsigned n = 0;

	for (unsigned slot = 0; slot < stage->n_outputs; slot++)
		n += stage->outputs[slot] != WEIR_NONE;
	return n;
}
