/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread of one NIC. It reads the counters when the control thread asks, and resets the
 * device when its driver asks:
 *
 * 1. The driver raises RTE_ETH_EVENT_INTR_RESET, on any thread.
 * 2. The monitor thread takes the port out of service, which makes its link down.
 * 3. This thread waits until no lcore is in the driver. It resets and starts the device,
 *    as many times as that takes.
 * 4. The monitor thread gives the device its settings, and opens it to the lcores.
 */
#include "cli/clock.h"
#include "cli/thread.h"
#include "dpdk_app/ports/ethdev.h"

#include <linux/membarrier.h>
#include <rte_errno.h>
#include <rte_timer.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long the control thread waits for a device. */
#define PATIENCE_NS (250 * WEIR_NS_PER_MS)

#define RETRY_MIN_NS (100 * WEIR_NS_PER_MS)
#define RETRY_MAX_NS (5 * WEIR_NS_PER_S)

#define LCORE_POLL_US 100

static struct timespec in_ns(uint64_t delay_ns)
{
	const uint64_t time_ns = weir_clock_ns() + delay_ns;

	return (struct timespec){ time_ns / WEIR_NS_PER_S, time_ns % WEIR_NS_PER_S };
}

/* False once the time has come. */
static bool wait_until(struct weir_ethdev_service *service, const struct timespec *deadline)
{
	return !pthread_cond_timedwait(&service->changed, &service->lock, deadline);
}

/* The ports' own notes end with the monitor thread, which this thread outlives. */
static void keep_message(void *ctx, const char *text)
{
	struct weir_ethdev_service *service = ctx;

	pthread_mutex_lock(&service->lock);
	if (!service->messages)
		service->messages = json_array();
	json_array_append_new(service->messages, json_string(text));
	pthread_mutex_unlock(&service->lock);
}

/* Returns whether the device answered. */
static bool take_reading(struct weir_ethdev *device, bool details, bool after_reset)
{
	struct weir_ethdev_service *service = &device->service;

	pthread_mutex_lock(&service->call_lock);
	struct weir_ethdev_reading reading = weir_ethdev_read(device->port, details);

	pthread_mutex_unlock(&service->call_lock);
	pthread_mutex_lock(&service->lock);
	/* A device that has died may be zeroed already. */
	if (service->reset_asked && !after_reset &&
	    reading.stats.rx_pkts + reading.stats.tx_pkts <
		    service->counters.last.rx_pkts + service->counters.last.tx_pkts) {
		json_decref(reading.xstats);
		reading = (struct weir_ethdev_reading){ .has_stats = false };
	}
	weir_ethdev_count(&service->counters, &reading, after_reset);
	if (reading.flow_ctrl)
		service->flow_ctrl = reading.flow_ctrl;
	pthread_mutex_unlock(&service->lock);
	return reading.has_stats;
}

/*
 * An lcore marks a queue as in use and then reads `closed`, with no fence between the two.
 * membarrier runs that fence on its behalf. After it, an lcore has either seen `closed`, or
 * made its mark visible here.
 */
static int wait_for_lcores(const struct weir_ethdev *device, struct weir_err *err)
{
	const struct weir_ethdev_queues *queues = device->queues;

	if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) ||
	    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
		return weir_fail(err, -EIO, "port %u cannot be reset without membarrier(2): %s",
				 device->port, strerror(errno));
	/* Acquires from leave() in ethdev_driver.c. */
	for (size_t i = 0; i < WEIR_LENGTH(queues->rx); i++)
		while (queues->rx[i].in_use || queues->tx[i].in_use)
			usleep(LCORE_POLL_US);
	return 0;
}

static int take_last_reading(struct weir_ethdev *device, struct weir_err *err)
{
	struct weir_ethdev_service *service = &device->service;

	if (wait_for_lcores(device, err))
		return -EIO;
	if (take_reading(device, true, false))
		return 0;
	pthread_mutex_lock(&service->lock);
	weir_ethdev_count_queues(&service->counters, device->queues);
	pthread_mutex_unlock(&service->lock);
	return 0;
}

