/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Replay: capture files as ports, and the capture's stamps as the clock. The
 * input is port 0 and each output the next port. With no output there is still
 * a port 1, which only counts. Everything runs on the calling thread.
 *
 * Order of calls: open; weir_replay_attach; weir_engine_create, apply and start;
 * run; weir_engine_destroy; close. No output is created or
 * emptied before the engine starts, so a refused configuration costs no file.
 */
#pragma once

#include "dpdk_app/engine/engine.h"

#include <jansson.h>
#include <signal.h>

struct weir_replay;

/* The strings must outlive the replay. A capture's path may be "-", for a pipe. */
struct weir_replay_params {
	const char *read_path;
	const char *const *write_paths;
	unsigned n_writes;
	const char *dropped_path; /* --write-dropped, or NULL */
	const char *report_path;  /* --report, or NULL */
	const char *stats_path;   /* --stats-json, or NULL: only checked against the other files */
	uint64_t duration_ns; /* of the capture's time, from its first packet; 0 for all of it */

	/* Optional. Called after each period of the capture's time in which something happened. */
	uint64_t period_ns;
	void (*on_period)(void *ctx);
	void *on_period_ctx;
};

/*
 * Reads the input's header. Needs no EAL. -EINVAL is bad usage, such as an output
 * that is also the input; any other code is a failure at run time.
 */
int weir_replay_open(const struct weir_replay_params *params, struct weir_replay **replay,
		     struct weir_err *err);

/* Sets the wire, exact_flows and the drop hook in the parameters of the engine to be. */
void weir_replay_attach(struct weir_replay *replay, struct weir_engine_params *params);

/* Whether a capture goes to standard output, so that results must go to standard error. */
bool weir_replay_uses_stdout(const struct weir_replay *replay);

/*
 * Feeds the input to a started engine, then lets the queues drain. A signal handler
 * (installed without SA_RESTART) may set *stop, which ends the input early. After a
 * failure, what was read is still written and the engine's statistics are valid.
 */
int weir_replay_run(struct weir_replay *replay, struct weir_engine *engine,
		    const volatile sig_atomic_t *stop, struct weir_err *err);

/* A new object with the members that a replay adds to the statistics. */
json_t *weir_replay_stats(const struct weir_replay *replay);

/* After weir_engine_destroy and before EAL ends. Fails if an mbuf leaked. Accepts NULL. */
int weir_replay_close(struct weir_replay *replay, struct weir_err *err);
