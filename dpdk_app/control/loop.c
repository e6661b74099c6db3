/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/loop.h"

#include "cli/clock.h"
#include "cli/log.h"
#include "cli/output.h"
#include "cli/prompt.h"
#include "dpdk_app/control/metrics.h"
#include "dpdk_app/control/server.h"
#include "dpdk_app/control/telemetry.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/workers/workers.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

struct weir_loop {
	struct weir_app *app;
	struct weir_saved_state *state;
	struct weir_usual_file *usual;
	struct event_base *base;
	struct weir_server *server;
	struct weir_metrics *metrics;
	int signal_fd;
	struct event signals, ports, links, workers, upkeep, stats, duration, input;
	struct weir_log_limit log_limit;
	bool ending;
};

static struct timeval timeval_of(uint64_t ns)
{
	return (struct timeval){ ns / WEIR_NS_PER_S, ns % WEIR_NS_PER_S / WEIR_NS_PER_US };
}

static sigset_t loop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	return signals;
}

void weir_loop_block_signals(void)
{
	const sigset_t signals = loop_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void on_end(evutil_socket_t fd, short events, void *ctx)
{
	struct weir_loop *loop = ctx;

	loop->ending = true;
	event_base_loopbreak(loop->base);
}

static void reload(struct weir_app *app)
{
	struct weir_err err;

	sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   (uint64_t)(weir_clock_ns() / WEIR_NS_PER_US));
	if (weir_app_reload(app, &err)) {
		weir_log("reload refused, nothing changed: %s", err.text);
		sd_notify(0, "READY=1\nSTATUS=The last reload was refused; see the log");
	} else {
		weir_log("reloaded %s", app->args->config_path);
		sd_notify(0, "READY=1\nSTATUS=");
	}
}

static void on_signal(evutil_socket_t fd, short events, void *ctx)
{
	struct weir_loop *loop = ctx;
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGHUP)
		reload(loop->app);
	else
		on_end(fd, events, loop);
}

static void on_ports(evutil_socket_t fd, short events, void *ctx)
{
	struct weir_loop *loop = ctx;
	struct weir_err err;

	weir_ports_poll(loop->app->ports);
	if (weir_engine_follow_speeds(loop->app->engine, &err))
		weir_log_limited(&loop->log_limit, "cannot follow a link's speed: %s", err.text);
}

static void on_workers(evutil_socket_t fd, short events, void *ctx)
{
	struct weir_loop *loop = ctx;
	const struct timeval delay =
		timeval_of(weir_workers_tick(loop->app->workers, weir_clock_ns()));

	event_add(&loop->workers, &delay);
}

static void on_upkeep(evutil_socket_t fd, short events, void *ctx)
{
	const struct weir_loop *loop = ctx;

	weir_meter_tick(&loop->app->meter, weir_app_snapshot(loop->app));
	weir_maps_repair(loop->app->maps, &weir_log_notes);
	weir_saved_state_sync(loop->state, &weir_log_notes);
	weir_lists_tick(loop->app->lists);
	weir_engine_tell_hints(loop->app->engine, &weir_log_notes);
	weir_usual_file_tick(loop->usual, weir_clock_ns());
}

static void on_stats(evutil_socket_t fd, short events, void *ctx)
{
	const struct weir_loop *loop = ctx;
	json_t *stats = weir_app_stats(loop->app);

	weir_app_print(loop->app, WEIR_LAYOUT_STATS, stats);
	json_decref(stats);
}

/* A period of 0 is never. */
static void every(struct weir_loop *loop, struct event *event, uint64_t period_ns,
		  event_callback_fn callback)
{
	const struct timeval period = timeval_of(period_ns);

	event_assign(event, loop->base, -1, EV_PERSIST, callback, loop);
	if (period_ns)
		event_add(event, &period);
}

static void on_input(evutil_socket_t fd, short events, void *base)
{
	event_base_loopbreak(base);
}

