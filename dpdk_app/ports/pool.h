/* SPDX-License-Identifier: BSD-3-Clause */
/* The mbuf pool that feeds the engine. Needs EAL. */
#pragma once

#include "core/base/error.h"

#include <rte_mempool.h>

/*
 * mbuf_bytes is the data room with its headroom, as in testpmd's --mbuf-size; 0
 * for the default. numa_node may be -1. Under weir's own EAL options the mbufs
 * lie in one anonymous mapping, so only the machine's memory limits them.
 * -ENOMEM comes with the figures and the fix.
 */
int weir_pool_create(unsigned n_mbufs, unsigned mbuf_bytes, int numa_node,
		     struct rte_mempool **pool, struct weir_err *err);

/* The n_mbufs that it was made for. */
unsigned weir_pool_mbufs(const struct rte_mempool *pool);

/* Returns how many mbufs had not come back. Accepts NULL. */
unsigned weir_pool_destroy(struct rte_mempool *pool);
