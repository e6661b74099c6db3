/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/telemetry.h"

#include "dpdk_app/compat.h"
#include "dpdk_app/views/counters.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <rte_telemetry.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef int handler_fn(struct weir_app *app, const char *parameter, struct rte_tel_data *data);

struct request {
	handler_fn *handler;
	const char *parameter;
	struct rte_tel_data *data;
	int status;
};

/* Passes one request at a time from DPDK's threads to the control thread. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct event *wakeup;    /* on an eventfd; NULL unless started */
	struct request *request; /* the one that waits for the control thread */
} handoff = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void add_drops(struct rte_tel_data *data, const uint64_t dropped[WEIR_DROP_COUNT])
{
	char key[RTE_TEL_MAX_STRING_LEN];

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		snprintf(key, sizeof(key), "dropped_%s", weir_drop_name(reason));
		weir_tel_add_uint(data, key, dropped[reason]);
	}
}

static int handle_stats(struct weir_app *app, const char *parameter, struct rte_tel_data *data)
{
	const struct weir_stats *stats = weir_app_snapshot(app);

	rte_tel_data_start_dict(data);
	weir_tel_add_uint(data, "forwarding_ns", stats->forwarding_ns);
	for (const struct weir_counter *counter = weir_total_counters; counter->key; counter++)
		weir_tel_add_uint(data, counter->key, weir_counter_read(counter, stats));
	add_drops(data, stats->dropped);
	return 0;
}

/* DPDK 22.11 turns bytes outside ASCII into broken JSON, so they are written as in a URL. */
static const char *ascii_name(const char *name, char text[RTE_TEL_MAX_STRING_LEN])
{
	int used = 0;

	for (const unsigned char *c = (const unsigned char *)name;
	     *c && used + sizeof("%FF") <= RTE_TEL_MAX_STRING_LEN; c++)
		used += sprintf(text + used, *c > '~' || *c == '%' ? "%%%02X" : "%c", *c);
	return text;
}

static int find_stage(const struct weir_config *config, const char *name)
{
	char text[RTE_TEL_MAX_STRING_LEN];

	for (unsigned i = 0; name && i < config->n_stages; i++)
		if (!strcmp(name, ascii_name(config->stages[i].name, text)))
			return i;
	return WEIR_NONE;
}

static int handle_stages(struct weir_app *app, const char *parameter, struct rte_tel_data *data)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	char text[RTE_TEL_MAX_STRING_LEN];

	rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
	for (unsigned i = 0; i < config->n_stages; i++)
		rte_tel_data_add_array_string(data, ascii_name(config->stages[i].name, text));
	return 0;
}

static int handle_stage(struct weir_app *app, const char *name, struct rte_tel_data *data)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	const int index = find_stage(config, name);
	const struct weir_stage_stats *stage;
	const struct weir_stage_type *type;
	struct weir_counter counters[WEIR_STAGE_FIGURES_MAX];

	if (index == WEIR_NONE)
		return -EINVAL;
	stage = &weir_app_snapshot(app)->stages[index];
	type = config->stages[index].type;
	rte_tel_data_start_dict(data);
	rte_tel_data_add_dict_string(data, "type", type->name);
	for (unsigned i = 0, n = weir_stage_counters(type, counters); i < n; i++)
		weir_tel_add_uint(data, counters[i].key, weir_counter_read(&counters[i], stage));
	add_drops(data, stage->counters.dropped);
	return 0;
}

static void on_request(evutil_socket_t fd, short events, void *app)
{
	struct request *request;
	eventfd_t count;

	pthread_mutex_lock(&handoff.lock);
	eventfd_read(fd, &count);
	request = handoff.request;
	if (request)
		request->status = request->handler(app, request->parameter, request->data);
	handoff.request = NULL;
	pthread_cond_broadcast(&handoff.changed);
	pthread_mutex_unlock(&handoff.lock);
}

static int submit(handler_fn *handler, const char *parameter, struct rte_tel_data *data)
{
	struct request request = { handler, parameter, data, -ESHUTDOWN };

	pthread_mutex_lock(&handoff.lock);
	while (handoff.request)
		pthread_cond_wait(&handoff.changed, &handoff.lock);
	if (handoff.wakeup) {
		handoff.request = &request;
		eventfd_write(event_get_fd(handoff.wakeup), 1);
	}
	while (handoff.request == &request)
		pthread_cond_wait(&handoff.changed, &handoff.lock);
	pthread_mutex_unlock(&handoff.lock);
	return request.status;
}

static int submit_stats(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return submit(handle_stats, parameter, data);
}

static int submit_stages(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return submit(handle_stages, parameter, data);
}

static int submit_stage(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return submit(handle_stage, parameter, data);
}

int weir_telemetry_start(struct event_base *base, struct weir_app *app, struct weir_err *err)
{
	const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return weir_fail(err, -errno, "cannot start telemetry: %m");
	handoff.wakeup = event_new(base, fd, EV_READ | EV_PERSIST, on_request, app);
	if (!handoff.wakeup) {
		close(fd);
		return weir_fail(err, -ENOMEM, "out of memory");
	}
	event_add(handoff.wakeup, NULL);
	rte_telemetry_register_cmd("/weir/stats", submit_stats,
				   "Returns weir's totals. No parameters");
	rte_telemetry_register_cmd("/weir/stages", submit_stages,
				   "Returns the names of the stages. No parameters");
	rte_telemetry_register_cmd("/weir/stage", submit_stage,
				   "Returns a stage's counters. Parameters: name");
	return 0;
}

void weir_telemetry_stop(void)
{
	pthread_mutex_lock(&handoff.lock);
	if (handoff.wakeup) {
		event_del(handoff.wakeup);
		close(event_get_fd(handoff.wakeup));
		event_free(handoff.wakeup);
	}
	handoff.wakeup = NULL;
	handoff.request = NULL;
	pthread_cond_broadcast(&handoff.changed);
	pthread_mutex_unlock(&handoff.lock);
}
