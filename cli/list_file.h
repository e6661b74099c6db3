/* SPDX-License-Identifier: BSD-3-Clause */
/* Files of prefixes, as block lists are published. */
#pragma once

#include "core/base/error.h"

#include <stddef.h>

/*
 * Reads a file as weir_file_read_text does, and leaves only its prefixes in *prefixes, separated by
 * spaces. A bad line is named with its number. The caller frees *prefixes in any case.
 */
int weir_list_file_read(const char *path, size_t *bytes_read, char **prefixes,
			struct weir_err *err);
