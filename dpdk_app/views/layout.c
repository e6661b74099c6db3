/* SPDX-License-Identifier: BSD-3-Clause */
/* `show placement` and `show graph`. */
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/views/views.h"

#include "cli/render.h"

#include <stdlib.h>

json_t *weir_view_placement(const struct weir_engine *engine)
{
	const struct weir_config *config = weir_engine_config(engine);
	const struct weir_site *sites;
	const unsigned n = weir_engine_sites(engine, &sites);
	json_t *rows = json_array();

	for (unsigned i = 0; i < n; i++)
		json_array_append_new(rows,
				      json_pack("{ss si si so}", "stage",
						config->stages[sites[i].stage].name, "channel",
						sites[i].channel, "lcore", sites[i].lcore, "rule",
						weir_json_text(sites[i].rule)));
	return json_pack("{so}", "placement", rows);
}

struct drawing {
	FILE *out;
	const struct weir_config *config;
	struct {
		const struct weir_site *first;
		unsigned n;
	} sites[WEIR_STAGES_MAX];
};

/* Inside quotes, Graphviz gives a meaning to these three. */
static void print_escaped(FILE *out, const char *text)
{
	for (; *text; text++)
		if (*text == '&')
			fputs("&amp;", out);
		else
			fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
}

static void print_id(const struct drawing *drawing, unsigned stage)
{
	fputc('"', drawing->out);
	print_escaped(drawing->out, drawing->config->stages[stage].name);
	fputc('"', drawing->out);
}

static void print_node(const struct drawing *drawing, unsigned index)
{
	const struct weir_stage_config *stage = &drawing->config->stages[index];
	FILE *out = drawing->out;

	fputs(stage->region == WEIR_NONE ? "  " : "    ", out);
	print_id(drawing, index);
	fputs(" [label=\"", out);
	print_escaped(out, stage->name);
	fprintf(out, "\\n%s", stage->type->name);
	if (weir_stage_port(stage) != WEIR_NONE)
		fprintf(out, " port %d", weir_stage_port(stage));
	for (unsigned i = 0; i < drawing->sites[index].n; i++)
		fprintf(out, "%s%u", i ? ", " : "\\nlcore ", drawing->sites[index].first[i].lcore);
	fputs("\"];\n", out);
}

static void print_members(const struct drawing *drawing, int region)
{
	for (unsigned i = 0; i < drawing->config->n_stages; i++)
		if (drawing->config->stages[i].region == region)
			print_node(drawing, i);
}

static void print_region(const struct drawing *drawing, int index)
{
	const struct weir_region_config *region = &drawing->config->regions[index];
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	fprintf(drawing->out, "  subgraph cluster_%d {\n    label=\"", index);
	print_escaped(drawing->out, region->name);
	fprintf(drawing->out, "\\n%u channels by %s\";\n", region->width,
		weir_key_spec_format(&region->key, key));
	print_members(drawing, index);
	fputs("  }\n", drawing->out);
}

/* Within a region a packet keeps its channel; elsewhere it may go to any. */
static bool crosses_lcores(const struct drawing *drawing, unsigned from, unsigned to)
{
	const bool same_region =
		drawing->config->stages[from].region == drawing->config->stages[to].region;

	for (unsigned i = 0; i < drawing->sites[from].n; i++)
		for (unsigned j = 0; j < drawing->sites[to].n; j++)
			if ((i == j || !same_region) && drawing->sites[from].first[i].lcore !=
								drawing->sites[to].first[j].lcore)
				return true;
	return false;
}

static void print_edges(const struct drawing *drawing, unsigned from)
{
	const struct weir_stage_config *stage = &drawing->config->stages[from];

	for (unsigned i = 0; i < stage->n_outputs; i++) {
		if (stage->outputs[i] == WEIR_NONE)
			continue;
		fputs("  ", drawing->out);
		print_id(drawing, from);
		fputs(" -> ", drawing->out);
		print_id(drawing, stage->outputs[i]);
		if (stage->type->outputs.named)
			fprintf(drawing->out, " [label=\"%s\"]",
				stage->type->outputs.named[i].label);
		if (crosses_lcores(drawing, from, stage->outputs[i]))
			fputs(" [style=dashed]", drawing->out);
		fputs(";\n", drawing->out);
	}
}

json_t *weir_view_graph(const struct weir_engine *engine)
{
	struct drawing drawing = { .config = weir_engine_config(engine) };
	const struct weir_site *sites;
	const unsigned n_sites = weir_engine_sites(engine, &sites);
	json_t *result;
	size_t length;
	char *text;

	drawing.out = open_memstream(&text, &length);
	if (!drawing.out)
		return NULL;
	for (unsigned i = 0; i < n_sites; i++)
		if (!drawing.sites[sites[i].stage].n++)
			drawing.sites[sites[i].stage].first = &sites[i];

	fputs("digraph weir {\n  rankdir=LR;\n  node [shape=box];\n", drawing.out);
	print_members(&drawing, WEIR_NONE);
	for (unsigned i = 0; i < drawing.config->n_regions; i++)
		print_region(&drawing, i);
	for (unsigned i = 0; i < drawing.config->n_stages; i++)
		print_edges(&drawing, i);
	fputs("}\n", drawing.out);
	result = fclose(drawing.out) ? NULL : json_pack("{ss}", "graph", text);
	free(text);
	return result;
}
