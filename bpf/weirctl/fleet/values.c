/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/weirctl/fleet/values.h"

#include "bpf/layout.h"
#include "core/prefix/prefix.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define WORDS_MAX 5

static const char *const kind_names[] = { "shed", "range", "metric", "list", "member" };

static char *escape(char *out, const char *name)
{
	*out = '.';
	return weir_name_escape(out + 1, name);
}

void fleet_key_format(char key[FLEET_KEY_SIZE], enum fleet_kind kind, const char *first,
		      const char *second)
{
	char *end = escape(stpcpy(key, kind_names[kind]), first);

	if (second)
		escape(end, second);
}

/* Reads ".NAME", and returns what follows. */
static const char *unescape(const char *key, char name[WEIR_NAME_SIZE])
{
	return weir_name_unescape(key + (*key == '.'), name);
}

/* A key is good if it is what we would have written, so that no name has two. */
static int parse_key(const char *key, struct fleet_value *value, struct weir_err *err)
{
	char ours[FLEET_KEY_SIZE];

	unescape(unescape(key + strcspn(key, "."), value->name), value->metric);
	for (value->kind = FLEET_SHED; value->kind < FLEET_MEMBER; value->kind++) {
		const char *metric =
			value->kind == FLEET_SHED || (value->kind == FLEET_LIST && !*value->metric)
				? NULL
				: value->metric;

		fleet_key_format(ours, value->kind, value->name, metric);
		if (!strcmp(ours, key))
			return weir_name_check(value->name, err) ||
					       (metric && weir_name_check(metric, err))
				       ? -EINVAL
				       : 0;
	}
	return weir_fail(
		err, -EINVAL,
		"the key is not shed.VAR, range.WORKER.METRIC, metric.WORKER.METRIC or list.NAME.PREFIX");
}

void fleet_value_format(char text[FLEET_TEXT_SIZE], const struct fleet_value *value)
{
	if (value->kind == FLEET_LIST && value->duration_ns)
		snprintf(text, FLEET_TEXT_SIZE, "in for %s",
			 weir_time_format(value->duration_ns).text);
	else if (value->kind == FLEET_LIST)
		snprintf(text, FLEET_TEXT_SIZE, value->listed ? "in" : "out");
	else if (value->kind == FLEET_RANGE || (value->kind == FLEET_METRIC && value->number < 0))
		snprintf(text, FLEET_TEXT_SIZE, "%d", value->number);
	else if (value->kind == FLEET_METRIC)
		snprintf(text, FLEET_TEXT_SIZE, "%d.%02d", value->number / 100,
			 value->number % 100);
	else if (value->duration_ns)
		snprintf(text, FLEET_TEXT_SIZE, "%s for %s then %s",
			 weir_fraction_format(value->timed_ppm).text,
			 weir_time_format(value->duration_ns).text,
			 weir_fraction_format(value->ppm).text);
	else
		snprintf(text, FLEET_TEXT_SIZE, "%s", weir_fraction_format(value->ppm).text);
}

static int parse_word(const char *word, struct fleet_value *value, struct weir_err *err)
{
	uint64_t limit = 0;

	if (value->kind == FLEET_SHED)
		return weir_fraction_parse(word, &value->ppm, err);
	if (value->kind == FLEET_RANGE) {
		const int status = weir_number_parse(word, 0, 100, &limit, err);

		value->number = (int32_t)limit;
		return status;
	}
	if (weir_hundredths_parse(word, &value->number, err))
		return -EINVAL;
	if (value->number == -100)
		value->number = WEIR_METRIC_FAILED;
	else if (value->number < 0 || value->number > WEIR_METRIC_FULL)
		return weir_fail(err, -EINVAL, "a metric is 0 to 100, or -1, and not %s", word);
	return 0;
}

static int parse_listing(char *const *words, size_t n, struct fleet_value *value,
			 struct weir_err *err)
{
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];

	if (*value->metric && weir_prefix_parse(value->metric, prefixes, err) < 0)
		return -EINVAL;
	value->listed = n && !strcmp(words[0], "in");
	if (n == 1 && (value->listed || !strcmp(words[0], "out")))
		return 0;
	if (n == 3 && value->listed && *value->metric && !strcmp(words[1], "for"))
		return weir_time_parse(words[2], &value->duration_ns, err);
	return weir_fail(err, -EINVAL, "the value is not in, in for T, or out");
}

int fleet_value_parse(const char *key, const char *text, struct fleet_value *value,
		      struct weir_err *err)
{
	char copy[FLEET_TEXT_SIZE], *words[WORDS_MAX + 1], *rest = copy;
	size_t n = 0;

	*value = (struct fleet_value){ 0 };
	if (parse_key(key, value, err))
		return -EINVAL;
	if (snprintf(copy, sizeof(copy), "%s", text) >= FLEET_TEXT_SIZE)
		return weir_fail(err, -EINVAL, "the value is longer than %d bytes",
				 FLEET_TEXT_SIZE - 1);
	while (n <= WORDS_MAX && (words[n] = strtok_r(n ? NULL : copy, " \t\r\n", &rest)))
		n++;
	if (value->kind == FLEET_LIST)
		return parse_listing(words, n, value, err);
	if (n == 1)
		return parse_word(words[0], value, err);
	if (value->kind != FLEET_SHED || n != WORDS_MAX || strcmp(words[1], "for") != 0 ||
	    strcmp(words[3], "then") != 0)
		return weir_fail(err, -EINVAL, "the value is not a number");
	if (weir_fraction_parse(words[0], &value->timed_ppm, err) ||
	    weir_time_parse(words[2], &value->duration_ns, err))
		return -EINVAL;
	return parse_word(words[4], value, err);
}
