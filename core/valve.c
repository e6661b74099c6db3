/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/valve.h"

#include <errno.h>
#include <stdlib.h>

int weir_valve_init(struct weir_valve *valve, int64_t threshold, uint32_t n_addresses)
{
	*valve = (struct weir_valve){
		.threshold = threshold,
		.blocked = calloc(n_addresses, sizeof(bool)),
	};
	return valve->blocked ? 0 : -ENOMEM;
}

void weir_valve_release(struct weir_valve *valve)
{
	free(valve->blocked);
	valve->blocked = NULL;
}
