/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is usual: a sample of calm traffic, its rate, and its sources. It ages only by calm time,
 * so no flood, however long, makes it forget.
 *
 * Traffic is learned in epochs. One is kept only if the next is calm too, since a flood takes a
 * moment to show, and its first packets would otherwise become seniors.
 */
#pragma once

#include "core/base/error.h"
#include "core/triage/reservoir.h"
#include "core/triage/seniors.h"

#define WEIR_EPOCH_NS (500 * WEIR_NS_PER_MS)

/* Samples fade with this time constant, and a generation of seniors lasts this long. */
#define WEIR_USUAL_MEMORY_S 600.0

#define WEIR_EPOCH_STRANGERS 4096

struct weir_usual {
	struct weir_sample_secret secret;
	struct weir_reservoir traffic;
	double seconds; /* in which traffic.pkts came; both fade alike */
	double stride;  /* the packets that each sample stood for, lately */
	double young_seconds;
	uint32_t n_young;
	struct weir_seniors seniors;
};

struct weir_epoch {
	struct weir_reservoir traffic;
	double seconds;
	uint32_t n_sampled, n_strangers;
	struct {
		uint64_t source;
		uint32_t net;
	} strangers[WEIR_EPOCH_STRANGERS]; /* to the young generation */
};

/* For zeroed memory. */
void weir_usual_init(struct weir_usual *usual, struct weir_rng *rng);

void weir_epoch_add(struct weir_epoch *epoch, const struct weir_usual *usual,
		    const struct weir_sample *sample, double pkts, struct weir_rng *rng);
void weir_epoch_clear(struct weir_epoch *epoch);

void weir_usual_learn(struct weir_usual *usual, const struct weir_epoch *epoch,
		      struct weir_rng *rng);

/* The saved form, whose format is in docs/reference/triage.md. */
#define WEIR_USUAL_BYTES                                                                           \
	(72 + WEIR_RESERVOIR_SAMPLES * 64 + (WEIR_SENIOR_WORDS + WEIR_NET_WORDS) * 16)

void weir_usual_encode(const struct weir_usual *usual, uint8_t bytes[WEIR_USUAL_BYTES]);

/* No other thread may be reading it. Fails, and changes nothing, if the figures make no sense. */
int weir_usual_decode(struct weir_usual *usual, const uint8_t bytes[WEIR_USUAL_BYTES],
		      struct weir_err *err);
