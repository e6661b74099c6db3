/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `report WORKER --pid PID` feeds a process's `cpu` and `memory` to wherever `set metric`
 * would go, until a signal. When the process ends, it reports a failed reading and fails.
 */
#include "bpf/weirctl/process_load.h"
#include "bpf/weirctl/weirctl.h"
#include "cli/handlers.h"
#include "cli/log.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* Twice in a default round, so that every sample has a reading. */
#define PERIOD_MS 500

static int send_metric(struct weirctl *ctl, const char *worker, const char *metric, double percent,
		       const struct weir_notes *notes, struct weir_err *err)
{
	char value[16];
	char *words[] = { "set", "metric", (char *)worker, (char *)metric, value };
	json_t *result;
	char *line;
	int status;

	snprintf(value, sizeof(value), percent < 0 ? "%.0f" : "%.2f", percent);
	line = weir_command_join(WEIR_LENGTH(words), words);
	if (!line)
		return weir_fail(err, -ENOMEM, "out of memory");
	status = weirctl_request(ctl, line, notes, &result, err);
	json_decref(result);
	free(line);
	return status;
}

static int send_load(struct weirctl *ctl, const char *worker, const struct weir_process_load *load,
		     const struct weir_notes *notes, struct weir_err *err)
{
	const int status = send_metric(ctl, worker, "cpu", load->cpu, notes, err);

	return status ? status : send_metric(ctl, worker, "memory", load->memory, NULL, err);
}

static int feed(struct weirctl *ctl, const char *worker, struct weir_process *process,
		int process_fd, int signal_fd, struct weir_err *err)
{
	struct pollfd events[] = { { signal_fd, POLLIN }, { process_fd, POLLIN } };
	struct weir_log_limit limit = { 0 };
	struct signalfd_siginfo signal;
	struct weir_process_load load;
	int status = weir_process_measure(process, &load, err);

	if (status)
		return status;
	for (bool first = true;; first = false) {
		poll(events, WEIR_LENGTH(events), PERIOD_MS);
		if (events[0].revents && read(signal_fd, &signal, sizeof(signal)) > 0)
			return 0;
		if (events[1].revents || weir_process_measure(process, &load, err))
			load = (struct weir_process_load){ -1, -1 };

		/* A mistake shows at once. After that, weir or the fleet may come and go. */
		status = send_load(ctl, worker, &load, first ? &weir_log_notes : NULL, err);
		if (events[1].revents)
			return weir_fail(err, -ESRCH, "process %d has ended", process->pid);
		if (status && first)
			return status;
		if (status)
			weir_log_limited(&limit, "%s", err->text);
	}
}

int weirctl_report(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct weir_process process = { .pid = (pid_t)command->number };
	const int process_fd = pidfd_open(process.pid, 0);
	sigset_t stop, before;
	int signal_fd, status;

	if (process_fd < 0)
		return weir_fail(err, -ESRCH, "cannot watch process %d: %s", process.pid,
				 strerror(errno));
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, &before);
	signal_fd = signalfd(-1, &stop, SFD_CLOEXEC);
	if (signal_fd < 0) {
		status = weir_fail(err, -errno, "cannot wait for signals: %s", strerror(errno));
	} else {
		status = feed(ctl, command->worker, &process, process_fd, signal_fd, err);
		close(signal_fd);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(process_fd);
	weir_process_free(&process);
	return status;
}
