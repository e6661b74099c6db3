/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stage type is one value: name, help, options, counters, traits and
 * operations. Parsing, printing, completion, the manual and every view follow
 * from it, and no code outside the type's own file names a type.
 */
#pragma once

#include "config/selectors.h"
#include "core/base/drop.h"
#include "core/base/histogram.h"
#include "core/pacer/price.h"

#define WEIR_OUTPUTS_MAX 64
#define WEIR_OPTIONS_BYTES 4608     /* the most that a type's options take */
#define WEIR_PACKETS_MAX (1U << 22) /* in a count, budget, threshold or queue */
#define WEIR_STAGE_COUNTERS_MAX 8
#define WEIR_STAGE_TYPES_MAX 32

/* Nothing but uint64_t counters, so that two of these add and subtract as arrays. */
struct weir_counters {
	uint64_t in_pkts, in_bytes;
	uint64_t out_pkts, out_bytes;
	uint64_t dropped[WEIR_DROP_COUNT];
	uint64_t own[WEIR_STAGE_COUNTERS_MAX]; /* by row of the type's counters */
	struct weir_histogram delay;           /* time since rx of the packets that left */
};

#define WEIR_COUNTER_WORDS (sizeof(struct weir_counters) / sizeof(uint64_t))

/* One of a type's own counters. Types may share a metric if they give it the same help. */
struct weir_stage_counter {
	const char *key;    /* in JSON; one that ends in _ns goes to Prometheus in seconds */
	const char *metric; /* in Prometheus; ends in _total unless it is a gauge */
	const char *help;
	const char *phrase; /* follows the count in `show stats`; the key by default */
	bool gauge;         /* a level, which `snapshot` reads, and not a count that only grows */
	bool quiet;         /* the type's summary gives it, so it is not listed again */
	bool subset;        /* counts some of the packets that entered; not listed if all of them */
};

/* A fraction that `show stats` gives beside the counters. */
struct weir_stage_share {
	const char *key;
	uint64_t part, whole;
};

/* Which of a packet's addresses picks its class. */
enum weir_class_side {
	WEIR_CLASSES_OFF,
	WEIR_CLASSES_DOWN,
	WEIR_CLASSES_UP,
};

/* All that the rest of weir knows about a stage. Pointers lead into its options. */
struct weir_stage_traits {
	bool source;         /* receives from `port`, and takes no input */
	bool sink;           /* sends on `port`, and is a worker under its own name */
	bool absorbs;        /* always has room, and drops instead: back pressure ends here */
	bool gates;          /* counts packets in flight, by giving them tickets */
	bool transparent;    /* holds nothing, and has exactly the room of its one output */
	bool measures_delay; /* fills in the histogram in its counters */
	unsigned weight;     /* rough cost of a packet, for placement; 0 counts as 1 */

	/* The rest depend on the options. */
	uint32_t port;
	struct weir_rate rate;       /* it sends no faster */
	struct weir_framing framing; /* of its wire */
	bool follows_link;           /* its link's speed may take the place of `rate` */
	bool triages;                /* it needs a planner; `total` is its budget */
	bool can_close;              /* it may have no room although its output has some */
	bool awaits_replies;         /* it must see every packet that any source receives */
	bool follows_datagrams;      /* it must know fragments even while it drops nothing */
	uint64_t max_age_ns;         /* 0, or the age past which it sends no packet */

	const char *variable; /* the shed variable that steers it, or NULL */
	uint32_t initial_ppm;
	const struct weir_selectors *selectors; /* for the engine to compile, or NULL */
	enum weir_class_side classes;

	const struct weir_key_spec *queue_key; /* it has a queue for each of these, or NULL */
	const struct weir_key_spec *fair_key;  /* its queues form a group for each, or NULL */
	const struct weir_key_spec *limit_key; /* it may lack room for one of these, or NULL */
	const struct weir_key_spec *whole_key; /* one channel must see all of each, or NULL */
	const struct weir_key_spec *lease_key; /* leases of this key pick the output, or NULL */

	/* An option that its channels share out, so that each needs at least 1 of it. */
	const char *total_name;
	uint32_t total;

	/*
	 * Straight after a source or another such stage, XDP may shed in its place by `variable`.
	 */
	struct {
		bool possible;
		bool protects;
		const struct weir_key_spec *by; /* NULL: by packet */
		uint64_t salt;
		unsigned counter; /* the row that also counts what XDP shed */
	} early;
};

/* An output whose place has a meaning. */
struct weir_stage_output {
	const char *label;   /* in `show graph` */
	const char *purpose; /* completes "has no ..." */
};

struct weir_node_ops;

struct weir_stage_type {
	const char *name, *help;

	struct weir_options options;
	/* Optional. Refuses options that do not fit together. given has a bit for each row. */
	int (*check)(void *options, uint32_t given, struct weir_err *err);

	struct weir_stage_counter counters[WEIR_STAGE_COUNTERS_MAX];
	/* Optional. recent is what the stage counted in the last span_ns. */
	struct weir_stage_share (*share)(const struct weir_counters *recent, uint64_t span_ns);
	/*
	 * Optional. Replaces the share in `show stats`. {KEY} stands for the share or a counter,
	 * and a part in [brackets] is left out while the first figure in it is zero.
	 */
	const char *summary;

	/* It works once the first `min` are connected; with named outputs, those very ones. */
	struct {
		unsigned min, max;
		const struct weir_stage_output *named;
	} outputs;

	struct weir_stage_traits traits;
	/* Optional. Adds the traits that depend on the options. */
	void (*describe)(const void *options, struct weir_stage_traits *traits);

	const struct weir_node_ops *ops; /* NULL in programs without a packet path */
};

/* The table in dpdk_app/stages/types.c. It ends with NULL. */
extern const struct weir_stage_type *const weir_stage_types[];

/* NULL if there is none of this name. */
const struct weir_stage_type *weir_stage_type_find(const char *name);

/* How many rows its counters have. */
unsigned weir_stage_type_n_counters(const struct weir_stage_type *type);
