/* SPDX-License-Identifier: BSD-3-Clause */
/* Text of any length goes in the last column, which the screen cuts off where it must. */
#include "bpf/weirctl/top.h"

#include "cli/figures.h"
#include "cli/render.h"
#include "cli/stage_figures.h"
#include "cli/table.h"

#include <limits.h>
#include <string.h>

#define UNWRAPPED INT_MAX
#define NAME_BYTES 20

static struct weir_unit_text scaled(const json_t *object, const char *name)
{
	return weir_figure_scaled(json_object_get(object, name));
}

/* "shed 30k, relieved 1.2M", for the reasons that have any. */
static void print_reasons(const json_t *dropped, FILE *out)
{
	const char *reason, *separator = "";
	json_t *count;

	json_object_foreach((json_t *)dropped, reason, count)
		if (json_integer_value(count)) {
			fprintf(out, "%s%s %s", separator, reason, weir_figure_scaled(count).text);
			separator = ", ";
		}
}

void weirctl_top_totals(const json_t *stats, FILE *out)
{
	const json_t *dropped = json_object_get(stats, "dropped");

	fprintf(out, "in %s pps %sbit/s   out %s pps %sbit/s   held %lld   missed %s\n",
		scaled(stats, "received_pps").text, scaled(stats, "received_bps").text,
		scaled(stats, "sent_pps").text, scaled(stats, "sent_bps").text,
		weir_member_count(stats, "held"), scaled(stats, "missed").text);
	fprintf(out, "dropping %s pps (%s)%s", scaled(stats, "dropped_pps").text,
		weir_figure_share(json_number_value(json_object_get(stats, "dropped_pps")),
				  json_number_value(json_object_get(stats, "received_pps")))
			.text,
		weir_members_sum(dropped) ? "   so far: " : "");
	print_reasons(dropped, out);
	fputc('\n', out);
}

/* Such as "port 0 > next", and then the figures of the stage's type. */
static void print_stage_state(const json_t *stage, FILE *out)
{
	const struct weir_stage_type *type = weir_stage_type_find(weir_member_text(stage, "type"));
	const json_t *set_fraction = json_object_get(stage, "set_fraction"), *output;
	const char *space = "";
	size_t i;

	if (json_object_get(stage, "port")) {
		fprintf(out, "port %lld", weir_member_count(stage, "port"));
		space = " ";
	}
	if (set_fraction) {
		fprintf(out, "%sshed %s", space, weir_figure_percent(set_fraction).text);
		space = " ";
	}
	json_array_foreach(json_object_get(stage, "outputs"), i, output)
		fprintf(out, "%s%s%s", i ? "" : space, i ? ", " : "> ",
			json_is_string(output) ? json_string_value(output) : "-");
	if (!i && !*space)
		fputs("> -", out);
	/* The columns already show how much a variable makes the stage drop. */
	if (!set_fraction)
		weir_stage_print_share(type, stage, out);
	weir_stage_print_counters(type, stage, out);
}

static void add_phrase(struct weir_table *table, void (*print)(const json_t *, FILE *),
		       const json_t *object)
{
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (out) {
		print(object, out);
		fclose(out);
	}
	weir_table_cell(table, "%s", text);
}

static void start_row(struct weir_table *table, const json_t *object)
{
	const char *name = weir_member_text(object, "name");

	weir_table_row(table);
	weir_table_cell(table, "%.*s%s", NAME_BYTES, name, strlen(name) > NAME_BYTES ? "~" : "");
}

