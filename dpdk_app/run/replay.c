/* SPDX-License-Identifier: BSD-3-Clause */
/* A run on capture files: one thread, no event loop, and maps in plain memory. */
#include "dpdk_app/replay/replay.h"

#include "cli/log.h"
#include "dpdk_app/control/loop.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/run/run.h"

static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
	interrupted = 1;
}

/* EAL's threads keep them blocked, so they interrupt this one, also while it waits for a pipe. */
static void catch_signals(void)
{
	const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	sigset_t caught;

	sigemptyset(&caught);
	for (size_t i = 0; i < WEIR_LENGTH(numbers); i++) {
		sigaction(numbers[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
		sigaddset(&caught, numbers[i]);
	}
	pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
}

static void on_period(void *ctx)
{
	struct weir_app *app = ctx;
	json_t *stats = weir_app_stats(app);

	weir_app_print(app, WEIR_LAYOUT_STATS, stats);
	json_decref(stats);
	/* Twice, so that the next rates cover one period exactly. */
	weir_meter_tick(&app->meter, weir_app_snapshot(app));
	weir_meter_tick(&app->meter, weir_app_snapshot(app));
}

static int set_up(struct weir_app *app, struct weir_replay **replay, struct weir_usual_file **usual,
		  struct weir_err *err)
{
	const struct weir_args *args = app->args;
	const struct weir_replay_params files = {
		.read_path = args->read_path,
		.write_paths = args->write_paths.items,
		.n_writes = args->write_paths.n,
		.dropped_path = args->dropped_path,
		.report_path = args->report_path,
		.stats_path = args->stats_path,
		.duration_ns = args->duration_ns,
		.period_ns = args->stats_period_ns,
		.on_period = args->stats_period_ns ? on_period : NULL,
		.on_period_ctx = app,
	};
	struct weir_engine_params engine = { .mode = WEIR_ENGINE_STEPPED };
	int status = weir_replay_open(&files, replay, err);

	if (status)
		return status;
	app->out = weir_replay_uses_stdout(*replay) ? stderr : stdout;
	weir_replay_attach(*replay, &engine);
	weir_loop_block_signals();
	status = weir_eal_start(&(struct weir_eal_params){ 0 }, err);
	catch_signals();
	if (!status)
		status = weir_maps_open(&app->maps, args->name, WEIR_MAPS_PRIVATE, NULL, err);
	if (!status)
		status = weir_run_create_engine(app, &engine, err);
	if (!status && args->state_dir && !args->check)
		status = weir_usual_file_open(app->engine, args->state_dir, args->name, usual, err);
	return status;
}

static enum weir_exit play(struct weir_app *app, struct weir_replay *replay,
			   const struct weir_script *script)
{
	struct weir_err err;
	bool finished;
	enum weir_exit result = weir_run_configure(app, script, &finished);
	int status;

	if (finished || app->args->check)
		return result;
	status = weir_app_start(app, &err);
	if (status)
		return weir_run_fail(status, &err);
	status = weir_replay_run(replay, app->engine, &interrupted, &err);
	weir_engine_tell_hints(app->engine, &weir_log_notes);
	weir_app_finish_waiting(app, true);
	result = weir_run_summarise(app, weir_replay_stats(replay));
	if (status)
		weir_log("%s", err.text);
	return status ? WEIR_EXIT_FAILED : result;
}

enum weir_exit weir_run_replay(const struct weir_args *args, const struct weir_script *script)
{
	struct weir_app app = { .args = args };
	struct weir_replay *replay = NULL;
	struct weir_usual_file *usual = NULL;
	struct weir_err err;
	const int status = set_up(&app, &replay, &usual, &err);
	enum weir_exit result = status ? weir_run_fail(status, &err) : play(&app, replay, script);

	weir_app_finish_waiting(&app, false);
	weir_usual_file_close(usual);
	weir_run_destroy_engine(&app);
	if (weir_replay_close(replay, &err)) {
		weir_log("%s", err.text);
		result = weir_exit_first(result, WEIR_EXIT_FAILED);
	}
	weir_meter_free(&app.meter);
	weir_maps_close(app.maps);
	weir_eal_stop();
	return result;
}
