/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps the lists: in the tables that lcores search, and in the copies that XDP reads and that
 * outlast weir. Everything is for the control thread.
 *
 * A command takes effect at once. The commands of a file gather in drafts, which take the lists'
 * places together. A file decides only the entries that files have made.
 */
#pragma once

#include "bpf/maps.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/list.h"

struct weir_lists;

/* Where an entry came from. Of two that end together, the later of these counts. */
enum weir_list_origin {
	WEIR_LOADED_BY_FILE,
	WEIR_LOADED_BY_COMMAND,
	WEIR_ADDED_BY_COMMAND,
	WEIR_ADDED_BY_FILE,
};

static inline uint64_t weir_list_value(uint64_t end_us, enum weir_list_origin origin)
{
	return WEIR_MIN(end_us, WEIR_LIST_FOR_EVER_US) << WEIR_LIST_OWN_BITS | origin;
}

static inline uint64_t weir_list_end_us(uint64_t value)
{
	return value >> WEIR_LIST_OWN_BITS;
}

static inline enum weir_list_origin weir_list_origin(uint64_t value)
{
	return value % (1U << WEIR_LIST_OWN_BITS);
}

/* Takes over the lists that are pinned beside the maps. The engine has no stages yet. */
int weir_lists_create(struct weir_engine *engine, struct weir_maps *maps, uint64_t seed,
		      struct weir_lists **lists, struct weir_err *err);

/*
 * Adds the lists in DIR/INSTANCE.lists that had no pins, and keeps that file up to date from now
 * on.
 */
int weir_lists_keep_in(struct weir_lists *lists, const char *dir, const char *instance,
		       struct weir_err *err);

/* Once the engine has stopped, and before it is destroyed. Accepts NULL. */
void weir_lists_destroy(struct weir_lists *lists);

/* A duration of 0 is for ever. */
int weir_lists_add(struct weir_lists *lists, const char *name, const struct weir_prefixes *prefixes,
		   uint64_t duration_ns, struct weir_err *err);
int weir_lists_remove(struct weir_lists *lists, const char *name,
		      const struct weir_prefixes *prefixes, const struct weir_notes *notes,
		      struct weir_err *err);
int weir_lists_load(struct weir_lists *lists, const char *name,
		    const struct weir_prefixes *prefixes, struct weir_err *err);
int weir_lists_delete(struct weir_lists *lists, const char *name, struct weir_err *err);

/* The four above now go to drafts. `more`: these are further lines of the file before. */
void weir_lists_begin_file(struct weir_lists *lists, bool more);

/* Shows the engine the lists that are new, so that this configuration can be applied. */
int weir_lists_prepare(struct weir_lists *lists, const struct weir_config *config,
		       struct weir_err *err);

/* Puts the drafts in place, or discards them. */
void weir_lists_end_file(struct weir_lists *lists, bool commit);

/* Clears out the entries that have ended. Lcores and XDP pass over those in any case. */
void weir_lists_sweep(struct weir_lists *lists);

/* About once a second: sweeps, and looks after the copies. */
void weir_lists_tick(struct weir_lists *lists);
