/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control thread of a live weir: one event loop for signals, clients,
 * scrapes, the prompt and all periodic work. Nothing in it waits for a peer,
 * and the heartbeat (heartbeat.h) does not wait for it.
 */
#pragma once

#include "bpf/saved_state.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/control/instance.h"
#include "dpdk_app/control/usual_file.h"

struct weir_loop;

/* Call before any thread starts: the loop reads its signals from a descriptor. */
void weir_loop_block_signals(void);

/*
 * Opens the control socket and the metrics port, so that a mistake in either is
 * found before anything is touched. Nothing is served until weir_loop_run, and
 * only app->args is read. Call weir_loop_destroy whatever the result.
 */
int weir_loop_create(struct weir_app *app, const struct weir_instance *instance,
		     struct weir_loop **loop, struct weir_err *err);

/*
 * Runs until a signal, --duration or the end of the prompt. Returns the status
 * of a command that failed in a script fed to -i, which has been reported.
 * state may be NULL.
 */
int weir_loop_run(struct weir_loop *loop, struct weir_saved_state *state,
		  struct weir_usual_file *usual);

/* Accepts NULL. */
void weir_loop_destroy(struct weir_loop *loop);

/* The prompt without a loop behind it, for --check. Returns as weir_loop_run does. */
int weir_loop_prompt_only(struct weir_app *app);
