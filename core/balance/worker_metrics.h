/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How loaded a worker is: for each metric, its last samples in per cent, their
 * smoothed value and the top of its operating range.
 *
 * The arithmetic is fixed bit for bit by tests/vectors/worker_metrics.tsv, so
 * the order of operations matters. Nothing is clamped, division by zero gives
 * an infinity or NaN, and a comparison with NaN is false.
 */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

#define WEIR_WORKER_METRICS_MAX 8
#define WEIR_METRIC_SAMPLES_MAX 10
#define WEIR_SAMPLER_READINGS_MAX 300
#define WEIR_SAMPLE_FAILED (-1.0)
#define WEIR_WORKER_STALE_NS (86400 * WEIR_NS_PER_S)

/* The readings since the last sample. Starts zeroed. */
struct weir_sampler {
	uint16_t hundredths[WEIR_SAMPLER_READINGS_MAX];
	uint64_t n_good;
	bool heard; /* there was a reading, if only a failed one */
};

/* Adds a reading in hundredths of a per cent. One outside 0..100% has failed. */
void weir_sampler_read(struct weir_sampler *sampler, int32_t hundredths);

/* Empties the sampler. Returns the mean to six decimals, or WEIR_SAMPLE_FAILED with none. */
double weir_sampler_take(struct weir_sampler *sampler);

enum weir_limit_state {
	WEIR_LIMIT_ABSENT,
	WEIR_LIMIT_EMPTY, /* there is an entry, but no usable number in it */
	WEIR_LIMIT_SET,
};

struct weir_metric {
	char name[WEIR_NAME_SIZE];
	bool sampled; /* it has a list of samples, if an empty one; otherwise only a limit */
	unsigned n_samples;
	double samples[WEIR_METRIC_SAMPLES_MAX]; /* oldest first */
	enum weir_limit_state limit_state;
	int limit;
	double value; /* smoothed, and then perhaps extrapolated */
	double mean;  /* of value over the worker's peers; set by whoever compares them */
};

struct weir_worker {
	bool updated;
	uint64_t update_ns;
	bool lacks_samples, lacks_limits; /* a table is missing, which is worse than empty */
	unsigned n_metrics;
	struct weir_metric metrics[WEIR_WORKER_METRICS_MAX];
};

/* The load on a worker's peers, which says what more load would do to its metrics. */
struct weir_peer_load {
	double mean_rate, mean_leases;
};

/* Appends a sample and computes the value anew. alpha is the weight of the newest sample. */
void weir_metric_append(struct weir_metric *metric, double sample, double alpha);

bool weir_metric_above_limit(const struct weir_metric *metric);

/* What the value would be with this much more rate. */
double weir_metric_with_rate(const struct weir_metric *metric, const struct weir_peer_load *peers,
			     double rate);

/* The metric of this name if it has a list of samples, or NULL. */
const struct weir_metric *weir_worker_metric(const struct weir_worker *worker, const char *name);

/* Whether it has nothing to report, and is to be judged by its throughput. */
bool weir_worker_uses_default(const struct weir_worker *worker);

bool weir_worker_valid(const struct weir_worker *worker);
bool weir_worker_failing(const struct weir_worker *worker);

/* Whether it has never reported, or not within age_ns. */
bool weir_worker_older_than(const struct weir_worker *worker, uint64_t now_ns, uint64_t age_ns);

/* The rest needs each sampled metric's mean. */

/* By what ratio its most loaded metric could grow before it reached the mean. */
double weir_worker_headroom(const struct weir_worker *worker);

/* Whether a metric is above its mean or its limit: now, or with this much more rate. */
bool weir_worker_above_any(const struct weir_worker *worker);
bool weir_worker_would_exceed(const struct weir_worker *worker, const struct weir_peer_load *peers,
			      double rate);

/* These raise the values until the next sample, and leave the samples alone. */
void weir_worker_add_rate(struct weir_worker *worker, const struct weir_peer_load *peers,
			  double rate);
void weir_worker_add_lease(struct weir_worker *worker, const struct weir_peer_load *peers);
