/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Handlers return a JSON object, and this prints it. For people, in member order:
 *
 * - An object whose only member is a string is printed as that text (config, graph).
 * - Other scalars become "name: value" lines, and objects are indented below their name.
 * - An array of objects becomes a table with a column for each scalar member. An object inside a
 *   row, or a string too long for the terminal, goes on a line of its own below the row. Rows too
 *   wide even so are printed as lists.
 * - A name's ending gives its unit: _ns, _us, _ms, _s, _pps, _bps; and names that end in
 *   "fraction" are shown as percentages. null is "-", and booleans are "yes" and "no".
 *
 * `show stats`, `show class` and `show floods` have layouts of their own. Control characters never
 * reach the terminal.
 */
#pragma once

#include "cli/command.h"
#include "cli/table.h"

#include <jansson.h>

/* One line, and 0.3 rather than 0.29999999999999999. */
#define WEIR_JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))

/* Prints a command's result, as tables or as one line of JSON. NULL prints nothing. */
void weir_render(FILE *out, enum weir_layout layout, const json_t *result, bool as_json);

/* A JSON string from any bytes: those that are not UTF-8 become '?'. */
json_t *weir_json_text(const char *text);

/* The tables of `show stats`; in render_stats.c. */
void weir_render_stats(FILE *out, const json_t *stats, int width);

/* Those of `show floods`, and a row for each part of one flood; in render_floods.c. */
void weir_render_floods(FILE *out, const json_t *result);
void weir_render_flood_parts(struct weir_table *table, const json_t *flood);

/* That of `show class`, which is nothing if no stage has classes; in render_classes.c. */
void weir_render_class_table(const json_t *result, FILE *out);
void weir_render_classes(FILE *out, const json_t *result);

#define WEIR_FLOOD_PART_HEADINGS ">OF DROPS,>OF USUAL,EXPRESSION"
