/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides where each command runs: here, on the pins, on the fleet or in weir. */
#include "bpf/weirctl/weirctl.h"

#include "bpf/map_commands.h"
#include "bpf/weirctl/bypass.h"
#include "bpf/weirctl/doctor.h"
#include "bpf/weirctl/fleet/fleet.h"
#include "bpf/weirctl/report.h"
#include "bpf/weirctl/top.h"
#include "cli/clock.h"
#include "cli/help.h"
#include "cli/log.h"
#include "cli/protocol.h"
#include "cli/render.h"

#include <errno.h>

static int help(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_help(command, stdout, err);
}

static int load(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_client_load(ctl->instance, command->file, &weir_log_notes, err);
}

static int save(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_client_save(ctl->instance, command->file, err);
}

static const struct {
	enum weir_command_id id;
	weirctl_tool_fn *run;
} tools[] = {
	{ WEIR_CMD_JOIN, weir_fleet_join },
	{ WEIR_CMD_DOCTOR, weirctl_doctor },
	{ WEIR_CMD_BYPASS, weirctl_bypass },
	{ WEIR_CMD_DETACH, weirctl_detach },
	{ WEIR_CMD_HELP, help },
	{ WEIR_CMD_LOAD, load },
	{ WEIR_CMD_SAVE, save },
	{ WEIR_CMD_TOP, weirctl_top },
	{ WEIR_CMD_REPORT, weirctl_report },
};

/*
 * Pins that weir forwards by are written directly, which works even if weir is stuck.
 * In any other case a weir that answers knows best: it may have plain memory, or maps
 * whose pins were just deleted. Only when there is none are missing pins created.
 */
static int run_on_maps(const struct weirctl *ctl, const char *line,
		       const struct weir_command *command, const struct weir_notes *notes,
		       json_t **result, struct weir_err *err)
{
	struct weir_maps *maps;
	int status = weir_maps_open(&maps, ctl->instance, WEIR_MAPS_EXISTING, notes, err);

	if (status || !weir_maps_served(maps)) {
		weir_maps_close(maps);
		status = weir_client_command(ctl->instance, line, notes, result, err);
		if (status != -ECONNREFUSED || command->duration_ns)
			return status;
		status = weir_maps_open(&maps, ctl->instance, WEIR_MAPS_CREATE, notes, err);
		if (status == -EACCES)
			weir_err_prefix(err,
					"instance '%s' is not running, and its maps need root: ",
					ctl->instance);
		if (status)
			return status;
	}
	status = weir_map_command_run(maps, command, weir_clock_ns(), notes, result, err);
	weir_maps_close(maps);
	return status;
}

int weirctl_request(struct weirctl *ctl, const char *line, const struct weir_notes *notes,
		    json_t **result, struct weir_err *err)
{
	struct weir_command command;
	const int status = weir_command_parse(line, &command, err);

	*result = NULL;
	if (status)
		return status;
	if (ctl->fleet && (command.class == WEIR_CLASS_MAPS || command.id == WEIR_CMD_SHOW_FLEET))
		return weir_fleet_command(ctl->fleet, &command, notes, result, err);
	if (command.class == WEIR_CLASS_MAPS && command.id != WEIR_CMD_SET_SHED_AUTO)
		return run_on_maps(ctl, line, &command, notes, result, err);
	return weir_client_command(ctl->instance, line, notes, result, err);
}

int weirctl_run(struct weirctl *ctl, const char *line, const struct weir_command *command,
		struct weir_err *err)
{
	json_t *result;

	if (!ctl->fleet && (command->id == WEIR_CMD_JOIN || command->id == WEIR_CMD_SHOW_FLEET))
		return weir_fail(err, -EINVAL, "`%s` needs --fleet nats://HOST:PORT/JOB",
				 command->syntax);
	for (size_t i = 0; i < WEIR_LENGTH(tools); i++)
		if (tools[i].id == command->id)
			return tools[i].run(ctl, command, err);
	if (command->class == WEIR_CLASS_LOCAL)
		return 0;

	const int status = weirctl_request(ctl, line, &weir_log_notes, &result, err);

	weir_render(stdout, command->id, result, ctl->json);
	json_decref(result);
	return status;
}

json_t *weirctl_names(const struct weirctl *ctl)
{
	json_t *names = weir_client_names(ctl->instance);
	struct weir_maps *maps;
	struct weir_err ignored;

	if (!names && !weir_maps_open(&maps, ctl->instance, WEIR_MAPS_EXISTING, NULL, &ignored)) {
		names = json_object();
		weir_maps_add_names(maps, names);
		weir_maps_close(maps);
	}
	return names;
}
