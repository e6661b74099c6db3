/* SPDX-License-Identifier: BSD-3-Clause */
/* A run on live ports, and its dry run with --check. */
#include "bpf/shed_vars.h"
#include "cli/clock.h"
#include "cli/lockout.h"
#include "cli/log.h"
#include "dpdk_app/control/heartbeat.h"
#include "dpdk_app/control/loop.h"
#include "dpdk_app/control/metrics.h"
#include "dpdk_app/control/planning.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/ports/eal.h"
#include "dpdk_app/ports/ports.h"
#include "dpdk_app/run/run.h"
#include "dpdk_app/workers/workers.h"

#include <errno.h>
#include <pcap/dlt.h>
#include <rte_pdump.h>
#include <string.h>
#include <unistd.h>

/* The lcores on which --check places a configuration when it is told of no machine. */
#define CHECK_WORKERS 16

struct live {
	struct weir_app app;
	struct weir_instance instance;
	struct weir_loop *loop;
	struct weir_heartbeat *heartbeat;
	struct weir_planning *planning;
	struct weir_saved_state *state;
	struct weir_usual_file *usual;
	struct weir_wire any_ports; /* for --check without ports */
	bool capturable;            /* by dpdk-dumpcap */
};

static void grant_any(struct weir_wire *wire, uint16_t port, const struct weir_port_wish *wish,
		      struct weir_port_grant *grant)
{
	*grant = (struct weir_port_grant){ .rx_queues = 1, .tx_queues = 1 };
}

static struct weir_wire *assume_any_ports(struct weir_wire *wire)
{
	static const struct weir_wire_ops ops = { .plan = grant_any };

	wire->ops = &ops;
	wire->link_type = DLT_EN10MB;
	for (unsigned port = 0; port < WEIR_PORTS_MAX; port++) {
		wire->ports[port].present = true;
		wire->ports[port].numa_node = -1;
	}
	return wire;
}

/* A beat may follow an lcore's last round by a period, and be late by another. */
static uint64_t heartbeat_period_ns(const struct weir_args *args)
{
	return WEIR_MIN(args->stall_timeout_ns / 20, WEIR_HEARTBEAT_PERIOD_MAX_NS);
}

static bool is(const char *choice, const char *word)
{
	return choice && !strcmp(choice, word);
}

static struct weir_ports_options ports_options(const struct weir_app *app)
{
	const struct weir_args *args = app->args;

	return (struct weir_ports_options){
		.interfaces = args->interfaces.items,
		.n_interfaces = WEIR_MIN(args->interfaces.n, UINT16_MAX),
		.attachment = args->way == WEIR_WAY_HOST    ? WEIR_ATTACH_HOST
			      : args->way == WEIR_WAY_PORTS ? WEIR_ATTACH_PORTS
							    : WEIR_ATTACH_PAIR,
		.xdp_mode = is(args->xdp_mode, "native")    ? WEIR_XDP_NATIVE
			    : is(args->xdp_mode, "generic") ? WEIR_XDP_GENERIC
							    : WEIR_XDP_AUTO,
		.driver = args->driver,
		.maps = app->maps,
		.check = args->check,
		.link_follow = args->link_follow,
		.block_on_failure = is(args->on_failure, "block"),
		.bypass_on_failure = is(args->on_failure, "bypass"),
		.bypass_on_exit = is(args->on_exit, "bypass"),
		.heartbeat_timeout_ns = args->stall_timeout_ns - 2 * heartbeat_period_ns(args),
		.portmask = args->portmask,
		.rxq = args->rxq,
		.txq = args->txq,
		.rxd = args->rxd,
		.txd = args->txd,
		.mbuf_size = args->mbuf_size,
		.max_pkt_len = args->max_pkt_len,
	};
}

/*
 * A person at a terminal may be logged in through the interface, and could not undo the
 * mistake. A service is only warned, since refusing it would leave its wire cut.
 */
