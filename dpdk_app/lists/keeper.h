/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this folder share. */
#pragma once

#include "bpf/list_maps.h"
#include "dpdk_app/lists/lists.h"

#include <limits.h>
#include <stdio.h>

struct weir_list_journal {
	char path[PATH_MAX]; /* empty if there is no state directory */
	FILE *file;          /* NULL while it has to be written anew */
	const struct weir_list *last_list;
	size_t n_lines;
	bool unsynced, failing;
};

struct weir_lists {
	struct weir_engine *engine;
	struct weir_list *places; /* the engine's */
	const char *pin_dir;      /* or NULL */
	uint64_t seed;

	/* By place. */
	struct weir_list_state {
		struct weir_list_maps maps;
		uint64_t first_end_us; /* no entry ends before this */
		bool named_by_file;    /* by the one that is being run, or was last */
	} states[WEIR_LISTS_MAX];

	bool in_file;
	unsigned n_drafts;
	struct weir_list_draft {
		char name[WEIR_NAME_SIZE];
		struct weir_prefix_table *table; /* NULL: the list is deleted */
	} drafts[WEIR_LISTS_MAX];

	struct weir_list_journal journal;
};

static inline struct weir_list_state *weir_list_state(struct weir_lists *lists,
						      const struct weir_list *list)
{
	return &lists->states[list - lists->places];
}

static inline uint64_t weir_lists_now_us(const struct weir_lists *lists)
{
	return weir_engine_now_ns(lists->engine) / WEIR_NS_PER_US;
}

/* The same moment by two clocks, in microseconds. On the other clock, 0 stands for never. */
struct weir_list_clocks {
	uint64_t own_us, other_us;
};

static inline uint64_t weir_list_end_by_other(struct weir_list_clocks clocks, uint64_t value)
{
	const uint64_t end_us = weir_list_end_us(value);

	return end_us == WEIR_LIST_FOR_EVER_US
		       ? 0
		       : clocks.other_us + (end_us - WEIR_MIN(end_us, clocks.own_us));
}

/* 0 if it has ended. */
static inline uint64_t weir_list_value_by_other(struct weir_list_clocks clocks, uint64_t end_us,
						unsigned origin)
{
	if (end_us && end_us <= clocks.other_us)
		return 0;
	return weir_list_value(
		end_us ? clocks.own_us + WEIR_MIN(end_us - clocks.other_us, WEIR_LIST_FOR_EVER_US)
		       : WEIR_LIST_FOR_EVER_US,
		weir_list_origin(origin));
}

/* lists.c */

/* Gives a name a place and an empty table, but no copies. NULL, and a message, on failure. */
struct weir_list *weir_lists_make(struct weir_lists *lists, const char *name, struct weir_err *err);

/* copies.c. A copy that fails is logged, and given up until it can be made anew. */

void weir_copies_restore(struct weir_lists *lists);

/* An entry has a new value, which may be 0. Call weir_journal_flush after the last. */
void weir_copies_set(struct weir_lists *lists, const struct weir_list *list,
		     const struct weir_prefix *prefix, uint64_t value);

/* Makes a list's maps anew. */
void weir_copies_pin(struct weir_lists *lists, const struct weir_list *list);
void weir_copies_unpin(struct weir_lists *lists, const struct weir_list *list);

/* journal.c. They do nothing without a state directory. */

void weir_journal_append(struct weir_lists *lists, const struct weir_list *list,
			 const struct weir_prefix *prefix, uint64_t value);
void weir_journal_flush(struct weir_lists *lists);
void weir_journal_rewrite(struct weir_lists *lists);

/* Makes what was appended last through a power cut, and keeps the file from growing for ever. */
void weir_journal_sync(struct weir_lists *lists, size_t n_entries);
