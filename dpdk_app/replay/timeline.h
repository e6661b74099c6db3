/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What happened to the traffic, in equal slices of time. The number of slices
 * is fixed: when they run out, neighbours merge, so a capture of any length
 * takes the same memory. A slice always lasts 1, 2 or 5 times a power of ten.
 */
#pragma once

#include "core/base/drop.h"
#include "core/base/histogram.h"

#define WEIR_TIMELINE_SLICES 1000

struct weir_volume {
	uint64_t pkts, bytes;
};

struct weir_slice {
	struct weir_volume offered, delivered, dropped[WEIR_DROP_COUNT];
	uint64_t max_delay_ns;
	struct weir_histogram delay; /* of the delivered packets */
};

/* About 2 MB. Times count from the first packet, and may come in any order. */
struct weir_timeline {
	uint64_t slice_ns;
	unsigned n_slices;
	uint64_t silent_ns; /* left out */
	struct weir_slice slices[WEIR_TIMELINE_SLICES];
};

/* timeline starts zeroed. */
void weir_timeline_init(struct weir_timeline *timeline);

void weir_timeline_offer(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes);
void weir_timeline_deliver(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes,
			   uint64_t delay_ns);
void weir_timeline_drop(struct weir_timeline *timeline, uint64_t time_ns, uint32_t bytes,
			enum weir_drop reason);

/*
 * Reports an idle time. Everything that is added later must come after its end.
 * A long one is left out of the charts, since it would squeeze all the rest.
 */
#define WEIR_TIMELINE_SILENCE_S 3600
void weir_timeline_idle(struct weir_timeline *timeline, uint64_t length_ns);

/* Merges until at most max_slices are left. Nothing may be added afterwards. */
void weir_timeline_coarsen(struct weir_timeline *timeline, unsigned max_slices);

void weir_slice_add(struct weir_slice *sum, const struct weir_slice *slice);

/* Over all reasons. */
struct weir_volume weir_slice_dropped(const struct weir_slice *slice);

/* As weir_histogram_percentile_ns, but never above the exact maximum, and 0 for no wait. */
uint64_t weir_slice_delay_ns(const struct weir_slice *slice, double share);
