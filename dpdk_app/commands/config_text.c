/* SPDX-License-Identifier: BSD-3-Clause */
/* The live state as commands: the configuration, what the maps hold for it, classes and lists. */
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "config/text.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/views/views.h"
#include "dpdk_app/workers/workers.h"

#include <stdlib.h>

static void print_name(FILE *out, const char *before, const char *name)
{
	fputs(before, out);
	weir_word_print(name, false, out);
}

/*
 * A fraction that is bound to pass is not configuration: a timer stands for the
 * value that it will restore, and the fleet's value is the fleet's to give.
 */
static void print_variable(const struct weir_app *app, const char *name, unsigned slot, FILE *out)
{
	const struct weir_auto_rule *rule =
		app->workers ? weir_workers_auto_rule(app->workers, name) : NULL;
	struct weir_shed_word word = weir_shed_load(app->maps, slot);
	struct weir_shed_timer timer;

	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_FLEET)
		return;
	if (weir_shed_timer(app->maps, slot, &timer))
		word.ppm = timer.restore_ppm;
	print_name(out, "set shed ", name);
	if (rule) {
		print_name(out, " auto ", rule->worker);
		print_name(out, " ", rule->metric);
		fputs(" max", out);
	}
	fprintf(out, " %s\n",
		weir_fraction_format(rule ? rule->max_ppm : weir_shed_clamp(word.ppm)).text);
}

static void print_variables(const struct weir_app *app, const struct weir_config *config, FILE *out)
{
	bool printed[WEIR_SHED_SLOTS] = { 0 };

	for (unsigned i = 0; i < config->n_stages; i++) {
		const char *name = weir_stage_variable(&config->stages[i]);
		const int slot = name ? weir_shed_find(app->maps, name) : -1;

		if (slot >= 0 && !printed[slot]) {
			print_variable(app, name, slot, out);
			printed[slot] = true;
		}
	}
}

static void print_ranges(const struct weir_maps *maps, FILE *out)
{
	struct weir_metric_names names;

	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		if (!weir_cell_names(maps, row, &names))
			continue;
		for (unsigned i = 0; i < WEIR_MAP_METRICS; i++) {
			const int32_t limit = weir_cell_limit(maps, row * WEIR_MAP_METRICS + i);

			if (!names.metrics[i][0] || limit < 1 || limit > 100)
				continue;
			print_name(out, "set range ", names.worker);
			print_name(out, " ", names.metrics[i]);
			fprintf(out, " %d\n", limit);
		}
	}
}

char *weir_app_config_text(const struct weir_app *app)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	weir_config_print(config, out);
	print_ranges(app->maps, out);
	print_variables(app, config, out);
	weir_classes_print(weir_engine_classes(app->engine)->tree, out);
	weir_lists_sweep(app->lists);

	const bool printed = weir_print_lists(app->engine, out);

	if (!fclose(out) && printed)
		return text;
	free(text);
	return NULL;
}
