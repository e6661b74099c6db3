/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The refused samples are sorted into kinds, by protocol, flags and source port where those are
 * common. The largest kinds become parts. A part's pattern then takes on what nearly all its
 * samples share.
 */
#include "core/triage/explain.h"

#include <math.h>
#include <stdlib.h>

/*
 * The least that make a value common, or a kind a part. The share is the mean of that of the
 * refused packets and that of their bytes, so that no flood of short frames hides one of long ones.
 */
#define COMMON_SHARE 0.01
#define COMMON_SAMPLES 5

/* Of a part's samples: what one term, and what all of them, may leave out. */
#define TERM_MISSES 0.02
#define PATTERN_MISSES 0.04

/* A term that is not always given must spare this share of the innocent. */
#define WORTHWHILE 0.003

/* Fewer samples do not show where a range ends. */
#define RANGE_SAMPLES 100

#define UNCOMMON 0x10000

struct samples {
	unsigned n;
	const struct weir_sample *all[2 * WEIR_RESERVOIR_SAMPLES];
};

/* A refused sample and its kind. */
struct member {
	uint64_t kind;
	const struct weir_sample *sample;
	double share;
};

/* Members of one kind, side by side. */
struct run {
	struct member *first;
	unsigned n;
	double share;
};

static int by_kind(const void *left, const void *right)
{
	const struct member *const a = left, *const b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	return (a->sample > b->sample) - (a->sample < b->sample);
}

static int by_value(const void *left, const void *right)
{
	return *(const uint16_t *)left - *(const uint16_t *)right;
}

static struct run run_at(struct member *first, const struct member *end)
{
	struct run run = { first };

	for (; first + run.n < end && first[run.n].kind == first->kind; run.n++)
		run.share += first[run.n].share;
	return run;
}

static bool is_common(struct run run)
{
	return run.n >= COMMON_SAMPLES && run.share >= COMMON_SHARE;
}

/*
 * Divides each kind by a trait, and renumbers the kinds. With `if_common`, rare values stay
 * together.
 */
static void divide(struct member *members, unsigned n, enum weir_trait trait, bool if_common)
{
	uint64_t number = 0, kind = 0;

	for (unsigned i = 0; i < n; i++) {
		const uint16_t value = members[i].sample->traits[trait];

		members[i].kind =
			members[i].kind << 17 |
			(trait == WEIR_TRAIT_FRAGMENT ? value == WEIR_FRAGMENT_LATER : value);
	}
	qsort(members, n, sizeof(*members), by_kind);
	for (unsigned i = 0; if_common && i < n;) {
		const struct run run = run_at(&members[i], &members[n]);

		for (unsigned k = 0; !is_common(run) && k < run.n; k++)
			run.first[k].kind = run.first[k].kind >> 17 << 17 | UNCOMMON;
		i += run.n;
	}
	qsort(members, n, sizeof(*members), by_kind);
	for (unsigned i = 0; i < n; i++) {
		number += members[i].kind != kind;
		kind = members[i].kind;
		members[i].kind = number;
	}
}

static unsigned count_matches(const struct weir_pattern *pattern, const struct samples *samples)
{
	unsigned n = 0;

	for (unsigned i = 0; i < samples->n; i++)
		n += weir_pattern_matches(pattern, samples->all[i]);
	return n;
}

/* The range of a trait without the outliers. It is one value if nearly all have that. */
static struct weir_range range_of(const struct samples *part, enum weir_trait trait)
{
	const unsigned outliers = (unsigned)(part->n * TERM_MISSES);
	uint16_t values[WEIR_RESERVOIR_SAMPLES];

	for (unsigned i = 0; i < part->n; i++)
		values[i] = part->all[i]->traits[trait];
	qsort(values, part->n, sizeof(*values), by_value);
	for (unsigned i = 0; i <= outliers; i++)
		if (values[i] == values[i + part->n - 1 - outliers])
			return (struct weir_range){ values[i], values[i], true };
	return (struct weir_range){ values[outliers / 4], values[part->n - 1 - outliers / 4],
				    true };
}

static bool covers(const struct weir_pattern *pattern, const struct samples *part)
{
	return count_matches(pattern, part) >= part->n * (1 - PATTERN_MISSES);
}

/* Adds a term for this trait. False, with the pattern spoilt, if none covers the part. */
static bool narrow(struct weir_pattern *pattern, const struct samples *part, enum weir_trait trait)
{
	if (!weir_pattern_may_add(pattern, trait))
		return false;

	const struct weir_range range = pattern->terms[trait] = range_of(part, trait);

	return (range.least == range.most ||
		(weir_pattern_takes_range(trait) && part->n >= RANGE_SAMPLES)) &&
	       covers(pattern, part);
}

/* Boyer and Moore's vote: if most samples have one destination prefix, this is one of them. */
static const struct weir_sample *vote_on_destination(const struct samples *part, unsigned bytes)
{
	const struct weir_sample *leader = part->all[0];
	unsigned lead = 0;

	for (unsigned i = 0; i < part->n; i++) {
		if (!lead)
			leader = part->all[i];
		lead += memcmp(leader->destination, part->all[i]->destination, bytes) ? -1 : 1;
	}
	return leader;
}

static void add_destination(struct weir_pattern *pattern, const struct samples *part)
{
	static const uint8_t prefix_bytes[2][3] = { { 4, 3, 2 }, { 16, 8, 6 } };
	const unsigned version = part->all[0]->traits[WEIR_TRAIT_VERSION];

	for (unsigned i = 0; version && i < WEIR_LENGTH(*prefix_bytes); i++) {
		struct weir_pattern narrower = *pattern;
		const unsigned bytes = narrower.destination_bytes = prefix_bytes[version == 6][i];

		memcpy(narrower.destination, vote_on_destination(part, bytes)->destination, bytes);
		if (covers(&narrower, part)) {
			*pattern = narrower;
			return;
		}
	}
}

