/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/report.h"

#include "config/config.h"
#include "dpdk_app/replay/chart.h"
#include "dpdk_app/replay/html.h"
#include "dpdk_app/replay/report_classes.h"
#include "dpdk_app/replay/report_css.h"
#include "dpdk_app/replay/report_floods.h"
#include "dpdk_app/replay/report_flows.h"

#include <math.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <time.h>

/* The inner widths of a section and of one of a pair, as report.css lays them out. */
#define FULL_WIDTH 1046
#define HALF_WIDTH 499

static_assert(WEIR_DROP_COUNT <= WEIR_CHART_SERIES, "a chart must hold every drop reason");

static struct weir_phrase bit_rate(double bps)
{
	return weir_phrase_si(bps, "bit/s");
}

static struct weir_phrase packet_rate(double pps)
{
	return weir_phrase_si(pps, "pps");
}

static void write_head(const struct weir_report *report, FILE *out)
{
	const time_t first_s = report->first_stamp_ns / WEIR_NS_PER_S;
	const struct weir_timeline *timeline = report->timeline;
	char date[32];
	struct tm utc;

	fputs("<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
	      "<meta http-equiv='Content-Security-Policy'"
	      " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	      "<meta name='viewport' content='width=device-width'>\n<title>",
	      out);
	weir_html_text(out, report->source_name);
	fprintf(out, " – weir replay</title>\n<style>\n%s</style></head>\n", weir_report_css);

	fputs("<body><header><p>weir replay</p><h1>", out);
	weir_html_text(out, report->source_name);
	fprintf(out, "</h1><p>%s", pcap_datalink_val_to_description_or_dlt(report->link_type));
	strftime(date, sizeof(date), "%F %T", gmtime_r(&first_s, &utc));
	if (timeline->n_slices)
		fprintf(out, " · from %s UTC · in steps of %s", date,
			weir_phrase_time(timeline->slice_ns).text);
	if (timeline->silent_ns)
		fprintf(out, " · the charts leave out %s of silence",
			weir_phrase_time(timeline->silent_ns).text);
	fputs("</p></header>\n", out);

	if (report->cut_short) {
		fputs("<section class='notice'>This is only part of the capture: ", out);
		weir_html_text(out, report->cut_short);
		fputs("</section>\n", out);
	}
	if (report->steps.count)
		fprintf(out,
			"<section class='notice'>The capture's clock stepped back %s time%s, by up to %s, "
			"first at packet %s. The charts go on from each step without a gap.</section>\n",
			weir_phrase_count(report->steps.count).text,
			report->steps.count == 1 ? "" : "s",
			weir_phrase_time(report->steps.largest_ns).text,
			weir_phrase_count(report->steps.first_packet).text);
}

static void write_volume_tile(const char *name, struct weir_volume volume, uint64_t offered_pkts,
			      FILE *out)
{
	fprintf(out, "<section><h2>%s</h2><strong>%s</strong><p>%s packets · %s</p></section>\n",
		name, weir_phrase_share(volume.pkts, offered_pkts).text,
		weir_phrase_count(volume.pkts).text, weir_phrase_si(volume.bytes, "B").text);
}

static void write_tiles(const struct weir_slice *total, FILE *out)
{
	fprintf(out,
		"<div class='tiles'>\n<section><h2>Offered</h2><strong>%s</strong>"
		"<p>packets · %s</p></section>\n",
		weir_phrase_count(total->offered.pkts).text,
		weir_phrase_si(total->offered.bytes, "B").text);
	write_volume_tile("Delivered", total->delivered, total->offered.pkts, out);
	write_volume_tile("Dropped", weir_slice_dropped(total), total->offered.pkts, out);
	fprintf(out,
		"<section><h2>Delay at p99</h2><strong>%s</strong>"
		"<p>median %s · maximum %s</p></section>\n</div>\n",
		total->delivered.pkts ? weir_phrase_time(weir_slice_delay_ns(total, 0.99)).text
				      : "–",
		weir_phrase_time(weir_slice_delay_ns(total, 0.5)).text,
		weir_phrase_time(total->max_delay_ns).text);
}

static struct weir_chart new_chart(const struct weir_timeline *timeline, const char *title,
				   unsigned width, struct weir_phrase (*format)(double))
{
	return (struct weir_chart){
		.title = title,
		.width = width,
		.height = width == FULL_WIDTH ? 230 : 180,
		.format = format,
		.point_ns = timeline->slice_ns,
		.n_points = timeline->n_slices,
	};
}

static double per_second(const struct weir_timeline *timeline, uint64_t amount)
{
	return (double)amount * WEIR_NS_PER_S / timeline->slice_ns;
}

static void write_traffic_chart(const struct weir_timeline *timeline, FILE *out)
{
	struct weir_chart chart = new_chart(timeline, "Traffic", FULL_WIDTH, bit_rate);
	double *offered = weir_chart_add(&chart, "offered", false);
	double *delivered = weir_chart_add(&chart, "delivered", true);
	double *dropped = weir_chart_add(&chart, "dropped", true);

	for (unsigned i = 0; i < timeline->n_slices; i++) {
		const struct weir_slice *slice = &timeline->slices[i];

		offered[i] = per_second(timeline, 8 * slice->offered.bytes);
		delivered[i] = per_second(timeline, 8 * slice->delivered.bytes);
		dropped[i] = per_second(timeline, 8 * weir_slice_dropped(slice).bytes);
	}
	weir_chart_write(&chart, out);
}

