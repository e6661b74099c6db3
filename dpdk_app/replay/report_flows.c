/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/report_flows.h"

#include "core/key/key.h"
#include "core/key/sketch.h"
#include "dpdk_app/replay/html.h"
#include "dpdk_app/replay/phrase.h"

#include <stdlib.h>

#define ROWS 12

struct ranking {
	struct weir_flow_stats flows[WEIR_SKETCH_KEYS];
	unsigned n;
	uint64_t uncounted_pkts; /* if any, the counts are lower bounds */
};

struct rankings {
	const struct weir_key_spec *spec;
	struct ranking offered, dropped;
};

static void rank(struct ranking *ranking, struct weir_engine *engine, enum weir_flow_order order,
		 uint64_t total_pkts)
{
	uint64_t counted_pkts = 0;

	ranking->n = weir_engine_flows(engine, order, ranking->flows, WEIR_SKETCH_KEYS);
	for (unsigned i = 0; i < ranking->n; i++)
		counted_pkts += ranking->flows[i].pkts;
	ranking->uncounted_pkts = total_pkts - counted_pkts;
}

static struct weir_volume look_up(const struct ranking *ranking, const struct weir_key *key)
{
	for (const struct weir_flow_stats *f = ranking->flows; f < ranking->flows + ranking->n; f++)
		if (weir_key_equal(&f->key, key))
			return (struct weir_volume){ f->pkts, f->bytes };
	return (struct weir_volume){ 0 };
}

static void write_loss(const struct rankings *all, uint64_t dropped_pkts, uint64_t offered_pkts,
		       FILE *out)
{
	const uint64_t uncounted_pkts =
		WEIR_MAX(all->offered.uncounted_pkts, all->dropped.uncounted_pkts);

	/* Show no share if the entry may have missed more than a tenth of its packets. */
	if (uncounted_pkts / WEIR_SKETCH_KEYS > offered_pkts / 10)
		fputs("<td>–</td>", out);
	else
		fprintf(out, "<td>%s%s</td>", uncounted_pkts ? "≈ " : "",
			weir_phrase_share(dropped_pkts, offered_pkts).text);
}

static void write_row(const struct rankings *all, const struct weir_key *key, uint64_t widest_pkts,
		      FILE *out)
{
	const struct weir_volume dropped = look_up(&all->dropped, key);
	struct weir_volume offered = look_up(&all->offered, key);
	const char *const offered_mark = all->offered.uncounted_pkts ? "≥ " : "";
	char name[WEIR_KEY_TEXT_SIZE];

	offered.pkts = WEIR_MAX(offered.pkts, dropped.pkts);
	offered.bytes = WEIR_MAX(offered.bytes, dropped.bytes);
	fputs("<tr><td><code>", out);
	weir_html_text(out, weir_key_format(all->spec, key, name));
	fprintf(out, "</code></td><td>%s%s</td><td>%s%s</td><td>%s%s</td>", offered_mark,
		weir_phrase_si(offered.bytes, "B").text, offered_mark,
		weir_phrase_count(offered.pkts).text, all->dropped.uncounted_pkts ? "≥ " : "",
		weir_phrase_count(dropped.pkts).text);
	write_loss(all, dropped.pkts, offered.pkts, out);
	fprintf(out,
		"<td width='160'><div class='bar'><b class='delivered' style='width:%.1f%%'></b>"
		"<b class='dropped' style='width:%.1f%%'></b></div></td></tr>\n",
		100.0 * (offered.pkts - dropped.pkts) / widest_pkts,
		100.0 * dropped.pkts / widest_pkts);
}

static void write_table(const struct rankings *all, const struct ranking *ranking,
			const char *title, FILE *out)
{
	const unsigned rows = WEIR_MIN(ranking->n, ROWS);
	uint64_t widest_pkts = 0;

	if (rows == 0)
		return;
	for (unsigned i = 0; i < rows; i++) {
		const uint64_t offered_pkts = look_up(&all->offered, &ranking->flows[i].key).pkts;

		widest_pkts = WEIR_MAX(widest_pkts, WEIR_MAX(offered_pkts, ranking->flows[i].pkts));
	}
	fprintf(out,
		"<section><h2>%s</h2><table>\n<tr><th>Key</th><th>Offered</th><th>Packets</th>"
		"<th>Dropped</th><th>Loss</th><th></th></tr>\n",
		title);
	for (unsigned i = 0; i < rows; i++)
		write_row(all, &ranking->flows[i].key, widest_pkts, out);
	fputs("</table>", out);
	if (all->offered.uncounted_pkts || all->dropped.uncounted_pkts)
		fputs("<p>There were too many keys to count each of them exactly.</p>", out);
	fputs("</section>\n", out);
}

bool weir_report_write_flows(struct weir_engine *engine, const struct weir_slice *total, FILE *out)
{
	struct rankings *all = malloc(sizeof(*all));

	if (!all)
		return false;
	all->spec = weir_engine_flow_key(engine);
	rank(&all->offered, engine, WEIR_FLOWS_RECEIVED, total->offered.pkts);
	rank(&all->dropped, engine, WEIR_FLOWS_DROPPED, weir_slice_dropped(total).pkts);
	write_table(all, &all->offered, "Heaviest flows", out);
	write_table(all, &all->dropped, "Most dropped flows", out);
	free(all);
	return true;
}
