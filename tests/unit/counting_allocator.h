/* SPDX-License-Identifier: BSD-3-Clause */
/* An allocator that counts its blocks, and refuses after a set number of them. */
#pragma once

#include "core/base/allocator.h"

struct counting_allocator {
	struct weir_allocator allocator;
	unsigned n_left, n_held;
	size_t bytes; /* ever granted */
};

static inline void *counting_alloc(const struct weir_allocator *allocator, size_t bytes)
{
	struct counting_allocator *counts = (struct counting_allocator *)allocator;

	if (!counts->n_left)
		return NULL;
	counts->n_left--;
	counts->n_held++;
	counts->bytes += bytes;
	return weir_alloc(NULL, bytes);
}

static inline void counting_free(const struct weir_allocator *allocator, void *memory)
{
	((struct counting_allocator *)allocator)->n_held--;
	weir_free(NULL, memory);
}

static inline struct counting_allocator counting_allocator(unsigned n_granted)
{
	return (struct counting_allocator){ { counting_alloc, counting_free }, n_granted };
}
