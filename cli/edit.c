/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that edit stages, connections and settings. */
#include "cli/edit.h"

#include "config/field.h"
#include "config/text.h"

#include <errno.h>
#include <string.h>

int weir_edit_find_stage(const struct weir_edit *edit, const char *name)
{
	const int stage = weir_config_find_stage(edit->config, name);
	struct weir_guess guess = { .word = name };

	if (stage != WEIR_NONE)
		return stage;
	if (weir_config_find_region(edit->config, name) != WEIR_NONE)
		return weir_fail(edit->err, -EINVAL, "'%s' is a region; name one of its stages",
				 name);
	for (unsigned i = 0; i < edit->config->n_stages; i++)
		weir_guess_offer(&guess, edit->config->stages[i].name);
	weir_guess_fail(&guess, "stage", edit->err);
	return -EINVAL;
}

int weir_edit_find_stages(const struct weir_edit *edit, int *stages)
{
	for (unsigned i = 0; i < edit->command->n_list; i++) {
		stages[i] = weir_edit_find_stage(edit, edit->command->list[i]);
		if (stages[i] < 0)
			return -EINVAL;
	}
	return 0;
}

static bool is_taken(const struct weir_config *config, const char *name)
{
	return weir_config_find_stage(config, name) != WEIR_NONE ||
	       weir_config_find_region(config, name) != WEIR_NONE;
}

int weir_edit_unique_name(const struct weir_edit *edit, char name[WEIR_NAME_SIZE])
{
	const char *wanted = edit->command->name;
	unsigned suffix = 1;

	snprintf(name, WEIR_NAME_SIZE, "%s", wanted);
	while (is_taken(edit->config, name))
		if (snprintf(name, WEIR_NAME_SIZE, "%s_%u", wanted, ++suffix) >= WEIR_NAME_SIZE)
			return weir_fail(edit->err, -EINVAL,
					 "the name '%s' is taken, and too long for a suffix",
					 wanted);
	if (suffix > 1)
		weir_note(edit->notes, "the name '%s' is taken, so this one is '%s'", wanted, name);
	return 0;
}

static int check_expr(const struct weir_edit *edit, const char *expr, bool on_ip)
{
	return *expr && edit->check_expr && edit->check_expr(expr, on_ip, edit->err) ? -EINVAL : 0;
}

static int check_source(const struct weir_edit *edit, const struct weir_stage_config *stage,
			int self)
{
	for (int i = 0; i < (int)edit->config->n_stages; i++) {
		const struct weir_stage_config *other = &edit->config->stages[i];

		if (i != self && other->type->traits.source &&
		    weir_stage_port(other) == weir_stage_port(stage))
			return weir_fail(
				edit->err, -EINVAL,
				"'%s' already receives from port %d; use a branch to split it",
				other->name, weir_stage_port(stage));
	}
	return 0;
}

/* Applies the options in the command's list to a draft of the stage at index self, or a new one. */
static int set_options(const struct weir_edit *edit, struct weir_stage_config *stage, int self)
{
	/* Those of `stage add` are the type's own, and then `after`. */
	const struct weir_options *options =
		self == WEIR_NONE ? edit->command->form->options : &stage->type->options;
	struct weir_stage_traits traits;
	uint32_t given;

	if (weir_options_parse(options, edit->command->list, edit->command->n_list, stage->options,
			       &given, edit->err))
		return -EINVAL;
	for (const struct weir_field *field = options->fields; field->keyword; field++)
		if (self == WEIR_NONE && field->required &&
		    !(given & 1U << (field - options->fields)))
			return weir_fail(edit->err, -EINVAL, "%s '%s' needs '%s %s'",
					 stage->type->name, edit->command->name, field->keyword,
					 field->value);
	if (stage->type->check && stage->type->check(stage->options, given, edit->err))
		return -EINVAL;
	traits = weir_stage_traits(stage);
	if (traits.source && check_source(edit, stage, self))
		return -EINVAL;
	if (!traits.selectors)
		return 0;
	return check_expr(edit, traits.selectors->match, false)
		       ?: check_expr(edit, traits.selectors->match_ip, true);
}

/* The slot of a stage's only output, or -EINVAL. option is the word that asks for it. */
static int find_only_output(const struct weir_edit *edit, const struct weir_stage_config *stage,
			    const char *option)
{
	unsigned n = 0;

	for (unsigned slot = 0; slot < stage->n_outputs; slot++)
		n += stage->outputs[slot] != WEIR_NONE;
	if (n == 1)
		return stage->n_outputs - 1; /* the last slot is never empty */
	if (!n)
		return weir_fail(edit->err, -EINVAL,
				 "'%s' needs a stage with one output, and %s '%s' has none", option,
				 stage->type->name, stage->name);
	return weir_fail(
		edit->err, -EINVAL,
		"'%s' needs a stage with one output, and %s '%s' has %u; use disconnect and connect, or load a file",
		option, stage->type->name, stage->name, n);
}

const char *weir_edit_why_not_between(const struct weir_stage_type *type)
{
	if (type->traits.source)
		return "takes no input";
	if (!type->outputs.max)
		return "has no output";
	return type->outputs.min > 1 ? "passes nothing until it has several outputs" : NULL;
}

