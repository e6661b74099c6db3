/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/allocator.h"

#include <stdlib.h>
#include <string.h>

void *weir_alloc(const struct weir_allocator *allocator, size_t bytes)
{
	const size_t n_lines = bytes ? (bytes - 1) / WEIR_CACHE_LINE_BYTES + 1 : 1;
	void *memory;

	bytes = n_lines * WEIR_CACHE_LINE_BYTES;
	if (allocator)
		return allocator->alloc(allocator, bytes);
	memory = aligned_alloc(WEIR_CACHE_LINE_BYTES, bytes);
	/* Unlike calloc, this takes the page faults now, and not on the packet path. */
	return memory ? memset(memory, 0, bytes) : NULL;
}

void weir_free(const struct weir_allocator *allocator, void *memory)
{
	if (!allocator)
		free(memory);
	else if (memory)
		allocator->free(allocator, memory);
}
