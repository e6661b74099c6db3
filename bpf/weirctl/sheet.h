/* SPDX-License-Identifier: BSD-3-Clause */
/* A CSV file whose first row names its columns. */
#pragma once

#include "core/base/error.h"

struct weirctl_sheet {
	const char *const *columns; /* those that are needed; ends with NULL */
	/* Gets the row's cells in the order of `columns`. Its error is given the row's place. */
	int (*take_row)(void *ctx, const char *const *cells, const char *place,
			struct weir_err *err);
	void *ctx;
};

#define WEIRCTL_SHEET_COLUMNS_MAX 16

/* Leaves out empty rows, and those that begin with #. */
int weirctl_sheet_read(const struct weirctl_sheet *sheet, const char *path, struct weir_err *err);
