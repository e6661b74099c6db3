/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/stage_figures.h"

#include "cli/figures.h"
#include "config/text.h"

#include <assert.h>
#include <string.h>

/* A figure's key gives its unit by the way it ends. */
static const char fraction_ending[] = "_fraction", time_ending[] = "_ns";

static void print_value(const json_t *stage, const char *key, FILE *out)
{
	const json_t *value = json_object_get(stage, key);

	if (weir_text_ends_with(key, fraction_ending))
		fputs(weir_figure_percent(value).text, out);
	else if (weir_text_ends_with(key, time_ending))
		fputs(weir_figure_time(value, 1).text, out);
	else
		fprintf(out, "%lld", weir_member_count(stage, key));
}

/* The key without its unit, and with spaces for underscores. */
static void print_name(const char *key, const char *ending, FILE *out)
{
	const size_t length = strlen(key) - (weir_text_ends_with(key, ending) ? strlen(ending) : 0);

	for (size_t i = 0; i < length; i++)
		fputc(key[i] == '_' ? ' ' : key[i], out);
}

void weir_stage_print_share(const struct weir_stage_type *type, const json_t *stage, FILE *out)
{
	static const struct weir_counters none;

	if (!type || !type->share)
		return;

	const char *key = type->share(&none, 0).key;

	fputs(", ", out);
	print_name(key, fraction_ending, out);
	fprintf(out, " %s", weir_figure_percent(json_object_get(stage, key)).text);
}

/* Copies the first {KEY} of text, and returns its closing brace. */
static const char *read_key(const char *text, char key[WEIR_NAME_SIZE])
{
	const char *open = strchr(text, '{'), *close = open ? strchr(open, '}') : NULL;

	assert(close);
	snprintf(key, WEIR_NAME_SIZE, "%.*s", (int)(close - open - 1), open + 1);
	return close;
}

void weir_stage_print_summary(const struct weir_stage_type *type, const json_t *stage, FILE *out)
{
	char key[WEIR_NAME_SIZE];
	bool hidden = false;

	if (!type || !type->summary) {
		weir_stage_print_share(type, stage, out);
		return;
	}
	fputs(", ", out);
	for (const char *c = type->summary; *c; c++) {
		if (*c == '[') {
			read_key(c, key);
			hidden = json_number_value(json_object_get(stage, key)) == 0;
		} else if (*c == ']') {
			hidden = false;
		} else if (!hidden && *c == '{') {
			c = read_key(c, key);
			print_value(stage, key, out);
		} else if (!hidden) {
			fputc(*c, out);
		}
	}
}

void weir_stage_print_counters(const struct weir_stage_type *type, const json_t *stage, FILE *out)
{
	for (unsigned i = 0; type && i < weir_stage_type_n_counters(type); i++) {
		const struct weir_stage_counter *counter = &type->counters[i];
		const long long usual =
			counter->subset ? weir_member_count(stage, "in_packets") : 0;

		if (counter->quiet || !json_object_get(stage, counter->key) ||
		    weir_member_count(stage, counter->key) == usual)
			continue;
		fputs(", ", out);
		print_value(stage, counter->key, out);
		fputc(' ', out);
		if (counter->phrase)
			fputs(counter->phrase, out);
		else
			print_name(counter->key, time_ending, out);
	}
}
