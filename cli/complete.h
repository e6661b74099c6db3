/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion of keywords from the command table, and of names from the running weir. */
#pragma once

#include "config/config.h"

#include <jansson.h>

/*
 * Returns the live names as a new object, or NULL if there are none to be had:
 *   {"stages": {NAME: TYPE}, "regions": [], "variables": [], "tags": [], "ports": [],
 *    "workers": [], "metrics": [], "controls": {VARIABLE: [STAGE]}}
 * Array items are strings. Any member may be missing.
 */
typedef json_t *weir_names_fn(void *ctx);

/* Its member "controls", as a new object. */
json_t *weir_config_controls(const struct weir_config *config);

/* That object, with every name that a configuration knows. */
json_t *weir_config_names(const struct weir_config *config);

/*
 * The words that could replace the last word of line, which is empty after a space, as a new
 * sorted array. names may be NULL.
 */
json_t *weir_complete(const char *line, const json_t *names);
