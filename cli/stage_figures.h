/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stage's own figures in words, for `show stats` and `top`. `stage` is its entry in the
 * statistics, and its type's descriptor says which figures it has. Each is printed after ", ".
 *
 * type may be NULL, since a weir that is newer than weirctl may have types that it does not know.
 */
#pragma once

#include "config/stage_type.h"

#include <jansson.h>
#include <stdio.h>

/* The type's share, if it has one: "measured_fraction" is printed as "measured 29.9%". */
void weir_stage_print_share(const struct weir_stage_type *type, const json_t *stage, FILE *out);

/* The type's summary, or else its share. */
void weir_stage_print_summary(const struct weir_stage_type *type, const json_t *stage, FILE *out);

/* Its counters, but for those that are quiet or tell nothing. */
void weir_stage_print_counters(const struct weir_stage_type *type, const json_t *stage, FILE *out);
