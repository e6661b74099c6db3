/* SPDX-License-Identifier: BSD-3-Clause */
/* Decides where each command runs: here, on the pins, on the fleet or in weir. */
#include "bpf/weirctl/weirctl.h"

#include "bpf/map_commands.h"
#include "bpf/weirctl/fleet/fleet.h"
#include "cli/clock.h"
#include "cli/handlers.h"
#include "cli/help.h"
#include "cli/log.h"
#include "cli/protocol.h"
#include "cli/render.h"

#include <errno.h>

int weirctl_help(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_help(command, stdout, err);
}

int weirctl_load(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_client_load(ctl->instance, command->file, &weir_log_notes, err);
}

int weirctl_save(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_client_save(ctl->instance, command->file, &weir_log_notes, err);
}

int weirctl_join(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	return weir_fleet_join(ctl->fleet, ctl->instance, err);
}

/* The command has had its effect by now, so a weir that is stuck only delays this a little. */
static void ask_for_stages(const struct weirctl *ctl, const struct weir_call *call)
{
	json_t *names = weir_client_names(ctl->instance);
	const json_t *controls = json_object_get(names, "controls");

	if (controls)
		weir_name_controlled_stages(controls, call);
	if (!names)
		weir_note(call->notes, "weir '%s' does not answer, so its stages are not named",
			  ctl->instance);
	json_decref(names);
}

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
	if (!status && weir_command_is(command, WEIR_NAMES_STAGES) && weir_maps_served(maps))
		ask_for_stages(ctl, &(struct weir_call){ command, notes, err, *result });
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
	if (ctl->fleet && command.form->on_fleet)
		return weir_fleet_command(ctl->fleet, &command, notes, result, err);
	if (weir_command_is(&command, WEIR_READS_LIST))
		return weir_client_load_list(ctl->instance, line, command.file, notes, err);
	if (command.form->on_maps)
		return run_on_maps(ctl, line, &command, notes, result, err);
	return weir_client_command(ctl->instance, line, notes, result, err);
}

int weirctl_run(struct weirctl *ctl, const char *line, const struct weir_command *command,
		struct weir_err *err)
{
	json_t *result;

	if (!ctl->fleet && weir_command_is(command, WEIR_NEEDS_FLEET))
		return weir_fail(err, -EINVAL, "`%s` needs --fleet nats://HOST:PORT/JOB",
				 command->syntax);
	if (command->form->in_weirctl)
		return command->form->in_weirctl(ctl, command, err);
	if (command->form->class == WEIR_CLASS_LOCAL)
		return 0;

	const int status = weirctl_request(ctl, line, &weir_log_notes, &result, err);

	weir_render(stdout, command->form->layout, result, ctl->json);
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