/*
 * Connects a draft of the next stage to what `after` feeds. Returns that output, which the caller
 * must then lead to the new stage, or NULL after a failure.
 */
static int16_t *prepare_insertion(const struct weir_edit *edit, const char *after,
				  struct weir_stage_config *stage)
{
	const char *obstacle = weir_edit_why_not_between(stage->type);
	struct weir_stage_config *stages = edit->config->stages;
	int from, slot;

	if (obstacle) {
		weir_err_set(
			edit->err,
			"%s '%s' cannot be added after '%.80s', since it %s; add it without 'after', and connect it",
			stage->type->name, edit->command->name, after, obstacle);
		return NULL;
	}
	from = weir_edit_find_stage(edit, after);
	slot = from < 0 ? from : find_only_output(edit, &stages[from], WEIR_AFTER);
	if (slot < 0)
		return NULL;
	stage->outputs[stage->n_outputs++] = stages[from].outputs[slot];
	/* Outside the region, it would bring all the channels together on one lcore. */
	if (stages[from].region == stages[stage->outputs[0]].region)
		stage->region = stages[from].region;
	return &stages[from].outputs[slot];
}

int weir_edit_add_stage(const struct weir_edit *edit)
{
	struct weir_config *config = edit->config;
	struct weir_stage_config stage = { .type = edit->command->form->stage_type,
					   .region = WEIR_NONE };
	const char *after = weir_command_after(edit->command);
	int16_t *input = after ? prepare_insertion(edit, after, &stage) : NULL;

	if (after && !input)
		return -EINVAL;
	if (config->n_stages == WEIR_STAGES_MAX)
		return weir_fail(edit->err, -EINVAL, "too many stages: the limit is %d",
				 WEIR_STAGES_MAX);
	memcpy(stage.options, stage.type->options.defaults, stage.type->options.size);
	if (set_options(edit, &stage, WEIR_NONE) || weir_edit_unique_name(edit, stage.name))
		return -EINVAL;
	if (stage.region != WEIR_NONE)
		weir_note(edit->notes, "'%s' joins the region '%s'", stage.name,
			  config->regions[stage.region].name);
	if (input)
		*input = config->n_stages;
	config->stages[config->n_stages++] = stage;
	return 0;
}

int weir_edit_set_stage(const struct weir_edit *edit)
{
	const int index = weir_edit_find_stage(edit, edit->command->name);
	struct weir_stage_config stage;

	if (index < 0)
		return index;
	stage = edit->config->stages[index];
	if (set_options(edit, &stage, index))
		return -EINVAL;
	edit->config->stages[index] = stage;
	return 0;
}

/* The first slot that holds to, or n_outputs. */
static unsigned find_output(const struct weir_stage_config *stage, int to)
{
	unsigned slot = 0;

	while (slot < stage->n_outputs && stage->outputs[slot] != to)
		slot++;
	return slot;
}

static bool remove_output(struct weir_stage_config *stage, int to)
{
	const unsigned slot = find_output(stage, to);

	if (slot == stage->n_outputs)
		return false;
	stage->outputs[slot] = WEIR_NONE;
	while (stage->n_outputs && stage->outputs[stage->n_outputs - 1] == WEIR_NONE)
		stage->n_outputs--;
	return true;
}

static void remove_stage(struct weir_config *config, int index)
{
	weir_edit_unplace_stage(config, index);
	memmove(&config->stages[index], &config->stages[index + 1],
		(--config->n_stages - index) * sizeof(*config->stages));
	for (unsigned i = 0; i < config->n_stages; i++) {
		struct weir_stage_config *stage = &config->stages[i];

		remove_output(stage, index);
		for (unsigned slot = 0; slot < stage->n_outputs; slot++)
			stage->outputs[slot] -= stage->outputs[slot] > index;
	}
}

int weir_edit_delete_stage(const struct weir_edit *edit)
{
	const int index = weir_edit_find_stage(edit, edit->command->name);

	if (index < 0)
		return index;
	remove_stage(edit->config, index);
	return 0;
}

static bool feeds(const struct weir_stage_config *stage, int to)
{
	return find_output(stage, to) < stage->n_outputs;
}

/*
 * Each input keeps its slot, so a branch sends the same packets on, and a balance the same leases.
 */
int weir_edit_delete_and_reconnect(const struct weir_edit *edit)
{
	const int index = weir_edit_find_stage(edit, edit->command->name);
	struct weir_stage_config *stages = edit->config->stages;
	const int slot = index < 0 ? index : find_only_output(edit, &stages[index], "reconnect");

	if (slot < 0)
		return slot;

	const int to = stages[index].outputs[slot];

	if (stages[index].type->traits.source)
		return weir_fail(edit->err, -EINVAL, "%s '%s' has no input to reconnect",
				 stages[index].type->name, stages[index].name);
	for (unsigned i = 0; i < edit->config->n_stages; i++)
		if (feeds(&stages[i], index) && feeds(&stages[i], to))
			return weir_fail(edit->err, -EINVAL,
					 "cannot reconnect '%s' to '%s', which it feeds already",
					 stages[i].name, stages[to].name);
	for (unsigned i = 0; i < edit->config->n_stages; i++)
		if (feeds(&stages[i], index))
			stages[i].outputs[find_output(&stages[i], index)] = to;
	remove_stage(edit->config, index);
	return 0;
}

