/* SPDX-License-Identifier: BSD-3-Clause */
/* `save`, for weir and weirctl alike. */
#pragma once

#include "core/base/error.h"

/*
 * Replaces a file with the text of `show config`, but only if that would load as the pipeline that
 * it describes. The text alone decides, so weirctl can also check what an older weir sends.
 */
int weir_config_save(const char *path, const char *text, struct weir_err *err);
