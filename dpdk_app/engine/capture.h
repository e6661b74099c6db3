/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Copies the packets at one point, for the control thread to read. The work on each lcore is
 * bounded, and it never waits for the reader: what it has no time or room for, it skips.
 */
#pragma once

#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/tap.h"

/* More than any port receives. */
#define WEIR_CAPTURE_SNAP_BYTES 16384

struct weir_capture;

struct weir_captured {
	uint64_t time_ns; /* by weir_engine_now_ns */
	struct weir_passage passage;
	uint32_t len, whole_len;
	uint8_t data[];
};

/*
 * `stage` is an index in the configuration, or WEIR_NONE for weir as a whole. `match` may be NULL.
 */
int weir_capture_create(struct weir_engine *engine, enum weir_tap_point point, int stage,
			const char *match, struct weir_capture **capture, struct weir_err *err);

/* The oldest packet that has not been read, or NULL. It is valid until the next call. */
const struct weir_captured *weir_capture_next(struct weir_capture *capture);

/* The packets that were not copied, whether or not they would have matched. */
uint64_t weir_capture_skipped(const struct weir_capture *capture);

/* Copies no more. What has been copied can still be read. */
void weir_capture_stop(struct weir_capture *capture);

/* Accepts NULL. */
void weir_capture_destroy(struct weir_capture *capture);
