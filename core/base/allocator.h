/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where a mechanism gets its memory. The engine passes one that gives hugepages
 * on an lcore's own NUMA node. NULL stands for the C library's heap.
 */
#pragma once

#include <stddef.h>

#define WEIR_CACHE_LINE_BYTES 64

struct weir_allocator {
	void *(*alloc)(const struct weir_allocator *allocator, size_t bytes);
	void (*free)(const struct weir_allocator *allocator, void *memory);
};

/* Zeroed, already paged in, and in cache lines of its own. NULL when memory is short. */
void *weir_alloc(const struct weir_allocator *allocator, size_t bytes);

/* Accepts NULL memory. */
void weir_free(const struct weir_allocator *allocator, void *memory);
