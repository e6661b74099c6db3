/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/save.h"

#include "cli/files.h"
#include "cli/script.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_worker(const struct weir_config *config, const char *name)
{
	const int stage = weir_config_find_stage(config, name);
	int end = -1;

	sscanf(name, "lcore%*[0-9]%n", &end);
	return (stage != WEIR_NONE && config->stages[stage].type->traits.sink) ||
	       end == (int)strlen(name);
}

static int load_line(struct weir_config *config, const char *line, struct weir_err *err)
{
	struct weir_command command;

	if (weir_command_parse(line, &command, err))
		return -EINVAL;
	if (command.form->edit)
		return weir_config_edit(config, &command, NULL, NULL, err);
	/* A controller outlives the tx stage that it watches. */
	if (weir_command_is(&command, WEIR_WRITES_VARIABLE) && command.worker &&
	    !is_worker(config, command.worker))
		return weir_fail(
			err, -EINVAL,
			"automatic shedding of '%s' watches '%s', which is gone or is no stage; give the variable a fraction or another worker",
			command.variable, command.worker);
	return 0;
}

static int check_ends(const struct weir_config *config, struct weir_err *err)
{
	int loose[WEIR_STAGES_MAX];
	const unsigned n = weir_config_loose_ends(config, loose);

	if (!n)
		return 0;
	weir_err_set(err, "'%s'", config->stages[loose[0]].name);
	if (n == 2)
		weir_err_prefix(err, "'%s' and at ", config->stages[loose[1]].name);
	if (n > 2)
		weir_err_prefix(err, "%u stages, such as ", n);
	weir_err_prefix(err, "connect or delete the loose end%s at ", n > 1 ? "s" : "");
	return -EINVAL;
}

/* Cuts the text into lines. */
static int check(struct weir_config *config, char *text, struct weir_err *err)
{
	unsigned n_lines = 0;

	if (strlen(text) > WEIR_TEXT_BYTES_MAX)
		return weir_fail(err, -EINVAL, "it is larger than %u MiB",
				 WEIR_TEXT_BYTES_MAX >> 20);
	for (char *line; (line = weir_text_next_line(&text));) {
		if (++n_lines > WEIR_SCRIPT_LINES_MAX)
			return weir_fail(err, -EINVAL, "it has more than %d lines",
					 WEIR_SCRIPT_LINES_MAX);
		if (load_line(config, line, err))
			return -EINVAL;
	}
	if (!config->n_stages)
		return weir_fail(err, -EINVAL,
				 "it has no stages, and would give the default pipeline");
	return check_ends(config, err);
}

int weir_config_save(const char *path, const char *text, struct weir_err *err)
{
	struct weir_config *config = weir_config_new();
	char *copy = strdup(text);
	const int status = config && copy ? check(config, copy, err)
					  : weir_fail(err, -ENOMEM, "out of memory");

	free(copy);
	free(config);
	if (status == -EINVAL)
		weir_err_prefix(err, "%s is not saved, because it would not load: ", path);
	return status ? status : weir_file_save(path, text, err);
}
