/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/phrase.h"

#include "core/base/util.h"

#include <inttypes.h>
#include <stdio.h>

/* Three significant digits round this up to the next unit. */
#define NEARLY_1000 999.5

struct weir_phrase weir_phrase_count(uint64_t count)
{
	struct weir_phrase phrase = { "" };
	char digits[24], *out = phrase.text;
	const int n = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < n; i++) {
		if (i && (n - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return phrase;
}

static struct weir_phrase rounded(double value, const char *prefix, const char *unit)
{
	struct weir_phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), value < NEARLY_1000 ? "%.3g %s%s" : "%.0f %s%s",
		 value, prefix, unit);
	return phrase;
}

struct weir_phrase weir_phrase_si(double value, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P" };
	unsigned i = 0;

	for (; value >= NEARLY_1000 && i + 1 < WEIR_LENGTH(prefixes); i++)
		value /= 1000;
	return rounded(value, prefixes[i], unit);
}

struct weir_time_unit weir_phrase_time_unit(double ns)
{
	static const struct weir_time_unit units[] = {
		{ "ns", 1 },         { "µs", 1e3 },
		{ "ms", 1e6 },       { "s", 1e9 },
		{ "min", 60e9 },     { "h", 3600e9 },
		{ "days", 86400e9 }, { "years", 365.25 * 86400e9 },
	};
	unsigned i = 0;

	while (i + 1 < WEIR_LENGTH(units) && ns / units[i].ns >= NEARLY_1000)
		i++;
	return units[i];
}

struct weir_phrase weir_phrase_time(double ns)
{
	const struct weir_time_unit unit = weir_phrase_time_unit(ns ? ns : WEIR_NS_PER_MS);

	return rounded(ns / unit.ns, "", unit.name);
}

struct weir_phrase weir_phrase_share(uint64_t part, uint64_t whole)
{
	struct weir_phrase phrase;
	const double percent = whole ? 100.0 * part / whole : 0;

	if (part == 0 || part >= whole)
		snprintf(phrase.text, sizeof(phrase.text), "%d%%", part ? 100 : 0);
	else if (percent < 0.05)
		snprintf(phrase.text, sizeof(phrase.text), "under 0.1%%");
	else if (percent >= 99.95)
		snprintf(phrase.text, sizeof(phrase.text), "over 99.9%%");
	else
		snprintf(phrase.text, sizeof(phrase.text), "%.1f%%", percent);
	return phrase;
}
