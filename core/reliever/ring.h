/* SPDX-License-Identifier: BSD-3-Clause */
/* Circular lists of records that name each other by number. A list is the number of its first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/base/util.h"

/* No record has this number, so it is also the empty list. */
#define NONE 0

struct links {
	uint32_t prev, next;
};

/* Says where each record of an array has its links. */
struct ring {
	struct links *of_first;
	size_t stride;
};

#define RING(array, field) ((struct ring){ &(array)->field, sizeof(*(array)) })

WEIR_INLINE struct links *ring_at(struct ring ring, uint32_t id)
{
	return (struct links *)((char *)ring.of_first + id * ring.stride);
}

WEIR_INLINE void ring_append(struct ring ring, uint32_t *first, uint32_t id)
{
	const uint32_t next = *first;

	if (next == NONE) {
		*ring_at(ring, id) = (struct links){ id, id };
		*first = id;
		return;
	}
	const uint32_t prev = ring_at(ring, next)->prev;

	*ring_at(ring, id) = (struct links){ prev, next };
	ring_at(ring, prev)->next = id;
	ring_at(ring, next)->prev = id;
}

WEIR_INLINE void ring_unlink(struct ring ring, uint32_t id)
{
	const uint32_t prev = ring_at(ring, id)->prev, next = ring_at(ring, id)->next;

	ring_at(ring, prev)->next = next;
	ring_at(ring, next)->prev = prev;
}

WEIR_INLINE void ring_remove_first(struct ring ring, uint32_t *first, uint32_t id)
{
	const uint32_t next = ring_at(ring, id)->next;

	*first = next == id ? NONE : next;
	ring_unlink(ring, id);
}

WEIR_INLINE void ring_remove(struct ring ring, uint32_t *first, uint32_t id)
{
	const uint32_t next = ring_at(ring, id)->next;

	if (*first == id)
		*first = next == id ? NONE : next;
	ring_unlink(ring, id);
}
