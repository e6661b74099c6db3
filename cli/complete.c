/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/complete.h"

#include "cli/command_table.h"
#include "cli/render.h"
#include "config/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct completion {
	struct weir_command *command; /* holds the finished words */
	const char *prefix;           /* the word being typed */
	const json_t *names;
	json_t *found; /* an object, to drop repeats */
};

static void append_unique(json_t *array, const char *text)
{
	const json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		if (strcmp(json_string_value(item), text) == 0)
			return;
	json_array_append_new(array, weir_json_text(text));
}

json_t *weir_config_controls(const struct weir_config *config)
{
	json_t *controls = json_object();

	for (unsigned i = 0; i < config->n_stages; i++) {
		const char *variable = weir_stage_variable(&config->stages[i]);

		if (!variable)
			continue;
		if (!json_object_get(controls, variable))
			json_object_set_new(controls, variable, json_array());
		json_array_append_new(json_object_get(controls, variable),
				      json_string(config->stages[i].name));
	}
	return controls;
}

json_t *weir_config_names(const struct weir_config *config)
{
	json_t *stages = json_object(), *regions = json_array(), *variables = json_array();
	json_t *tags = json_array(), *workers = json_array(), *ports = json_array();

	for (unsigned i = 0; i < config->n_stages; i++) {
		const struct weir_stage_config *stage = &config->stages[i];
		char port[16];

		json_object_set_new(stages, stage->name, json_string(stage->type->name));
		if (weir_stage_variable(stage))
			append_unique(variables, weir_stage_variable(stage));
		if (stage->type->traits.sink)
			append_unique(workers, stage->name);
		if (weir_stage_port(stage) != WEIR_NONE) {
			snprintf(port, sizeof(port), "%d", weir_stage_port(stage));
			append_unique(ports, port);
		}
	}
	for (unsigned i = 0; i < config->n_regions; i++)
		append_unique(regions, config->regions[i].name);
	for (unsigned i = 0; i < config->stage_tags.n; i++)
		append_unique(tags, config->stage_tags.items[i].name);
	for (unsigned i = 0; i < config->lcore_tags.n; i++)
		append_unique(tags, config->lcore_tags.items[i].name);
	return json_pack("{so so so so so so s[sss] so}", "stages", stages, "regions", regions,
			 "variables", variables, "tags", tags, "workers", workers, "ports", ports,
			 "metrics", "cpu", "memory", "network", "controls",
			 weir_config_controls(config));
}

static void offer_keyword(void *ctx, const char *word)
{
	struct completion *completion = ctx;

	if (strncasecmp(word, completion->prefix, strlen(completion->prefix)) == 0)
		json_object_set_new(completion->found, word, json_true());
}

/* Only names that can be typed as they are. */
static void offer_name(struct completion *completion, const char *name)
{
	if (!name || strncmp(name, completion->prefix, strlen(completion->prefix)) != 0)
		return;
	for (const char *c = name; *c; c += weir_text_step(c))
		if (!weir_text_step(c) || strchr(" #\"'", *c))
			return;
	json_object_set_new(completion->found, name, json_true());
}

static void offer_files(struct completion *completion)
{
	const char *slash = strrchr(completion->prefix, '/');
	const int length = slash ? slash + 1 - completion->prefix : 0;
	const struct dirent *entry;
	char path[PATH_MAX];
	DIR *directory;

	snprintf(path, sizeof(path), "%.*s.", length, completion->prefix);
	directory = opendir(path);
	if (!directory)
		return;
	while ((entry = readdir(directory)))
		if (*entry->d_name != '.') {
			snprintf(path, sizeof(path), "%.*s%s%s", length, completion->prefix,
				 entry->d_name, entry->d_type == DT_DIR ? "/" : "");
			offer_name(completion, path);
		}
	closedir(directory);
}

