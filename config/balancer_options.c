/* SPDX-License-Identifier: BSD-3-Clause */
/* The options of the balancer, with their defaults. */
#include "config/config.h"

#define BALANCER(member) WEIR_MEMBER(struct weir_balancer_settings, member)
#define PERIOD .min = WEIR_BALANCER_TIME_MIN_NS, .max = WEIR_BALANCER_TIME_MAX_NS

static const struct weir_field balancer_fields[] = {
	{ "round", "T", WEIR_FIELD_TIME, BALANCER(round_ns),
	  "Time between rounds, and between the samples of a metric.", PERIOD },
	{ "sample", "T", WEIR_FIELD_TIME, BALANCER(sample_ns),
	  "Time between the readings whose mean is a sample.", PERIOD },
	{ "expiry", "T", WEIR_FIELD_TIME, BALANCER(expiry_ns),
	  "A worker that has been silent for longer is expired.", PERIOD },
	{ "every", "N|off", WEIR_FIELD_NUMBER, BALANCER(every_rounds),
	  "Rounds from one rebalancing to the next.", .max = UINT16_MAX, .zero = "off" },
	{ "alpha", "F", WEIR_FIELD_FRACTION, BALANCER(alpha_ppm),
	  "The weight of the newest sample in a metric's value.", .min = 1 },
	{ "threshold", "F", WEIR_FIELD_FRACTION, BALANCER(threshold_ppm),
	  "The distance from the mean that starts a rebalancing." },
	{ "damping", "F", WEIR_FIELD_FRACTION, BALANCER(damping_ppm),
	  "The share of a worker's excess that moves at once.", .min = 1 },
	{ "max-leases", "N|off", WEIR_FIELD_NUMBER, BALANCER(max_leases),
	  "A worker with this many leases gets no more.", .max = UINT16_MAX, .zero = "off" },
	{ "overshoot", "on|off", WEIR_FIELD_CHOICE, BALANCER(overshoot),
	  "Offer the smallest lease when none is small enough.", .zero = "off" },
	{ NULL },
};

const struct weir_options weir_balancer_options = { balancer_fields, &WEIR_BALANCER_DEFAULTS,
						    sizeof(struct weir_balancer_settings) };