/* The headings are as wide as any figure, so that columns stand still. */
void weirctl_top_stages(const json_t *stats, FILE *out)
{
	struct weir_table table = { 0 };
	const json_t *stage;
	size_t i;

	weir_table_headings(&table, "STAGE,>IN PPS,>DROP/S,>OUT PPS,>BIT/S,> HELD,>   P99,STATE");
	json_array_foreach(json_object_get(stats, "stages"), i, stage) {
		const json_t *delay = json_object_get(stage, "recent_delay");

		start_row(&table, stage);
		weir_table_cell(&table, "%s", scaled(stage, "in_pps").text);
		weir_table_cell(&table, "%s", scaled(stage, "dropped_pps").text);
		weir_table_cell(&table, "%s", scaled(stage, "out_pps").text);
		weir_table_cell(&table, "%s", scaled(stage, "out_bps").text);
		weir_table_cell(&table, "%s", scaled(stage, "held").text);
		weir_table_cell(&table, "%s",
				delay ? weir_figure_time(json_object_get(delay, "p99_ns"), 1).text
				      : "");
		add_phrase(&table, print_stage_state, stage);
	}
	weir_table_flush(&table, UNWRAPPED, out);
}

static void print_metrics(const json_t *metrics, FILE *out)
{
	const char *name;
	json_t *metric;

	json_object_foreach((json_t *)metrics, name, metric) {
		const json_t *value = json_object_get(metric, "value");

		if (json_is_number(value))
			fprintf(out, "%s %.0f", name, json_number_value(value));
		else
			fprintf(out, "%s -", name);
		if (weir_member_count(metric, "limit"))
			fprintf(out, "/%lld", weir_member_count(metric, "limit"));
		fputs("  ", out);
	}
}

void weirctl_top_workers(const json_t *workers, FILE *out)
{
	struct weir_table table = { 0 };
	const json_t *worker;
	size_t i;

	weir_table_headings(&table, "WORKER,STATE,>LEASES,>  PPS,LOAD/LIMIT");
	json_array_foreach(json_object_get(workers, "workers"), i, worker) {
		start_row(&table, worker);
		weir_table_cell(&table, "%s", weir_member_text(worker, "state"));
		weir_table_cell(&table, "%lld", weir_member_count(worker, "leases"));
		weir_table_cell(&table, "%s", scaled(worker, "rate_pps").text);
		add_phrase(&table, print_metrics, json_object_get(worker, "metrics"));
	}
	weir_table_flush(&table, UNWRAPPED, out);
}

void weirctl_top_floods(const json_t *floods, FILE *out)
{
	struct weir_table table = { 0 };
	const json_t *flood;
	size_t i;

	/* Those that are active come first. */
	json_array_foreach(json_object_get(floods, "floods"), i, flood) {
		if (!json_is_true(json_object_get(flood, "active")))
			break;
		if (!i)
			weir_table_headings(&table, WEIR_FLOOD_PART_HEADINGS);
		weir_render_flood_parts(&table, flood);
	}
	weir_table_flush(&table, UNWRAPPED, out);
}

static const json_t *find_flow(const json_t *list, const char *name)
{
	const json_t *flow;
	size_t i;

	json_array_foreach(list, i, flow)
		if (strcmp(weir_member_text(flow, "flow"), name) == 0)
			return flow;
	return NULL;
}

static void add_flow(struct weir_table *table, const char *name, const json_t *received,
		     const json_t *dropped)
{
	weir_table_row(table);
	weir_table_cell(table, "%s", scaled(received, "packets").text);
	weir_table_cell(table, "%s", scaled(received, "bytes").text);
	weir_table_cell(table, "%s", scaled(dropped, "packets").text);
	weir_table_cell(table, "%s", name);
}

/* The heaviest flows, and then those that are only among the most dropped. */
void weirctl_top_flows(const json_t *flows, FILE *out)
{
	const json_t *heaviest = json_object_get(flows, "heaviest");
	const json_t *dropped = json_object_get(flows, "most_dropped"), *flow;
	struct weir_table table = { 0 };
	size_t i;

	weir_table_headings(&table, ">PACKETS,>BYTES,>DROPPED,FLOW");
	json_array_foreach(heaviest, i, flow) {
		const char *name = weir_member_text(flow, "flow");

		add_flow(&table, name, flow, find_flow(dropped, name));
	}
	json_array_foreach(dropped, i, flow)
		if (!find_flow(heaviest, weir_member_text(flow, "flow")))
			add_flow(&table, weir_member_text(flow, "flow"), NULL, flow);
	weir_table_flush(&table, UNWRAPPED, out);
}
