/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where a mechanism gets its memory. The engine passes one that gives hugepages
 * on an lcore's own NUMA node. NULL stands for the C library's heap.
 */
#pragma once

#include <stddef.h>

#define WEIR_CACHE_LINE_BYTES 64

/* Some arm64 and POWER CPUs have longer lines, and DPDK aligns its types to those. */
#ifdef __x86_64__
#define WEIR_ALLOC_ALIGN_BYTES WEIR_CACHE_LINE_BYTES
#else
#define WEIR_ALLOC_ALIGN_BYTES 128
#endif

struct weir_allocator {
	void *(*alloc)(const struct weir_allocator *allocator, size_t bytes);
	void (*free)(const struct weir_allocator *allocator, void *memory);
};

/* Zeroed, already paged in, and in cache lines of its own. NULL when memory is short. */
void *weir_alloc(const struct weir_allocator *allocator, size_t bytes);

/* Accepts NULL memory. */
void weir_free(const struct weir_allocator *allocator, void *memory);
