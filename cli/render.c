/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/render.h"

#include "cli/figures.h"
#include "cli/table.h"
#include "config/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define INDENT 2

/* Text this short never leaves its column. */
#define SHORT_TEXT 24

struct page {
	FILE *out;
	int width;
};

/* Long enough for any scalar that weir reports. */
struct phrase {
	char text[1024];
};

static const struct {
	const char *suffix;
	double ns;
} time_suffixes[] = { { "_ns", 1 }, { "_us", 1e3 }, { "_ms", 1e6 }, { "_s", 1e9 } };

json_t *weir_json_text(const char *text)
{
	json_t *string = json_string(text);
	char *copy = string ? NULL : strdup(text);

	if (!copy)
		return string;
	for (char *c = copy; *c; c += WEIR_MAX(weir_text_step(c), 1))
		if (*c & 0x80 && !weir_text_step(c))
			*c = '?';
	string = json_string(copy);
	free(copy);
	return string;
}

/* The nanoseconds in the unit of a time, whose value then shows its own unit; otherwise 0. */
static double time_unit(const char *name)
{
	for (unsigned i = 0; i < WEIR_LENGTH(time_suffixes); i++)
		if (weir_text_ends_with(name, time_suffixes[i].suffix))
			return time_suffixes[i].ns;
	return 0;
}

static struct phrase label(const char *name)
{
	struct phrase label;

	snprintf(label.text, sizeof(label.text), "%.*s",
		 (int)(time_unit(name) ? strrchr(name, '_') - name : (int)strlen(name)), name);
	for (char *c = label.text; *c; c++)
		if (*c == '\n')
			*c = '?';
	return label;
}

static bool is_flat(const json_t *value)
{
	return !json_is_object(value) && !json_is_object(json_array_get(value, 0));
}

static struct phrase describe(const char *name, const json_t *value);

/* An array of scalars, or an object of them. */
static struct phrase describe_members(const char *name, json_t *container)
{
	struct phrase phrase = { "-" };
	size_t used = 0, i;
	json_t *value;

	json_array_foreach(container, i, value)
		if (used < sizeof(phrase.text))
			used += snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s%s",
					 used ? ", " : "", describe(name, value).text);
	json_object_foreach(container, name, value)
		if (used < sizeof(phrase.text))
			used += snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s%s %s",
					 used ? ", " : "", label(name).text,
					 describe(name, value).text);
	return phrase;
}

static struct phrase describe(const char *name, const json_t *value)
{
	const double number = json_number_value(value);
	struct phrase phrase = { "-" };
	char *const text = phrase.text;

	if (json_is_array(value) || json_is_object(value))
		return describe_members(name, (json_t *)value);
	if (json_is_string(value))
		snprintf(text, sizeof(phrase), "%s", json_string_value(value));
	else if (json_is_boolean(value))
		snprintf(text, sizeof(phrase), "%s", json_is_true(value) ? "yes" : "no");
	else if (!json_is_number(value))
		return phrase;
	else if (time_unit(name))
		snprintf(text, sizeof(phrase), "%s", weir_figure_time(value, time_unit(name)).text);
	else if (weir_text_ends_with(name, "_pps") || weir_text_ends_with(name, "_bps"))
		snprintf(text, sizeof(phrase), "%s", weir_figure_scaled(value).text);
	else if (weir_text_ends_with(name, "fraction"))
		snprintf(text, sizeof(phrase), "%.6g%%", 100 * number);
	else if (json_is_integer(value))
		snprintf(text, sizeof(phrase), "%lld", json_integer_value(value));
	else
		snprintf(text, sizeof(phrase), number < 1000 ? "%.4g" : "%.0f", number);
	for (char *c = text; (c = strchr(c, '\n'));)
		*c = '?';
	return phrase;
}

static void print_object(struct page page, json_t *object, int indent);
static void print_rows(struct page page, json_t *rows);

static bool fits_a_line(json_t *object, const char *text, int room)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value)
		if (!is_flat(value))
			return false;
	return (int)strlen(text) <= room;
}

static void print_member(struct page page, const char *name, json_t *value, int indent, int pad)
{
	const struct phrase title = label(name), phrase = describe(name, value);
	const int length = strlen(title.text), column = indent + WEIR_MAX(length, pad) + 2;

	fprintf(page.out, "%*s", indent, "");
	weir_print_safe(title.text, page.out);
	if (is_flat(value) ||
	    (json_is_object(value) && fits_a_line(value, phrase.text, page.width - column))) {
		/* Strings stay whole: some are commands to be copied. */
		fprintf(page.out, ":%*s", column - indent - length - 1, "");
		weir_print_wrapped(phrase.text, column, column,
				   json_is_string(value) ? INT32_MAX : page.width, page.out);
		return;
	}
	fputs(":\n", page.out);
	if (json_is_object(value))
		print_object(page, value, indent + INDENT);
	else
		print_rows(page, value);
}

