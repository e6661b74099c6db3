/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/report_floods.h"

#include "config/config.h"
#include "dpdk_app/replay/file_wire.h"
#include "dpdk_app/replay/html.h"
#include "dpdk_app/replay/phrase.h"

#include <math.h>

static struct weir_phrase share(double fraction)
{
	return isnan(fraction) ? (struct weir_phrase){ "–" }
			       : weir_phrase_share((uint64_t)(fraction * WEIR_PPM), WEIR_PPM);
}

static void write_flood(const char *stage, const struct weir_flood *flood, FILE *out)
{
	fputs("<section class='notice'><h2>Flood at <code>", out);
	weir_html_text(out, stage);
	fprintf(out,
		"</code></h2><p>It began %s into the capture and %s %s, at %.1f times the link.</p>\n"
		"<table><tr><th>As tcpdump would say</th><th>Of the drops</th>"
		"<th>Of usual traffic</th></tr>\n",
		weir_phrase_time((double)(flood->start_ns - WEIR_FILE_WIRE_START_NS)).text,
		flood->active ? "went on to its end, for" : "ended after",
		weir_phrase_time((double)(flood->end_ns - flood->start_ns)).text,
		weir_flood_times_link(flood));
	for (unsigned i = 0; i < flood->explanation.n_parts; i++) {
		const struct weir_flood_part *part = &flood->explanation.parts[i];

		fputs("<tr><td><code>", out);
		weir_html_text(out, part->expression);
		fprintf(out, "</code></td><td>%s</td><td>%s</td></tr>\n",
			share(part->of_drops).text, share(part->of_usual).text);
	}
	fputs("</table></section>\n", out);
}

void weir_report_write_floods(struct weir_engine *engine, FILE *out)
{
	const struct weir_config *config = weir_engine_config(engine);
	struct weir_flood floods[WEIR_FLOODS_KEPT];

	for (unsigned stage = 0; stage < config->n_stages; stage++)
		for (unsigned i = weir_engine_floods(engine, stage, floods); i--;)
			write_flood(config->stages[stage].name, &floods[i], out);
}