static int check_lockout(const struct weir_args *args, struct weir_err *err)
{
	const bool at_terminal =
		isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
	const bool host = args->way == WEIR_WAY_HOST;
	const char *cause = host                          ? "--on-failure block"
			    : args->way == WEIR_WAY_PORTS ? "--port"
							  : "--inline";
	const char *when = host ? " if weir fails" : "";
	char use[WEIR_LOCKOUT_TEXT_SIZE];

	if (host && !is(args->on_failure, "block"))
		return 0;
	for (unsigned i = 0; i < args->interfaces.n; i++) {
		if (weir_lockout_find(args->interfaces.items[i], use, err))
			weir_log("warning: %s", err->text);
		else if (use[0] && at_terminal && !args->force && !args->check)
			return weir_fail(
				err, -EINVAL,
				"%s, so %s would cut the host off there%s; %s, or add --force", use,
				cause, when,
				host ? "leave that out" : "choose another interface, use --host");
		else if (use[0])
			weir_log("warning: %s, so %s cuts the host off there%s", use, cause, when);
	}
	return 0;
}

/* Before anything is changed, so that a second weir of this name goes no further. */
static int open_control(struct live *live, struct weir_err *err)
{
	const struct weir_args *args = live->app.args;
	struct sockaddr_storage address;
	int status = args->metrics ? weir_metrics_address(args->metrics, &address, err) : 0;

	if (status || args->check)
		return status;
	weir_loop_block_signals();
	status = weir_instance_claim(&live->instance, args->name, err);
	return status ? status : weir_loop_create(&live->app, &live->instance, &live->loop, err);
}

static int start_eal(struct live *live, struct weir_err *err)
{
	const struct weir_args *args = live->app.args;
	const unsigned usual_workers = args->way == WEIR_WAY_NONE ? CHECK_WORKERS : 1;
	const struct weir_eal_params params = {
		.argc = args->eal_argc,
		.argv = args->eal_argv,
		.check = args->check,
		.instance = args->check ? NULL : args->name,
		.n_workers = args->nb_cores ? args->nb_cores : usual_workers,
	};
	const int status = weir_eal_start(&params, err);

	/* dumpcap is a secondary process, so it can only share hugepages. */
	live->capturable = !status && !args->check && rte_eal_has_hugepages() && !rte_pdump_init();
	return status;
}

static const char *state_dir(const struct weir_args *args)
{
	return args->check ? NULL : args->state_dir ?: getenv("STATE_DIRECTORY");
}

static int open_maps(struct live *live, struct weir_err *err)
{
	struct weir_app *app = &live->app;
	const struct weir_args *args = app->args;
	int status = weir_maps_open(&app->maps, args->name,
				    args->check ? WEIR_MAPS_PRIVATE : WEIR_MAPS_SERVE,
				    &weir_log_notes, err);

	if (!status && state_dir(args))
		status = weir_saved_state_open(&live->state, app->maps, state_dir(args), args->name,
					       &weir_log_notes, err);
	if (status)
		return status;
	weir_shed_expire(app->maps, weir_clock_ns(), &weir_log_notes);
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		app->inherited[slot] = weir_shed_read_ppm(weir_shed_word(app->maps, slot));
	return 0;
}

static int create_engine(struct live *live, struct weir_err *err)
{
	struct weir_app *app = &live->app;
	const struct weir_ports_options options = ports_options(app);
	struct weir_engine_params params = { .mode = app->args->check ? WEIR_ENGINE_CHECK
								      : WEIR_ENGINE_LIVE };
	int status =
		app->args->way == WEIR_WAY_NONE ? 0 : weir_ports_create(&options, &app->ports, err);

	if (status)
		return status;
	params.wire = app->ports ? weir_ports_wire(app->ports) : assume_any_ports(&live->any_ports);
	status = weir_run_create_engine(app, &params, err);
	return status ? status
		      : weir_workers_create(app->engine, app->maps, app->args->seed, &app->workers,
					    err);
}

