/* SPDX-License-Identifier: BSD-3-Clause */
/* The configuration that the command line describes. */
#include "cli/default_pipeline.h"
#include "cli/log.h"
#include "dpdk_app/commands/app.h"

#include <errno.h>
#include <stdlib.h>

int weir_startup_read(const struct weir_args *args, bool first_time, struct weir_script *script,
		      struct weir_err *err)
{
	int status = args->config_path ? weir_script_read(script, args->config_path, err) : 0;

	if (!status && first_time && args->shed) {
		char line[WEIR_LINE_MAX];

		snprintf(line, sizeof(line), "set shed default %s", args->shed);
		status = weir_script_add(script, "--shed", 1, line, err);
	}
	for (unsigned i = 0; !status && i < args->commands.n; i++)
		status = weir_script_add(script, "-e", i + 1, args->commands.items[i], err);
	if (!status && script->declares_stages && weir_args_shortcut(args))
		return weir_fail(err, -EINVAL,
				 "%s sets up the default pipeline, but the commands declare their "
				 "own stages",
				 weir_args_shortcut(args));
	return status;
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
		.one_way = args->way == WEIR_WAY_REPLAY,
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
