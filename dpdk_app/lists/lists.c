/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/config.h"
#include "dpdk_app/lists/keeper.h"

#include <stdlib.h>

/* Misses past this many are only counted. */
#define MISSES_NAMED 3

static struct weir_prefix_table *new_table(struct weir_lists *lists, struct weir_err *err)
{
	struct weir_prefix_table *table =
		weir_prefix_table_create(weir_engine_table_allocator(lists->engine), lists->seed);

	if (!table)
		weir_err_set(err, "out of memory");
	return table;
}

static int fail_too_many(struct weir_err *err)
{
	return weir_fail(err, -EINVAL, "too many lists: the limit is %d", WEIR_LISTS_MAX);
}

static struct weir_list *take_place(struct weir_lists *lists, const char *name,
				    struct weir_prefix_table *table, struct weir_err *err)
{
	struct weir_list *list = weir_list_find(lists->places, "");

	if (!list) {
		fail_too_many(err);
		return NULL;
	}
	list->table = table;
	snprintf(list->name, sizeof(list->name), "%s", name);
	*weir_list_state(lists, list) = (struct weir_list_state){ 0 };
	return list;
}

struct weir_list *weir_lists_make(struct weir_lists *lists, const char *name, struct weir_err *err)
{
	struct weir_prefix_table *table = new_table(lists, err);
	struct weir_list *list = table ? take_place(lists, name, table, err) : NULL;

	if (!list)
		weir_prefix_table_destroy(table);
	return list;
}

static void vacate(struct weir_lists *lists, struct weir_list *list)
{
	weir_list_maps_close(&weir_list_state(lists, list)->maps);
	weir_prefix_table_destroy(list->table);
	*list->name = '\0';
}

int weir_lists_create(struct weir_engine *engine, struct weir_maps *maps, uint64_t seed,
		      struct weir_lists **result, struct weir_err *err)
{
	struct weir_lists *lists = *result = calloc(1, sizeof(*lists));

	if (!lists)
		return weir_fail(err, -ENOMEM, "out of memory");
	lists->engine = engine;
	lists->places = weir_engine_lists(engine);
	lists->pin_dir = weir_maps_dir(maps);
	lists->seed = seed;
	weir_copies_restore(lists);
	return 0;
}

static size_t count_entries(const struct weir_lists *lists)
{
	size_t n = 0;

	WEIR_FOREACH_LIST(list, lists->places)
		n += weir_prefix_table_size(list->table);
	return n;
}

void weir_lists_destroy(struct weir_lists *lists)
{
	if (!lists)
		return;
	weir_journal_sync(lists, count_entries(lists));
	if (lists->journal.file)
		fclose(lists->journal.file);
	WEIR_FOREACH_LIST(list, lists->places)
		vacate(lists, list);
	free(lists);
}

/* Drafts. */

static struct weir_list_draft *find_draft(struct weir_lists *lists, const char *name)
{
	for (unsigned i = 0; i < lists->n_drafts; i++)
		if (!strcmp(lists->drafts[i].name, name))
			return &lists->drafts[i];
	return NULL;
}

/* `origins` has a bit for each origin whose entries are kept. `from` may be NULL. */
static struct weir_prefix_table *copy_table(struct weir_lists *lists,
					    const struct weir_prefix_table *from, unsigned origins,
					    struct weir_err *err)
{
	struct weir_prefix_table *table = new_table(lists, err);

	for (struct weir_prefix_walk walk = { 0 };
	     table && from && origins && weir_prefix_table_next(from, &walk);) {
		if ((origins >> weir_list_origin(walk.value) & 1) &&
		    weir_prefix_table_set(table, &walk.prefix, walk.value)) {
			weir_err_set(err, "out of memory");
			weir_prefix_table_destroy(table);
			return NULL;
		}
	}
	return table;
}

