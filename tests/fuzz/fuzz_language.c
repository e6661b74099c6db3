/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs the input as lines of commands. A refused edit must change nothing, what is printed
 * must load back to the same text, and completion and help must take any line.
 */
#include "cli/complete.h"
#include "cli/help.h"

#include <assert.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *print(const struct weir_config *config)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	weir_config_print(config, out);
	fclose(out);
	return text;
}

static void run_line(struct weir_config *config, const char *line)
{
	struct weir_command command;
	struct weir_err err = { "" };
	char *before, *after;
	size_t size;

	if (weir_command_parse(line, &command, &err)) {
		assert(*err.text && !strchr(err.text, '\x1b'));
		return;
	}
	if (!strncmp(command.syntax, "help ", 5)) {
		FILE *out = open_memstream(&after, &size);

		weir_help(&command, out, &err);
		fclose(out);
		free(after);
	}
	before = print(config);
	if (weir_config_edit(config, &command, NULL, NULL, &err)) {
		after = print(config);
		assert(*err.text && strcmp(before, after) == 0);
		free(after);
	}
	free(before);
}

static void check_round_trip(const struct weir_config *config, struct weir_config *copy)
{
	char *text = print(config), *lines = strdup(text), *again;
	struct weir_err err;

	for (char *rest = lines; rest;) {
		const int status =
			weir_config_edit_line(copy, strsep(&rest, "\n"), NULL, NULL, &err);

		assert(!status);
	}
	assert(copy->n_stages == config->n_stages && copy->n_rules == config->n_rules);
	for (unsigned i = 0; i < config->n_stages; i++)
		assert(weir_stage_options_equal(&config->stages[i], &copy->stages[i]));
	again = print(copy);
	/* A branch without its first output is the one thing that commands in a file cannot say. */
	assert(strcmp(text, again) == 0 || strstr(text, " has no first output, "));
	free(again);
	free(lines);
	free(text);
}

/* Allocating a configuration costs far more under a sanitizer than an input does to run. */
static struct weir_config *emptied(struct weir_config *config)
{
	static struct weir_config *empty;

	if (!empty)
		empty = weir_config_new();
	memcpy(config, empty, offsetof(struct weir_config, stages));
	config->stage_tags.n = config->lcore_tags.n = 0;
	return config;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct weir_config storage[2];
	struct weir_config *config = emptied(&storage[0]), *copy = emptied(&storage[1]);
	char *text = strndup((const char *)data, size), *line = text;
	struct weir_err err;
	json_t *names;

	for (char *rest = text; rest;)
		run_line(config, line = strsep(&rest, "\n"));
	weir_config_check_ends(config, &err);
	weir_config_warn(config, NULL);
	check_round_trip(config, copy);
	names = weir_config_names(config);
	json_decref(weir_complete(line, names));
	json_decref(names);
	free(text);
	return 0;
}
