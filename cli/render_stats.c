/* SPDX-License-Identifier: BSD-3-Clause */
/* `show stats` for people: alarms, the totals, what was dropped and why, and each stage. */
#include "cli/alarms.h"
#include "cli/figures.h"
#include "cli/render.h"
#include "cli/stage_figures.h"
#include "cli/table.h"
#include "config/stage_type.h"
#include "core/base/drop.h"

#include <stdlib.h>
#include <string.h>

static const char *const drop_help[] = {
#define X(constant, name, help) help,
	WEIR_DROP_REASONS(X)
#undef X
};

static void print_alarms(FILE *out, const json_t *stats, int width)
{
	struct weir_alarm alarms[WEIR_ALARMS_MAX];
	const unsigned n = weir_alarms_find(stats, alarms);

	for (unsigned i = 0; i < n; i++) {
		const int column = fprintf(out, "%s: ", alarms[i].label);

		weir_print_wrapped(alarms[i].text, column, column, width, out);
		if (alarms[i].urges_fix) {
			fprintf(out, "%*s", column, "fix: ");
			weir_print_wrapped(alarms[i].fix, column, column, width, out);
		}
	}
	if (n)
		fputc('\n', out);
}

static void add_scaled(struct weir_table *table, const json_t *object, const char *prefix,
		       const char *suffix)
{
	char name[32];
	const json_t *value;

	snprintf(name, sizeof(name), "%s%s", prefix, suffix);
	value = json_object_get(object, name);
	weir_table_cell(table, "%s", value ? weir_figure_scaled(value).text : "");
}

static void add_total(struct weir_table *table, const json_t *stats, const char *name,
		      long long packets)
{
	weir_table_row(table);
	weir_table_cell(table, "%s", name);
	weir_table_cell(table, "%lld", packets);
	weir_table_cell(table, "%s",
			weir_figure_share(packets, weir_member_count(stats, "received")).text);
	add_scaled(table, stats, name, "_bytes");
	add_scaled(table, stats, name, "_pps");
	add_scaled(table, stats, name, "_bps");
}

static void print_clock_steps(FILE *out, const json_t *steps, int width)
{
	const long long count = weir_member_count(steps, "count");
	char text[256];

	if (!count)
		return;
	snprintf(
		text, sizeof(text),
		"The capture's clock stepped back %lld time%s, by up to %.3f s, first at packet %lld. "
		"The packets after a step kept their spacing.",
		count, count == 1 ? "" : "s", weir_member_count(steps, "largest_ns") / 1e9,
		weir_member_count(steps, "first_packet"));
	weir_print_wrapped(text, 0, 0, width, out);
}

static void print_totals(FILE *out, const json_t *stats, int width)
{
	const long long missed = weir_member_count(stats, "missed");
	const long long skipped = weir_member_count(stats, "skipped_output");
	struct weir_table table = { 0 };

	fprintf(out, "%s %.3f s\n\n",
		json_is_true(json_object_get(stats, "forwarding")) ? "Forwarding for"
								   : "Forwarded for",
		json_number_value(json_object_get(stats, "seconds")));
	weir_table_headings(&table, "TOTAL,>PACKETS,>SHARE,>BYTES,>PPS,>BIT/S");
	add_total(&table, stats, "received", weir_member_count(stats, "received"));
	add_total(&table, stats, "sent", weir_member_count(stats, "sent"));
	add_total(&table, stats, "dropped", weir_members_sum(json_object_get(stats, "dropped")));
	add_total(&table, stats, "held", weir_member_count(stats, "held"));
	weir_table_flush(&table, width, out);
	if (missed) {
		fprintf(out, "The ports missed %lld more, before weir could receive them.\n",
			missed);
		weir_print_wrapped(
			"Unless an rx was stopped, weir was the bottleneck: `weirctl doctor` has the fix.",
			0, 0, width, out);
	}
	if (skipped)
		fprintf(out, "Skipped %lld record%s of output that could not be written.\n",
			skipped, skipped == 1 ? "" : "s");
	print_clock_steps(out, json_object_get(stats, "clock_steps"), width);
}

static void add_drop(struct weir_table *table, const json_t *stats, enum weir_drop reason,
		     const char *where, long long packets, bool explain)
{
	weir_table_row(table);
	weir_table_cell(table, "%s", weir_drop_name(reason));
	weir_table_cell(table, "%s", where);
	weir_table_cell(table, "%lld", packets);
	weir_table_cell(table, "%s",
			weir_figure_share(packets, weir_member_count(stats, "received")).text);
	weir_table_cell(table, "%s", explain ? drop_help[reason] : "");
}