/* The list's draft, with no more than the entries of these origins. NULL on failure. */
static struct weir_list_draft *draft_of(struct weir_lists *lists, const char *name,
					unsigned origins, struct weir_err *err)
{
	const struct weir_list *list = weir_list_find(lists->places, name);
	struct weir_list_draft *draft = find_draft(lists, name);
	struct weir_prefix_table *table;

	if (draft && draft->table && origins == UINT_MAX)
		return draft;
	if (!draft && lists->n_drafts == WEIR_LISTS_MAX) {
		fail_too_many(err);
		return NULL;
	}
	/* What files have put in a list is for this one to say again. */
	if (!draft && list && !weir_list_state(lists, list)->named_by_file)
		origins &= 1U << WEIR_LOADED_BY_COMMAND | 1U << WEIR_ADDED_BY_COMMAND;
	if (!(table = copy_table(lists,
				 draft  ? draft->table
				 : list ? list->table
					: NULL,
				 origins, err)))
		return NULL;
	if (!draft) {
		draft = &lists->drafts[lists->n_drafts++];
		*draft = (struct weir_list_draft){ 0 };
		snprintf(draft->name, sizeof(draft->name), "%s", name);
	}
	weir_prefix_table_destroy(draft->table);
	draft->table = table;
	return draft;
}

/* Fails if the lists would have too many entries, with the drafts in place and this many more. */
static int check_size(struct weir_lists *lists, size_t n, struct weir_err *err)
{
	WEIR_FOREACH_LIST(list, lists->places)
		n += find_draft(lists, list->name) ? 0 : weir_prefix_table_size(list->table);
	for (unsigned i = 0; i < lists->n_drafts; i++)
		n += lists->drafts[i].table ? weir_prefix_table_size(lists->drafts[i].table) : 0;
	return n <= WEIR_LIST_ENTRIES_MAX
		       ? 0
		       : weir_fail(err, -EINVAL,
				   "too many entries: the limit is %u in all lists together",
				   WEIR_LIST_ENTRIES_MAX);
}

static int check_unused(const struct weir_config *config, const char *name, struct weir_err *err)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (weir_stage_uses_list(&config->stages[i], name))
			return weir_fail(err, -EINVAL,
					 "the list '%s' cannot be deleted: %s '%s' uses it", name,
					 config->stages[i].type->name, config->stages[i].name);
	return 0;
}

void weir_lists_begin_file(struct weir_lists *lists, bool more)
{
	lists->in_file = true;
	for (unsigned i = 0; !more && i < WEIR_LISTS_MAX; i++)
		lists->states[i].named_by_file = false;
}

int weir_lists_prepare(struct weir_lists *lists, const struct weir_config *config,
		       struct weir_err *err)
{
	for (unsigned i = 0; i < lists->n_drafts; i++) {
		const struct weir_list_draft *draft = &lists->drafts[i];

		if (!draft->table ? check_unused(config, draft->name, err)
				  : !weir_list_find(lists->places, draft->name) &&
					    !take_place(lists, draft->name, draft->table, err))
			return -EINVAL;
	}
	return 0;
}

static bool are_equal(const struct weir_prefix_table *a, const struct weir_prefix_table *b)
{
	if (weir_prefix_table_size(a) != weir_prefix_table_size(b))
		return false;
	for (struct weir_prefix_walk walk = { 0 }; weir_prefix_table_next(a, &walk);)
		if (weir_prefix_table_get(b, &walk.prefix) != walk.value)
			return false;
	return true;
}

/*
 * Takes over the table, which may be the list's own already. Returns whether that changed anything.
 */
static bool replace(struct weir_lists *lists, struct weir_list *list,
		    struct weir_prefix_table *table)
{
	struct weir_list_state *state = weir_list_state(lists, list);
	struct weir_prefix_table *old = list->table;

	state->named_by_file = lists->in_file;
	if (!table) {
		weir_copies_unpin(lists, list);
		vacate(lists, list);
		return true;
	}
	if (table != old && (state->maps.open || !lists->pin_dir) && are_equal(table, old)) {
		weir_prefix_table_destroy(table);
		return false;
	}
	list->table = table;
	state->first_end_us = 0;
	if (table != old)
		weir_prefix_table_destroy(old);
	weir_copies_pin(lists, list);
	return true;
}

