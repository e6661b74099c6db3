/* SPDX-License-Identifier: BSD-3-Clause */
/* What `set balancer OPTION VALUE ...` sets. Each comment starts with the option's name. */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

/* The range of each of the three times. */
#define WEIR_BALANCER_TIME_MIN_NS (10 * WEIR_NS_PER_MS)
#define WEIR_BALANCER_TIME_MAX_NS (3600 * WEIR_NS_PER_S)

struct weir_balancer_settings {
	uint64_t round_ns;      /* round: time between rounds, and between a metric's samples */
	uint64_t sample_ns;     /* sample: time between the readings whose mean is a sample */
	uint64_t expiry_ns;     /* expiry: a worker that has been silent for longer is expired */
	uint32_t every_rounds;  /* every: rounds from one rebalancing to the next; 0 for never */
	uint32_t alpha_ppm;     /* alpha: weight of the newest sample; above 0 */
	uint32_t threshold_ppm; /* threshold: distance from the mean that starts a rebalancing */
	uint32_t damping_ppm;   /* damping: share of a donor's excess that moves at once; above 0 */
	uint32_t max_leases;    /* max-leases: a worker with this many gets no more; 0 for no cap */
	bool overshoot;         /* overshoot: offer the smallest lease when none fits the quota */
};

#define WEIR_BALANCER_DEFAULTS                                                                     \
	((struct weir_balancer_settings){                                                          \
		.round_ns = WEIR_NS_PER_S,                                                         \
		.sample_ns = 100 * WEIR_NS_PER_MS,                                                 \
		.expiry_ns = 5 * WEIR_NS_PER_S,                                                    \
		.every_rounds = 3,                                                                 \
		.alpha_ppm = 500000,                                                               \
		.threshold_ppm = 100000,                                                           \
		.damping_ppm = 600000,                                                             \
		.overshoot = true,                                                                 \
	})
