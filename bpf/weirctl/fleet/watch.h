/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A whole copy of one bucket, kept up to date. Each entry has a local time of birth that rests
 * on no comparison of two machines' clocks: opening a watch writes the key `clock`, and
 * the server's stamp on that dates the older entries. Later ones are born on arrival.
 *
 * It reads the bucket's stream through a plain consumer. kvWatcher renews its consumer on a
 * thread of its own, and in libnats 3.4 that frees memory which stopping the watcher uses.
 */
#pragma once

#include "bpf/weirctl/fleet/connection.h"
#include "bpf/weirctl/fleet/values.h"
#include "cli/clock.h"
#include "cli/log.h"

struct fleet_entry {
	char *key, *text;
	uint64_t version;  /* the same on every member; differs for every write; never 0 */
	uint64_t revision; /* in the bucket */
	int64_t born_ns;   /* on weir_clock_ns(), so negative if before this machine started */
	bool handled;      /* for the user; false after each write */
	bool current;      /* seen since the watch was last opened */
};

/* Starts zeroed, but for bucket. */
struct fleet_watch {
	enum fleet_bucket bucket;
	struct fleet_entry *entries; /* sorted by key */
	size_t n_entries, capacity;

	natsSubscription *feed;
	natsConnection *connection; /* the feed's, which keeps it from being freed */
	uint64_t n_delivered;       /* by this feed */
	uint64_t seen_revision, owed_revision;
};

/* Returns once the entries include every write made before the call. May be repeated. */
int fleet_watch_open(struct fleet_watch *watch, struct weir_fleet *fleet, struct weir_err *err);

/* Waits up to wait_ms for a write, and takes in those that have come. */
int fleet_watch_poll(struct fleet_watch *watch, struct weir_fleet *fleet, int wait_ms,
		     struct weir_err *err);

/*
 * A watch falls silent when the server that feeds it is lost. Called every second or
 * so, this fails once the bucket has had a write for that long which has not arrived.
 * It also drops expired entries, of which the server says nothing.
 */
int fleet_watch_check(struct fleet_watch *watch, struct weir_fleet *fleet, struct weir_err *err);

const struct fleet_entry *fleet_watch_find(const struct fleet_watch *watch, const char *key);

/* Deletes an entry from the bucket, unless its key has been written since. False if it stays. */
bool fleet_watch_delete(const struct fleet_watch *watch, struct weir_fleet *fleet,
			const struct fleet_entry *entry);

/* Keeps the entries. */
void fleet_watch_stop(struct fleet_watch *watch);

void fleet_watch_free(struct fleet_watch *watch);

/* Whether its key says that it is of a list. */
bool fleet_entry_is_list(const struct fleet_entry *entry);

uint64_t fleet_entry_age_ns(const struct fleet_entry *entry);

/* As fleet_value_parse(), but also refuses a value that belongs in another bucket. */
int fleet_entry_parse(const struct fleet_watch *watch, const struct fleet_entry *entry,
		      struct fleet_value *value, struct weir_err *err);
