/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that edit rules, tags and regions. Whether they can be met is for the solver. */
#include "cli/edit.h"
#include "config/text.h"

#include <errno.h>
#include <string.h>

/* The stage at the other end of a rule, or WEIR_NONE if stage is at neither. */
static int partner(const struct weir_rule_config *rule, int stage)
{
	return rule->a == stage ? rule->b : rule->b == stage ? rule->a : WEIR_NONE;
}

static bool has_rule(const struct weir_rule_config *rules, unsigned n, struct weir_rule_config rule)
{
	for (unsigned i = 0; i < n; i++)
		if (rules[i].isolate == rule.isolate && partner(&rules[i], rule.a) == rule.b)
			return true;
	return false;
}

static int add_rules(const struct weir_edit *edit, bool isolate)
{
	struct weir_config *config = edit->config;
	int stages[WEIR_WORDS_MAX] = { 0 };
	unsigned n = config->n_rules;

	if (weir_edit_find_stages(edit, stages))
		return -EINVAL;
	if (isolate && stages[0] == stages[1])
		return weir_fail(edit->err, -EINVAL, "'%s' cannot be isolated from itself",
				 edit->command->list[0]);
	for (unsigned i = 1; i < edit->command->n_list; i++) {
		const struct weir_rule_config rule = { isolate, stages[0], stages[i] };

		if (rule.a == rule.b || has_rule(config->rules, n, rule))
			continue;
		if (n == WEIR_RULES_MAX)
			return weir_fail(edit->err, -EINVAL,
					 "too many rules: the limit is %d pairs", WEIR_RULES_MAX);
		config->rules[n++] = rule;
	}
	config->n_rules = n;
	return 0;
}

int weir_edit_colocate(const struct weir_edit *edit)
{
	return add_rules(edit, false);
}

int weir_edit_isolate(const struct weir_edit *edit)
{
	return add_rules(edit, true);
}

/* Removes a stage's rules. The stages that were colocated through it stay together. */
static void remove_rules(struct weir_config *config, int stage)
{
	int successor = WEIR_NONE;
	unsigned kept = 0;

	for (unsigned i = 0; i < config->n_rules; i++) {
		struct weir_rule_config rule = config->rules[i];
		const int other = partner(&rule, stage);

		if (other != WEIR_NONE) {
			if (rule.isolate)
				continue;
			if (successor == WEIR_NONE)
				successor = other;
			rule = (struct weir_rule_config){ false, successor, other };
		}
		if (successor == WEIR_NONE ||
		    (rule.a != rule.b && !has_rule(config->rules, kept, rule)))
			config->rules[kept++] = rule;
	}
	config->n_rules = kept;
}

int weir_edit_clear_rules(const struct weir_edit *edit)
{
	const int stage = weir_edit_find_stage(edit, edit->command->name);
	struct weir_config *config = edit->config;
	int other[WEIR_WORDS_MAX] = { 0 };
	unsigned kept = 0;

	if (stage < 0 || weir_edit_find_stages(edit, other))
		return -EINVAL;
	if (!edit->command->n_list) {
		remove_rules(config, stage);
		return 0;
	}
	for (unsigned i = 0; i < config->n_rules; i++)
		if (partner(&config->rules[i], stage) != other[0])
			config->rules[kept++] = config->rules[i];
	if (kept == config->n_rules)
		return weir_fail(edit->err, -EINVAL, "no rule names both '%s' and '%s'",
				 edit->command->name, edit->command->list[0]);
	config->n_rules = kept;
	return 0;
}

static bool has_tag(const struct weir_tag_list *tags, int owner, const char *name)
{
	for (unsigned i = 0; i < tags->n; i++)
		if (tags->items[i].owner == owner && strcmp(tags->items[i].name, name) == 0)
			return true;
	return false;
}

/* Removes the owner's tag of this name, or with NULL all of them. */
static void remove_tags(struct weir_tag_list *tags, int owner, const char *name)
{
	unsigned kept = 0;

	for (unsigned i = 0; i < tags->n; i++)
		if (tags->items[i].owner != owner ||
		    (name && strcmp(tags->items[i].name, name) != 0))
			tags->items[kept++] = tags->items[i];
	tags->n = kept;
}

