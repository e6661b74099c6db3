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

typedef int answer_fn(struct weir_app *app, const char *parameter, struct rte_tel_data *data);

struct question {
	answer_fn *answer;
	const char *parameter;
	struct rte_tel_data *data;
	int status;
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct event *bell;        /* on an eventfd; NULL unless started */
	struct question *question; /* the one that waits for the control thread */
} desk = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void add_drops(struct rte_tel_data *data, const uint64_t dropped[WEIR_DROP_COUNT])
{
	char key[RTE_TEL_MAX_STRING_LEN];

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		snprintf(key, sizeof(key), "dropped_%s", weir_drop_name(reason));
		weir_tel_add_uint(data, key, dropped[reason]);
	}
}

static int answer_stats(struct weir_app *app, const char *parameter, struct rte_tel_data *data)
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

static int answer_stages(struct weir_app *app, const char *parameter, struct rte_tel_data *data)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	char text[RTE_TEL_MAX_STRING_LEN];

	rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
	for (unsigned i = 0; i < config->n_stages; i++)
		rte_tel_data_add_array_string(data, ascii_name(config->stages[i].name, text));
	return 0;
}

static int answer_stage(struct weir_app *app, const char *name, struct rte_tel_data *data)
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

static void on_bell(evutil_socket_t fd, short events, void *app)
{
	struct question *question;
	eventfd_t rings;

	pthread_mutex_lock(&desk.lock);
	eventfd_read(fd, &rings);
	question = desk.question;
	if (question)
		question->status = question->answer(app, question->parameter, question->data);
	desk.question = NULL;
	pthread_cond_broadcast(&desk.changed);
	pthread_mutex_unlock(&desk.lock);
}

static int ask(answer_fn *answer, const char *parameter, struct rte_tel_data *data)
{
	struct question question = { answer, parameter, data, -ESHUTDOWN };

	pthread_mutex_lock(&desk.lock);
	while (desk.question)
		pthread_cond_wait(&desk.changed, &desk.lock);
	if (desk.bell) {
		desk.question = &question;
		eventfd_write(event_get_fd(desk.bell), 1);
	}
	while (desk.question == &question)
		pthread_cond_wait(&desk.changed, &desk.lock);
	pthread_mutex_unlock(&desk.lock);
	return question.status;
}

static int ask_stats(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return ask(answer_stats, parameter, data);
}

static int ask_stages(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return ask(answer_stages, parameter, data);
}

static int ask_stage(const char *command, const char *parameter, struct rte_tel_data *data)
{
	return ask(answer_stage, parameter, data);
}

int weir_telemetry_start(struct event_base *base, struct weir_app *app, struct weir_err *err)
{
	const int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return weir_fail(err, -errno, "cannot start telemetry: %m");
	desk.bell = event_new(base, fd, EV_READ | EV_PERSIST, on_bell, app);
	if (!desk.bell) {
		close(fd);
		return weir_fail(err, -ENOMEM, "out of memory");
	}
	event_add(desk.bell, NULL);
	rte_telemetry_register_cmd("/weir/stats", ask_stats,
				   "Returns weir's totals. No parameters");
	rte_telemetry_register_cmd("/weir/stages", ask_stages,
				   "Returns the names of the stages. No parameters");
	rte_telemetry_register_cmd("/weir/stage", ask_stage,
				   "Returns a stage's counters. Parameters: name");
	return 0;
}

void weir_telemetry_stop(void)
{
	pthread_mutex_lock(&desk.lock);
	if (desk.bell) {
		event_del(desk.bell);
		close(event_get_fd(desk.bell));
		event_free(desk.bell);
	}
	desk.bell = NULL;
	desk.question = NULL;
	pthread_cond_broadcast(&desk.changed);
	pthread_mutex_unlock(&desk.lock);
}
