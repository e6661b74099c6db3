/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void weir_err_set(struct weir_err *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void weir_err_prefix(struct weir_err *err, const char *format, ...)
{
	const struct weir_err cause = *err;
	struct weir_err context;
	va_list args;

	va_start(args, format);
	vsnprintf(context.text, sizeof(context.text), format, args);
	va_end(args);
	weir_err_set(err, "%s%s", context.text, cause.text);
}

void weir_note(const struct weir_notes *notes, const char *format, ...)
{
	struct weir_err note;
	va_list args;

	if (!notes)
		return;
	va_start(args, format);
	vsnprintf(note.text, sizeof(note.text), format, args);
	va_end(args);
	notes->add(notes->ctx, note.text);
}
