/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/link_guard.h"

#include "bpf/stall.h"
#include "bpf/xdp_link.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define STALL_CHECK_MS 100

/* Lies in memory that the child shares. */
struct weir_link_guard {
	atomic_uint held[WEIR_XDP_PORTS_MAX];
	pid_t child;
	int pipe_fd; /* the writing end, which closes when weir ends */
};

static void raise_held(const struct weir_link_guard *guard, int fd)
{
	char name[IF_NAMESIZE];

	for (unsigned port = 0; port < WEIR_XDP_PORTS_MAX; port++) {
		const unsigned ifindex = guard->held[port];

		if (ifindex && if_indextoname(ifindex, name))
			weir_xdp_change_flags(fd, name, IFF_UP, true);
	}
}

/* The parent has threads, so nothing here may allocate or take a lock. */
static _Noreturn void run_child(const struct weir_link_guard *guard,
				const volatile struct weir_meta *meta, int pipe_fd)
{
	struct pollfd parent = { .fd = STDIN_FILENO, .events = POLLIN };
	sigset_t all;
	bool ended;

	/* Signals meant for weir's process group or service must not end the child first. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "link-guard");
	dup2(pipe_fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);

	const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

	do {
		ended = poll(&parent, 1, STALL_CHECK_MS) > 0;
		if (ended || weir_xdp_is_stalled(meta))
			raise_held(guard, fd);
	} while (!ended);
	_exit(0);
}

static int fail(struct weir_err *err)
{
	return weir_fail(err, -EIO, "cannot start the process that --link-follow needs: %s",
			 strerror(errno));
}

int weir_link_guard_start(struct weir_link_guard **result, const volatile struct weir_meta *meta,
			  struct weir_err *err)
{
	struct weir_link_guard *guard = mmap(NULL, sizeof(*guard), PROT_READ | PROT_WRITE,
					     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int ends[2];

	if (guard == MAP_FAILED)
		return fail(err);
	guard->pipe_fd = -1;
	*result = guard;
	if (pipe2(ends, O_CLOEXEC))
		return fail(err);
	guard->pipe_fd = ends[1];

	const pid_t child = fork();
	const int ret = child < 0 ? fail(err) : 0;

	if (!child)
		run_child(guard, meta, ends[0]);
	guard->child = child;
	close(ends[0]);
	return ret;
}

void weir_link_guard_set(struct weir_link_guard *guard, uint16_t port, unsigned ifindex)
{
	if (guard)
		guard->held[port] = ifindex;
}

void weir_link_guard_stop(struct weir_link_guard *guard)
{
	if (!guard)
		return;
	if (guard->pipe_fd >= 0)
		close(guard->pipe_fd);
	if (guard->child > 0) {
		kill(guard->child, SIGCONT); /* in case it was stopped along with weir */
		waitpid(guard->child, NULL, 0);
	}
	munmap(guard, sizeof(*guard));
}
