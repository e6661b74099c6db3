/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages for the operator: one line each on standard error. Never called from an lcore. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

/* Prints "PROGRAM: message", with control characters made harmless. */
void weir_log(const char *format, ...) WEIR_PRINTF(1, 2);

/* One per kind of message that events can repeat. Starts zeroed. */
struct weir_log_limit {
	uint64_t window_start_s;
	unsigned printed, suppressed;
};

/* As weir_log, but a few lines in ten seconds at most; the next line counts those left out. */
void weir_log_limited(struct weir_log_limit *limit, const char *format, ...) WEIR_PRINTF(2, 3);

/* Sends a command's warnings to weir_log. */
extern const struct weir_notes weir_log_notes;
