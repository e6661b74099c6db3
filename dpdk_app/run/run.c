/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/run/run.h"

#include "cli/log.h"
#include "cli/output.h"
#include "cli/render.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/views/counters.h"
#include "dpdk_app/views/views.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum weir_exit weir_run_fail(int status, const struct weir_err *err)
{
	weir_log("%s", err->text);
	if (status == -ENODEV || status == -ENOMEM)
		return WEIR_EXIT_UNAVAILABLE;
	return status == -EINVAL ? WEIR_EXIT_USAGE : WEIR_EXIT_FAILED;
}

int weir_run_create_engine(struct weir_app *app, struct weir_engine_params *params,
			   struct weir_err *err)
{
	params->maps = app->maps;
	params->seed = app->args->seed;
	params->burst = app->args->burst;
	params->total_mbufs = app->args->total_mbufs;
	params->idle_sleep_ns = app->args->idle_sleep_ns;
	params->on_flood = weir_log_flood;
	app->wire = params->wire;
	return weir_engine_create(params, &app->engine, err)
		       ?: weir_lists_create(app->engine, app->maps, app->args->seed, &app->lists,
					    err);
}

void weir_run_destroy_engine(struct weir_app *app)
{
	if (app->engine)
		weir_engine_stop(app->engine);
	weir_lists_destroy(app->lists);
	weir_engine_destroy(app->engine);
}

/* The file is written on exit, which is too late to learn of a mistake in its name. */
static int check_stats_path(const char *path, struct weir_err *err)
{
	char copy[PATH_MAX];
	struct stat found;

	if (!path || !strcmp(path, "-"))
		return 0;
	if (!stat(path, &found) && S_ISDIR(found.st_mode))
		return weir_fail(err, -EIO, "cannot write %s: %s", path, strerror(EISDIR));
	if (!access(path, W_OK))
		return 0;
	snprintf(copy, sizeof(copy), "%s", path);
	if (errno == ENOENT && !access(dirname(copy), W_OK))
		return 0;
	return weir_fail(err, -EIO, "cannot write %s: %m", path);
}

enum weir_exit weir_run_configure(struct weir_app *app, const struct weir_script *script,
				  bool *finished)
{
	struct weir_err err;
	int status = check_stats_path(app->args->stats_path, &err);

	*finished = true;
	if (status)
		return weir_run_fail(status, &err);
	status = weir_app_configure(app, script, &err);
	/* A command that fails is the script's fault, unless it is `start` or memory is short. */
	if (status < 0)
		return weir_run_fail(app->start_failed || status == -ENOMEM ? status : -EINVAL,
				     &err);
	*finished = status == WEIR_QUIT;
	return WEIR_EXIT_GOOD;
}

/* Whether a path, such as /dev/stdout, names the pipe or terminal that a stream writes to. */
static bool names_stream(const char *path, FILE *stream)
{
	struct stat named, opened;

	return !stat(path, &named) && !fstat(fileno(stream), &opened) && !S_ISREG(named.st_mode) &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

static enum weir_exit write_stats(const struct weir_app *app, const json_t *stats)
{
	const char *path = app->args->stats_path;
	const bool to_out = !strcmp(path, "-") || names_stream(path, app->out);
	FILE *file = to_out ? app->out : fopen(path, "we");
	int status = file ? 0 : -errno;

	if (file) {
		weir_render(file, WEIR_LAYOUT_STATS, stats, true);
		if (fflush(file) || ferror(file))
			status = -errno;
		if (!to_out && fclose(file))
			status = -errno;
	}
	if (to_out && !status)
		status = weir_output_drain_stdout();
	if (status)
		weir_log("cannot write %s: %s", path,
			 status == -EAGAIN ? "nothing reads standard output" : strerror(-status));
	return status ? WEIR_EXIT_FAILED : WEIR_EXIT_GOOD;
}

enum weir_exit weir_run_audit(const struct weir_stats *stats)
{
	const uint64_t dropped = weir_drops_sum(stats->dropped);

	if (stats->received == stats->sent + dropped + stats->held)
		return WEIR_EXIT_GOOD;
	weir_log("internal error: the counters do not add up: received %" PRIu64
		 ", but sent %" PRIu64 " + dropped %" PRIu64 " + held %" PRIu64,
		 stats->received, stats->sent, dropped, stats->held);
	return WEIR_EXIT_FAILED;
}

enum weir_exit weir_run_summarise(struct weir_app *app, json_t *more)
{
	const char *path = app->args->stats_path;
	enum weir_exit result = WEIR_EXIT_GOOD;
	json_t *stats;

	weir_engine_stop(app->engine);
	weir_meter_finish(&app->meter);
	stats = weir_app_stats(app);
	if (more)
		json_object_update_new(stats, more);
	if (app->started && !(path && !strcmp(path, "-")))
		weir_app_print(app, WEIR_LAYOUT_STATS, stats);
	if (path)
		result = write_stats(app, stats);
	json_decref(stats);
	return weir_exit_first(weir_run_audit(weir_app_snapshot(app)), result);
}
