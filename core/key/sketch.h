/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds the heaviest keys of a stream in fixed memory. Once it is full, a new
 * key replaces the lightest of a few entries and takes over that one's rank (the
 * Space-Saving method), but reports only what was counted for itself. Counts are
 * exact while the keys fit, and otherwise never too high.
 */
#pragma once

#include "core/base/index.h"
#include "core/key/flow_key.h"

#define WEIR_SKETCH_KEYS 1024
#define WEIR_SKETCH_BUCKETS WEIR_INDEX_BUCKETS(WEIR_SKETCH_KEYS)

struct weir_sketch_entry {
	uint64_t pkts, bytes; /* no packets: unused */
	struct weir_key key;
};

/* Starts zeroed. It holds no pointers, so it can be copied. Readers need only `entries`. */
struct weir_sketch {
	struct weir_index_bucket buckets[WEIR_SKETCH_BUCKETS];
	uint32_t ids[WEIR_SKETCH_BUCKETS * WEIR_INDEX_WAYS]; /* entries[i] has the id i + 1 */
	uint32_t n_used, cells[WEIR_SKETCH_KEYS];
	uint64_t ranks[WEIR_SKETCH_KEYS];
	struct weir_sketch_entry entries[WEIR_SKETCH_KEYS];
};

void weir_sketch_add(struct weir_sketch *sketch, const struct weir_key *key, uint64_t pkts,
		     uint64_t bytes);