/* Gives the owner the tags in the command's list, except empty ones. */
static int add_tags(const struct weir_edit *edit, struct weir_tag_list *tags, int owner,
		    bool replace)
{
	const struct weir_command *command = edit->command;
	unsigned own = 0;

	for (unsigned i = 0; i < command->n_list; i++)
		if (*command->list[i] && weir_name_check(command->list[i], edit->err))
			return -EINVAL;
	for (unsigned i = 0; i < tags->n; i++)
		own += tags->items[i].owner == owner;
	if (command->n_list + (replace ? 0 : own) > WEIR_OWN_TAGS_MAX ||
	    command->n_list + tags->n - (replace ? own : 0) > WEIR_CONFIG_TAGS_MAX)
		return weir_fail(
			edit->err, -EINVAL,
			"too many tags: the limit is %d on one stage or lcore, and %d in all",
			WEIR_OWN_TAGS_MAX, WEIR_CONFIG_TAGS_MAX);
	if (replace)
		remove_tags(tags, owner, NULL);
	for (unsigned i = 0; i < command->n_list; i++)
		if (*command->list[i] && !has_tag(tags, owner, command->list[i])) {
			tags->items[tags->n] = (struct weir_tag_config){ .owner = owner };
			snprintf(tags->items[tags->n++].name, WEIR_NAME_SIZE, "%s",
				 command->list[i]);
		}
	return 0;
}

int weir_edit_tag(const struct weir_edit *edit)
{
	const int stage = weir_edit_find_stage(edit, edit->command->name);

	return stage < 0 ? stage : add_tags(edit, &edit->config->stage_tags, stage, false);
}

int weir_edit_set_lcore(const struct weir_edit *edit)
{
	return add_tags(edit, &edit->config->lcore_tags, edit->command->number, true);
}

int weir_edit_clear_tags(const struct weir_edit *edit)
{
	const struct weir_command *command = edit->command;
	const int stage = weir_edit_find_stage(edit, command->name);
	struct weir_tag_list *tags = &edit->config->stage_tags;

	if (stage < 0)
		return stage;
	for (unsigned i = 0; i < command->n_list; i++)
		if (!has_tag(tags, stage, command->list[i]))
			return weir_fail(edit->err, -EINVAL, "'%s' has no tag '%.80s'",
					 command->name, command->list[i]);
	for (unsigned i = 0; i < command->n_list; i++)
		remove_tags(tags, stage, command->list[i]);
	if (!command->n_list)
		remove_tags(tags, stage, NULL);
	return 0;
}

int weir_edit_parallel(const struct weir_edit *edit)
{
	const struct weir_command *command = edit->command;
	struct weir_region_config region = { .width = command->number, .key = command->key };
	struct weir_config *config = edit->config;
	int stages[WEIR_WORDS_MAX] = { 0 };

	if (weir_edit_find_stages(edit, stages))
		return -EINVAL;
	for (unsigned i = 0; i < command->n_list; i++)
		if (config->stages[stages[i]].region != WEIR_NONE)
			return weir_fail(edit->err, -EINVAL, "'%s' is already in the region '%s'",
					 command->list[i],
					 config->regions[config->stages[stages[i]].region].name);
	if (config->n_regions == WEIR_REGIONS_MAX)
		return weir_fail(edit->err, -EINVAL, "too many regions: the limit is %d",
				 WEIR_REGIONS_MAX);
	if (weir_edit_unique_name(edit, region.name))
		return -EINVAL;
	for (unsigned i = 0; i < command->n_list; i++)
		config->stages[stages[i]].region = config->n_regions;
	config->regions[config->n_regions++] = region;
	return 0;
}

static void remove_region(struct weir_config *config, int region)
{
	memmove(&config->regions[region], &config->regions[region + 1],
		(--config->n_regions - region) * sizeof(*config->regions));
	for (unsigned i = 0; i < config->n_stages; i++) {
		int *own = &config->stages[i].region;

		*own = *own == region ? WEIR_NONE : *own - (*own > region);
	}
}

int weir_edit_clear_parallel(const struct weir_edit *edit)
{
	const int region = weir_config_find_region(edit->config, edit->command->name);
	struct weir_guess guess = { .word = edit->command->name };

	if (region != WEIR_NONE) {
		remove_region(edit->config, region);
		return 0;
	}
	for (unsigned i = 0; i < edit->config->n_regions; i++)
		weir_guess_offer(&guess, edit->config->regions[i].name);
	return weir_guess_fail(&guess, "region", edit->err);
}

void weir_edit_unplace_stage(struct weir_config *config, int stage)
{
	const int region = config->stages[stage].region;
	unsigned members = 0;

	for (unsigned i = 0; i < config->n_stages; i++)
		members += config->stages[i].region == region;
	if (region != WEIR_NONE && members == 1)
		remove_region(config, region);

	remove_rules(config, stage);
	for (unsigned i = 0; i < config->n_rules; i++) {
		config->rules[i].a -= config->rules[i].a > stage;
		config->rules[i].b -= config->rules[i].b > stage;
	}
	remove_tags(&config->stage_tags, stage, NULL);
	for (unsigned i = 0; i < config->stage_tags.n; i++)
		config->stage_tags.items[i].owner -= config->stage_tags.items[i].owner > stage;
}