/* What a person wants to know of any flood, if it is one value. */
static void add_plain_terms(struct weir_pattern *pattern, const struct samples *part)
{
	static const enum weir_trait traits[] = {
		WEIR_TRAIT_PROTO,    WEIR_TRAIT_FLAGS,   WEIR_TRAIT_SRC_PORT, WEIR_TRAIT_DST_PORT,
		WEIR_TRAIT_SRC_HIGH, WEIR_TRAIT_SRC_LOW, WEIR_TRAIT_LENGTH,
	};

	for (unsigned i = 0; i < WEIR_LENGTH(traits); i++) {
		struct weir_pattern narrower = *pattern;
		const struct weir_range *const range = &narrower.terms[traits[i]];

		if (narrow(&narrower, part, traits[i]) && range->least == range->most)
			*pattern = narrower;
	}
	add_destination(pattern, part);
}

/* Adds whichever term spares most of the innocent, while that is at least a third of them. */
static void add_sparing_terms(struct weir_pattern *pattern, const struct samples *part,
			      const struct samples *innocent)
{
	static const enum weir_trait traits[] = {
		WEIR_TRAIT_LENGTH,   WEIR_TRAIT_TTL,      WEIR_TRAIT_WINDOW,   WEIR_TRAIT_TCP_WORDS,
		WEIR_TRAIT_FRAGMENT, WEIR_TRAIT_SRC_PORT, WEIR_TRAIT_DST_PORT, WEIR_TRAIT_DSCP,
	};

	for (bool added = true; added;) {
		const double matches = count_matches(pattern, innocent);
		double fewest = fmin(matches - innocent->n * WORTHWHILE, matches * 2 / 3);
		struct weir_pattern best = *pattern;

		added = false;
		for (unsigned i = 0; fewest > 0 && i < WEIR_LENGTH(traits); i++) {
			struct weir_pattern narrower = *pattern;

			if (narrow(&narrower, part, traits[i]) &&
			    count_matches(&narrower, innocent) < fewest) {
				fewest = count_matches(&narrower, innocent);
				best = narrower;
				added = true;
			}
		}
		*pattern = best;
	}
}

static void add_samples(struct samples *samples, const struct weir_reservoir *reservoir)
{
	for (unsigned i = 0; i < reservoir->n; i++)
		samples->all[samples->n++] = &reservoir->samples[i];
}

static void describe(struct weir_flood_part *result, const struct member *members, unsigned n,
		     const struct weir_reservoir *usual, const struct weir_reservoir *spared)
{
	struct weir_pattern pattern = weir_pattern_of_kind(members->sample);
	struct samples part = { n }, innocent = { 0 };

	for (unsigned i = 0; i < n; i++)
		part.all[i] = members[i].sample;
	add_samples(&innocent, usual);
	add_samples(&innocent, spared);
	add_plain_terms(&pattern, &part);
	add_sparing_terms(&pattern, &part, &innocent);
	weir_pattern_format(&pattern, result->expression);
	innocent.n = usual->n;
	result->of_usual = usual->n ? (double)count_matches(&pattern, &innocent) / usual->n : NAN;
}

static int largest_first(const void *left, const void *right)
{
	const struct weir_flood_part *const a = left, *const b = right;

	return (a->of_drops < b->of_drops) - (a->of_drops > b->of_drops)
		       ?: strcmp(a->expression, b->expression);
}

static void sort_into_kinds(struct member *members, const struct weir_reservoir *refused)
{
	const unsigned n = refused->n;
	double bytes = 1;

	for (unsigned i = 0; i < n; i++)
		bytes += refused->samples[i].traits[WEIR_TRAIT_LENGTH];
	for (unsigned i = 0; i < n; i++)
		members[i] = (struct member){
			0, &refused->samples[i],
			(1.0 / n + refused->samples[i].traits[WEIR_TRAIT_LENGTH] / bytes) / 2
		};
	divide(members, n, WEIR_TRAIT_WRAPPING, false);
	divide(members, n, WEIR_TRAIT_VERSION, false);
	divide(members, n, WEIR_TRAIT_EXTENSION, false);
	divide(members, n, WEIR_TRAIT_FRAGMENT, false);
	divide(members, n, WEIR_TRAIT_PROTO, true);
	divide(members, n, WEIR_TRAIT_FLAGS, true);
	divide(members, n, WEIR_TRAIT_SRC_PORT, true);
}

void weir_explain(struct weir_explanation *explanation, const struct weir_reservoir *refused,
		  const struct weir_reservoir *usual, const struct weir_reservoir *spared)
{
	struct member members[WEIR_RESERVOIR_SAMPLES], *const end = members + refused->n;
	unsigned n_parts = 0;

	sort_into_kinds(members, refused);
	for (; n_parts < WEIR_FLOOD_PARTS; n_parts++) {
		struct run largest = { 0 };

		for (struct run run = run_at(members, end); run.n;
		     run = run_at(run.first + run.n, end))
			if (is_common(run) && run.share > largest.share)
				largest = run;
		if (!largest.n)
			break;
		describe(&explanation->parts[n_parts], largest.first, largest.n, usual, spared);
		explanation->parts[n_parts].of_drops = (double)largest.n / refused->n;
		for (unsigned i = 0; i < largest.n; i++)
			largest.first[i].share = 0;
	}
	qsort(explanation->parts, n_parts, sizeof(*explanation->parts), largest_first);
	explanation->n_parts = n_parts;
}
