/* SPDX-License-Identifier: BSD-3-Clause */
/* The configuration that the command line describes. */
#include "cli/default_pipeline.h"
#include "cli/log.h"
#include "dpdk_app/commands/app.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SHED_VARIABLE "default" /* the one that --shed writes */

/* Flags, separated by commas. */
struct flags {
	char text[96];
};

/* The shortcuts that were given, and that only the default pipeline can obey. */
static struct flags list_shortcuts(const struct weir_args *args, bool with_shed)
{
	const struct {
		bool given;
		const char *flag;
	} shortcuts[] = {
		{ args->shed && with_shed, "--shed" },
		{ args->shed_by, "--shed-by" },
		{ args->rate, "--rate" },
		{ args->keep, "--keep" },
		{ args->key, "--key" },
		{ args->max_age, "--max-age" },
		/* Where weir chooses the lcores, it also says how many, for any pipeline. */
		{ args->nb_cores && (args->eal_argc || args->read_path), "--nb-cores" },
	};
	struct flags flags = { "" };
	int used = 0;

	for (size_t i = 0; i < WEIR_LENGTH(shortcuts); i++)
		if (shortcuts[i].given)
			used += snprintf(flags.text + used, sizeof(flags.text) - used, "%s%s",
					 used ? ", " : "", shortcuts[i].flag);
	return flags;
}

static bool uses_shed_variable(const struct weir_config *config)
{
	for (unsigned i = 0; i < config->n_stages; i++) {
		const char *variable = weir_stage_variable(&config->stages[i]);

		if (variable && !strcmp(variable, SHED_VARIABLE))
			return true;
	}
	return false;
}

/* What the file of -c says by itself. */
struct file_summary {
	struct weir_config *config;
	bool sets_shed_variable;
	bool wins, wins_over_shed;
};

/* A line that is refused is passed over here, and reported when the script runs. */
static int summarise_line(void *ctx, const struct weir_command *command,
			  const struct weir_notes *notes, struct weir_err *err)
{
	struct file_summary *file = ctx;

	if (command->form->edit)
		weir_config_edit(file->config, command, NULL, NULL, err);
	if (weir_command_is(command, WEIR_WRITES_VARIABLE))
		file->sets_shed_variable |= !strcmp(command->variable, SHED_VARIABLE);
	return 0;
}

/*
 * A file that was saved from the default pipeline holds what the shortcuts did, and every change
 * since. --shed still gives a fraction if the file has a use for one, and gives none itself.
 */
static int summarise_file(const struct weir_script *script, struct file_summary *file,
			  struct weir_err *err)
{
	file->config = weir_config_new();
	if (!file->config)
		return weir_fail(err, -ENOMEM, "out of memory");
	weir_script_run(script, summarise_line, file, NULL, err);
	file->wins = weir_config_has_default_stages(file->config);
	file->wins_over_shed =
		file->wins && (file->sets_shed_variable || !uses_shed_variable(file->config));
	free(file->config);
	file->config = NULL;
	return 0;
}

int weir_startup_read(const struct weir_args *args, bool first_time, struct weir_script *script,
		      struct weir_err *err)
{
	int status = args->config_path ? weir_script_read(script, args->config_path, err) : 0;
	const bool empty_file = args->config_path && !script->n_lines;
	struct file_summary file = { 0 };

	if (!status && script->declares_stages)
		status = summarise_file(script, &file, err);
	if (!status && first_time && args->shed && !file.wins_over_shed) {
		char line[WEIR_LINE_MAX];

		snprintf(line, sizeof(line), "set shed " SHED_VARIABLE " %s", args->shed);
		status = weir_script_add(script, "--shed", 1, line, err);
	}
	for (unsigned i = 0; !status && i < args->commands.n; i++)
		status = weir_script_add(script, "-e", i + 1, args->commands.items[i], err);
	if (status)
		return status;

	const struct flags unused = list_shortcuts(args, file.wins_over_shed);

	if (script->declares_stages && *unused.text && !file.wins)
		return weir_fail(
			err, -EINVAL,
			"%s set%s up the default pipeline, but the commands declare their own stages",
			unused.text, strchr(unused.text, ',') ? "" : "s");
	if (file.wins && *unused.text)
		weir_log("%s declares the default pipeline's stages, so it wins over %s",
			 args->config_path, unused.text);
	if (first_time && empty_file && !script->declares_stages)
		weir_log("%s has no commands, so weir runs the default pipeline",
			 args->config_path);
	return 0;
}

static bool is_shed_useless(const struct weir_args *args, const struct weir_config *config)
{
	return args->shed && !uses_shed_variable(config) &&
	       !(args->config_path && weir_config_has_default_stages(config));
}

int weir_startup_check_shed(const struct weir_args *args, const struct weir_config *config,
			    struct weir_err *err)
{
	if (is_shed_useless(args, config))
		return weir_fail(
			err, -EINVAL,
			"--shed writes the variable 'default', but no shed stage has `control default`");
	return 0;
}

void weir_startup_warn_of_clash(const struct weir_app *app, const struct weir_notes *notes)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	const struct flags refused = list_shortcuts(app->args, !uses_shed_variable(config));

	if (*refused.text && !weir_config_has_default_stages(config))
		weir_note(
			notes,
			"warning: this is no longer the default pipeline; to start from it as a file, take %s off weir's command line",
			refused.text);
}

bool weir_startup_has_shortcuts(const struct weir_args *args)
{
	return *list_shortcuts(args, true).text;
}

static unsigned list_ports(const struct weir_app *app, uint16_t ports[WEIR_PORTS_MAX])
{
	/* Without real ports every number is good, and the default pipeline takes one pair. */
	const unsigned max = app->args->way == WEIR_WAY_NONE ? 2 : WEIR_PORTS_MAX;
	unsigned n = 0;

	for (unsigned port = 0; port < max; port++)
		if (app->wire->ports[port].present)
			ports[n++] = port;
	return n;
}

int weir_startup_config(const struct weir_app *app, const struct weir_script *script,
			struct weir_config **config, struct weir_err *err)
{
	const struct weir_args *args = app->args;
	const struct weir_shortcuts shortcuts = {
		.shed = args->shed,
		.shed_by = args->shed_by,
		.rate = args->rate,
		.keep = args->keep,
		.key = args->key,
		.max_age = args->max_age,
		.nb_cores = args->nb_cores,
		.one_way = args->way & (WEIR_WAY_REPLAY | WEIR_WAY_HOST),
	};
	uint16_t ports[WEIR_PORTS_MAX];

	*config = weir_config_new();
	if (!*config)
		return weir_fail(err, -ENOMEM, "out of memory");
	if (script->declares_stages)
		return 0;
	if (args->write_paths.n > 1)
		return weir_fail(err, -EINVAL,
				 "the default pipeline has one output: a second --write needs "
				 "stages that feed it");
	return weir_config_add_default(*config, ports, list_ports(app, ports), &shortcuts, err);
}

int weir_app_reload(struct weir_app *app, struct weir_err *err)
{
	struct weir_script script = { 0 };
	int status;

	if (!app->args->config_path)
		return weir_fail(err, -EINVAL, "weir was started without -c FILE");
	status = weir_startup_read(app->args, false, &script, err);
	if (!status)
		status = weir_app_load(app, &script, &weir_log_notes, err);
	weir_script_free(&script);
	return status;
}
