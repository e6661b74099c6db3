/* SPDX-License-Identifier: BSD-3-Clause */
/* Files that must outlast a crash. */
#pragma once

#include "core/base/error.h"

#include <limits.h>
#include <sys/types.h>

/* Replaces a file: after a crash it holds all of the old or all of the new. `mode` is for a new
 * one. */
int weir_file_save_bytes(const char *path, const void *bytes, size_t size, mode_t mode,
			 struct weir_err *err);

/* The same for text that anyone may read. */
int weir_file_save(const char *path, const char *text, struct weir_err *err);

/* Renames a damaged file to PATH.bad. */
int weir_file_set_aside(const char *path, struct weir_err *err);

/* DIR/INSTANCE.ENDING. Makes the folder if need be, and fails unless it can be written. */
int weir_state_path(const char *dir, const char *instance, const char *ending, char path[PATH_MAX],
		    struct weir_err *err);
