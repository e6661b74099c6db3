/* SPDX-License-Identifier: BSD-3-Clause */
/* A seeded generator (SplitMix64) for draws that must be quick and repeatable, not secret. */
#pragma once

#include <stdint.h>

struct weir_rng {
	uint64_t state;
};

static inline uint64_t weir_rng_u64(struct weir_rng *rng)
{
	uint64_t z = rng->state += 0x9e3779b97f4a7c15ULL;

	z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
	z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
	return z ^ (z >> 31);
}

/* From 0 up to, but not including, 1. */
static inline double weir_rng_unit(struct weir_rng *rng)
{
	return (double)(weir_rng_u64(rng) >> 11) * 0x1p-53;
}

/* A number from 0 to bound - 1. */
static inline uint32_t weir_rng_below(struct weir_rng *rng, uint32_t bound)
{
	return (uint32_t)(((weir_rng_u64(rng) >> 32) * bound) >> 32);
}

/* Mixes two words into one, for hashes. */
static inline uint64_t weir_multiply_fold(uint64_t a, uint64_t b)
{
	const unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}
