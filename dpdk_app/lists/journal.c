/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DIR/INSTANCE.lists, which keeps the lists through a reboot. A change of one entry is appended, so
 * that it takes no longer in a long list. docs/reference/lists.md has the format.
 */
#include "cli/files.h"
#include "cli/log.h"
#include "config/text.h"
#include "dpdk_app/lists/keeper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define HEADER "weir lists 1"
#define LIST_WORD "list "
#define REMOVED "-"

/* The file is written anew when it has this many lines more than twice its entries. */
#define SLACK_LINES 10000

static struct weir_list_clocks read_clocks(const struct weir_lists *lists)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return (struct weir_list_clocks){ weir_lists_now_us(lists),
					  now.tv_sec * 1000000ULL + now.tv_usec };
}

static void print_entry(FILE *out, struct weir_list_clocks clocks, const struct weir_prefix *prefix,
			uint64_t value)
{
	fputs(weir_prefix_format(prefix).text, out);
	if (value)
		fprintf(out, " %u %" PRIu64 "\n", weir_list_origin(value),
			weir_list_end_by_other(clocks, value));
	else
		fputs(" " REMOVED "\n", out);
}

static void close_file(struct weir_list_journal *journal)
{
	if (journal->file)
		fclose(journal->file);
	journal->file = NULL;
	journal->last_list = NULL;
}

static void fail(struct weir_list_journal *journal, const char *cause)
{
	if (!journal->failing)
		weir_log("lists will not survive a reboot: %s", cause);
	journal->failing = true;
	close_file(journal);
}

static int write_all(struct weir_lists *lists, struct weir_err *err)
{
	const struct weir_list_clocks clocks = read_clocks(lists);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	int status;

	if (!out)
		return weir_fail(err, -ENOMEM, "out of memory");
	lists->journal.n_lines = 0;
	fputs(HEADER "\n", out);
	WEIR_FOREACH_LIST(list, lists->places) {
		fprintf(out, LIST_WORD "%s\n", list->name);
		for (struct weir_prefix_walk walk = { 0 };
		     weir_prefix_table_next(list->table, &walk);)
			print_entry(out, clocks, &walk.prefix, walk.value);
		lists->journal.n_lines += weir_prefix_table_size(list->table);
	}
	status = fclose(out) ? weir_fail(err, -ENOMEM, "out of memory")
			     : weir_file_save(lists->journal.path, text, err);
	free(text);
	return status;
}

void weir_journal_rewrite(struct weir_lists *lists)
{
	struct weir_list_journal *journal = &lists->journal;
	struct weir_err err;

	if (!*journal->path)
		return;
	close_file(journal);
	if (write_all(lists, &err))
		fail(journal, err.text);
	else if (!(journal->file = fopen(journal->path, "ae")))
		fail(journal, strerror(errno));
	else
		journal->failing = journal->unsynced = false;
}

void weir_journal_append(struct weir_lists *lists, const struct weir_list *list,
			 const struct weir_prefix *prefix, uint64_t value)
{
	struct weir_list_journal *journal = &lists->journal;

	if (!journal->file)
		return;
	if (list != journal->last_list)
		fprintf(journal->file, LIST_WORD "%s\n", list->name);
	print_entry(journal->file, read_clocks(lists), prefix, value);
	journal->last_list = list;
	journal->n_lines++;
	journal->unsynced = true;
}

void weir_journal_flush(struct weir_lists *lists)
{
	FILE *file = lists->journal.file;

	if (file && (fflush(file) || ferror(file)))
		fail(&lists->journal, strerror(errno));
}

void weir_journal_sync(struct weir_lists *lists, size_t n_entries)
{
	struct weir_list_journal *journal = &lists->journal;

	if (journal->failing || journal->n_lines > 2 * n_entries + SLACK_LINES)
		weir_journal_rewrite(lists);
	else if (journal->unsynced && fdatasync(fileno(journal->file)))
		fail(journal, strerror(errno));
	journal->unsynced = false;
}

