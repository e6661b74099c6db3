/* SPDX-License-Identifier: BSD-3-Clause */
/* weir decides which packets are lost, in front of something that cannot take them all. */
#include "cli/log.h"
#include "cli/output.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/run/run.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Whether weir will be in a wire, unlike in a replay or a check. */
static bool is_live(const struct weir_args *args)
{
	return args->way != WEIR_WAY_REPLAY && !args->check;
}

static enum weir_exit run(const struct weir_args *args)
{
	struct weir_script script = { 0 };
	struct weir_err err;
	enum weir_exit result;
	int status = is_live(args) ? weir_output_start(&err) : 0;

	if (!status)
		status = weir_startup_read(args, true, &script, &err);
	if (status)
		result = weir_run_fail(status, &err);
	else if (args->way == WEIR_WAY_REPLAY)
		result = weir_run_replay(args, &script);
	else
		result = weir_run_live(args, &script);
	weir_script_free(&script);
	/* A supervisor retries a failed run. To a check or a replay, the options ask too much. */
	if (result == WEIR_EXIT_UNAVAILABLE)
		return is_live(args) ? WEIR_EXIT_FAILED : WEIR_EXIT_USAGE;
	return result;
}

/* Output that nobody reads is skipped without failing the run, but a write error fails it. */
static enum weir_exit finish_output(enum weir_exit result)
{
	const int status = weir_output_drain_stdout();

	if (!result && (fflush(stdout) || ferror(stdout) || (status && status != -EAGAIN))) {
		weir_log("cannot write the results to standard output");
		result = WEIR_EXIT_FAILED;
	}
	weir_output_drain_stderr();
	return result;
}

/*
 * EAL exits by itself after its help, and since DPDK 25.11 on a bad option, with status 234.
 * A supervisor would retry that for ever, so this puts weir's own status in its place.
 */
static void translate_eal_exit(int status, void *arg)
{
	struct weir_err err;

	if (weir_eal_is_starting())
		_exit(finish_output(status ? weir_run_fail(weir_eal_explain_exit(&err), &err)
					   : WEIR_EXIT_GOOD));
}

int main(int argc, char **argv)
{
	enum weir_exit result = WEIR_EXIT_GOOD;
	struct weir_args args;
	struct weir_err err;

	/* A reader that has gone, or a file at its size limit, is an error to report. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	on_exit(translate_eal_exit, NULL);

	if (weir_args_parse(argc, argv, &args, &err))
		result = weir_run_fail(-EINVAL, &err);
	else if (args.help)
		weir_flags_help(stdout);
	else if (args.version)
		puts("weir " WEIR_VERSION);
	else
		result = run(&args);
	weir_args_free(&args);
	return finish_output(result);
}