static int add_output(const struct weir_edit *edit, int from, int to)
{
	struct weir_stage_config *stages = edit->config->stages, *stage = &stages[from];
	const unsigned slot = find_output(stage, WEIR_NONE), max = stage->type->outputs.max;
	bool reached[WEIR_STAGES_MAX];

	weir_config_reach(edit->config, to, true, reached);
	if (reached[from])
		return weir_fail(edit->err, -EINVAL, "connecting '%s' to '%s' would make a cycle",
				 stage->name, stages[to].name);
	if (!max)
		return weir_fail(edit->err, -EINVAL, "'%s' is a %s, which has no output",
				 stage->name, stage->type->name);
	if (stages[to].type->traits.source)
		return weir_fail(edit->err, -EINVAL, "'%s' is an %s, which takes no input",
				 stages[to].name, stages[to].type->name);
	if (feeds(stage, to))
		return weir_fail(edit->err, -EINVAL, "'%s' already feeds '%s'", stage->name,
				 stages[to].name);
	if (slot == max && max == 1)
		return weir_fail(
			edit->err, -EINVAL,
			"'%s' cannot feed '%s' as well as '%s': only a branch or balance has "
			"several outputs",
			stage->name, stages[to].name, stages[stage->outputs[0]].name);
	if (slot == max)
		return weir_fail(edit->err, -EINVAL,
				 "%s '%s' has too many outputs: the limit is %u", stage->type->name,
				 stage->name, max);
	stage->outputs[slot] = to;
	stage->n_outputs += slot == stage->n_outputs;
	return 0;
}

int weir_edit_connect(const struct weir_edit *edit)
{
	int stages[WEIR_WORDS_MAX] = { 0 };

	if (weir_edit_find_stages(edit, stages))
		return -EINVAL;
	for (unsigned i = 0; i + 1 < edit->command->n_list; i++)
		if (add_output(edit, stages[i], stages[i + 1])) {
			while (i--)
				remove_output(&edit->config->stages[stages[i]], stages[i + 1]);
			return -EINVAL;
		}
	return 0;
}

int weir_edit_disconnect(const struct weir_edit *edit)
{
	int stages[WEIR_WORDS_MAX] = { 0 };

	if (weir_edit_find_stages(edit, stages))
		return -EINVAL;
	if (!remove_output(&edit->config->stages[stages[0]], stages[1]))
		return weir_fail(edit->err, -EINVAL, "'%s' does not feed '%s'",
				 edit->command->list[0], edit->command->list[1]);
	return 0;
}

int weir_edit_set_protect(const struct weir_edit *edit)
{
	struct weir_protect_config *protect = &edit->config->protect;
	const bool none = strcasecmp(edit->command->expr, "none") == 0;
	const char *expr =
		none || strcasecmp(edit->command->expr, "default") == 0 ? "" : edit->command->expr;

	if (check_expr(edit, expr, false))
		return -EINVAL;
	*protect = (struct weir_protect_config){ .none = none,
						 .except = edit->command->set,
						 .limit = edit->command->rate };
	snprintf(protect->expr, sizeof(protect->expr), "%s", expr);
	return 0;
}

/* `settings` is left undefined by a failure. */
static int parse_settings(const struct weir_edit *edit, const char *name,
			  const struct weir_options *options, void *settings)
{
	uint32_t given;

	if (!edit->command->n_list)
		return weir_fail(edit->err, -EINVAL,
				 "an option must follow '%s'; try 'help set %s'", name, name);
	return weir_options_parse(options, edit->command->list, edit->command->n_list, settings,
				  &given, edit->err);
}

int weir_edit_set_balancer(const struct weir_edit *edit)
{
	struct weir_balancer_settings settings = edit->config->balancer;

	if (parse_settings(edit, "balancer", &weir_balancer_options, &settings))
		return -EINVAL;
	edit->config->balancer = settings;
	return 0;
}

int weir_edit_set_parser(const struct weir_edit *edit)
{
	struct weir_parser_settings settings = edit->config->parser;

	if (parse_settings(edit, "parser", &weir_parser_options, &settings))
		return -EINVAL;
	edit->config->parser = settings;
	return 0;
}

int weir_config_edit(struct weir_config *config, const struct weir_command *command,
		     weir_expr_check_fn *check, const struct weir_notes *notes,
		     struct weir_err *err)
{
	if (!command->n_words)
		return 0;
	if (!command->form->edit)
		return weir_fail(err, -EINVAL, "'%s' is not part of a configuration",
				 command->syntax);
	return command->form->edit(&(struct weir_edit){ config, command, check, notes, err });
}

int weir_config_edit_line(struct weir_config *config, const char *line, weir_expr_check_fn *check,
			  const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_command command;

	if (weir_command_parse(line, &command, err))
		return -EINVAL;
	return weir_config_edit(config, &command, check, notes, err);
}