void weir_lists_end_file(struct weir_lists *lists, bool commit)
{
	bool changed = false;

	for (unsigned i = 0; i < lists->n_drafts; i++) {
		struct weir_prefix_table *table = lists->drafts[i].table;
		struct weir_list *list = weir_list_find(lists->places, lists->drafts[i].name);

		if (commit && list)
			changed |= replace(lists, list, table);
		else if (list && list->table == table)
			vacate(lists, list);
		else
			weir_prefix_table_destroy(table);
	}
	lists->n_drafts = 0;
	lists->in_file = false;
	if (changed)
		weir_journal_rewrite(lists);
}

/* Unless a file is being run, the draft of a command takes effect now. */
static int end_command(struct weir_lists *lists, int status, struct weir_err *err)
{
	if (lists->in_file)
		return status;
	if (!status)
		status = weir_lists_prepare(lists, weir_engine_config(lists->engine), err);
	weir_lists_end_file(lists, !status);
	return status;
}

/* Commands. */

/* `list` is the one whose table this is, or NULL for a draft's. */
static int put(struct weir_lists *lists, const struct weir_list *list,
	       struct weir_prefix_table *table, const struct weir_prefixes *prefixes,
	       uint64_t value, struct weir_err *err)
{
	size_t n_new = 0;

	for (size_t i = 0; list && i < prefixes->n; i++)
		n_new += !weir_prefix_table_get(table, &prefixes->items[i]);
	if (check_size(lists, n_new, err))
		return -EINVAL;
	for (size_t i = 0;
	     i < prefixes->n && weir_prefix_table_size(table) <= WEIR_LIST_ENTRIES_MAX; i++) {
		const struct weir_prefix *prefix = &prefixes->items[i];

		if (weir_prefix_table_get(table, prefix) >= value)
			continue;
		if (weir_prefix_table_set(table, prefix, value))
			return weir_fail(err, -ENOMEM, "out of memory");
		if (list)
			weir_copies_set(lists, list, prefix, value);
	}
	return check_size(lists, 0, err);
}

static int put_in_draft(struct weir_lists *lists, const char *name, unsigned kept_origins,
			const struct weir_prefixes *prefixes, uint64_t value, struct weir_err *err)
{
	const struct weir_list_draft *draft;

	if (!strcasecmp(name, "off"))
		return weir_fail(err, -EINVAL,
				 "'%s' has a meaning of its own, and cannot name a list", name);
	draft = draft_of(lists, name, kept_origins, err);
	return end_command(
		lists, draft ? put(lists, NULL, draft->table, prefixes, value, err) : -EINVAL, err);
}

int weir_lists_add(struct weir_lists *lists, const char *name, const struct weir_prefixes *prefixes,
		   uint64_t duration_ns, struct weir_err *err)
{
	const struct weir_list *list = weir_list_find(lists->places, name);
	const uint64_t end_us = duration_ns
					? weir_lists_now_us(lists) + duration_ns / WEIR_NS_PER_US
					: WEIR_LIST_FOR_EVER_US;
	const uint64_t value = weir_list_value(end_us, lists->in_file ? WEIR_ADDED_BY_FILE
								      : WEIR_ADDED_BY_COMMAND);

	if (lists->in_file || !list)
		return put_in_draft(lists, name, UINT_MAX, prefixes, value, err);

	struct weir_list_state *state = weir_list_state(lists, list);
	const int status = put(lists, list, list->table, prefixes, value, err);

	state->first_end_us = WEIR_MIN(state->first_end_us, end_us);
	weir_journal_flush(lists);
	return status;
}

int weir_lists_load(struct weir_lists *lists, const char *name,
		    const struct weir_prefixes *prefixes, struct weir_err *err)
{
	const enum weir_list_origin origin =
		lists->in_file ? WEIR_LOADED_BY_FILE : WEIR_LOADED_BY_COMMAND;

	return put_in_draft(lists, name, lists->in_file << WEIR_ADDED_BY_COMMAND, prefixes,
			    weir_list_value(WEIR_LIST_FOR_EVER_US, origin), err);
}

