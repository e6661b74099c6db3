/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A function that can fail returns 0 or a negative errno, and leaves a message
 * that the operator can act on. The caller at the top reports it, once.
 */
#pragma once

#include "core/base/util.h"

struct weir_err {
	char text[768];
};

void weir_err_set(struct weir_err *err, const char *format, ...) WEIR_PRINTF(2, 3);

/* Puts context, such as a file and line, in front of the message. */
void weir_err_prefix(struct weir_err *err, const char *format, ...) WEIR_PRINTF(2, 3);

/* Sets the message and yields code: return weir_fail(err, -EINVAL, "..."). */
#define weir_fail(err, code, ...) (weir_err_set(err, __VA_ARGS__), (code))

/* Where a command's warnings go: to the terminal, or back to the client that sent it. */
struct weir_notes {
	void (*add)(void *ctx, const char *text);
	void *ctx;
};

/* notes may be NULL, which discards the warning. */
void weir_note(const struct weir_notes *notes, const char *format, ...) WEIR_PRINTF(2, 3);