static int restart(struct weir_ethdev *device, const struct weir_notes *notes, struct weir_err *err)
{
	int ret = rte_eth_dev_reset(device->port);

	/* igbvf asks for a reset but has no such operation. It resets the device as it starts. */
	if (ret == -ENOTSUP)
		ret = rte_eth_dev_stop(device->port);
	if (ret)
		return weir_fail(err, -EIO, "port %u (%s) refused its reset: %s", device->port,
				 device->info.driver_name, rte_strerror(abs(ret)));
	/* This reset serves every request so far, also one that it caused itself. */
	device->service.reset_asked = false;
	if (weir_ethdev_start(device, notes, err))
		return -EIO;
	if (!take_reading(device, true, true))
		return weir_fail(err, -EIO, "port %u (%s) does not answer after its reset",
				 device->port, device->info.driver_name);
	return 0;
}

/* Called with the lock. Returns when the device runs again, or weir is ending. */
static void recover(struct weir_ethdev *device)
{
	struct weir_ethdev_service *service = &device->service;
	const struct weir_notes notes = { .add = keep_message, .ctx = service };
	struct weir_err err, logged = { "" };
	bool has_last_reading = false;

	for (uint64_t retry_ns = RETRY_MIN_NS; !service->stop;
	     retry_ns = WEIR_MIN(2 * retry_ns, RETRY_MAX_NS)) {
		pthread_mutex_unlock(&service->lock);
		has_last_reading = has_last_reading || !take_last_reading(device, &err);

		const bool done = has_last_reading && !restart(device, &notes, &err);
		const struct timespec retry = in_ns(retry_ns);

		if (!done && strcmp(err.text, logged.text) != 0) {
			weir_note(&notes, "%s; weir keeps trying", err.text);
			logged = err;
		}
		pthread_mutex_lock(&service->lock);
		if (done) {
			service->counters.resets++;
			service->state = WEIR_ETHDEV_RESTARTED;
			return;
		}
		service->counters.failed_resets++;
		while (!service->stop && wait_until(service, &retry))
			;
	}
}

/* Called with the lock. */
static void answer(struct weir_ethdev *device)
{
	struct weir_ethdev_service *service = &device->service;
	const uint64_t asked = service->asked;
	const bool details = service->wants_details;

	if (service->state == WEIR_ETHDEV_SERVING && !service->reset_asked) {
		pthread_mutex_unlock(&service->lock);
		take_reading(device, details, false);
		pthread_mutex_lock(&service->lock);
	}
	service->read = asked;
	pthread_cond_broadcast(&service->changed);
}

static void *serve(void *arg)
{
	struct weir_ethdev *device = arg;
	struct weir_ethdev_service *service = &device->service;

	pthread_mutex_lock(&service->lock);
	while (!service->stop) {
		if (service->read != service->asked)
			answer(device);
		else if (service->state == WEIR_ETHDEV_RESETTING)
			recover(device);
		else
			pthread_cond_wait(&service->changed, &service->lock);
	}
	pthread_mutex_unlock(&service->lock);
	return NULL;
}

/* Closing at once keeps frames out of a ring that will never send them. */
static int on_reset_event(uint16_t port, enum rte_eth_event_type event, void *arg, void *result)
{
	struct weir_ethdev *device = arg;

	device->closed = true;
	device->service.reset_asked = true;
	return 0;
}

