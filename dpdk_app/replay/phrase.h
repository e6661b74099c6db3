/* SPDX-License-Identifier: BSD-3-Clause */
/* Measurements rounded for reading. core/base/units.h has the exact forms, which parse back. */
#pragma once

#include <stdint.h>

/* Returned whole: puts(weir_phrase_count(n).text). */
struct weir_phrase {
	char text[48];
};

/* 1,234,567 */
struct weir_phrase weir_phrase_count(uint64_t count);

/* 12.3 Mbit/s */
struct weir_phrase weir_phrase_si(double value, const char *unit);

/* 4.5 ms */
struct weir_phrase weir_phrase_time(double ns);

struct weir_time_unit {
	const char *name;
	double ns;
};

/* The unit in which weir_phrase_time gives this time. */
struct weir_time_unit weir_phrase_time_unit(double ns);

/* 12.3%. Only none is 0% and only all is 100%. */
struct weir_phrase weir_phrase_share(uint64_t part, uint64_t whole);
