/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/usual.h"

#include <assert.h>
#include <errno.h>
#include <math.h>

/* The weight of the latest epoch in `stride`. */
#define STRIDE_WEIGHT 0.125

void weir_usual_init(struct weir_usual *usual, struct weir_rng *rng)
{
	for (unsigned i = 0; i < WEIR_LENGTH(usual->secret.words); i++)
		usual->secret.words[i] = weir_rng_u64(rng) | 1;
	usual->stride = 1;
}

void weir_epoch_add(struct weir_epoch *epoch, const struct weir_usual *usual,
		    const struct weir_sample *sample, double pkts, struct weir_rng *rng)
{
	epoch->n_sampled++;
	weir_reservoir_add(&epoch->traffic, sample, pkts, rng);
	if (epoch->n_strangers < WEIR_EPOCH_STRANGERS &&
	    !weir_seniors_is_young(&usual->seniors, sample->source)) {
		epoch->strangers[epoch->n_strangers].source = sample->source;
		epoch->strangers[epoch->n_strangers++].net = weir_sample_net(sample);
	}
}

void weir_epoch_clear(struct weir_epoch *epoch)
{
	weir_reservoir_clear(&epoch->traffic);
	epoch->n_sampled = epoch->n_strangers = 0;
}

static void add_young(struct weir_generations *word, uint64_t bits)
{
	weir_generation_set(&word->young, weir_generation(&word->young) | bits);
}

static void grow_old(struct weir_generations *words, unsigned n)
{
	for (unsigned i = 0; i < n; i++) {
		weir_generation_set(&words[i].old, weir_generation(&words[i].young));
		weir_generation_set(&words[i].young, 0);
	}
}

static void learn_sources(struct weir_usual *usual, const struct weir_epoch *epoch)
{
	struct weir_seniors *const seniors = &usual->seniors;

	usual->young_seconds += epoch->seconds;
	if (usual->young_seconds >= WEIR_USUAL_MEMORY_S || usual->n_young >= WEIR_SENIORS_MAX) {
		grow_old(seniors->sources, WEIR_SENIOR_WORDS);
		grow_old(seniors->nets, WEIR_NET_WORDS);
		usual->young_seconds = usual->n_young = 0;
	}
	for (unsigned i = 0; i < epoch->n_strangers; i++) {
		const uint64_t source = epoch->strangers[i].source;
		const uint32_t net = epoch->strangers[i].net;

		usual->n_young += !weir_seniors_is_young(seniors, source);
		add_young(&seniors->sources[source % WEIR_SENIOR_WORDS], weir_senior_bits(source));
		add_young(&seniors->nets[net / 64], 1ULL << net % 64);
	}
}

void weir_usual_learn(struct weir_usual *usual, const struct weir_epoch *epoch,
		      struct weir_rng *rng)
{
	const struct weir_reservoir *const traffic = &epoch->traffic;
	const double fading = exp(-epoch->seconds / WEIR_USUAL_MEMORY_S);

	if (!traffic->n)
		return;
	usual->stride += (traffic->pkts / epoch->n_sampled - usual->stride) *
			 (usual->traffic.n ? STRIDE_WEIGHT : 1);
	usual->seconds = usual->seconds * fading + epoch->seconds;
	usual->traffic.pkts *= fading;
	for (unsigned i = 0; i < traffic->n; i++)
		weir_reservoir_add(&usual->traffic, &traffic->samples[i],
				   traffic->pkts / traffic->n, rng);
	learn_sources(usual, epoch);
}

/* The saved form. weir runs only on little-endian machines, so that is its byte order. */

struct figures {
	struct weir_sample_secret secret;
	double pkts, seconds, stride, young_seconds;
	uint32_t n_samples, n_young;
};

static_assert(sizeof(struct weir_sample) == 64 &&
		      sizeof(struct figures) + WEIR_RESERVOIR_SAMPLES * sizeof(struct weir_sample) +
				      sizeof(struct weir_seniors) ==
			      WEIR_USUAL_BYTES,
	      "a change to the saved form needs a new version of the file");

void weir_usual_encode(const struct weir_usual *usual, uint8_t bytes[WEIR_USUAL_BYTES])
{
	const struct figures figures = { usual->secret, usual->traffic.pkts,  usual->seconds,
					 usual->stride, usual->young_seconds, usual->traffic.n,
					 usual->n_young };

	bytes = mempcpy(bytes, &figures, sizeof(figures));
	bytes = mempcpy(bytes, usual->traffic.samples, sizeof(usual->traffic.samples));
	memcpy(bytes, &usual->seniors, sizeof(usual->seniors));
}

static bool is_within(double figure, double least, double most)
{
	return figure >= least && figure <= most;
}

int weir_usual_decode(struct weir_usual *usual, const uint8_t bytes[WEIR_USUAL_BYTES],
		      struct weir_err *err)
{
	struct figures figures;

	memcpy(&figures, bytes, sizeof(figures));

	const double least = figures.n_samples ? 1e-3 : 0;

	if (figures.n_samples > WEIR_RESERVOIR_SAMPLES || !is_within(figures.pkts, least, 1e15) ||
	    !is_within(figures.seconds, least, 2 * WEIR_USUAL_MEMORY_S) ||
	    !is_within(figures.stride, 0.5, 1e9) ||
	    !is_within(figures.young_seconds, 0, WEIR_USUAL_MEMORY_S))
		return weir_fail(err, -EINVAL, "its figures are out of range");
	usual->secret = figures.secret;
	usual->traffic.n = figures.n_samples;
	usual->traffic.pkts = figures.pkts;
	usual->seconds = figures.seconds;
	usual->stride = figures.stride;
	usual->young_seconds = figures.young_seconds;
	usual->n_young = figures.n_young;
	bytes += sizeof(figures);
	memcpy(usual->traffic.samples, bytes, sizeof(usual->traffic.samples));
	memcpy(&usual->seniors, bytes + sizeof(usual->traffic.samples), sizeof(usual->seniors));
	return 0;
}
