/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/table.h"

#include "cli/render.h"
#include "config/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define GAP 2
#define NARROWEST_WRAP 20

int weir_columns(FILE *out)
{
	struct winsize size;

	return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void print_safe(const char *text, const char *end, FILE *out)
{
	while (text < end) {
		const size_t length = *text == '\n' ? 1 : weir_text_step(text);

		fwrite(length ? text : "?", 1, WEIR_MAX(length, 1), out);
		text += WEIR_MAX(length, 1);
	}
}

void weir_print_safe(const char *text, FILE *out)
{
	print_safe(text, text + strlen(text), out);
}

static int count_characters(const char *text, size_t bytes)
{
	int n = 0;

	for (size_t i = 0; i < bytes; i++)
		n += (text[i] & 0xc0) != 0x80;
	return n;
}

void weir_print_wrapped(const char *text, int column, int indent, int width, FILE *out)
{
	for (bool first = true; *text; first = false) {
		const size_t bytes = strcspn(text, " ");
		const int length = count_characters(text, bytes);

		if (!first && column + 1 + length > width)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		else if (!first)
			column += fprintf(out, " ");
		print_safe(text, text + bytes, out);
		column += length;
		text += bytes + strspn(text + bytes, " ");
	}
	fputc('\n', out);
}

/* A row is an array of strings, or one string of whole lines. */
static void append_row(struct weir_table *table, json_t *row)
{
	if (!table->rows)
		table->rows = json_array();
	json_array_append_new(table->rows, row);
}

void weir_table_row(struct weir_table *table)
{
	append_row(table, json_array());
}

void weir_table_lines(struct weir_table *table, const char *text)
{
	append_row(table, weir_json_text(text));
}

void weir_table_cell(struct weir_table *table, const char *format, ...)
{
	json_t *row = json_array_get(table->rows, json_array_size(table->rows) - 1);
	const size_t column = json_array_size(row);
	char text[1024];
	va_list args;

	if (column == WEIR_TABLE_COLUMNS)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (char *c = text; (c = strchr(c, '\n'));)
		*c = '?';
	json_array_append_new(row, weir_json_text(text));
	table->widths[column] =
		WEIR_MAX(table->widths[column], count_characters(text, strlen(text)));
	table->n_columns = WEIR_MAX(table->n_columns, column + 1);
}

void weir_table_headings(struct weir_table *table, const char *headings)
{
	weir_table_row(table);
	for (unsigned column = 0; *headings; column++) {
		const bool right = *headings == '>';
		const int length = strcspn(headings, ",");

		table->right[column] = right;
		weir_table_cell(table, "%.*s", length - right, headings + right);
		headings += length + (headings[length] == ',');
	}
}

int weir_table_width(const struct weir_table *table)
{
	int width = -GAP;

	for (unsigned i = 0; i < table->n_columns; i++)
		width += GAP + table->widths[i];
	return width;
}

static void print_row(const struct weir_table *table, const json_t *row, int width, FILE *out)
{
	int cursor = 0, start = 0;

	for (size_t i = 0; i < json_array_size(row); start += table->widths[i++] + GAP) {
		const char *text = json_string_value(json_array_get(row, i));
		const int length = count_characters(text, strlen(text));
		const int at = start + (table->right[i] ? table->widths[i] - length : 0);

		if (!length)
			continue;
		fprintf(out, "%*s", at - cursor, "");
		if (i + 1 == table->n_columns && !table->right[i] && at + length > width) {
			weir_print_wrapped(text, at, at, WEIR_MAX(width, at + NARROWEST_WRAP), out);
			return;
		}
		weir_print_safe(text, out);
		cursor = at + length;
	}
	fputc('\n', out);
}

void weir_table_flush(struct weir_table *table, int width, FILE *out)
{
	for (size_t i = 0; out && i < json_array_size(table->rows); i++) {
		const json_t *row = json_array_get(table->rows, i);

		if (json_is_string(row))
			weir_print_safe(json_string_value(row), out);
		else
			print_row(table, row, width, out);
	}
	json_decref(table->rows);
	*table = (struct weir_table){ 0 };
}