static void print_drops(FILE *out, const json_t *stats, int width)
{
	const json_t *totals = json_object_get(stats, "dropped");
	struct weir_table table = { 0 };

	if (!weir_members_sum(totals))
		return;
	weir_table_headings(&table, "REASON,STAGE,>DROPPED,>SHARE,WHY");
	for (int reason = 0; reason < WEIR_DROP_COUNT; reason++) {
		const long long total = weir_member_count(totals, weir_drop_name(reason));
		long long listed = 0;
		const json_t *stage;
		size_t i;

		json_array_foreach(json_object_get(stats, "stages"), i, stage) {
			const long long packets = weir_member_count(
				json_object_get(stage, "dropped"), weir_drop_name(reason));

			if (packets)
				add_drop(&table, stats, reason, weir_member_text(stage, "name"),
					 packets, !listed);
			listed += packets;
		}
		/* By stages that have since been deleted. */
		if (total > listed)
			add_drop(&table, stats, reason, "(other)", total - listed, !listed);
	}
	fputc('\n', out);
	weir_table_flush(&table, width, out);
}

static void print_stages(FILE *out, const json_t *stages, int width)
{
	struct weir_table table = { 0 };
	const json_t *stage;
	size_t i;

	weir_table_headings(&table, "STAGE,>IN,>DROPPED,>HELD,>OUT,>BYTES,>PPS,>BIT/S");
	json_array_foreach(stages, i, stage) {
		weir_table_row(&table);
		weir_table_cell(&table, "%s", weir_member_text(stage, "name"));
		weir_table_cell(&table, "%lld", weir_member_count(stage, "in_packets"));
		weir_table_cell(&table, "%lld",
				weir_members_sum(json_object_get(stage, "dropped")));
		weir_table_cell(&table, "%lld", weir_member_count(stage, "held"));
		weir_table_cell(&table, "%lld", weir_member_count(stage, "out_packets"));
		add_scaled(&table, stage, "out", "_bytes");
		add_scaled(&table, stage, "out", "_pps");
		add_scaled(&table, stage, "out", "_bps");
	}
	weir_table_flush(&table, width, out);
}

static void print_detail(FILE *out, const json_t *stage)
{
	const struct weir_stage_type *type = weir_stage_type_find(weir_member_text(stage, "type"));
	const json_t *delay = json_object_get(stage, "delay");

	fputs(weir_member_text(stage, "type"), out);
	if (json_object_get(stage, "port"))
		fprintf(out, " port %lld", weir_member_count(stage, "port"));
	if (weir_member_count(stage, "channels") > 1)
		fprintf(out, ", %lld channels", weir_member_count(stage, "channels"));
	if (json_object_get(stage, "control"))
		fprintf(out, ", '%s' set to %.6g%%", weir_member_text(stage, "control"),
			100 * json_number_value(json_object_get(stage, "set_fraction")));
	weir_stage_print_summary(type, stage, out);
	if (json_is_object(delay))
		fprintf(out, ", delay p50 %s, p99 %s, p99.9 %s",
			weir_figure_time(json_object_get(delay, "p50_ns"), 1).text,
			weir_figure_time(json_object_get(delay, "p99_ns"), 1).text,
			weir_figure_time(json_object_get(delay, "p999_ns"), 1).text);
	weir_stage_print_counters(type, stage, out);
}

static void print_details(FILE *out, const json_t *stats, int width)
{
	struct weir_table table = { 0 };
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(stats, "stages"), i, item) {
		char text[512] = "";
		FILE *detail = fmemopen(text, sizeof(text) - 1, "w");

		if (!detail)
			break;
		print_detail(detail, item);
		fclose(detail);
		weir_table_row(&table);
		weir_table_cell(&table, "%s", weir_member_text(item, "name"));
		weir_table_cell(&table, "%s", text);
	}
	json_array_foreach(json_object_get(stats, "lcores"), i, item) {
		weir_table_row(&table);
		weir_table_cell(&table, "lcore%lld", weir_member_count(item, "lcore"));
		weir_table_cell(&table, "%s busy%s",
				weir_figure_percent(json_object_get(item, "busy_fraction")).text,
				json_is_true(json_object_get(item, "stalled")) ? ", STALLED" : "");
	}
	weir_table_flush(&table, width, out);
}

/* With the stage's own figures in place of the totals, so that shares are of what it received. */
static void print_one_stage(FILE *out, json_t *stages, int width)
{
	const json_t *stage = json_array_get(stages, 0);
	json_t *own = json_pack("{sO sO* sO*}", "stages", stages, "received",
				json_object_get(stage, "in_packets"), "dropped",
				json_object_get(stage, "dropped"));

	print_stages(out, stages, width);
	print_drops(out, own, width);
	fputc('\n', out);
	print_details(out, own, width);
	json_decref(own);
}

void weir_render_stats(FILE *out, const json_t *stats, int width)
{
	print_alarms(out, stats, width);
	if (json_object_get(stats, "stage")) {
		print_one_stage(out, json_object_get(stats, "stages"), width);
		return;
	}
	print_totals(out, stats, width);
	print_drops(out, stats, width);
	if (!json_array_size(json_object_get(stats, "stages")))
		return;
	fputc('\n', out);
	print_stages(out, json_object_get(stats, "stages"), width);
	fputc('\n', out);
	print_details(out, stats, width);
}
