/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/config.h"

#include "cli/field.h"

#include <stdlib.h>
#include <string.h>

static const struct {
	const char *name;
	unsigned max_outputs;
} stage_types[WEIR_STAGE_TYPES] = {
	[WEIR_STAGE_RX] = { "rx", 1 },
	[WEIR_STAGE_SHED] = { "shed", 1 },
	[WEIR_STAGE_RELIEVE] = { "relieve", 1 },
	[WEIR_STAGE_VALVE] = { "valve", 1 },
	[WEIR_STAGE_TX] = { "tx", 0 },
	[WEIR_STAGE_BRANCH] = { "branch", 2 },
	[WEIR_STAGE_BALANCE] = { "balance", WEIR_OUTPUTS_MAX },
};

const char *weir_stage_type_name(enum weir_stage_type type)
{
	return stage_types[type].name;
}

unsigned weir_stage_max_outputs(enum weir_stage_type type)
{
	return stage_types[type].max_outputs;
}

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

bool weir_stage_options_equal(const struct weir_stage_config *a, const struct weir_stage_config *b)
{
	if (a->type != b->type)
		return false;
	for (const struct weir_field *field = weir_stage_options[a->type].fields; field->keyword;
	     field++)
		if (!weir_field_equal(field, a, b))
			return false;
	return true;
}

bool weir_config_has_limit(const struct weir_config *config)
{
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		if ((stage->type == WEIR_STAGE_TX && stage->tx.rate.per_s) ||
		    (stage->type == WEIR_STAGE_VALVE && stage->valve.reply))
			return true;
	}
	return false;
}
