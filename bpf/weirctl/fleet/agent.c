/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `join`. One thread follows the job until anything goes wrong, and then reads all of it
 * again. Only a value that has arrived is ever written, so an outage changes nothing.
 */
#include "bpf/weirctl/fleet/mirror.h"

#include "bpf/shed_vars.h"
#include "bpf/weirctl/fleet/lists.h"
#include "cli/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A fraction is applied on arrival, and a metric within this long. */
#define POLL_MS 100
#define RETRY_MS 250
#define UPKEEP_NS WEIR_NS_PER_S
#define PUBLISH_GAP_NS (200 * WEIR_NS_PER_MS) /* however often fractions change */

struct agent {
	struct weir_fleet *fleet;
	const char *instance;
	char host[WEIR_NAME_SIZE];
	char member_key[FLEET_KEY_SIZE];
	struct weir_maps *maps;
	struct fleet_watch settings, metrics;
	struct fleet_list_feed lists;
	size_t next_setting; /* for fleet_mirror_lost */
	uint64_t reconnects; /* when the watches were opened */
	bool waiting;        /* for the server, and has said so */
	struct weir_log_limit value_log;
};

static volatile sig_atomic_t stopping;

static void stop(int signal_number)
{
	stopping = 1;
}

static void mark_unhandled(struct fleet_watch *watch)
{
	for (size_t i = 0; i < watch->n_entries; i++)
		watch->entries[i].handled = false;
}

static int follow_pins(struct agent *agent, struct weir_err *err)
{
	struct weir_maps *maps;

	if (agent->maps && weir_maps_current(agent->maps))
		return 0;

	const int status =
		weir_maps_open(&maps, agent->instance, WEIR_MAPS_CREATE, &weir_log_notes, err);

	if (status == -ENOENT && agent->maps) /* weir is about to pin them again */
		return 0;
	if (status)
		return status == -ENOENT ? -EAGAIN : status;
	weir_maps_close(agent->maps);
	agent->maps = maps;
	mark_unhandled(&agent->settings);
	return 0;
}

static int publish(struct agent *agent, struct weir_err *err)
{
	if (!weir_maps_served(agent->maps))
		weir_shed_expire(agent->maps, weir_clock_ns(), NULL);

	json_t *record =
		fleet_member_record(agent->maps, &agent->settings, agent->host, agent->instance);
	char *text = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(12));
	const int status =
		text ? fleet_put(agent->fleet, FLEET_MEMBERS, agent->member_key, text, NULL, err)
		     : weir_fail(err, -ENOMEM, "out of memory");

	free(text);
	json_decref(record);
	return status;
}

static int upkeep(struct agent *agent, struct weir_err *err)
{
	int status = follow_pins(agent, err);

	if (status)
		return status;
	fleet_mirror_lost(agent->maps, &agent->settings, &agent->next_setting);
	status = fleet_watch_check(&agent->settings, agent->fleet, err);
	return status ? status : fleet_watch_check(&agent->metrics, agent->fleet, err);
}

static int take_changes(struct agent *agent, struct weir_err *err)
{
	if (natsConnection_Status(agent->fleet->connection) != NATS_CONN_STATUS_CONNECTED ||
	    fleet_reconnects(agent->fleet) != agent->reconnects)
		return weir_fail(err, -ECONNREFUSED, "lost the connection to %s",
				 agent->fleet->url);

	const int status = fleet_watch_poll(&agent->metrics, agent->fleet, 1, err);

	if (status)
		return status;
	fleet_mirror(agent->maps, &agent->metrics, &agent->value_log);

	const bool more = fleet_feed_lists(&agent->lists, agent->instance, &agent->settings,
					   &agent->value_log);

	return fleet_watch_poll(&agent->settings, agent->fleet, more ? 1 : POLL_MS, err);
}

/* Fractions are applied first, and do not wait for the other two buckets. */
static int start_following(struct agent *agent, struct weir_err *err)
{
	int status = follow_pins(agent, err);

	if (!status)
		status = fleet_watch_open(&agent->settings, agent->fleet, err);
	if (status)
		return status;
	agent->reconnects = fleet_reconnects(agent->fleet);
	fleet_mirror(agent->maps, &agent->settings, &agent->value_log);
	status = fleet_watch_open(&agent->metrics, agent->fleet, err);
	return status ? status : publish(agent, err);
}

static int follow(struct agent *agent, struct weir_err *err)
{
	int status = start_following(agent, err);
	uint64_t upkept_ns = weir_clock_ns(), published_ns = upkept_ns;
	bool changed = false;

	if (status)
		return status;
	weir_log("joined %s as %s/%s", agent->fleet->url, agent->host, agent->instance);
	agent->waiting = false;
	while (!status && !stopping) {
		status = take_changes(agent, err);
		changed |= fleet_mirror(agent->maps, &agent->settings, &agent->value_log);
		if (!status && weir_clock_ns() - upkept_ns >= UPKEEP_NS) {
			status = upkeep(agent, err);
			upkept_ns = weir_clock_ns();
		}
		if (!status &&
		    weir_clock_ns() - published_ns >= (changed ? PUBLISH_GAP_NS : UPKEEP_NS)) {
			status = publish(agent, err);
			published_ns = weir_clock_ns();
			changed = false;
		}
	}
	return status;
}

static int run(struct agent *agent, struct weir_err *err)
{
	while (!stopping) {
		const int status = follow(agent, err);

		if (status != -EAGAIN && status != -ECONNREFUSED)
			return status;
		if (!agent->waiting)
			weir_log("%s; waiting, with the last values in force", err->text);
		agent->waiting = true;
		fleet_watch_stop(&agent->settings);
		fleet_watch_stop(&agent->metrics);
		fleet_close_buckets(agent->fleet);
		usleep(RETRY_MS * 1000);
	}
	return 0;
}

int weir_fleet_join(struct weir_fleet *fleet, const char *instance, struct weir_err *err)
{
	struct agent agent = { .fleet = fleet,
			       .instance = instance,
			       .settings.bucket = FLEET_SETTINGS,
			       .metrics.bucket = FLEET_METRICS };
	const struct sigaction action = { .sa_handler = stop, .sa_flags = SA_RESTART };
	struct sigaction old_int, old_term;

	gethostname(agent.host, sizeof(agent.host) - 1);
	fleet_key_format(agent.member_key, FLEET_MEMBER, agent.host[0] ? agent.host : "-",
			 agent.instance);
	/* The library then knows the whole cluster, and not only the servers in the URL. */
	natsOptions_SetAllowReconnect(agent.fleet->options, true);
	stopping = 0;
	sigaction(SIGINT, &action, &old_int);
	sigaction(SIGTERM, &action, &old_term);

	const int status = run(&agent, err);

	sigaction(SIGINT, &old_int, NULL);
	sigaction(SIGTERM, &old_term, NULL);
	/* A member that leaves on purpose is not listed as lost. */
	if (!status && agent.fleet->buckets[FLEET_MEMBERS])
		kvStore_Delete(agent.fleet->buckets[FLEET_MEMBERS], agent.member_key);
	fleet_watch_free(&agent.settings);
	fleet_watch_free(&agent.metrics);
	weir_maps_close(agent.maps);
	natsOptions_SetAllowReconnect(agent.fleet->options, false);
	fleet_disconnect(agent.fleet);
	return status;
}
