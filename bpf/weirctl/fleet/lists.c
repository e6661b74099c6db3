/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The job's lists. Each prefix has a key of its own, so writers need not agree with each other. One
 * that is deleted stays for a while as `out`, for the members that were away.
 */
#include "bpf/weirctl/fleet/lists.h"

#include "bpf/weirctl/fleet/request.h"
#include "cli/handlers.h"
#include "cli/protocol.h"
#include "core/prefix/prefix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define OUT_KEPT_NS (7 * 86400 * WEIR_NS_PER_S)
#define PRUNED_AT_ONCE 100

/* Fractions must not wait for a long list, nor for a weir that is stuck. */
#define FEED_SLICE_NS (50 * WEIR_NS_PER_MS)
#define FEED_RETRY_NS (5 * WEIR_NS_PER_S)

/* 0 once it has ended, and WEIR_NEVER if it will not. */
static uint64_t time_left_ns(const struct fleet_entry *entry, const struct fleet_value *value)
{
	if (!value->duration_ns)
		return value->listed ? WEIR_NEVER : 0;
	return value->duration_ns - WEIR_MIN(value->duration_ns, fleet_entry_age_ns(entry));
}

static bool read_listing(const struct fleet_watch *settings, const struct fleet_entry *entry,
			 struct fleet_value *value)
{
	struct weir_err logged_by_agents;

	return entry && fleet_entry_is_list(entry) &&
	       !fleet_entry_parse(settings, entry, value, &logged_by_agents);
}

/* prefix is NULL for the list itself. A time does not replace a longer one. */
static int put(const struct fleet_request *request, const struct weir_call *call,
	       const char *prefix, bool listed)
{
	const struct fleet_watch *settings = &request->buckets[FLEET_SETTINGS];
	const struct fleet_value value = { FLEET_LIST,
					   .duration_ns = prefix ? call->command->duration_ns : 0,
					   .listed = listed };
	char key[FLEET_KEY_SIZE], text[FLEET_TEXT_SIZE];
	const struct fleet_entry *entry;
	struct fleet_value old;

	fleet_key_format(key, FLEET_LIST, call->command->name, prefix);
	entry = fleet_watch_find(settings, key);
	if (value.duration_ns && read_listing(settings, entry, &old) &&
	    time_left_ns(entry, &old) >= value.duration_ns)
		return 0;
	fleet_value_format(text, &value);
	return fleet_put(request->fleet, FLEET_SETTINGS, key, text, NULL, call->err);
}

static int put_arguments(const struct fleet_request *request, const struct weir_call *call,
			 bool listed)
{
	struct weir_prefixes prefixes = { 0 };
	int status = 0;

	for (unsigned i = 0; !status && i < call->command->n_list; i++)
		status = weir_prefixes_add(&prefixes, call->command->list[i], call->err);
	for (size_t i = 0; !status && i < prefixes.n; i++)
		status = put(request, call, weir_prefix_format(&prefixes.items[i]).text, listed);
	free(prefixes.items);
	return status;
}

/* Reads the bucket, and deletes some of the keys that ended long ago. */
static int read_and_prune(struct fleet_request *request, struct weir_err *err)
{
	const struct fleet_watch *settings = &request->buckets[FLEET_SETTINGS];
	const int status = fleet_read_bucket(request, FLEET_SETTINGS, err);
	unsigned left = PRUNED_AT_ONCE;
	struct fleet_value value;

	for (size_t i = 0; !status && left && i < settings->n_entries; i++) {
		const struct fleet_entry *entry = &settings->entries[i];

		if (read_listing(settings, entry, &value) && !time_left_ns(entry, &value) &&
		    fleet_entry_age_ns(entry) > value.duration_ns + OUT_KEPT_NS)
			left -= fleet_watch_delete(settings, request->fleet, entry);
	}
	return status;
}

int fleet_list_add(struct fleet_request *request, struct weir_call *call)
{
	const int status = call->command->duration_ns ? read_and_prune(request, call->err) : 0;

	return status ?: put(request, call, NULL, true) ?: put_arguments(request, call, true);
}

