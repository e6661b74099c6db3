/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/list_file.h"

#include "cli/files.h"
#include "config/text.h"
#include "core/prefix/prefix.h"

#include <errno.h>
#include <string.h>

/*
 * Copies a line to `out`, without its comment and the blanks at its ends and around a range's dash.
 */
static char *copy_entry(const char *line, char *out)
{
	const char *const start = out;
	bool gap = false;

	while (*line && *line != '#' && *line != ';') {
		const size_t blank = (signed char)*line > ' ' ? 0 : weir_blank_length(line);

		if (!blank && gap && out > start && out[-1] != '-' && *line != '-')
			*out++ = ' ';
		if (!blank)
			*out++ = *line;
		line += blank ?: 1;
		gap = blank;
	}
	*out = '\0';
	return out;
}

/* Works in place. */
static int keep_prefixes(char *text, const char *name, struct weir_err *err)
{
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];
	char *out = text, *rest = text, *line;

	for (unsigned number = 1; (line = weir_text_next_line(&rest)); number++) {
		char *end = copy_entry(line, out);

		if (end == out)
			continue;
		if (weir_prefix_parse(out, prefixes, err) < 0) {
			weir_err_prefix(err, "%.255s:%u: ", name, number);
			return -EINVAL;
		}
		out = end;
		if (*rest)
			*out++ = ' ';
	}
	*out = '\0';
	return 0;
}

int weir_list_file_read(const char *path, size_t *bytes_read, char **prefixes, struct weir_err *err)
{
	const int status = weir_file_read_text(path, bytes_read, prefixes, err);

	return status ? status : keep_prefixes(*prefixes, path ?: "standard input", err);
}
