/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Input: a file, which is read as a list and as a sheet. What a list yields must print and parse
 * back, and be found in a table.
 */
#include "bpf/weirctl/sheet.h"
#include "cli/list_file.h"
#include "core/prefix/table.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_prefix(struct weir_prefix_table *table, struct weir_prefix prefix)
{
	struct weir_prefix again[WEIR_RANGE_PREFIXES_MAX];
	struct weir_err err;

	if (weir_prefix_parse(weir_prefix_format(&prefix).text, again, &err) != 1 ||
	    weir_prefix_table_set(table, again, 1) || !weir_prefix_table_find(table, &prefix, 0) ||
	    prefix.length != again->length || weir_prefix_table_set(table, again, 0))
		abort();
}

static void check_list(const char *path)
{
	static struct weir_prefix_table *table;
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];
	struct weir_err err;
	char *text, *rest;

	table = table ?: weir_prefix_table_create(NULL, 1);
	if (weir_list_file_read(path, &(size_t){ 0 }, &text, &err)) {
		free(text);
		return;
	}
	for (const char *word = strtok_r(text, " ", &rest); word;
	     word = strtok_r(NULL, " ", &rest)) {
		const int n = weir_prefix_parse(word, prefixes, &err);

		if (n < 1)
			abort();
		for (int i = 0; i < n; i++)
			check_prefix(table, prefixes[i]);
	}
	free(text);
}

static int check_row(void *ctx, const char *const *cells, const char *place, struct weir_err *err)
{
	if (strlen(cells[0]) + strlen(cells[1]) > *(size_t *)ctx)
		abort();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const columns[] = { "Circuit ID", "IPv4", NULL };
	const int fd = memfd_create("input", 0);
	struct weir_err err;
	char path[32];

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	check_list(path);
	weirctl_sheet_read(&(struct weirctl_sheet){ columns, check_row, &size }, path, &err);
	close(fd);
	return 0;
}