/* Reading. */

struct reading {
	struct weir_lists *lists;
	struct weir_list_clocks clocks;
	bool in_list;
	struct weir_prefix_table *table; /* NULL in a list whose pins say better */
};

static int read_name(struct reading *reading, const char *name, struct weir_err *err)
{
	struct weir_list *list = weir_list_find(reading->lists->places, name);

	if (weir_name_check(name, err) ||
	    (!list && !(list = weir_lists_make(reading->lists, name, err))))
		return -EINVAL;
	reading->table = weir_list_state(reading->lists, list)->maps.open ? NULL : list->table;
	return 0;
}

static int read_entry(const struct reading *reading, char *line, struct weir_err *err)
{
	const char *text = strsep(&line, " "), *second = strsep(&line, " ");
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];
	uint64_t origin, end_us, value = 0;

	if (!reading->in_list || !second || !line != !strcmp(second, REMOVED))
		return weir_fail(err, -EINVAL, "it is not an entry of a list");
	if (!reading->table)
		return 0;
	if (weir_prefix_parse(text, prefixes, err) < 0)
		return -EINVAL;
	if (line) {
		if (weir_number_parse(second, 0, WEIR_ADDED_BY_FILE, &origin, err) ||
		    weir_number_parse(line, 0, UINT64_MAX, &end_us, err))
			return -EINVAL;
		value = weir_list_value_by_other(reading->clocks, end_us, origin);
	}
	return weir_prefix_table_set(reading->table, prefixes, value)
		       ? weir_fail(err, -ENOMEM, "out of memory")
		       : 0;
}

/* Reads on past a bad line, and tells of the first. One that a crash has cut short is not bad. */
static int read_lines(struct weir_lists *lists, FILE *file, struct weir_err *err)
{
	struct reading reading = { lists, read_clocks(lists) };
	struct weir_err cause = { "it is of another version" };
	char *line = NULL;
	size_t size;
	int status = 0;

	for (ssize_t length, number = 1;
	     (length = getline(&line, &size, file)) > 0 && line[length - 1] == '\n'; number++) {
		bool bad;

		line[length - 1] = '\0';
		if (number == 1)
			bad = strcmp(line, HEADER) != 0;
		else if (!strncmp(line, LIST_WORD, strlen(LIST_WORD)))
			reading.in_list =
				!(bad = read_name(&reading, line + strlen(LIST_WORD), &cause));
		else
			bad = read_entry(&reading, line, &cause);
		if (bad && !status)
			status = weir_fail(err, -EINVAL, "line %zd: %.200s", number, cause.text);
		if (bad && number == 1)
			break;
	}
	free(line);
	return ferror(file) ? weir_fail(err, -EIO, "%m") : status;
}

int weir_lists_keep_in(struct weir_lists *lists, const char *dir, const char *instance,
		       struct weir_err *err)
{
	char path[PATH_MAX];
	int status = weir_state_path(dir, instance, "lists", path, err);
	FILE *file = status ? NULL : fopen(path, "re");
	const bool found = file;

	if (status)
		return status;
	if (!found && errno != ENOENT)
		return weir_fail(err, -EIO, "cannot read %s: %m", path);
	if (found) {
		status = read_lines(lists, file, err);
		fclose(file);
	}
	if (status) {
		weir_log("%s is damaged (%s); took what could be read, and moved it to %s.bad",
			 path, err->text, path);
		if (weir_file_set_aside(path, err))
			return -EIO;
	}
	WEIR_FOREACH_LIST(list, lists->places)
		if (!weir_list_state(lists, list)->maps.open)
			weir_copies_pin(lists, list);
	memcpy(lists->journal.path, path, sizeof(path));
	if (found || weir_list_from(lists->places, lists->places))
		weir_journal_rewrite(lists);
	return 0;
}
