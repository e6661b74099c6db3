/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/base/allocator.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2U << 20)

void *weir_alloc(const struct weir_allocator *allocator, size_t bytes)
{
	const size_t n_lines = bytes ? (bytes - 1) / WEIR_ALLOC_ALIGN_BYTES + 1 : 1;
	void *memory;

	bytes = n_lines * WEIR_ALLOC_ALIGN_BYTES;
	if (allocator)
		return allocator->alloc(allocator, bytes);
	if (posix_memalign(&memory,
			   bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : WEIR_ALLOC_ALIGN_BYTES,
			   bytes))
		return NULL;
	/* On small pages, nearly every lookup in a large table would miss the TLB. */
	if (bytes >= HUGE_PAGE_BYTES)
		madvise(memory, bytes, MADV_HUGEPAGE);
	/* Unlike calloc, this takes the page faults now, and not on the packet path. */
	return memset(memory, 0, bytes);
}

void weir_free(const struct weir_allocator *allocator, void *memory)
{
	if (!allocator)
		free(memory);
	else if (memory)
		allocator->free(allocator, memory);
}