int fleet_list_del(struct fleet_request *request, struct weir_call *call)
{
	const struct fleet_watch *settings = &request->buckets[FLEET_SETTINGS];
	int status = read_and_prune(request, call->err);
	struct fleet_value value;

	if (status || call->command->n_list)
		return status ?: put_arguments(request, call, false);
	for (size_t i = 0; !status && i < settings->n_entries; i++)
		if (read_listing(settings, &settings->entries[i], &value) && value.listed &&
		    *value.metric && !strcmp(value.name, call->command->name))
			status = put(request, call, value.metric, false);
	return status ?: put(request, call, NULL, false);
}

int fleet_refuse_list_load(struct fleet_request *request, struct weir_call *call)
{
	return weir_fail(
		call->err, -EINVAL,
		"a file is loaded by each member: give the command there, without --fleet");
}

static int feed_one(const char *instance, const struct fleet_entry *entry,
		    const struct fleet_value *value, struct weir_err *err)
{
	const uint64_t left_ns = time_left_ns(entry, value);
	char line[4 * WEIR_NAME_SIZE + FLEET_TEXT_SIZE] = "";
	FILE *out;
	int status;

	/* The member has its own timer. */
	if (value->listed && left_ns < WEIR_NS_PER_MS)
		return 0;
	if (!(out = fmemopen(line, sizeof(line) - 1, "w")))
		return weir_fail(err, -ENOMEM, "out of memory");
	fputs(value->listed ? "list add " : "list del ", out);
	weir_word_print(value->name, false, out);
	fprintf(out, " %s", value->metric);
	if (value->duration_ns)
		fprintf(out, " for %s", weir_time_format(left_ns).text);
	fclose(out);
	status = weir_client_quick_command(instance, line, err);
	/* A member that has no such list has nothing to delete. */
	return status == -EINVAL && !value->listed && strstr(err->text, "unknown list") ? 0
											: status;
}

/* Each start of weir makes a new socket. False if there is none. */
static bool follow_socket(struct fleet_list_feed *feed, const char *instance,
			  struct fleet_watch *settings)
{
	char path[WEIR_SOCKET_PATH_SIZE];
	struct weir_err checked_at_start;
	struct stat now;

	if (weir_socket_path(instance, path, &checked_at_start) || stat(path, &now))
		return false;
	if (now.st_ino == feed->socket.st_ino &&
	    !memcmp(&now.st_mtim, &feed->socket.st_mtim, sizeof(now.st_mtim)))
		return true;
	*feed = (struct fleet_list_feed){ now };
	for (size_t i = 0; i < settings->n_entries; i++)
		settings->entries[i].handled &= !fleet_entry_is_list(&settings->entries[i]);
	return true;
}

bool fleet_feed_lists(struct fleet_list_feed *feed, const char *instance,
		      struct fleet_watch *settings, struct weir_log_limit *log)
{
	const uint64_t now_ns = weir_clock_ns();
	struct fleet_value value;
	struct weir_err err;

	if (!follow_socket(feed, instance, settings) || now_ns < feed->retry_ns)
		return false;
	for (size_t i = 0; i < settings->n_entries; i++) {
		struct fleet_entry *entry = &settings->entries[i];

		if (entry->handled || !fleet_entry_is_list(entry))
			continue;

		const int status = fleet_entry_parse(settings, entry, &value, &err)
					   ?: feed_one(instance, entry, &value, &err);

		if (status)
			weir_log_limited(log, "%s the job's %s: %s",
					 status == -EINVAL ? "ignoring" : "putting off", entry->key,
					 err.text);
		if (status && status != -EINVAL) {
			feed->retry_ns = weir_clock_ns() + FEED_RETRY_NS;
			return false;
		}
		entry->handled = true;
		if (weir_clock_ns() - now_ns > FEED_SLICE_NS)
			return true;
	}
	return false;
}
