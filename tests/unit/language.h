/* SPDX-License-Identifier: BSD-3-Clause */
/* Assertions about calls that report through `err`, and about text. */
#pragma once

#include "core/base/error.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <string.h>

static struct weir_err err __attribute__((unused));

static inline void check_contains(const char *text, const char *part, const char *file, int line)
{
	if (strstr(text, part))
		return;
	print_error("\"%s\" is not in:\n%s\n", part, text);
	_fail(file, line);
}

static inline void check_status(int status, int expected, const char *file, int line)
{
	if (status == expected)
		return;
	print_error("status %d, not %d; the last message was: %s\n", status, expected, err.text);
	_fail(file, line);
}

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
#define assert_ok(call) check_status(call, 0, __FILE__, __LINE__)
#define assert_refused(call, part)                                                                 \
	(check_status(call, -EINVAL, __FILE__, __LINE__), assert_contains(err.text, part))