void weir_ethdev_service_init(struct weir_ethdev *device)
{
	struct weir_ethdev_service *service = &device->service;
	pthread_condattr_t monotonic;

	pthread_mutex_init(&service->call_lock, NULL);
	pthread_mutex_init(&service->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&service->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
}

int weir_ethdev_service_start(struct weir_ethdev *device, struct weir_err *err)
{
	struct weir_ethdev_service *service = &device->service;
	char name[16];

	if (device->software)
		return 0;
	snprintf(name, sizeof(name), "weir-port%u", device->port);

	int ret = weir_thread_start(&service->thread, name, serve, device);

	service->running = !ret;
	if (!ret)
		ret = rte_eth_dev_callback_register(device->port, RTE_ETH_EVENT_INTR_RESET,
						    on_reset_event, device);
	if (ret)
		return weir_fail(err, -EIO, "cannot watch port %u for resets: %s", device->port,
				 strerror(-ret));
	return 0;
}

void weir_ethdev_service_stop(struct weir_ethdev *device)
{
	struct weir_ethdev_service *service = &device->service;

	if (service->running) {
		pthread_mutex_lock(&service->lock);
		service->stop = true;
		pthread_cond_broadcast(&service->changed);
		pthread_mutex_unlock(&service->lock);
		pthread_join(service->thread, NULL);
		while (rte_eth_dev_callback_unregister(device->port, RTE_ETH_EVENT_INTR_RESET,
						       on_reset_event, device) == -EAGAIN)
			sched_yield();
	}
	json_decref(service->messages);
	json_decref(service->counters.xstats);
	json_decref(service->counters.earlier_xstats);
}

static void run_timer(struct rte_timer *timer)
{
	timer->f(timer, timer->arg);
}

/*
 * ena notices that its device has died in an rte_timer, which it leaves to the application to
 * run. That belongs to the lcore that started the device, or after a reset to the first lcore.
 */
static void run_driver_timers(void)
{
	unsigned lcores[] = { rte_get_main_lcore(), rte_get_next_lcore(LCORE_ID_ANY, 0, 1) };

	/* This fails if no driver has set timers up. */
	rte_timer_alt_manage(0, lcores, lcores[0] == lcores[1] ? 1 : 2, run_timer);
}

void weir_ethdev_refresh(struct weir_ethdev *device, bool details)
{
	struct weir_ethdev_service *service = &device->service;
	const struct timespec deadline = in_ns(PATIENCE_NS);

	if (!service->running) {
		take_reading(device, details, false);
		return;
	}
	run_driver_timers();
	pthread_mutex_lock(&service->lock);
	/* If the last request is still open, the device is stuck, and waiting again is no use. */
	if (service->state == WEIR_ETHDEV_SERVING && service->read == service->asked) {
		service->asked++;
		service->wants_details = details;
		pthread_cond_broadcast(&service->changed);
		while (service->read != service->asked && wait_until(service, &deadline))
			;
	}
	pthread_mutex_unlock(&service->lock);
}

int weir_ethdev_begin_call(struct weir_ethdev *device)
{
	const struct timespec deadline = in_ns(PATIENCE_NS);

	return pthread_mutex_clocklock(&device->service.call_lock, CLOCK_MONOTONIC, &deadline)
		       ? -EBUSY
		       : 0;
}

void weir_ethdev_end_call(struct weir_ethdev *device)
{
	pthread_mutex_unlock(&device->service.call_lock);
}

static void set_state(struct weir_ethdev_service *service, enum weir_ethdev_state state)
{
	pthread_mutex_lock(&service->lock);
	service->state = state;
	pthread_cond_broadcast(&service->changed);
	pthread_mutex_unlock(&service->lock);
}

static void take_out_of_service(struct weir_ethdev *device)
{
	struct weir_ports *ports = device->ports;

	device->closed = true;
	ports->records[device->port].link.out_of_service = true;
	weir_note(ports->notes, "port %u (%s) has stopped and asks for a reset", device->port,
		  device->info.driver_name);
	set_state(&device->service, WEIR_ETHDEV_RESETTING);
}

static void put_back_in_service(struct weir_ethdev *device)
{
	struct weir_ports *ports = device->ports;
	struct weir_port_link *link = &ports->records[device->port].link;
	struct weir_err err;

	link->out_of_service = false;
	if (weir_ports_apply_settings(ports, device->port, &err))
		weir_note(ports->notes, "%s", err.text);
	if (link->held_down && rte_eth_dev_set_link_down(device->port))
		weir_note(ports->notes, "port %u: cannot set the link down again", device->port);
	device->closed = false; /* releases to enter() in ethdev_driver.c */
	set_state(&device->service, WEIR_ETHDEV_SERVING);
	weir_note(ports->notes, "port %u (%s) has been reset, and runs again", device->port,
		  device->info.driver_name);
}

void weir_ethdev_tend(struct weir_ethdev *device)
{
	struct weir_ethdev_service *service = &device->service;

	pthread_mutex_lock(&service->lock);
	const enum weir_ethdev_state state = service->state;
	json_t *messages = service->messages;

	service->messages = NULL;
	pthread_mutex_unlock(&service->lock);
	for (size_t i = 0; i < json_array_size(messages); i++)
		weir_note(device->ports->notes, "%s",
			  json_string_value(json_array_get(messages, i)));
	json_decref(messages);
	if (state == WEIR_ETHDEV_RESETTING)
		return;
	if (service->reset_asked)
		take_out_of_service(device);
	else if (state == WEIR_ETHDEV_RESTARTED)
		put_back_in_service(device);
}
