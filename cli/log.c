/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/log.h"

#include "cli/clock.h"
#include "config/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define WINDOW_S 10
#define LINES_PER_WINDOW 5

static WEIR_PRINTF(2, 0) void print_line(unsigned suppressed, const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	for (char *c = text; *c; c += weir_text_step(c))
		if (!weir_text_step(c))
			*c = '?';
	if (suppressed)
		fprintf(stderr, "%s: %s (and %u like it)\n", program_invocation_short_name, text,
			suppressed);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void weir_log(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line(0, format, args);
	va_end(args);
}

void weir_log_limited(struct weir_log_limit *limit, const char *format, ...)
{
	const uint64_t now_s = weir_clock_ns() / WEIR_NS_PER_S;
	va_list args;

	if (now_s - limit->window_start_s >= WINDOW_S) {
		limit->window_start_s = now_s;
		limit->printed = 0;
	}
	if (limit->printed == LINES_PER_WINDOW) {
		limit->suppressed++;
		return;
	}
	va_start(args, format);
	print_line(limit->suppressed, format, args);
	va_end(args);
	limit->printed++;
	limit->suppressed = 0;
}

static void log_note(void *ctx, const char *text)
{
	weir_log("%s", text);
}

const struct weir_notes weir_log_notes = { .add = log_note };
