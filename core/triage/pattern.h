/* SPDX-License-Identifier: BSD-3-Clause */
/* A set of packets that can be both tested on samples and written as a tcpdump expression. */
#pragma once

#include "core/triage/sample.h"

#define WEIR_PATTERN_TEXT_SIZE 640

struct weir_pattern {
	struct weir_range {
		uint16_t least, most;
		bool given;
	} terms[WEIR_TRAITS];
	uint8_t destination_bytes; /* of the prefix; 0 for any */
	uint8_t destination[16];
};

/* All packets whose headers lie where this one's do. */
struct weir_pattern weir_pattern_of_kind(const struct weir_sample *sample);

/* Whether tcpdump can get at this trait, given what the pattern says already. */
bool weir_pattern_may_add(const struct weir_pattern *pattern, enum weir_trait trait);

/* Otherwise a term for the trait must be one value. */
bool weir_pattern_takes_range(enum weir_trait trait);

bool weir_pattern_matches(const struct weir_pattern *pattern, const struct weir_sample *sample);

void weir_pattern_format(const struct weir_pattern *pattern, char text[WEIR_PATTERN_TEXT_SIZE]);
