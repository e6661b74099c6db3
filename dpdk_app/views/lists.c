/* SPDX-License-Identifier: BSD-3-Clause */
/* `show list`, and the lists in `show config`. */
#include "dpdk_app/lists/lists.h"

#include "config/text.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>

#define ENTRIES_SHOWN 10000
#define ENTRIES_A_LINE 100

/* More time than this is rounded to minutes, so that entries share lines. */
#define EXACT_UP_TO_S 86400

struct entry {
	struct weir_prefix prefix;
	uint64_t left_s; /* 0 for ever */
};

/* 0 for ever. */
static uint64_t time_left_us(struct weir_engine *engine, uint64_t value)
{
	const uint64_t end_us = weir_list_end_us(value);

	if (end_us == WEIR_LIST_FOR_EVER_US)
		return 0;
	return end_us - WEIR_MIN(end_us - 1, weir_engine_now_ns(engine) / WEIR_NS_PER_US);
}

static int by_time(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;

	if (a->left_s != b->left_s)
		return a->left_s < b->left_s ? -1 : 1;
	return weir_prefix_compare(a, b);
}

/* For the caller to free. NULL when out of memory. */
static struct entry *sorted_entries(struct weir_engine *engine, const struct weir_list *list,
				    int (*compare)(const void *, const void *))
{
	struct entry *entries = calloc(weir_prefix_table_size(list->table) + 1, sizeof(*entries));
	size_t n = 0;

	if (!entries)
		return NULL;
	for (struct weir_prefix_walk walk = { 0 }; weir_prefix_table_next(list->table, &walk);) {
		const uint64_t left_s = (time_left_us(engine, walk.value) + 999999) / 1000000;

		entries[n++] =
			(struct entry){ walk.prefix,
					left_s > EXACT_UP_TO_S ? (left_s + 59) / 60 * 60 : left_s };
	}
	qsort(entries, n, sizeof(*entries), compare);
	return entries;
}

static json_t *summary_of(struct weir_engine *engine, const struct weir_list *list)
{
	const struct weir_config *config = weir_engine_config(engine);
	json_int_t n_ipv6 = 0, n_timed = 0, n = (json_int_t)weir_prefix_table_size(list->table);
	json_t *stages = json_array();

	for (struct weir_prefix_walk walk = { 0 }; weir_prefix_table_next(list->table, &walk);) {
		n_ipv6 += walk.prefix.ipv6;
		n_timed += weir_list_end_us(walk.value) != WEIR_LIST_FOR_EVER_US;
	}
	for (unsigned i = 0; i < config->n_stages; i++)
		if (weir_stage_uses_list(&config->stages[i], list->name))
			json_array_append_new(stages, json_string(config->stages[i].name));
	return json_pack("{ss sI sI sI sI so}", "name", list->name, "entries", n, "ipv4",
			 n - n_ipv6, "ipv6", n_ipv6, "timed", n_timed, "stages", stages);
}

json_t *weir_view_lists(struct weir_engine *engine)
{
	json_t *rows = json_array();

	WEIR_FOREACH_LIST(list, weir_engine_lists(engine))
		json_array_append_new(rows, summary_of(engine, list));
	return json_pack("{so}", "lists", rows);
}

static json_t *entry_json(struct weir_engine *engine, const struct weir_prefix *prefix,
			  uint64_t value)
{
	const uint64_t left_ms = (time_left_us(engine, value) + 999) / 1000;

	return json_pack("{ss so}", "prefix", weir_prefix_format(prefix).text, "remaining_s",
			 left_ms ? json_real((double)left_ms / 1000) : json_null());
}

json_t *weir_view_list(struct weir_engine *engine, const struct weir_list *list,
		       const struct weir_notes *notes)
{
	struct entry *entries = sorted_entries(engine, list, weir_prefix_compare);
	const size_t n = weir_prefix_table_size(list->table);
	json_t *result, *rows;

	if (!entries)
		return NULL;
	result = summary_of(engine, list);
	rows = json_array();
	for (size_t i = 0; i < WEIR_MIN(n, ENTRIES_SHOWN); i++)
		json_array_append_new(
			rows, entry_json(engine, &entries[i].prefix,
					 weir_prefix_table_get(list->table, &entries[i].prefix)));
	json_object_set_new(result, "prefixes", rows);
	if (n > ENTRIES_SHOWN)
		weir_note(notes, "these are the first %d entries; `show config` has all",
			  ENTRIES_SHOWN);
	free(entries);
	return result;
}

json_t *weir_view_listed(struct weir_engine *engine, const struct weir_list *list,
			 const struct weir_prefix *address)
{
	struct weir_prefix found = *address;
	const uint64_t value = weir_prefix_table_find(list->table, &found,
						      weir_list_floor(weir_engine_now_ns(engine)));
	json_t *result = json_pack("{ss ss sb}", "name", list->name, "address",
				   weir_prefix_format(address).text, "listed", !!value);

	if (value)
		json_object_update_new(result, entry_json(engine, &found, value));
	return result;
}

bool weir_print_lists(struct weir_engine *engine, FILE *out)
{
	WEIR_FOREACH_LIST(list, weir_engine_lists(engine)) {
		struct entry *entries = sorted_entries(engine, list, by_time);
		const size_t n = weir_prefix_table_size(list->table);
		size_t i = 0;

		if (!entries)
			return false;
		do {
			const uint64_t left_s = entries[i].left_s;

			fputs("list add ", out);
			weir_word_print(list->name, false, out);
			for (size_t end = WEIR_MIN(i + ENTRIES_A_LINE, n);
			     i < end && entries[i].left_s == left_s; i++)
				fprintf(out, " %s", weir_prefix_format(&entries[i].prefix).text);
			if (left_s)
				fprintf(out, " for %s",
					weir_time_format(
						WEIR_MIN(left_s, WEIR_TIME_MAX_NS / WEIR_NS_PER_S) *
						WEIR_NS_PER_S)
						.text);
			fputc('\n', out);
		} while (i < n);
		free(entries);
	}
	return true;
}
