/* SPDX-License-Identifier: BSD-3-Clause */
/* The latest samples, which come in batches. It starts zeroed. */
#pragma once

#include "core/triage/reservoir.h"

#define WEIR_PRESENT_SAMPLES WEIR_RESERVOIR_SAMPLES

struct weir_present {
	uint64_t n_added;
	struct weir_sample samples[WEIR_PRESENT_SAMPLES];
	/*
	 * A sample's part of its batch. Exact counts go into these, so lost samples bias nothing.
	 */
	struct weir_portion {
		float pkts, seconds;
		bool begins_batch;
	} portions[WEIR_PRESENT_SAMPLES];
};

/* The last n samples. */
struct weir_window {
	unsigned n;
	double pkts, bytes, seconds;
};

static inline void weir_present_add(struct weir_present *present, const struct weir_sample *sample,
				    struct weir_portion portion)
{
	present->samples[present->n_added % WEIR_PRESENT_SAMPLES] = *sample;
	present->portions[present->n_added++ % WEIR_PRESENT_SAMPLES] = portion;
}

/* The place of the sample that has `age` later ones. */
static inline unsigned weir_present_place(const struct weir_present *present, unsigned age)
{
	return (present->n_added - 1 - age) % WEIR_PRESENT_SAMPLES;
}

/* Goes back by whole batches, until it has this many samples or this much time. */
static inline struct weir_window weir_present_window(const struct weir_present *present,
						     uint64_t samples, double seconds)
{
	struct weir_window window = { 0 };

	while (window.n < WEIR_MIN(present->n_added, WEIR_PRESENT_SAMPLES)) {
		const unsigned place = weir_present_place(present, window.n++);
		const struct weir_portion *const portion = &present->portions[place];

		window.pkts += portion->pkts;
		window.bytes +=
			(double)portion->pkts * present->samples[place].traits[WEIR_TRAIT_LENGTH];
		window.seconds += portion->seconds;
		if (portion->begins_batch && (window.n >= samples || window.seconds >= seconds))
			break;
	}
	return window;
}

/* Whether the last n samples have at most this many sources, and each flow twice on average. */
bool weir_present_is_from_few(const struct weir_present *present, unsigned n,
			      unsigned most_sources);
