/* SPDX-License-Identifier: BSD-3-Clause */
/* A run of weir from start to end. Failures are reported here; the result is the exit status. */
#pragma once

#include "dpdk_app/commands/app.h"

enum weir_exit {
	WEIR_EXIT_GOOD,
	WEIR_EXIT_FAILED, /* at run time */
	WEIR_EXIT_USAGE,  /* bad usage or configuration */
	/* A device or memory is missing, and may come. main() turns this into one of the above. */
	WEIR_EXIT_UNAVAILABLE,
};

/* Both take the start-up script, and also serve --check. */
enum weir_exit weir_run_live(const struct weir_args *args, const struct weir_script *script);
enum weir_exit weir_run_replay(const struct weir_args *args, const struct weir_script *script);

/* What the two have in common. */

/* Logs a failure to set up or start, and returns the exit status for it. */
enum weir_exit weir_run_fail(int status, const struct weir_err *err);

/* Makes app->engine. The mode, the wire and its hooks are in params already. */
int weir_run_create_engine(struct weir_app *app, struct weir_engine_params *params,
			   struct weir_err *err);

/* Also if that failed, or was not called. */
void weir_run_destroy_engine(struct weir_app *app);

/* Runs the script. *finished says that nothing is left to do: after `quit`, or a failure. */
enum weir_exit weir_run_configure(struct weir_app *app, const struct weir_script *script,
				  bool *finished);

/* Checks that the counts add up. */
enum weir_exit weir_run_audit(const struct weir_stats *stats);

/*
 * Stops forwarding, prints the summary, writes --stats-json, and audits the counts.
 * Adds the members of `more` to the statistics and releases it, unless it is NULL.
 */
enum weir_exit weir_run_summarise(struct weir_app *app, json_t *more);

/* Keeps the first failure. */
static inline enum weir_exit weir_exit_first(enum weir_exit first, enum weir_exit second)
{
	return first ? first : second;
}
