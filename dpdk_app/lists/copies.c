/* SPDX-License-Identifier: BSD-3-Clause */
/* A list's pinned maps. */
#include "cli/clock.h"
#include "cli/log.h"
#include "dpdk_app/lists/keeper.h"

struct copying {
	struct weir_lists *lists;
	struct weir_prefix_table *table;
	struct weir_list_clocks clocks;
	struct weir_prefix_walk walk;
};

static struct copying begin_copying(struct weir_lists *lists, const struct weir_list *list)
{
	return (struct copying){ lists,
				 list->table,
				 { weir_lists_now_us(lists), weir_clock_ns() / WEIR_NS_PER_US } };
}

static struct weir_list_entry entry_of(const struct copying *copying,
				       const struct weir_prefix *prefix, uint64_t value)
{
	return (struct weir_list_entry){ *prefix,
					 weir_list_end_by_other(copying->clocks, value) *
						 WEIR_NS_PER_US,
					 weir_list_origin(value) };
}

void weir_copies_unpin(struct weir_lists *lists, const struct weir_list *list)
{
	weir_list_maps_close(&weir_list_state(lists, list)->maps);
	if (lists->pin_dir)
		weir_list_maps_unpin(lists->pin_dir, list->name);
}

/* Maps that differ from the table must not stay, or XDP would shed by them. */
static void give_up(struct weir_lists *lists, const struct weir_list *list, int status)
{
	weir_log(
		"cannot keep the list '%s' in BPF maps: %s; until it is loaded again, XDP does not shed by it",
		list->name, strerror(-status));
	weir_copies_unpin(lists, list);
}

static bool next_entry(void *ctx, struct weir_list_entry *entry)
{
	struct copying *copying = ctx;

	if (!weir_prefix_table_next(copying->table, &copying->walk))
		return false;
	*entry = entry_of(copying, &copying->walk.prefix, copying->walk.value);
	return true;
}

void weir_copies_pin(struct weir_lists *lists, const struct weir_list *list)
{
	struct weir_list_maps *maps = &weir_list_state(lists, list)->maps;
	struct copying copying = begin_copying(lists, list);
	int status;

	if (!lists->pin_dir)
		return;
	weir_list_maps_close(maps);
	status = weir_list_maps_create(maps, weir_prefix_table_size(list->table), next_entry,
				       &copying);
	if (status || (status = weir_list_maps_pin(maps, lists->pin_dir, list->name)))
		give_up(lists, list, status);
}

void weir_copies_set(struct weir_lists *lists, const struct weir_list *list,
		     const struct weir_prefix *prefix, uint64_t value)
{
	const struct weir_list_maps *maps = &weir_list_state(lists, list)->maps;
	const struct copying copying = begin_copying(lists, list);
	const struct weir_list_entry entry = entry_of(&copying, prefix, value);
	int status;

	weir_journal_append(lists, list, prefix, value);
	if (maps->open && !value)
		weir_list_maps_remove(maps, prefix);
	else if (maps->open && (status = weir_list_maps_put(maps, &entry)))
		give_up(lists, list, status);
}

static int take_entry(void *ctx, const struct weir_list_entry *entry)
{
	const struct copying *copying = ctx;
	/* One that has ended is taken too, so that the next sweep clears it out of the maps. */
	const uint64_t value =
		weir_list_value_by_other(copying->clocks,
					 (entry->deadline_ns + WEIR_NS_PER_US - 1) / WEIR_NS_PER_US,
					 entry->origin)
			?: 1;

	return weir_prefix_table_set(
		copying->table, &entry->prefix,
		WEIR_MAX(value, weir_prefix_table_get(copying->table, &entry->prefix)));
}

static void restore(void *ctx, const char *name)
{
	struct weir_lists *lists = ctx;
	struct weir_list_maps maps;
	struct weir_err err;
	int status = weir_list_maps_open(&maps, lists->pin_dir, name);
	const struct weir_list *list = status ? NULL : weir_lists_make(lists, name, &err);

	if (list) {
		struct copying copying = begin_copying(lists, list);

		weir_list_state(lists, list)->maps = maps;
		status = weir_list_maps_read(&maps, take_entry, &copying);
	} else {
		weir_list_maps_close(&maps);
	}
	if (status || !list)
		weir_log("cannot take over the pinned list '%s': %s", name,
			 status ? strerror(-status) : err.text);
}

void weir_copies_restore(struct weir_lists *lists)
{
	if (lists->pin_dir)
		weir_list_maps_find(lists->pin_dir, restore, lists);
}
