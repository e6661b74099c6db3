/* SPDX-License-Identifier: BSD-3-Clause */
/* What the configuration, the shaper and the views all know about a class. */
#pragma once

#include "core/base/units.h"

#define WEIR_CLASSES_MAX 131072 /* that a user has added */
#define WEIR_CLASS_DEPTH_MAX 8
#define WEIR_CLASS_WEIGHT_MAX 100000

/* Classes are known by number. */
enum {
	WEIR_CLASS_NONE,
	WEIR_CLASS_ROOT, /* the output itself */
	WEIR_CLASS_OTHER,
	WEIR_CLASS_FIRST,
	/* While one tree replaces another, the classes of both have numbers. */
	WEIR_CLASS_IDS = WEIR_CLASS_FIRST + 2 * WEIR_CLASSES_MAX
};

enum weir_direction {
	WEIR_DOWN, /* to a class's addresses */
	WEIR_UP,
	WEIR_DIRECTIONS
};

/* In one direction. */
struct weir_class_plan {
	uint32_t parent, weight;
	struct weir_rate rate, min;
};

struct weir_class_counts {
	uint64_t sent_pkts, sent_bytes, dropped_pkts;
	uint64_t delay_ns; /* summed over those sent */
};

/* What a class did in one span of time. */
struct weir_class_use {
	uint64_t wire_bytes;
	uint32_t dropped_pkts;
	float longest_delay_ns;
};

static inline void weir_class_counts_add(struct weir_class_counts *sum,
					 const struct weir_class_counts *counts)
{
	sum->sent_pkts += counts->sent_pkts;
	sum->sent_bytes += counts->sent_bytes;
	sum->dropped_pkts += counts->dropped_pkts;
	sum->delay_ns += counts->delay_ns;
}

static inline void weir_class_counts_subtract(struct weir_class_counts *sum,
					      const struct weir_class_counts *counts)
{
	weir_class_counts_add(
		sum, &(struct weir_class_counts){ -counts->sent_pkts, -counts->sent_bytes,
						  -counts->dropped_pkts, -counts->delay_ns });
}

static inline void weir_class_use_add(struct weir_class_use *sum, const struct weir_class_use *use)
{
	sum->wire_bytes += use->wire_bytes;
	sum->dropped_pkts += use->dropped_pkts;
	sum->longest_delay_ns = WEIR_MAX(sum->longest_delay_ns, use->longest_delay_ns);
}
