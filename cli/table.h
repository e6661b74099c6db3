/* SPDX-License-Identifier: BSD-3-Clause */
/* Text for a terminal: columns, wrapped lines, and figures rounded for the eye. */
#pragma once

#include "core/base/units.h"

#include <jansson.h>
#include <stdio.h>

#define WEIR_TABLE_COLUMNS 64

/* The terminal's width, or 80 if out is not one. */
int weir_columns(FILE *out);

/* Writes text with '?' for whatever is not printable, but keeps its newlines. */
void weir_print_safe(const char *text, FILE *out);

/* Writes words from the cursor at column, and ends the line. Further lines start at indent. */
void weir_print_wrapped(const char *text, int column, int indent, int width, FILE *out);

/* Starts zeroed. */
struct weir_table {
	json_t *rows;
	unsigned n_columns;
	int widths[WEIR_TABLE_COLUMNS];
	bool right[WEIR_TABLE_COLUMNS];
};

/* Adds a row of headings, separated by commas. A '>' before one aligns its column to the right. */
void weir_table_headings(struct weir_table *table, const char *headings);

void weir_table_row(struct weir_table *table);
void weir_table_cell(struct weir_table *table, const char *format, ...) WEIR_PRINTF(2, 3);

/* Adds whole lines, which take no part in the columns. */
void weir_table_lines(struct weir_table *table, const char *text);

int weir_table_width(const struct weir_table *table);

/* Wraps the last column if it holds text, and leaves the table empty. out may be NULL. */
void weir_table_flush(struct weir_table *table, int width, FILE *out);

/* Three significant digits: 1.25M, 4.2 ms, 29.9%. A value that is not a number is "-". */
struct weir_unit_text weir_figure_scaled(const json_t *value);
struct weir_unit_text weir_figure_time(const json_t *value, double unit_ns);
struct weir_unit_text weir_figure_percent(const json_t *fraction);
struct weir_unit_text weir_figure_share(double part, double whole);

/* Members of an object, which are 0 and "" if they are missing. */
long long weir_member_count(const json_t *object, const char *name);
const char *weir_member_text(const json_t *object, const char *name);

/* The sum of an object's counts. */
long long weir_members_sum(const json_t *object);
