/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands for forwarding, files and the prompt. */
#include "cli/handlers.h"
#include "cli/help.h"
#include "cli/save.h"
#include "dpdk_app/commands/app.h"

#include <errno.h>
#include <stdlib.h>

int weir_cmd_start(struct weir_app *app, struct weir_call *call)
{
	/* A replay starts after its last command, so that a bad one costs no file. */
	return app->args->way == WEIR_WAY_REPLAY ? 0 : weir_app_start(app, call->err);
}

int weir_cmd_stop(struct weir_app *app, struct weir_call *call)
{
	weir_engine_stop(app->engine);
	weir_app_configure_ports(app);
	app->stopped = true;
	return 0;
}

int weir_cmd_load(struct weir_app *app, struct weir_call *call)
{
	struct weir_script script = { 0 };
	int status = weir_script_read(&script, call->command->file, call->err);

	if (!status)
		status = weir_app_load(app, &script, call->notes, call->err);
	weir_script_free(&script);
	return status;
}

int weir_cmd_save(struct weir_app *app, struct weir_call *call)
{
	char *text = weir_app_config_text(app);
	const int status = text ? weir_config_save(call->command->file, text, call->err)
				: weir_fail(call->err, -ENOMEM, "out of memory");

	if (!status)
		weir_startup_warn_of_clash(app, call->notes);
	free(text);
	return status;
}

int weir_cmd_help(struct weir_app *app, struct weir_call *call)
{
	return weir_help(call->command, app->out, call->err);
}

int weir_cmd_quit(struct weir_app *app, struct weir_call *call)
{
	return WEIR_QUIT;
}