static int set_up(struct live *live, struct weir_err *err)
{
	int status = check_lockout(live->app.args, err);

	if (!status)
		status = open_control(live, err);
	if (!status)
		status = start_eal(live, err);
	if (!status)
		status = open_maps(live, err);
	if (!status)
		status = create_engine(live, err);
	if (!status && state_dir(live->app.args))
		status = weir_usual_file_open(live->app.engine, state_dir(live->app.args),
					      live->app.args->name, &live->usual, err);
	if (!status && state_dir(live->app.args))
		status = weir_lists_keep_in(live->app.lists, state_dir(live->app.args),
					    live->app.args->name, err);
	if (status || live->app.args->check ||
	    (status = weir_planning_start(live->app.engine, &live->planning, err)))
		return status;
	/* Before the start-up script, since that may go on after `start`. */
	return weir_heartbeat_create(live->app.engine, live->app.maps,
				     heartbeat_period_ns(live->app.args), &live->heartbeat, err);
}

static enum weir_exit serve(struct live *live, const struct weir_script *script)
{
	struct weir_app *app = &live->app;
	const struct weir_args *args = app->args;
	const bool waits_for_start = args->interactive && args->way == WEIR_WAY_EAL;
	struct weir_err err;
	bool finished;
	enum weir_exit result = weir_run_configure(app, script, &finished);
	int status = 0;

	if (args->check && !finished && args->interactive)
		return weir_loop_prompt_only(app) ? WEIR_EXIT_USAGE : WEIR_EXIT_GOOD;
	if (args->check || result)
		return result;
	if (!finished && !waits_for_start && !app->stopped)
		status = weir_app_start(app, &err);
	if (status)
		return weir_run_fail(status, &err);
	if (!finished) {
		weir_heartbeat_begin(live->heartbeat);
		if (weir_loop_run(live->loop, live->state, live->usual))
			result = WEIR_EXIT_USAGE;
	}
	/* Before the lcores stop, so that the kernel forwards while the summary is written. */
	weir_heartbeat_destroy(live->heartbeat);
	live->heartbeat = NULL;
	/* Between two snapshots each lcore makes a round, and takes what was left in the rings. */
	if (args->way & WEIR_WAYS_KERNEL && weir_engine_forwarding(app->engine)) {
		weir_app_snapshot(app);
		weir_app_snapshot(app);
	}
	return weir_exit_first(result, weir_run_summarise(app, NULL));
}

static enum weir_exit tear_down(struct live *live, bool failed)
{
	struct weir_app *app = &live->app;
	unsigned leaked;

	weir_heartbeat_destroy(live->heartbeat);
	weir_loop_destroy(live->loop);
	weir_saved_state_sync(live->state, &weir_log_notes);
	weir_saved_state_close(live->state);
	weir_planning_stop(live->planning);
	weir_usual_file_close(live->usual);
	weir_workers_destroy(app->workers);
	weir_run_destroy_engine(app);
	if (live->capturable)
		rte_pdump_uninit();
	leaked = weir_ports_destroy(app->ports, failed);
	weir_meter_free(&app->meter);
	weir_maps_close(app->maps);
	weir_eal_stop();
	weir_instance_release(&live->instance);
	if (leaked)
		weir_log("internal error: %u mbufs leaked", leaked);
	return leaked ? WEIR_EXIT_FAILED : WEIR_EXIT_GOOD;
}

enum weir_exit weir_run_live(const struct weir_args *args, const struct weir_script *script)
{
	struct live live = { .app = { .args = args, .out = stdout }, .instance.lock_fd = -1 };
	struct weir_err err;
	const int status = set_up(&live, &err);
	const enum weir_exit result = status ? weir_run_fail(status, &err) : serve(&live, script);

	return weir_exit_first(result, tear_down(&live, result != WEIR_EXIT_GOOD));
}
