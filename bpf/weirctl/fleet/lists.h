/* SPDX-License-Identifier: BSD-3-Clause */
/* The agent's part in the job's lists, which it gives to weir as commands. */
#pragma once

#include "bpf/weirctl/fleet/watch.h"

#include <sys/stat.h>

/* Starts zeroed. */
struct fleet_list_feed {
	struct stat socket; /* of the weir that was last given some */
	uint64_t retry_ns;
};

/*
 * Gives weir some of the entries that have not been handled, or all again if it has restarted.
 * Returns whether it should be called again at once.
 */
bool fleet_feed_lists(struct fleet_list_feed *feed, const char *instance,
		      struct fleet_watch *settings, struct weir_log_limit *log);
