/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/memory.h"

#include <assert.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_memory.h>
#include <rte_ring.h>

static_assert(WEIR_ALLOC_ALIGN_BYTES % RTE_CACHE_LINE_SIZE == 0,
	      "rings and nodes need memory that is aligned to DPDK's cache line");

static struct weir_allocator by_numa_node[RTE_MAX_NUMA_NODES];

/* Without hugepages EAL's heap has a fixed size, which the pool and the drivers need. */
static void *alloc_on_node(const struct weir_allocator *allocator, size_t bytes)
{
	const int numa_node = (int)(allocator - by_numa_node);
	void *memory =
		rte_eal_has_hugepages()
			? rte_zmalloc_socket("weir", bytes, WEIR_ALLOC_ALIGN_BYTES, numa_node)
			: NULL;

	return memory ? memory : weir_alloc(NULL, bytes);
}

static void free_on_node(const struct weir_allocator *allocator, void *memory)
{
	if (rte_mem_virt2memseg_list(memory))
		rte_free(memory);
	else
		weir_free(NULL, memory);
}

const struct weir_allocator *weir_lcore_allocator(unsigned lcore_id)
{
	/* An lcore that may run on several nodes has none. */
	const unsigned numa_node = rte_lcore_to_socket_id(lcore_id);
	struct weir_allocator *allocator =
		&by_numa_node[numa_node < RTE_MAX_NUMA_NODES ? numa_node : 0];

	*allocator = (struct weir_allocator){ alloc_on_node, free_on_node };
	return allocator;
}

struct rte_ring *weir_ring_create(const struct weir_allocator *allocator, unsigned capacity,
				  unsigned element_bytes, bool one_producer)
{
	const ssize_t size =
		rte_ring_get_memsize_elem(element_bytes, rte_align32pow2(capacity + 1));
	struct rte_ring *ring = size > 0 ? weir_alloc(allocator, size) : NULL;

	if (ring)
		rte_ring_init(ring, "weir", capacity,
			      RING_F_EXACT_SZ | RING_F_SC_DEQ | (one_producer ? RING_F_SP_ENQ : 0));
	return ring;
}
