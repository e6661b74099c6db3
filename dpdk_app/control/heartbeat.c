/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/heartbeat.h"

#include "cli/clock.h"
#include "cli/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* systemd gets this many messages in each period of its watchdog. */
#define WATCHDOG_PINGS 4

struct weir_heartbeat {
	const struct weir_engine *engine;
	volatile struct weir_meta *meta;
	struct timespec period;
	uint64_t watchdog_us;
	atomic_bool begun;
	int stop_fd; /* an eventfd, which becomes readable to end the threads */
	pthread_t threads[2];
	unsigned n_threads;
};

/* Sleeps until it is time for a beat and every lcore has run. False when the thread must end. */
static bool wait_for_beat(struct weir_heartbeat *heartbeat, struct weir_engine_pulse *pulse)
{
	struct pollfd stop = { .fd = heartbeat->stop_fd, .events = POLLIN };

	while (ppoll(&stop, 1, &heartbeat->period, NULL) <= 0) {
		if (weir_engine_forwarding(heartbeat->engine))
			heartbeat->begun = true;
		if (heartbeat->begun && weir_engine_alive(heartbeat->engine, pulse))
			return true;
	}
	return false;
}

static void *beat_for_xdp(void *arg)
{
	struct weir_heartbeat *heartbeat = arg;
	struct weir_engine_pulse pulse = { 0 };

	while (wait_for_beat(heartbeat, &pulse))
		heartbeat->meta->heartbeat_ns = weir_clock_ns();
	return NULL;
}

static void *beat_for_systemd(void *arg)
{
	struct weir_heartbeat *heartbeat = arg;
	const uint64_t interval_ns = heartbeat->watchdog_us * WEIR_NS_PER_US / WATCHDOG_PINGS;
	struct weir_engine_pulse pulse = { 0 };
	uint64_t next_ns = 0;

	while (wait_for_beat(heartbeat, &pulse)) {
		const uint64_t now_ns = weir_clock_ns();

		if (now_ns >= next_ns) {
			sd_notify(0, "WATCHDOG=1");
			next_ns = now_ns + interval_ns;
		}
	}
	return NULL;
}

static int add_thread(struct weir_heartbeat *heartbeat, const char *name, void *(*run)(void *))
{
	pthread_t *thread = &heartbeat->threads[heartbeat->n_threads];
	const int status = weir_thread_start(thread, name, run, heartbeat);
	struct sched_param param;

	if (status)
		return status;
	heartbeat->n_threads++;
	/* Under a real-time policy, a busy thread of equal priority would never yield the CPU. */
	if (!sched_getparam(0, &param) && param.sched_priority)
		pthread_setschedprio(*thread, param.sched_priority + 1);
	return 0;
}

int weir_heartbeat_create(const struct weir_engine *engine, struct weir_maps *maps,
			  uint64_t period_ns, struct weir_heartbeat **result, struct weir_err *err)
{
	struct weir_heartbeat *heartbeat = calloc(1, sizeof(*heartbeat));
	int status;

	if (!heartbeat)
		return weir_fail(err, -ENOMEM, "out of memory");
	heartbeat->engine = engine;
	heartbeat->period.tv_nsec = (long)period_ns;
	heartbeat->meta = weir_maps_meta(maps);
	heartbeat->stop_fd = eventfd(0, EFD_CLOEXEC);
	status = heartbeat->stop_fd < 0 ? -errno
					: add_thread(heartbeat, "weir-heartbeat", beat_for_xdp);
	if (!status && sd_watchdog_enabled(0, &heartbeat->watchdog_us) > 0)
		status = add_thread(heartbeat, "weir-watchdog", beat_for_systemd);
	if (status) {
		weir_heartbeat_destroy(heartbeat);
		return weir_fail(err, status, "cannot start the heartbeat: %s", strerror(-status));
	}
	*result = heartbeat;
	return 0;
}

void weir_heartbeat_begin(struct weir_heartbeat *heartbeat)
{
	heartbeat->begun = true;
	if (weir_engine_alive(heartbeat->engine, &(struct weir_engine_pulse){ 0 }))
		heartbeat->meta->heartbeat_ns = weir_clock_ns();
}

void weir_heartbeat_destroy(struct weir_heartbeat *heartbeat)
{
	if (!heartbeat)
		return;
	if (heartbeat->stop_fd >= 0) {
		eventfd_write(heartbeat->stop_fd, 1);
		for (unsigned i = 0; i < heartbeat->n_threads; i++)
			pthread_join(heartbeat->threads[i], NULL);
		close(heartbeat->stop_fd);
	}
	if (heartbeat->begun)
		heartbeat->meta->heartbeat_ns = 0;
	free(heartbeat);
}
