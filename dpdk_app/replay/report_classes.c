/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/report_classes.h"

#include "cli/figures.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/replay/html.h"
#include "dpdk_app/replay/phrase.h"
#include "dpdk_app/views/views.h"

/* With more than this, the page would be of no use to a reader. */
#define CLASSES_SHOWN 10000

static void write_row(const json_t *class, const char *way, FILE *out)
{
	const json_t *own = json_object_get(class, way);

	fputs("<tr><td><code>", out);
	weir_html_text(out, weir_member_text(class, "name"));
	fputs("</code></td><td class='text'><code>", out);
	weir_html_text(out, weir_member_text(class, "parent"));
	fprintf(out,
		"</code></td><td>%s</td><td>%sbit/s</td><td>%s</td><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n",
		weir_member_text(own, "rate"),
		weir_figure_scaled(json_object_get(own, "wire_bps")).text,
		weir_figure_percent(json_object_get(own, "use_fraction")).text,
		weir_phrase_count(weir_member_count(own, "sent")).text,
		weir_phrase_count(weir_member_count(own, "dropped")).text,
		weir_figure_time(json_object_get(own, "mean_delay_ns"), 1).text,
		weir_figure_time(json_object_get(own, "peak_delay_ns"), 1).text);
}

int weir_report_write_classes(struct weir_engine *engine, FILE *out, struct weir_err *err)
{
	const bool too_many = weir_engine_classes(engine)->tree->n_classes > CLASSES_SHOWN;
	const json_t *way, *class;
	json_t *result;
	size_t i, k;
	const int status =
		weir_view_classes(engine, WEIR_CLASS_ROOT, too_many ? CLASSES_SHOWN : 0,
				  weir_engine_stats(engine)->forwarding_ns, &result, err);

	if (status)
		return status;
	json_array_foreach(json_object_get(result, "directions"), i, way) {
		fprintf(out,
			"<section><h2>%s, %s</h2><table><tr><th>Class</th><th class='text'>Parent</th><th>Rate</th>"
			"<th>On the wire</th><th>Use</th><th>Sent</th><th>Dropped</th><th>Mean delay</th><th>Longest</th></tr>\n",
			too_many ? "The busiest classes" : "Classes", json_string_value(way));
		json_array_foreach(json_object_get(result, "classes"), k, class)
			write_row(class, json_string_value(way), out);
		fputs("</table></section>\n", out);
	}
	json_decref(result);
	return 0;
}
