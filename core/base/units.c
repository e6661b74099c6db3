/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Each list runs from small to large, and ends with a NULL name. */
struct unit {
	const char *name;
	uint64_t scale;
};

static const struct unit bit_units[] = {
	{ "bit", 1 }, { "kbit", 1000 }, { "mbit", 1000000 }, { "gbit", 1000000000 }, { NULL },
};
static const struct unit packet_units[] = {
	{ "pps", 1 },
	{ "kpps", 1000 },
	{ "mpps", 1000000 },
	{ NULL },
};
static const struct unit time_units[] = {
	{ "us", WEIR_NS_PER_US },
	{ "ms", WEIR_NS_PER_MS },
	{ "s", WEIR_NS_PER_S },
	{ "min", 60 * WEIR_NS_PER_S },
	{ NULL },
};
/* Only read: the programs of an earlier release may be given what this one writes. */
static const struct unit long_time_units[] = {
	{ "h", 3600 * WEIR_NS_PER_S },
	{ "d", 86400 * WEIR_NS_PER_S },
	{ NULL },
};
static const struct unit size_units[] = {
	{ "B", 1 }, { "kB", 1000 }, { "MB", 1000000 }, { "GB", 1000000000 }, { NULL },
};
static const struct unit read_size_units[] = {
	{ "", 1 }, { "KiB", 1 << 10 }, { "MiB", 1 << 20 }, { NULL }
};
static const struct unit fraction_units[] = { { "%", WEIR_PPM / 100 }, { "", WEIR_PPM }, { NULL } };

#define RATE_UNITS "bit, kbit, mbit, gbit, pps, kpps or mpps"
#define TIME_UNITS "us, ms, s, min, h or d"

/* Decimal places past these cannot change a rounded result. */
#define PLACES_SCALE 1000000000000000000ULL

struct decimal {
	uint64_t whole;       /* saturates */
	uint64_t part, scale; /* what follows the point is part / scale */
	const char *unit;
};

static bool read_decimal(const char *text, struct decimal *decimal)
{
	bool digits = false;

	*decimal = (struct decimal){ .scale = 1 };
	for (; isdigit((unsigned char)*text); text++, digits = true)
		if (__builtin_mul_overflow(decimal->whole, 10, &decimal->whole) ||
		    __builtin_add_overflow(decimal->whole, *text - '0', &decimal->whole))
			decimal->whole = UINT64_MAX;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++, digits = true)
			if (decimal->scale < PLACES_SCALE) {
				decimal->part = decimal->part * 10 + (*text - '0');
				decimal->scale *= 10;
			}
	decimal->unit = text;
	return digits;
}

/* Rounds to the nearest whole number, and saturates. */
static uint64_t scale_decimal(const struct decimal *decimal, uint64_t scale)
{
	const __uint128_t value =
		(__uint128_t)decimal->whole * scale +
		((__uint128_t)decimal->part * scale + decimal->scale / 2) / decimal->scale;

	return WEIR_MIN(value, UINT64_MAX);
}

static bool apply_unit(const struct decimal *decimal, const struct unit *units, uint64_t *value)
{
	for (; units->name; units++)
		if (strcasecmp(decimal->unit, units->name) == 0) {
			*value = scale_decimal(decimal, units->scale);
			return true;
		}
	return false;
}

int weir_number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		      struct weir_err *err)
{
	uint64_t value = 0;
	bool good = *text;

	for (const char *c = text; good && *c; c++)
		good = isdigit((unsigned char)*c) && !__builtin_mul_overflow(value, 10, &value) &&
		       !__builtin_add_overflow(value, *c - '0', &value);
	if (!good || value < min || value > max)
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 min, max);
	*number = value;
	return 0;
}

int weir_hundredths_parse(const char *text, int32_t *hundredths, struct weir_err *err)
{
	const bool negative = *text == '-';
	struct decimal decimal;
	uint64_t value;

	if (!read_decimal(text + negative, &decimal) || *decimal.unit)
		return weir_fail(err, -EINVAL, "'%.80s' is not a number such as 41.5", text);
	value = scale_decimal(&decimal, 100);
	if (value > INT32_MAX)
		return weir_fail(err, -EINVAL, "'%.80s' is too large", text);
	*hundredths = negative ? -(int32_t)value : (int32_t)value;
	return 0;
}

