/* SPDX-License-Identifier: BSD-3-Clause */
/* Text for a terminal: columns and wrapped lines. */
#pragma once

#include "core/base/error.h"

#include <jansson.h>
#include <stdbool.h>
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
