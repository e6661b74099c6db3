/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading users' files, and writing those that must outlast a crash. */
#pragma once

#include "core/base/error.h"

#include <limits.h>
#include <sys/types.h>

#define WEIR_TEXT_BYTES_MAX (192U << 20) /* in a file and those that it names */

/*
 * Reads all of a text file, or with NULL of standard input, and adds its size to *bytes_read. The
 * caller frees *text in any case.
 */
int weir_file_read_text(const char *path, size_t *bytes_read, char **text, struct weir_err *err);

/*
 * Ends the first line of *rest, whichever way its editor did, and returns it. NULL after the last.
 */
char *weir_text_next_line(char **rest);

/*
 * Replaces a file: after a crash it holds all of the old or all of the new. `mode` is for a new
 * one.
 */
int weir_file_save_bytes(const char *path, const void *bytes, size_t size, mode_t mode,
			 struct weir_err *err);

/* The same for text that anyone may read. */
int weir_file_save(const char *path, const char *text, struct weir_err *err);

/* Renames a damaged file to PATH.bad. */
int weir_file_set_aside(const char *path, struct weir_err *err);

/* DIR/INSTANCE.ENDING. Makes the folder if need be, and fails unless it can be written. */
int weir_state_path(const char *dir, const char *instance, const char *ending, char path[PATH_MAX],
		    struct weir_err *err);
