/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/figures.h"

#include <math.h>
#include <stdio.h>

static struct weir_unit_text scale(const json_t *number, double factor, const char *const *units)
{
	struct weir_unit_text out = { "-" };
	double value = json_number_value(number) * factor;

	for (; fabs(value) >= 999.5 && units[1]; units++)
		value /= 1000;
	if (json_is_number(number))
		snprintf(out.text, sizeof(out.text),
			 fabs(value) >= 999.5 || fabs(value) < 0.001 ? "%.0f%s" : "%.3g%s", value,
			 *units);
	return out;
}

struct weir_unit_text weir_figure_scaled(const json_t *value)
{
	return scale(value, 1, (const char *const[]){ "", "k", "M", "G", "T", "P", NULL });
}

struct weir_unit_text weir_figure_time(const json_t *value, double unit_ns)
{
	if (json_is_number(value) && json_number_value(value) == 0)
		return (struct weir_unit_text){ "0" };
	return scale(value, unit_ns, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

/* Never rounds to 0% or 100% what is not exactly that. */
struct weir_unit_text weir_figure_share(double part, double whole)
{
	struct weir_unit_text out = { "-" };
	const double percent = whole > 0 ? 100 * part / whole : 0;

	if (percent > 0 && percent < 0.0001)
		return (struct weir_unit_text){ "<0.0001%" };
	if (percent > 99.9 && percent < 100)
		return (struct weir_unit_text){ ">99.9%" };
	if (whole > 0)
		snprintf(out.text, sizeof(out.text), percent < 999 ? "%.3g%%" : "%.0f%%", percent);
	return out;
}

struct weir_unit_text weir_figure_percent(const json_t *fraction)
{
	return weir_figure_share(json_number_value(fraction), json_is_number(fraction));
}

long long weir_member_count(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

const char *weir_member_text(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

long long weir_members_sum(const json_t *object)
{
	unsigned long long sum = 0;
	const char *name;
	json_t *count;

	json_object_foreach((json_t *)object, name, count)
		sum += json_integer_value(count);
	return sum;
}
