/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/stage_type.h"

#include <string.h>

const struct weir_stage_type *weir_stage_type_find(const char *name)
{
	const struct weir_stage_type *const *type = weir_stage_types;

	while (*type && strcmp((*type)->name, name) != 0)
		type++;
	return *type;
}

unsigned weir_stage_type_n_counters(const struct weir_stage_type *type)
{
	unsigned n = 0;

	while (n < WEIR_STAGE_COUNTERS_MAX && type->counters[n].key)
		n++;
	return n;
}