static void offer_names(struct completion *completion, const char *kind)
{
	json_t *names = json_object_get(completion->names, kind), *value;
	const char *name;
	size_t i;

	if (strcmp(kind, "files") == 0)
		offer_files(completion);
	if (strcmp(kind, "topics") == 0)
		for (const struct weir_topic *topic = weir_topics(); topic->name; topic++)
			offer_keyword(completion, topic->name);
	json_array_foreach(names, i, value)
		offer_name(completion, json_string_value(value));
	json_object_foreach(names, name, value)
		offer_name(completion, name);
}

/* Completes the part after the last +. */
static void offer_key_parts(struct completion *completion)
{
	const char *plus = strrchr(completion->prefix, '+');
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	for (const char *const *part = weir_key_part_names; *part; part++) {
		snprintf(key, sizeof(key), "%.*s%s",
			 plus ? (int)(plus + 1 - completion->prefix) : 0, completion->prefix,
			 *part);
		offer_keyword(completion, key);
	}
}

static void offer_values(struct completion *completion, const struct weir_field *field)
{
	if (field->value)
		weir_literals_each(field->value, offer_keyword, completion);
	if (field->names)
		offer_names(completion, field->names);
	if (field->type == WEIR_FIELD_KEY)
		offer_key_parts(completion);
}

/* The options start at the finished word with index first. */
static void offer_options(struct completion *completion, const struct weir_options *options,
			  unsigned first)
{
	const struct weir_command *command = completion->command;

	for (const struct weir_field *field = options->fields; field->keyword; field++) {
		unsigned at = first;

		while (at < command->n_words && strcasecmp(command->words[at], field->keyword) != 0)
			at += 2;
		if (at + 1 == command->n_words)
			offer_values(completion, field);
		else if (at == command->n_words)
			offer_keyword(completion, field->keyword);
	}
}

/* `set stage` takes the options of the stage's type, or of any type if that is not known. */
static void offer_stage_options(struct completion *completion, unsigned first)
{
	const char *own = json_string_value(json_object_get(
		json_object_get(completion->names, "stages"), completion->command->name));

	for (const struct weir_stage_type *const *type = weir_stage_types; *type; type++)
		if (!own || strcmp(own, (*type)->name) == 0)
			offer_options(completion, &(*type)->options, first);
}

static void complete_form(struct completion *completion, const struct weir_command_form *form)
{
	struct weir_command *command = completion->command;
	struct weir_token token = { .rest = form->syntax };
	struct weir_err ignored;
	unsigned at = 0;

	for (; weir_token_next(form, &token); at++) {
		if (form->flags & WEIR_STAGE_OPTIONS_FOLLOW && strcmp(token.text, "OPTION") == 0) {
			offer_stage_options(completion, at);
			return;
		}
		if (at == command->n_words || token.repeats) {
			if (token.field)
				offer_values(completion, token.field);
			else
				offer_keyword(completion, token.text);
			return;
		}
		if (!weir_token_take(&token, command->words[at], command, &ignored))
			return;
	}
	if (form->options)
		offer_options(completion, form->options, at);
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *sorted_keys(json_t *object)
{
	const char **words = calloc(json_object_size(object) + 1, sizeof(*words)), *word;
	json_t *array = json_array(), *value;
	size_t n = 0;

	if (!words)
		return array;
	json_object_foreach(object, word, value)
		words[n++] = word;
	qsort(words, n, sizeof(*words), compare_words);
	for (size_t i = 0; i < n; i++)
		json_array_append_new(array, json_string(words[i]));
	free(words);
	return array;
}

json_t *weir_complete(const char *line, const json_t *names)
{
	struct weir_command command;
	struct completion completion = { &command, "", names };
	const struct weir_command_form *form = NULL;
	const struct weir_topic *topic = NULL;
	struct weir_err ignored;
	json_t *words;

	if (weir_words_split(line, &command, &ignored) || strchr(line + command.length, '#'))
		return json_array();
	if (command.n_words && !line[command.length])
		completion.prefix = command.words[--command.n_words];
	completion.found = json_object();
	while ((form = weir_form_next(&topic, form)))
		complete_form(&completion, form);
	words = sorted_keys(completion.found);
	json_decref(completion.found);
	return words;
}