static void print_object(struct page page, json_t *object, int indent)
{
	const char *name;
	json_t *value;
	int pad = 0;

	json_object_foreach(object, name, value)
		if (is_flat(value))
			pad = WEIR_MAX(pad, (int)strlen(label(name).text));
	json_object_foreach(object, name, value)
		print_member(page, name, value, indent, pad);
}

/* Adds the members of a row that have no column, as lines below it. */
static void add_leftovers(struct weir_table *table, int width, json_t *row, const json_t *columns)
{
	char *text = NULL;
	size_t size;
	const struct page page = { open_memstream(&text, &size), width };
	const char *name;
	json_t *value;

	if (!page.out)
		return;
	json_object_foreach(row, name, value)
		if (!json_object_get(columns, name) &&
		    (is_flat(value) || json_array_size(value) || json_object_size(value)))
			print_member(page, name, value, INDENT, 0);
	fclose(page.out);
	weir_table_lines(table, text);
	free(text);
}

/* columns maps each name to true if it holds numbers. */
static void fill_table(struct weir_table *table, int width, json_t *rows, json_t *columns)
{
	const char *name;
	json_t *row, *numeric;
	size_t i;

	weir_table_row(table);
	json_object_foreach(columns, name, numeric) {
		struct phrase heading = label(name);

		for (char *c = heading.text; *c; c++)
			*c = *c == '_' ? ' ' : toupper((unsigned char)*c);
		table->right[table->n_columns] = json_is_true(numeric);
		weir_table_cell(table, "%s", heading.text);
	}
	json_array_foreach(rows, i, row) {
		weir_table_row(table);
		json_object_foreach(columns, name, numeric)
			weir_table_cell(table, "%s",
					describe(name, json_object_get(row, name)).text);
		add_leftovers(table, width, row, columns);
	}
}

static json_t *find_columns(json_t *rows)
{
	json_t *columns = json_object(), *row, *value;
	const char *name;
	size_t i;

	json_array_foreach(rows, i, row)
		json_object_foreach(row, name, value)
			if (is_flat(value) && !json_is_true(json_object_get(columns, name)) &&
			    json_object_size(columns) < WEIR_TABLE_COLUMNS - 1)
				json_object_set_new(columns, name,
						    json_boolean(json_is_number(value)));
	return columns;
}

/* The widest column of long text, but not the first, which names the row. NULL if there is none. */
static const char *widest_text(const struct weir_table *table, json_t *columns)
{
	const char *name, *widest = NULL;
	int most = SHORT_TEXT, i = 0;
	json_t *numeric;

	json_object_foreach(columns, name, numeric) {
		if (i && table->widths[i] > most) {
			most = table->widths[i];
			widest = name;
		}
		i++;
	}
	return widest;
}

static void print_rows(struct page page, json_t *rows)
{
	json_t *columns = find_columns(rows), *row;
	struct weir_table table = { 0 };
	size_t i;

	fill_table(&table, page.width, rows, columns);
	while (weir_table_width(&table) > page.width && widest_text(&table, columns)) {
		json_object_del(columns, widest_text(&table, columns));
		weir_table_flush(&table, 0, NULL);
		fill_table(&table, page.width, rows, columns);
	}
	/* A wide first column alone, as that of IPv6 flows, is no reason to give up the table. */
	if (weir_table_width(&table) - WEIR_MAX(table.widths[0] - SHORT_TEXT, 0) <= page.width)
		weir_table_flush(&table, page.width, page.out);
	else
		json_array_foreach(rows, i, row) {
			fputs(i ? "\n" : "", page.out);
			print_object(page, row, 0);
		}
	weir_table_flush(&table, 0, NULL);
	json_decref(columns);
}

static void print_result(struct page page, json_t *result)
{
	const char *name;
	json_t *value;
	unsigned n_tables = 0;
	bool first = true, after_table = false;

	json_object_foreach(result, name, value)
		n_tables += json_is_array(value);
	json_object_foreach(result, name, value) {
		const bool table = json_is_array(value) && !is_flat(value);

		fputs(!first && (table || after_table) ? "\n" : "", page.out);
		if (json_is_string(value) && json_object_size(result) == 1)
			weir_print_safe(json_string_value(value), page.out);
		else if (table && n_tables == 1)
			print_rows(page, value);
		else
			print_member(page, name, value, 0, 0);
		first = false;
		after_table = table;
	}
}

/* JSON may carry the C1 controls as they are, but terminals act on them. */
static void print_json(const json_t *result, FILE *out)
{
	json_dumpf(result, out, WEIR_JSON_FLAGS | JSON_ENSURE_ASCII);
	fputc('\n', out);
}

void weir_render(FILE *out, enum weir_layout layout, const json_t *result, bool as_json)
{
	if (!result)
		return;
	if (as_json)
		print_json(result, out);
	else if (layout == WEIR_LAYOUT_STATS)
		weir_render_stats(out, result, weir_columns(out));
	else if (layout == WEIR_LAYOUT_CLASSES)
		weir_render_classes(out, result);
	else if (layout == WEIR_LAYOUT_FLOODS)
		weir_render_floods(out, result);
	else
		print_result((struct page){ out, weir_columns(out) }, (json_t *)result);
	fflush(out);
}
