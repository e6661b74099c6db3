/* SPDX-License-Identifier: BSD-3-Clause */
/* Figures from a JSON result, rounded for the eye. */
#pragma once

#include "core/base/units.h"

#include <jansson.h>

/* Three significant digits: 1.25M, 4.2 ms, 29.9%. A value that is not a number is "-". */
struct weir_unit_text weir_figure_scaled(const json_t *value);
struct weir_unit_text weir_figure_time(const json_t *value, double unit_ns);
struct weir_unit_text weir_figure_percent(const json_t *fraction);
struct weir_unit_text weir_figure_share(double part, double whole);

/* Members of an object, which are 0 and "" if they are missing. */
long long weir_member_count(const json_t *object, const char *name);
const char *weir_member_text(const json_t *object, const char *name);

/* The sum of an object's counts. */
long long weir_members_sum(const json_t *object);
