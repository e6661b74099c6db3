/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/valve/valve.h"

#include <errno.h>

int weir_valve_init(struct weir_valve *valve, int64_t threshold, uint32_t n_addresses,
		    const struct weir_allocator *allocator)
{
	*valve = (struct weir_valve){
		.threshold = threshold,
		.blocked = weir_alloc(allocator, n_addresses * sizeof(bool)),
		.allocator = allocator,
	};
	return valve->blocked ? 0 : -ENOMEM;
}

void weir_valve_release(struct weir_valve *valve)
{
	weir_free(valve->allocator, valve->blocked);
	valve->blocked = NULL;
}