static bool exists(struct weir_lists *lists, const char *name, struct weir_err *err)
{
	const struct weir_list_draft *draft = find_draft(lists, name);

	if (draft && !draft->table)
		weir_err_set(err, "the list '%s' has been deleted", name);
	return draft ? draft->table != NULL : weir_list_need(lists->places, name, err) != NULL;
}

/*
 * Notes a prefix that had no entry, or that a wider one still holds. Returns whether there was
 * cause.
 */
static bool note_miss(const struct weir_prefix_table *table, const struct weir_prefix *prefix,
		      bool had_entry, uint64_t floor, const struct weir_notes *notes)
{
	struct weir_prefix wider = *prefix;
	const bool still_held = weir_prefix_table_find(table, &wider, floor);

	if (still_held)
		weir_note(notes, "%s is still listed, as part of %s",
			  weir_prefix_format(prefix).text, weir_prefix_format(&wider).text);
	else if (!had_entry)
		weir_note(notes, "%s was not in the list", weir_prefix_format(prefix).text);
	return still_held || !had_entry;
}

int weir_lists_remove(struct weir_lists *lists, const char *name,
		      const struct weir_prefixes *prefixes, const struct weir_notes *notes,
		      struct weir_err *err)
{
	const uint64_t floor = weir_list_floor(weir_engine_now_ns(lists->engine));
	const struct weir_list *list = lists->in_file ? NULL : weir_list_find(lists->places, name);
	const struct weir_list_draft *draft = NULL;
	size_t n_misses = 0;

	if (!exists(lists, name, err) || (!list && !(draft = draft_of(lists, name, UINT_MAX, err))))
		return -EINVAL;

	struct weir_prefix_table *table = list ? list->table : draft->table;

	for (const struct weir_prefix *prefix = prefixes->items;
	     prefix < prefixes->items + prefixes->n; prefix++) {
		const uint64_t value = weir_prefix_table_get(table, prefix);

		weir_prefix_table_set(table, prefix, 0);
		if (list && value)
			weir_copies_set(lists, list, prefix, 0);
		n_misses += note_miss(table, prefix, value > floor, floor,
				      n_misses < MISSES_NAMED ? notes : NULL);
	}
	if (n_misses > MISSES_NAMED)
		weir_note(notes, "and %zu more like those", n_misses - MISSES_NAMED);
	weir_journal_flush(lists);
	return 0;
}

int weir_lists_delete(struct weir_lists *lists, const char *name, struct weir_err *err)
{
	struct weir_list_draft *draft =
		exists(lists, name, err) ? draft_of(lists, name, 0, err) : NULL;

	if (draft) {
		weir_prefix_table_destroy(draft->table);
		draft->table = NULL;
	}
	return end_command(lists, draft ? 0 : -EINVAL, err);
}

static void sweep(struct weir_lists *lists, const struct weir_list *list, uint64_t now_us)
{
	struct weir_list_state *state = weir_list_state(lists, list);

	state->first_end_us = WEIR_LIST_FOR_EVER_US;
	for (struct weir_prefix_walk walk = { 0 }; weir_prefix_table_next(list->table, &walk);) {
		if (weir_list_end_us(walk.value) > now_us) {
			state->first_end_us =
				WEIR_MIN(state->first_end_us, weir_list_end_us(walk.value));
			continue;
		}
		weir_prefix_table_set(list->table, &walk.prefix, 0);
		if (state->maps.open)
			weir_list_maps_remove(&state->maps, &walk.prefix);
	}
}

void weir_lists_sweep(struct weir_lists *lists)
{
	const uint64_t now_us = weir_lists_now_us(lists);

	WEIR_FOREACH_LIST(list, lists->places)
		if (weir_list_state(lists, list)->first_end_us <= now_us)
			sweep(lists, list, now_us);
}

void weir_lists_tick(struct weir_lists *lists)
{
	weir_lists_sweep(lists);
	WEIR_FOREACH_LIST(list, lists->places)
		if (weir_list_state(lists, list)->maps.open)
			weir_list_maps_pin(&weir_list_state(lists, list)->maps, lists->pin_dir,
					   list->name);
	weir_journal_sync(lists, count_entries(lists));
}
