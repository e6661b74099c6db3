/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/sheet.h"

#include "cli/files.h"
#include "config/text.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NOWHERE UINT_MAX

struct reader {
	const struct weirctl_sheet *sheet;
	struct weir_err *err;
	int status;
	char place[PATH_MAX + 16]; /* where the row began */

	unsigned n_headings; /* 0 until the header has been read */
	unsigned positions[WEIRCTL_SHEET_COLUMNS_MAX];

	/* Of the row so far. */
	bool in_row, has_text, is_comment, has_other_separator;
	unsigned n_cells;
	char *cells[WEIRCTL_SHEET_COLUMNS_MAX];
};

static char *trim(char *text)
{
	char *end;

	while (weir_blank_length(text))
		text += weir_blank_length(text);
	end = text;
	for (char *c = text; *c; c += weir_blank_length(c) ?: 1)
		if (!weir_blank_length(c))
			end = c + 1;
	*end = '\0';
	return text;
}

static void take_heading(struct reader *reader, unsigned column)
{
	if (reader->positions[column] != NOWHERE && !reader->status)
		reader->status = weir_fail(reader->err, -EINVAL, "there are two columns '%s'",
					   reader->sheet->columns[column]);
	reader->positions[column] = reader->n_cells;
}

static void on_cell(void *bytes, size_t size, void *ctx)
{
	struct reader *reader = ctx;
	const char *text = trim(bytes);

	reader->has_text |= *text;
	reader->is_comment |= !reader->n_cells && *text == '#';
	reader->has_other_separator |= !!strpbrk(text, ";\t");
	for (unsigned i = 0; !reader->is_comment && reader->sheet->columns[i]; i++) {
		if (!reader->n_headings && !strcasecmp(text, reader->sheet->columns[i]))
			take_heading(reader, i);
		if (reader->n_headings && reader->positions[i] == reader->n_cells &&
		    !(reader->cells[i] = strdup(text)))
			reader->status = weir_fail(reader->err, -ENOMEM, "out of memory");
	}
	reader->n_cells++;
}

static int fail_separator(struct weir_err *err)
{
	return weir_fail(
		err, -EINVAL,
		"the columns are separated by semicolons or tabs; save the sheet as CSV with commas");
}

static int take_header(struct reader *reader)
{
	for (unsigned i = 0; reader->sheet->columns[i]; i++)
		if (reader->positions[i] == NOWHERE)
			return reader->has_other_separator
				       ? fail_separator(reader->err)
				       : weir_fail(
						 reader->err, -EINVAL,
						 "this row must be the header, but it has no column '%s'",
						 reader->sheet->columns[i]);
	reader->n_headings = reader->n_cells;
	return 0;
}

static int take_row(struct reader *reader)
{
	if (!reader->n_headings)
		return take_header(reader);
	if (reader->n_cells != reader->n_headings)
		return weir_fail(
			reader->err, -EINVAL, "the row has %u columns, but the header has %u%s",
			reader->n_cells, reader->n_headings,
			reader->n_cells > reader->n_headings ? "; a cell with commas needs quotes"
							     : "");
	return reader->sheet->take_row(reader->sheet->ctx, (const char *const *)reader->cells,
				       reader->place, reader->err);
}

static void clear_row(struct reader *reader)
{
	for (unsigned i = 0; i < WEIRCTL_SHEET_COLUMNS_MAX; i++) {
		free(reader->cells[i]);
		reader->cells[i] = NULL;
	}
	reader->n_cells = 0;
	reader->in_row = reader->has_text = reader->is_comment = reader->has_other_separator =
		false;
}

static void on_row(int end, void *ctx)
{
	struct reader *reader = ctx;

	if (!reader->status && reader->has_text && !reader->is_comment)
		reader->status = take_row(reader);
	clear_row(reader);
}

/*
 * The parser gets one line at a time, so that a row has a number and a comment may hold any text.
 */
static void parse(struct reader *reader, struct csv_parser *parser, const char *path, char *text)
{
	unsigned number = 0;

	for (char *line; !reader->status && (line = weir_text_next_line(&text));) {
		number++;
		if (!reader->in_row) {
			line = trim(line);
			if (!*line || *line == '#')
				continue;
			snprintf(reader->place, sizeof(reader->place), "%s:%u", path, number);
			reader->in_row = true;
		}
		if (csv_parse(parser, line, strlen(line), on_cell, on_row, reader) !=
			    strlen(line) ||
		    !csv_parse(parser, "\n", 1, on_cell, on_row, reader))
			reader->status =
				!reader->n_headings && strpbrk(line, ";\t")
					? fail_separator(reader->err)
					: weir_fail(reader->err, -EINVAL,
						    "a quote is out of place, or is not closed");
	}
	if (!reader->status && reader->in_row)
		reader->status = weir_fail(reader->err, -EINVAL, "a quote is not closed");
}

int weirctl_sheet_read(const struct weirctl_sheet *sheet, const char *path, struct weir_err *err)
{
	struct reader reader = { sheet, err };
	struct csv_parser parser;
	char *text;
	const int status = weir_file_read_text(path, &(size_t){ 0 }, &text, err);

	memset(reader.positions, 0xff, sizeof(reader.positions));
	csv_init(&parser, CSV_STRICT | CSV_APPEND_NULL);
	if (!status)
		parse(&reader, &parser, path, text);
	csv_free(&parser);
	clear_row(&reader);
	free(text);
	if (reader.status)
		weir_err_prefix(err, "%s: ", reader.place);
	else if (!status && !reader.n_headings)
		return weir_fail(err, -EINVAL, "%s is empty: it has no header", path);
	return status ?: reader.status;
}