static void write_drop_chart(const struct weir_timeline *timeline, const struct weir_slice *total,
			     FILE *out)
{
	struct weir_chart chart = new_chart(timeline, "Drops", HALF_WIDTH, packet_rate);

	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		if (!total->dropped[reason].pkts)
			continue;

		double *rates = weir_chart_add(&chart, weir_drop_name(reason), true);

		for (unsigned i = 0; i < timeline->n_slices; i++)
			rates[i] = per_second(timeline, timeline->slices[i].dropped[reason].pkts);
	}
	weir_chart_write(&chart, out);
}

static void write_delay_chart(const struct weir_timeline *timeline, FILE *out)
{
	struct weir_chart chart = new_chart(timeline, "Delay", HALF_WIDTH, weir_phrase_time);
	double *median = weir_chart_add(&chart, "median", false);
	double *p99 = weir_chart_add(&chart, "p99", false);
	double *maximum = weir_chart_add(&chart, "maximum", false);

	for (unsigned i = 0; i < timeline->n_slices; i++) {
		const struct weir_slice *slice = &timeline->slices[i];

		median[i] = p99[i] = maximum[i] = NAN;
		if (slice->delivered.pkts) {
			median[i] = weir_slice_delay_ns(slice, 0.5);
			p99[i] = weir_slice_delay_ns(slice, 0.99);
			maximum[i] = slice->max_delay_ns;
		}
	}
	weir_chart_write(&chart, out);
}

static void write_reasons(const struct weir_slice *total, FILE *out)
{
#define X(constant, name, help) help,
	static const char *const meanings[] = { WEIR_DROP_REASONS(X) };
#undef X

	if (!weir_slice_dropped(total).pkts)
		return;
	fputs("<section><h2>Why packets were dropped</h2><table>\n<tr><th>Reason</th>"
	      "<th class='text'>Meaning</th><th>Bytes</th><th>Packets</th><th>Of offered</th></tr>\n",
	      out);
	for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		const struct weir_volume volume = total->dropped[reason];

		if (volume.pkts)
			fprintf(out,
				"<tr><td><i class='%s'></i>%s</td><td class='text'>%s</td>"
				"<td>%s</td><td>%s</td><td>%s</td></tr>\n",
				weir_drop_name(reason), weir_drop_name(reason), meanings[reason],
				weir_phrase_si(volume.bytes, "B").text,
				weir_phrase_count(volume.pkts).text,
				weir_phrase_share(volume.pkts, total->offered.pkts).text);
	}
	fputs("</table></section>\n", out);
}

static void write_stages(struct weir_engine *engine, FILE *out)
{
	const struct weir_config *config = weir_engine_config(engine);
	const struct weir_stats *stats = weir_engine_stats(engine);

	fputs("<section><h2>Stages</h2><table>\n<tr><th>Stage</th><th class='text'>Type</th>"
	      "<th>Packets in</th><th>Packets out</th><th>Dropped</th></tr>\n",
	      out);
	for (unsigned i = 0; i < stats->n_stages; i++) {
		const struct weir_counters *counters = &stats->stages[i].counters;
		uint64_t dropped = 0;

		for (unsigned reason = 0; reason < WEIR_DROP_COUNT; reason++)
			dropped += counters->dropped[reason];
		fputs("<tr><td><code>", out);
		weir_html_text(out, config->stages[i].name);
		fprintf(out,
			"</code></td><td class='text'>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n",
			config->stages[i].type->name, weir_phrase_count(counters->in_pkts).text,
			weir_phrase_count(counters->out_pkts).text,
			weir_phrase_count(dropped).text);
	}
	fputs("</table></section>\n", out);
}

static bool write_configuration(const struct weir_config *config, FILE *out)
{
	char *text = NULL;
	size_t size;
	FILE *commands = open_memstream(&text, &size);

	if (!commands)
		return false;
	weir_config_print(config, commands);

	const bool printed = fclose(commands) == 0;

	if (printed) {
		fputs("<section><h2>Configuration</h2><pre>", out);
		weir_html_text(out, text);
		fputs("</pre></section>\n", out);
	}
	free(text);
	return printed;
}

int weir_report_write(const struct weir_report *report, FILE *out, struct weir_err *err)
{
	struct weir_timeline *timeline = report->timeline;
	struct weir_slice total = { 0 };

	weir_timeline_coarsen(timeline, WEIR_CHART_POINTS);
	for (unsigned i = 0; i < timeline->n_slices; i++)
		weir_slice_add(&total, &timeline->slices[i]);

	write_head(report, out);
	write_tiles(&total, out);
	weir_report_write_floods(report->engine, out);
	if (timeline->n_slices) {
		write_traffic_chart(timeline, out);
		fputs("<div class='pair'>\n", out);
		write_drop_chart(timeline, &total, out);
		write_delay_chart(timeline, out);
		fputs("</div>\n", out);
	}
	if (!weir_report_write_flows(report->engine, &total, out))
		return weir_fail(err, -ENOMEM, "out of memory");
	if (weir_report_write_classes(report->engine, out, err))
		return -ENOMEM;
	write_reasons(&total, out);
	write_stages(report->engine, out);
	if (!write_configuration(weir_engine_config(report->engine), out))
		return weir_fail(err, -ENOMEM, "out of memory");
	fputs("<footer>Delay runs from a packet's time in the capture to its start on the wire. "
	      "Bytes are original frame lengths, without overhead. weir " WEIR_VERSION
	      "</footer></body></html>\n",
	      out);
	return 0;
}
