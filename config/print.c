/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes a configuration as the commands that make it. Printing what those make gives the same
 * text.
 */
#include "config/config.h"
#include "config/text.h"

#include <string.h>

/* Stages in one connect or colocate line. */
#define CHAIN_MAX 8

static void print_name(const char *name, FILE *out)
{
	fputc(' ', out);
	weir_word_print(name, false, out);
}

/* Prints nothing if all have their defaults. */
static void print_options(const char *command, const struct weir_options *options,
			  const void *source, FILE *out)
{
	bool usual = true;

	for (const struct weir_field *field = options->fields; field->keyword; field++)
		usual &= weir_field_equal(field, source, options->defaults);
	if (usual)
		return;
	fputs(command, out);
	weir_options_print(options, source, out);
	fputc('\n', out);
}

static void print_settings(const struct weir_config *config, FILE *out)
{
	static const struct weir_field except = { .type = WEIR_FIELD_SET,
						  WEIR_MEMBER(struct weir_protect_config, except),
						  .members = weir_protect_names };
	const struct weir_protect_config *protect = &config->protect;
	const bool usual_limit =
		protect->limit.packets && protect->limit.per_s == WEIR_PROTECT_LIMIT_PPS;

	if (protect->none || *protect->expr || protect->except || !usual_limit) {
		fputs("set protect ", out);
		if (*protect->expr)
			weir_word_print(protect->expr, true, out);
		else
			fputs(protect->none ? "none" : "default", out);
		if (protect->except) {
			fputs(" except ", out);
			weir_field_print(&except, protect, out);
		}
		if (!usual_limit)
			fprintf(out, " limit %s", weir_rate_format(protect->limit).text);
		fputc('\n', out);
	}
	print_options("set parser", &weir_parser_options, &config->parser, out);
	print_options("set balancer", &weir_balancer_options, &config->balancer, out);
}

/* Starts at one output, and goes on through stages that have only one, marking them as done. */
static void print_chain(const struct weir_config *config, int from, int to, bool *done, FILE *out)
{
	fputs("connect", out);
	print_name(config->stages[from].name, out);
	for (unsigned n = 2;; n++) {
		const struct weir_stage_config *stage = &config->stages[to];

		print_name(stage->name, out);
		if (n == CHAIN_MAX || stage->n_outputs != 1 || done[to])
			break;
		done[to] = true;
		to = stage->outputs[0];
	}
	fputc('\n', out);
}

static void print_connections(const struct weir_config *config, FILE *out)
{
	bool done[WEIR_STAGES_MAX] = { 0 };
	int order[WEIR_STAGES_MAX];

	weir_config_order(config, order);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[order[i]];

		for (unsigned slot = 0; !done[order[i]] && slot < stage->n_outputs; slot++)
			if (stage->outputs[slot] != WEIR_NONE)
				print_chain(config, order[i], stage->outputs[slot], done, out);
			else if (stage->type->outputs.named)
				fprintf(out, "# %s has no %s.\n", stage->name,
					stage->type->outputs.named[slot].purpose);
		done[order[i]] = true;
	}
}

static void print_region(const struct weir_config *config, int index, FILE *out)
{
	const struct weir_region_config *region = &config->regions[index];
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	fputs("parallel", out);
	print_name(region->name, out);
	fprintf(out, " width %u key %s", region->width, weir_key_spec_format(&region->key, key));
	for (unsigned i = 0; i < config->n_stages; i++)
		if (config->stages[i].region == index)
			print_name(config->stages[i].name, out);
	fputc('\n', out);
}

static void print_rules(const struct weir_config *config, FILE *out)
{
	const struct weir_rule_config *rule = config->rules, *end = rule + config->n_rules;

	while (rule < end) {
		const struct weir_rule_config *first = rule;

		fputs(first->isolate ? "isolate" : "colocate", out);
		print_name(config->stages[first->a].name, out);
		do
			print_name(config->stages[rule++->b].name, out);
		while (rule < end && rule - first < CHAIN_MAX - 1 && !first->isolate &&
		       !rule->isolate && rule->a == first->a);
		fputc('\n', out);
	}
}

/* One line for each run of tags with the same owner. An lcore's tags are always one run. */
static void print_tags(const struct weir_config *config, const struct weir_tag_list *tags,
		       FILE *out)
{
	for (unsigned i = 0; i < tags->n;) {
		const int owner = tags->items[i].owner;

		if (tags == &config->lcore_tags) {
			fprintf(out, "set lcore %d tags", owner);
		} else {
			fputs("tag", out);
			print_name(config->stages[owner].name, out);
		}
		while (i < tags->n && tags->items[i].owner == owner)
			print_name(tags->items[i++].name, out);
		fputc('\n', out);
	}
}

void weir_config_print(const struct weir_config *config, FILE *out)
{
	print_settings(config, out);
	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];

		fputs("stage add", out);
		print_name(stage->name, out);
		fprintf(out, " %s", stage->type->name);
		weir_options_print(&stage->type->options, stage->options, out);
		fputc('\n', out);
	}
	print_connections(config, out);
	for (unsigned i = 0; i < config->n_regions; i++)
		print_region(config, i, out);
	print_rules(config, out);
	print_tags(config, &config->lcore_tags, out);
	print_tags(config, &config->stage_tags, out);
}
