/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Numbers as people write them. Units ignore letter case. Decimals are read
 * exactly, without floating point, so that what is formatted parses back to the
 * same value. Every failure is -EINVAL, with a message that quotes the text.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct weir_rate {
	uint64_t per_s; /* 0 is no limit */
	bool packets;   /* packets a second, not bits */
};

#define WEIR_RATE_MAX 10000000000000ULL                /* 10,000 Gbit/s */
#define WEIR_TIME_MAX_NS (366 * 86400 * WEIR_NS_PER_S) /* a year */

/* A formatted value, returned whole: printf("%s", weir_time_format(ns).text). */
struct weir_unit_text {
	char text[40];
};

/* A whole number from min to max. */
int weir_number_parse(const char *text, uint64_t min, uint64_t max, uint64_t *number,
		      struct weir_err *err);

/* A decimal such as 41.5 or -1, in hundredths. */
int weir_hundredths_parse(const char *text, int32_t *hundredths, struct weir_err *err);

/* 0.3 or 30%, from 0 to 1. */
int weir_fraction_parse(const char *text, uint32_t *ppm, struct weir_err *err);

/* 10mbit, 2.5gbit or 100kpps; never 0. */
int weir_rate_parse(const char *text, struct weir_rate *rate, struct weir_err *err);

/* 250us, 5ms, 1.5s, 10min, 2h or 7d; never 0. */
int weir_time_parse(const char *text, uint64_t *ns, struct weir_err *err);

/* 1500, 64kB, 1MB or 64KiB, from 1 to max. */
int weir_size_parse(const char *text, uint64_t max, uint64_t *bytes, struct weir_err *err);

struct weir_unit_text weir_size_format(uint64_t bytes);
struct weir_unit_text weir_fraction_format(uint32_t ppm);
struct weir_unit_text weir_rate_format(struct weir_rate rate);
struct weir_unit_text weir_time_format(uint64_t ns);
