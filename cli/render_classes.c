/* SPDX-License-Identifier: BSD-3-Clause */
/* `show class` for people. */
#include "cli/figures.h"
#include "cli/render.h"
#include "cli/table.h"

#include <limits.h>

static void add_row(struct weir_table *table, const json_t *class, const char *way, int indent)
{
	const json_t *own = json_object_get(class, way);
	const long long dropped = weir_member_count(own, "dropped");

	weir_table_row(table);
	weir_table_cell(table, "%*s%s", indent, "", weir_member_text(class, "name"));
	weir_table_cell(table, "%s", way);
	weir_table_cell(table, "%s",
			*weir_member_text(own, "rate") ? weir_member_text(own, "rate") : "-");
	weir_table_cell(table, "%s", weir_figure_scaled(json_object_get(own, "wire_bps")).text);
	weir_table_cell(table, "%s",
			weir_figure_percent(json_object_get(own, "use_fraction")).text);
	weir_table_cell(table, "%s", weir_figure_scaled(json_object_get(own, "sent")).text);
	weir_table_cell(table, "%s", weir_figure_scaled(json_object_get(own, "dropped")).text);
	weir_table_cell(table, "%s",
			weir_figure_share(dropped, dropped + weir_member_count(own, "sent")).text);
	weir_table_cell(table, "%s",
			weir_figure_time(json_object_get(own, "mean_delay_ns"), 1).text);
	weir_table_cell(table, "%s",
			weir_figure_time(json_object_get(own, "peak_delay_ns"), 1).text);
}

void weir_render_class_table(const json_t *result, FILE *out)
{
	const json_t *ways = json_object_get(result, "directions"), *class, *way;
	const bool is_tree = !json_object_get(result, "top");
	struct weir_table table = { 0 };
	size_t i, k;

	if (!json_array_size(ways))
		return;
	weir_table_headings(&table,
			    "CLASS,WAY,>RATE,>BIT/S,>USE,>SENT,>DROPPED,>LOSS,>DELAY,>PEAK");
	json_array_foreach(json_object_get(result, "classes"), i, class)
		json_array_foreach(ways, k, way)
			add_row(&table, class, json_string_value(way) ?: "",
				is_tree ? (int)weir_member_count(class, "depth") - 1 : 0);
	weir_table_flush(&table, INT_MAX, out);
}

void weir_render_classes(FILE *out, const json_t *result)
{
	if (json_array_size(json_object_get(result, "directions")))
		weir_render_class_table(result, out);
	else
		fprintf(out,
			"Classes: %zu. No stage uses them: give a reliever `classes down` or `classes up`.\n",
			json_array_size(json_object_get(result, "classes")));
}
