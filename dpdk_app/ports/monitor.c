/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/ports/monitor.h"

#include "cli/log.h"
#include "cli/thread.h"
#include "dpdk_app/ports/driver.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	CONTROL_END,
	THREAD_END
};

struct weir_monitor {
	pthread_t thread;
	weir_monitor_round *round; /* NULL unless the thread runs */
	int wake_fd;
	int messages[2]; /* one datagram for each; an empty string only wakes the control thread */
	struct weir_notes notes;
	atomic_bool stop, query;
	_Atomic uint64_t next_wake_ns; /* an lcore does not wake the thread before then */
};

static void queue_message(void *ctx, const char *text)
{
	const struct weir_monitor *monitor = ctx;

	send(monitor->messages[THREAD_END], text, strlen(text) + 1, 0);
}

int weir_monitor_create(struct weir_ports *ports, struct weir_err *err)
{
	struct weir_monitor *monitor = ports->monitor = malloc(sizeof(*monitor));

	if (!monitor)
		return weir_fail(err, -ENOMEM, "out of memory");
	*monitor = (struct weir_monitor){
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.messages = { -1, -1 },
		.notes = { .add = queue_message, .ctx = monitor },
	};
	if (monitor->wake_fd < 0 ||
	    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, monitor->messages))
		return weir_fail(err, -EIO, "cannot set up the link monitor: %s", strerror(errno));
	return 0;
}

static void *run(void *arg)
{
	struct weir_ports *ports = arg;
	struct weir_monitor *monitor = ports->monitor;
	struct pollfd fds[] = {
		{ .fd = monitor->wake_fd, .events = POLLIN },
		{ .fd = weir_netlink_event_fd(ports->netlink), .events = POLLIN },
	};
	eventfd_t wakes;

	while (!monitor->stop) {
		const bool asked = atomic_exchange(&monitor->query, false);
		const bool changed = weir_netlink_read_events(ports->netlink);

		pthread_mutex_lock(&ports->device_lock);
		monitor->round(ports, asked || changed);
		pthread_mutex_unlock(&ports->device_lock);
		poll(fds, WEIR_LENGTH(fds), WEIR_PORTS_POLL_NS / WEIR_NS_PER_MS);
		eventfd_read(monitor->wake_fd, &wakes);
	}
	return NULL;
}

int weir_monitor_start(struct weir_ports *ports, weir_monitor_round *round, struct weir_err *err)
{
	struct weir_monitor *monitor = ports->monitor;

	monitor->round = round;
	monitor->query = true;
	ports->notes = &monitor->notes;

	const int ret = weir_thread_start(&monitor->thread, "weir-links", run, ports);

	if (ret) {
		monitor->round = NULL;
		return weir_fail(err, -EIO, "cannot start the link monitor: %s", strerror(-ret));
	}
	return 0;
}

void weir_monitor_destroy(struct weir_ports *ports)
{
	struct weir_monitor *monitor = ports->monitor;

	if (!monitor)
		return;
	if (monitor->round) {
		monitor->stop = true;
		eventfd_write(monitor->wake_fd, 1);
		pthread_join(monitor->thread, NULL);
	}
	if (monitor->messages[CONTROL_END] >= 0) {
		weir_monitor_log_messages(monitor);
		close(monitor->messages[CONTROL_END]);
		close(monitor->messages[THREAD_END]);
	}
	if (monitor->wake_fd >= 0)
		close(monitor->wake_fd);
	free(monitor);
	ports->monitor = NULL;
	ports->notes = &weir_log_notes;
}

int weir_monitor_event_fd(const struct weir_monitor *monitor)
{
	return monitor->messages[CONTROL_END];
}

void weir_monitor_log_messages(struct weir_monitor *monitor)
{
	char text[1024] = "";

	while (recv(monitor->messages[CONTROL_END], text, sizeof(text) - 1, 0) > 0)
		if (text[0])
			weir_log("%s", text);
}

void weir_monitor_notify(struct weir_monitor *monitor)
{
	queue_message(monitor, "");
}

void weir_monitor_query_again(struct weir_monitor *monitor)
{
	monitor->query = true;
}

void weir_monitor_tx_failed(struct weir_ports *ports, uint16_t port, int error, uint64_t now_ns)
{
	struct weir_monitor *monitor = ports->monitor;

	if (error == ENETDOWN || error == ENXIO)
		ports->wire.ports[port].link_down = true;
	monitor->query = true;
	/* A device that is merely full refuses frames all the time. */
	if (now_ns < monitor->next_wake_ns)
		return;
	monitor->next_wake_ns = now_ns + WEIR_PORTS_POLL_NS;
	eventfd_write(monitor->wake_fd, 1);
}
