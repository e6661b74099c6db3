/* SPDX-License-Identifier: BSD-3-Clause */
/* `show floods` for people. */
#include "cli/figures.h"
#include "cli/render.h"
#include "cli/table.h"

#include <limits.h>

static struct weir_unit_text time_of(const json_t *flood, const char *key)
{
	return weir_figure_time(json_object_get(flood, key), WEIR_NS_PER_S);
}

void weir_render_flood_parts(struct weir_table *table, const json_t *flood)
{
	const json_t *part;
	size_t i;

	json_array_foreach(json_object_get(flood, "parts"), i, part) {
		weir_table_row(table);
		weir_table_cell(table, "%s",
				weir_figure_percent(json_object_get(part, "of_drops")).text);
		weir_table_cell(table, "%s",
				weir_figure_percent(json_object_get(part, "of_usual")).text);
		weir_table_cell(table, "%s", weir_member_text(part, "expression"));
	}
}

static void print_flood(FILE *out, const json_t *flood)
{
	struct weir_table table = { 0 };

	weir_print_safe(weir_member_text(flood, "stage"), out);
	if (json_is_true(json_object_get(flood, "active")))
		fprintf(out, ": FLOOD for %s", time_of(flood, "seconds").text);
	else
		fprintf(out, ": a flood began %s ago and lasted %s", time_of(flood, "age_s").text,
			time_of(flood, "seconds").text);
	fprintf(out, ", at %.1f times the link\n",
		json_number_value(json_object_get(flood, "times_link")));
	if (!json_array_size(json_object_get(flood, "parts")))
		return;
	weir_table_headings(&table, WEIR_FLOOD_PART_HEADINGS);
	weir_render_flood_parts(&table, flood);
	/* An expression stays on one line, to be copied. */
	weir_table_flush(&table, INT_MAX, out);
}

void weir_render_floods(FILE *out, const json_t *result)
{
	const json_t *flood;
	size_t i;

	json_array_foreach(json_object_get(result, "floods"), i, flood) {
		fputs(i ? "\n" : "", out);
		print_flood(out, flood);
	}
	if (!i)
		fputs(json_array_size(json_object_get(result, "stages"))
			      ? "There has been no flood.\n"
			      : "No stage looks for floods: give a reliever `triage on`.\n",
		      out);
}
