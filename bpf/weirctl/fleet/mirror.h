/* SPDX-License-Identifier: BSD-3-Clause */
/* Between the agent's copy of a job and the local maps. Nothing here talks to the network. */
#pragma once

#include "bpf/weirctl/fleet/watch.h"

/* A reading older than this is not passed on, since weir would take it for a new one. */
#define FLEET_READING_FRESH_NS (10 * WEIR_NS_PER_S)

/*
 * Writes the entries that have not been handled, but for lists. Returns whether a fraction was
 * among them.
 */
bool fleet_mirror(struct weir_maps *maps, struct fleet_watch *watch, struct weir_log_limit *log);

/*
 * Writes again the settings whose slot or cell has been lost, as when a pin was deleted. A job with
 * more settings than the maps can hold takes several calls; *next keeps the place, and starts at 0.
 */
void fleet_mirror_lost(struct weir_maps *maps, const struct fleet_watch *settings, size_t *next);

/* What this member tells the others: the fractions in its maps, and its workers. */
json_t *fleet_member_record(struct weir_maps *maps, const struct fleet_watch *settings,
			    const char *host, const char *instance);
