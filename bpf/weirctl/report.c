/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `report` feeds a process's `cpu` and `memory`, a UDP server's `backlog`, or all three to
 * wherever `set metric` would go, until a signal. When the process ends, it reports failed
 * readings and fails. Sockets may come and go, and `backlog` fails while there is none.
 */
#include "bpf/weirctl/process_load.h"
#include "bpf/weirctl/udp_backlog.h"
#include "bpf/weirctl/weirctl.h"
#include "cli/clock.h"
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
#define PERIOD_NS (500 * WEIR_NS_PER_MS)

struct reporter {
	struct weirctl *ctl;
	const struct weir_command *command;
	int signal_fd;
	struct weir_log_limit log;

	int process_fd; /* -1 without --pid */
	struct weir_process process;

	struct weir_udp_backlog *backlog; /* NULL without --udp */
	bool socket_is_gone;
};

enum event {
	PERIOD_ENDED,
	PROCESS_ENDED,
	SIGNALLED,
};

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

static int send_load(struct reporter *reporter, bool ended, const struct weir_notes *notes,
		     struct weir_err *err)
{
	const char *worker = reporter->command->worker;
	struct weir_process_load load;
	int status;

	if (ended || weir_process_measure(&reporter->process, &load, err))
		load = (struct weir_process_load){ -1, -1 };
	status = send_metric(reporter->ctl, worker, "cpu", load.cpu, notes, err);
	return status ? status
		      : send_metric(reporter->ctl, worker, "memory", load.memory, NULL, err);
}

static int send_backlog(struct reporter *reporter, bool ended, const struct weir_notes *notes,
			struct weir_err *err)
{
	const double percent = ended ? -1 : weir_udp_backlog_take(reporter->backlog);
	const bool gone = percent < 0;

	if (!ended && gone != reporter->socket_is_gone)
		weir_log("the UDP socket on %s %s", reporter->command->endpoint,
			 gone ? "has closed; waiting for another" : "is back");
	reporter->socket_is_gone = gone;
	return send_metric(reporter->ctl, reporter->command->worker, "backlog", percent, notes,
			   err);
}

static int send_readings(struct reporter *reporter, bool ended, const struct weir_notes *notes,
			 struct weir_err *err)
{
	const int status = reporter->backlog ? send_backlog(reporter, ended, notes, err) : 0;

	if (status || reporter->process_fd < 0)
		return status;
	return send_load(reporter, ended, reporter->backlog ? NULL : notes, err);
}

/* Waits until the next readings are due, and probes the sockets meanwhile. */
static enum event wait_for_period(struct reporter *reporter)
{
	struct pollfd events[] = { { reporter->signal_fd, POLLIN },
				   { reporter->process_fd, POLLIN } };
	const uint64_t end_ns = weir_clock_ns() + PERIOD_NS;
	struct signalfd_siginfo signal;
	struct weir_err err;

	do {
		const struct timespec wait = { .tv_nsec = reporter->backlog
								  ? weir_udp_backlog_interval_ns(
									    reporter->backlog)
								  : PERIOD_NS };

		ppoll(events, WEIR_LENGTH(events), &wait, NULL);
		if (events[0].revents && read(reporter->signal_fd, &signal, sizeof(signal)) > 0)
			return SIGNALLED;
		if (events[1].revents)
			return PROCESS_ENDED;
		if (reporter->backlog && weir_udp_backlog_probe(reporter->backlog, &err))
			weir_log_limited(&reporter->log, "%s", err.text);
	} while (weir_clock_ns() < end_ns);
	return PERIOD_ENDED;
}

static int feed(struct reporter *reporter, struct weir_err *err)
{
	for (bool first = true;; first = false) {
		const enum event event = wait_for_period(reporter);

		if (event == SIGNALLED)
			return 0;

		/* A mistake shows at once. After that, weir or the fleet may come and go. */
		const int status = send_readings(reporter, event == PROCESS_ENDED,
						 first ? &weir_log_notes : NULL, err);

		if (event == PROCESS_ENDED)
			return weir_fail(err, -ESRCH, "process %d has ended",
					 reporter->process.pid);
		if (status && first)
			return status;
		if (status)
			weir_log_limited(&reporter->log, "%s", err->text);
	}
}

static int feed_until_signal(struct reporter *reporter, struct weir_err *err)
{
	sigset_t stop, before;
	int status;

	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, &before);
	reporter->signal_fd = signalfd(-1, &stop, SFD_CLOEXEC);
	if (reporter->signal_fd < 0) {
		status = weir_fail(err, -errno, "cannot wait for signals: %s", strerror(errno));
	} else {
		status = feed(reporter, err);
		close(reporter->signal_fd);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

static int watch_process(struct reporter *reporter, pid_t pid, struct weir_err *err)
{
	struct weir_process_load load;

	reporter->process.pid = pid;
	reporter->process_fd = pidfd_open(pid, 0);
	if (reporter->process_fd < 0)
		return weir_fail(err, -ESRCH, "cannot watch process %d: %s", pid, strerror(errno));
	return weir_process_measure(&reporter->process, &load, err);
}

int weirctl_report(struct weirctl *ctl, const struct weir_command *command, struct weir_err *err)
{
	struct reporter reporter = { .ctl = ctl, .command = command, .process_fd = -1 };
	int status = 0;

	if (!command->given)
		return weir_fail(err, -EINVAL,
				 "report needs --pid PID, --udp [ADDR:]PORT, or both");
	if (command->endpoint)
		status = weir_udp_backlog_new(&reporter.backlog, command->endpoint, err);
	if (!status && command->number)
		status = watch_process(&reporter, (pid_t)command->number, err);
	if (!status)
		status = feed_until_signal(&reporter, err);
	if (reporter.process_fd >= 0)
		close(reporter.process_fd);
	weir_process_free(&reporter.process);
	weir_udp_backlog_free(reporter.backlog);
	return status;
}
