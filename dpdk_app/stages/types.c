/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of stage types, in the order in which help lists them. */
#include "config/stage_type.h"

#include <assert.h>

/* A row NAME stands for weir_NAME_type, which NAME.c defines. */
#define STAGE_TYPES(ROW)                                                                           \
	ROW(rx)                                                                                    \
	ROW(shed)                                                                                  \
	ROW(police)                                                                                \
	ROW(relieve)                                                                               \
	ROW(valve)                                                                                 \
	ROW(tx)                                                                                    \
	ROW(branch)                                                                                \
	ROW(balance)

#define DECLARE(name) extern const struct weir_stage_type weir_##name##_type;
#define POINT_TO(name) &weir_##name##_type,

STAGE_TYPES(DECLARE)

const struct weir_stage_type *const weir_stage_types[] = { STAGE_TYPES(POINT_TO) NULL };

static_assert(WEIR_LENGTH(weir_stage_types) <= WEIR_STAGE_TYPES_MAX, "too many stage types");
