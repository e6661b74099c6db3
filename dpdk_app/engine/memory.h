/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory of all that an lcore works on. Control thread only. */
#pragma once

#include "core/base/allocator.h"

#include <stdbool.h>

struct rte_ring;

/*
 * Gives hugepages on the NUMA node of an lcore, for as long as there are some,
 * and ordinary pages after that. Lcores of one NUMA node get the same allocator.
 */
const struct weir_allocator *weir_lcore_allocator(unsigned lcore_id);

/* A single-consumer ring, for weir_free. NULL if memory is short. */
struct rte_ring *weir_ring_create(const struct weir_allocator *allocator, unsigned capacity,
				  unsigned element_bytes, bool one_producer);