static bool wait_for_input(void *ctx, int fd)
{
	struct weir_loop *loop = ctx;

	event_assign(&loop->input, loop->base, fd, EV_READ, on_input, loop->base);
	if (!loop->ending && !event_add(&loop->input, NULL))
		event_base_dispatch(loop->base);
	event_del(&loop->input);
	return !loop->ending;
}

static int run_typed(void *ctx, const char *line, const struct weir_command *command,
		     struct weir_err *err)
{
	const struct weir_loop *loop = ctx;

	return weir_app_run_local(loop->app, command, &weir_log_notes, err);
}

static json_t *names(void *ctx)
{
	const struct weir_loop *loop = ctx;

	return weir_app_names(loop->app);
}

static int prompt(struct weir_loop *loop)
{
	return weir_prompt_run(&(struct weir_prompt){ .name = "weir",
						      .ctx = loop,
						      .run = run_typed,
						      .names = names,
						      .wait = loop->base ? wait_for_input : NULL });
}

int weir_loop_prompt_only(struct weir_app *app)
{
	return prompt(&(struct weir_loop){ .app = app });
}

int weir_loop_run(struct weir_loop *loop, struct weir_saved_state *state,
		  struct weir_usual_file *usual)
{
	const struct weir_args *args = loop->app->args;
	struct weir_err err;
	int status = 0;

	loop->state = state;
	loop->usual = usual;
	weir_output_share_affinity();
	if (weir_telemetry_start(loop->base, loop->app, &err))
		weir_log("%s", err.text);
	event_assign(&loop->signals, loop->base, loop->signal_fd, EV_READ | EV_PERSIST, on_signal,
		     loop);
	event_add(&loop->signals, NULL);
	if (weir_ports_event_fd(loop->app->ports) >= 0) {
		event_assign(&loop->links, loop->base, weir_ports_event_fd(loop->app->ports),
			     EV_READ | EV_PERSIST, on_ports, loop);
		event_add(&loop->links, NULL);
	}
	every(loop, &loop->ports, WEIR_PORTS_POLL_NS, on_ports);
	every(loop, &loop->upkeep, WEIR_METER_PERIOD_NS, on_upkeep);
	every(loop, &loop->stats, args->stats_period_ns, on_stats);
	every(loop, &loop->duration, args->duration_ns, on_end);
	event_assign(&loop->workers, loop->base, -1, 0, on_workers, loop);
	on_workers(-1, 0, loop);

	sd_notify(0, "READY=1");
	if (args->interactive)
		status = prompt(loop);
	else
		event_base_dispatch(loop->base);
	sd_notify(0, "STOPPING=1");
	return status;
}

static struct event_base *new_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	if (!config)
		return NULL;
	/* The default clock moves in steps of a few milliseconds. */
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

int weir_loop_create(struct weir_app *app, const struct weir_instance *instance,
		     struct weir_loop **result, struct weir_err *err)
{
	const sigset_t signals = loop_signals();
	struct weir_loop *loop = *result = calloc(1, sizeof(*loop));

	if (!loop)
		return weir_fail(err, -ENOMEM, "out of memory");
	loop->app = app;
	loop->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (loop->signal_fd < 0 || !(loop->base = new_base()))
		return weir_fail(err, -EIO, "cannot make the event loop: %m");
	if (instance->lock_fd >= 0) {
		const gid_t *group = app->args->socket_group ? &app->args->socket_gid : NULL;
		const int fd = weir_instance_listen(instance, group, err);

		if (fd < 0)
			return fd;
		loop->server = weir_server_create(loop->base, fd, app);
		if (!loop->server)
			return weir_fail(err, -ENOMEM, "out of memory");
	}
	return app->args->metrics ? weir_metrics_create(loop->base, app, &loop->metrics, err) : 0;
}

void weir_loop_destroy(struct weir_loop *loop)
{
	if (!loop)
		return;
	weir_telemetry_stop();
	weir_metrics_destroy(loop->metrics);
	weir_server_destroy(loop->server);
	if (loop->base)
		event_base_free(loop->base);
	if (loop->signal_fd >= 0)
		close(loop->signal_fd);
	free(loop);
}