int weir_fraction_parse(const char *text, uint32_t *ppm, struct weir_err *err)
{
	struct decimal decimal;
	uint64_t value;

	if (!read_decimal(text, &decimal) || !apply_unit(&decimal, fraction_units, &value))
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a fraction from 0 to 1, such as 0.3 or 30%%",
				 text);
	if (value > WEIR_PPM && !*decimal.unit && value <= 100ULL * WEIR_PPM)
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a fraction from 0 to 1; did you mean %.80s%%?",
				 text, text);
	if (value > WEIR_PPM)
		return weir_fail(err, -EINVAL, "'%.80s' is not a fraction from 0 to 1 (100%%)",
				 text);
	if (!value && decimal.part)
		return weir_fail(err, -EINVAL, "'%.80s' is below the smallest fraction, 0.000001",
				 text);
	*ppm = value;
	return 0;
}

static int fail_unit(const char *text, const char *what, const char *units, const char *example,
		     struct weir_err *err)
{
	struct decimal decimal;

	if (read_decimal(text, &decimal) && !*decimal.unit)
		return weir_fail(err, -EINVAL, "'%.80s' needs a unit, as in %.80s%s: %s", text,
				 text, example, units);
	return weir_fail(err, -EINVAL, "'%.80s' is not a %s: write a number and then %s", text,
			 what, units);
}

int weir_rate_parse(const char *text, struct weir_rate *rate, struct weir_err *err)
{
	struct decimal decimal;
	const bool number = read_decimal(text, &decimal);
	uint64_t value = 0;
	const bool packets = apply_unit(&decimal, packet_units, &value);

	if (!number || !(packets || apply_unit(&decimal, bit_units, &value)))
		return fail_unit(text, "rate", RATE_UNITS, "mbit", err);
	if (!value || value > WEIR_RATE_MAX)
		return weir_fail(
			err, -EINVAL, "'%.80s' is not a rate from 1%s to %s", text,
			packets ? "pps" : "bit",
			weir_rate_format((struct weir_rate){ WEIR_RATE_MAX, packets }).text);
	rate->per_s = value;
	rate->packets = packets;
	return 0;
}

int weir_time_parse(const char *text, uint64_t *ns, struct weir_err *err)
{
	struct decimal decimal;
	uint64_t value;

	if (!read_decimal(text, &decimal) || !(apply_unit(&decimal, time_units, &value) ||
					       apply_unit(&decimal, long_time_units, &value)))
		return fail_unit(text, "time", TIME_UNITS, "s", err);
	if (!value || value > WEIR_TIME_MAX_NS)
		return weir_fail(err, -EINVAL, "'%.80s' is not a time above 0 and within a year",
				 text);
	*ns = value;
	return 0;
}

int weir_size_parse(const char *text, uint64_t max, uint64_t *bytes, struct weir_err *err)
{
	struct decimal decimal;

	if (!read_decimal(text, &decimal) ||
	    !(apply_unit(&decimal, size_units, bytes) ||
	      apply_unit(&decimal, read_size_units, bytes)) ||
	    !*bytes || *bytes > max)
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a size from 1B to %s, such as 64kB or 1MB", text,
				 weir_size_format(max).text);
	return 0;
}

/* Uses the largest unit that needs three decimals at most, or else the smallest. */
static struct weir_unit_text format_scaled(uint64_t value, const struct unit *units)
{
	const struct unit *unit = units;
	struct weir_unit_text out;
	int length;

	for (const struct unit *u = units; u->name; u++) {
		const bool decimal = u->scale % 3 != 0; /* minutes are only written whole */

		if (value >= u->scale && value % u->scale * (decimal ? 1000 : 1) % u->scale == 0)
			unit = u;
	}
	length = snprintf(out.text, sizeof(out.text), "%" PRIu64, value / unit->scale);
	if (value % unit->scale)
		out.text[length++] = '.';
	for (uint64_t rest = value % unit->scale; rest; rest = rest * 10 % unit->scale)
		out.text[length++] = '0' + rest * 10 / unit->scale;
	snprintf(out.text + length, sizeof(out.text) - length, "%s", unit->name);
	return out;
}

struct weir_unit_text weir_size_format(uint64_t bytes)
{
	return format_scaled(bytes, size_units);
}

struct weir_unit_text weir_fraction_format(uint32_t ppm)
{
	return format_scaled(ppm, (const struct unit[]){ fraction_units[0], { NULL } });
}

struct weir_unit_text weir_rate_format(struct weir_rate rate)
{
	return format_scaled(rate.per_s, rate.packets ? packet_units : bit_units);
}

struct weir_unit_text weir_time_format(uint64_t ns)
{
	return format_scaled(ns, time_units);
}
