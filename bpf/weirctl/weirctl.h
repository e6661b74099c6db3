/* SPDX-License-Identifier: BSD-3-Clause */
/* What weirctl's own commands have to work with. Each is a weirctl_tool_fn. */
#pragma once

#include "bpf/maps.h"
#include "cli/command.h"

#include <jansson.h>

struct weir_fleet;

struct weirctl {
	const char *instance;
	bool json;
	struct weir_fleet *fleet; /* with --fleet; otherwise NULL */
};

/*
 * Runs a line of WEIR_CLASS_EDIT, _MAPS, _LIVE or _TABLE wherever it belongs: on the fleet, on
 * the pins, or in weir. It keeps nothing open, so a tool may call it for as long as it
 * likes while weir comes and goes. *result is a new reference, or NULL.
 */
int weirctl_request(struct weirctl *ctl, const char *line, const struct weir_notes *notes,
		    json_t **result, struct weir_err *err);

/* Runs any command but quit, and prints its result. */
int weirctl_run(struct weirctl *ctl, const char *line, const struct weir_command *command,
		struct weir_err *err);

/* The live names for completion (cli/complete.h), or NULL. */
json_t *weirctl_names(const struct weirctl *ctl);
