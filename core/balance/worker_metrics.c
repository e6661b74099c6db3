/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/balance/worker_metrics.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define FULL_HUNDREDTHS 10000
#define MILLIONTHS_PER_HUNDREDTH 10000

void weir_sampler_read(struct weir_sampler *sampler, int32_t hundredths)
{
	sampler->heard = true;
	if (hundredths >= 0 && hundredths <= FULL_HUNDREDTHS)
		sampler->hundredths[sampler->n_good++ % WEIR_SAMPLER_READINGS_MAX] = hundredths;
}

double weir_sampler_take(struct weir_sampler *sampler)
{
	const uint64_t n = WEIR_MIN(sampler->n_good, WEIR_SAMPLER_READINGS_MAX);
	uint64_t millionths = 0;

	sampler->n_good = 0;
	sampler->heard = false;
	if (!n)
		return WEIR_SAMPLE_FAILED;
	for (unsigned i = 0; i < n; i++)
		millionths += (uint64_t)sampler->hundredths[i] * MILLIONTHS_PER_HUNDREDTH;
	millionths = (2 * millionths + n) / (2 * n); /* a half rounds up */
	return (double)millionths / 1e6;
}

void weir_metric_append(struct weir_metric *metric, double sample, double alpha)
{
	bool started = false;

	if (metric->n_samples == WEIR_METRIC_SAMPLES_MAX)
		memmove(metric->samples, metric->samples + 1, --metric->n_samples * sizeof(double));
	metric->samples[metric->n_samples++] = sample;
	metric->sampled = true;

	metric->value = 0;
	for (unsigned i = 0; i < metric->n_samples; i++) {
		const double x = metric->samples[i];

		if (x == WEIR_SAMPLE_FAILED)
			continue;
		metric->value = started ? alpha * x + (1 - alpha) * metric->value : x;
		started = true;
	}
}

static bool exceeds_limit(const struct weir_metric *metric, double value)
{
	return metric->limit_state == WEIR_LIMIT_SET && value > metric->limit;
}

bool weir_metric_above_limit(const struct weir_metric *metric)
{
	return metric->sampled && exceeds_limit(metric, metric->value);
}

static double with_lease(const struct weir_metric *metric, const struct weir_peer_load *peers)
{
	return metric->value + metric->mean / peers->mean_leases;
}

double weir_metric_with_rate(const struct weir_metric *metric, const struct weir_peer_load *peers,
			     double rate)
{
	if (peers->mean_rate > 0)
		return metric->value + rate * metric->mean / peers->mean_rate;
	return with_lease(metric, peers);
}

const struct weir_metric *weir_worker_metric(const struct weir_worker *worker, const char *name)
{
	for (unsigned i = 0; i < worker->n_metrics; i++)
		if (worker->metrics[i].sampled && !strcmp(worker->metrics[i].name, name))
			return &worker->metrics[i];
	return NULL;
}

bool weir_worker_uses_default(const struct weir_worker *worker)
{
	if (weir_worker_metric(worker, "THROUGHPUT"))
		return true;
	for (unsigned i = 0; i < worker->n_metrics; i++)
		if (worker->metrics[i].sampled ||
		    worker->metrics[i].limit_state != WEIR_LIMIT_ABSENT)
			return false;
	return true;
}

bool weir_worker_valid(const struct weir_worker *worker)
{
	if (!worker->updated)
		return false;
	if (weir_worker_uses_default(worker))
		return true;
	if (worker->lacks_samples || worker->lacks_limits)
		return false;
	for (unsigned i = 0; i < worker->n_metrics; i++) {
		const struct weir_metric *metric = &worker->metrics[i];

		if (metric->limit_state == WEIR_LIMIT_ABSENT) {
			if (metric->sampled)
				return false;
		} else if (metric->limit_state == WEIR_LIMIT_EMPTY || !metric->limit) {
			return false;
		}
	}
	return true;
}

bool weir_worker_failing(const struct weir_worker *worker)
{
	for (unsigned i = 0; i < worker->n_metrics; i++) {
		const struct weir_metric *metric = &worker->metrics[i];

		if (metric->n_samples &&
		    metric->samples[metric->n_samples - 1] == WEIR_SAMPLE_FAILED)
			return !weir_worker_uses_default(worker);
	}
	return false;
}

bool weir_worker_older_than(const struct weir_worker *worker, uint64_t now_ns, uint64_t age_ns)
{
	return !worker->updated ||
	       (now_ns > worker->update_ns && now_ns - worker->update_ns > age_ns);
}

double weir_worker_headroom(const struct weir_worker *worker)
{
	double least = DBL_MAX;

	for (unsigned i = 0; i < worker->n_metrics; i++) {
		const struct weir_metric *metric = &worker->metrics[i];
		const double room =
			metric->value == 0 ? 1 : (metric->mean - metric->value) / metric->value;

		/* Unlike with fmin, NaN wins. */
		if (metric->sampled && (room < least || isnan(room)))
			least = room;
	}
	return least;
}

static bool too_high(const struct weir_metric *metric, double value)
{
	return metric->sampled && (value > metric->mean || exceeds_limit(metric, value));
}

bool weir_worker_above_any(const struct weir_worker *worker)
{
	for (unsigned i = 0; i < worker->n_metrics; i++)
		if (too_high(&worker->metrics[i], worker->metrics[i].value))
			return true;
	return false;
}

bool weir_worker_would_exceed(const struct weir_worker *worker, const struct weir_peer_load *peers,
			      double rate)
{
	for (unsigned i = 0; i < worker->n_metrics; i++) {
		const struct weir_metric *metric = &worker->metrics[i];

		if (too_high(metric, weir_metric_with_rate(metric, peers, rate)))
			return true;
	}
	return false;
}

void weir_worker_add_rate(struct weir_worker *worker, const struct weir_peer_load *peers,
			  double rate)
{
	for (unsigned i = 0; i < worker->n_metrics; i++)
		worker->metrics[i].value = weir_metric_with_rate(&worker->metrics[i], peers, rate);
}

void weir_worker_add_lease(struct weir_worker *worker, const struct weir_peer_load *peers)
{
	for (unsigned i = 0; i < worker->n_metrics; i++)
		worker->metrics[i].value = with_lease(&worker->metrics[i], peers);
}
