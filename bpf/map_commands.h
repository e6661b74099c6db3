/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands that need nothing but the maps, so that weir and weirctl run the same code. */
#pragma once

#include "bpf/maps.h"
#include "cli/clock.h"
#include "cli/command.h"

#include <jansson.h>

/*
 * Runs a command's handler for the maps, or fails if it has none. now_ns is
 * weir_clock_ns(), or the capture's clock in replay.
 * *result is a new reference for weir_render(), or NULL. A refused command changes nothing.
 */
int weir_map_command_run(struct weir_maps *maps, const struct weir_command *command,
			 uint64_t now_ns, const struct weir_notes *notes, json_t **result,
			 struct weir_err *err);

/*
 * The maps do not know which stages a variable controls. After a command with WEIR_NAMES_STAGES,
 * this adds them to its result, or makes a note of them if it has none. controls is as in
 * cli/complete.h.
 */
void weir_name_controlled_stages(const json_t *controls, const struct weir_call *call);

/* What a `set metric` stores in its cell. */
static inline int32_t weir_command_reading(const struct weir_command *command)
{
	return command->hundredths < 0 ? WEIR_METRIC_FAILED : command->hundredths;
}

/* The results of `show shed` and `show workers`. */
json_t *weir_show_shed(const struct weir_maps *maps, uint64_t now_ns);
json_t *weir_show_workers(const struct weir_maps *maps, uint64_t now_ns);

/* Adds the maps' variables, workers and metrics to an object of live names (cli/complete.h). */
void weir_maps_add_names(const struct weir_maps *maps, json_t *names);
