/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * tcpdump expressions, with exactly libpcap's meaning. A compiled expression
 * never changes, so any number of lcores may share it.
 */
#pragma once

#include "core/base/error.h"
#include "core/packet/frame.h"

struct weir_match;

/* dlt is a libpcap link type. Control thread only. The same text gives the same result, at once. */
int weir_match_compile(const char *expr, int dlt, struct weir_match **match, struct weir_err *err);

/* The same for a bare IP packet. */
int weir_match_compile_ip(const char *expr, struct weir_match **match, struct weir_err *err);

/* Accepts NULL. */
void weir_match_free(struct weir_match *match);

/*
 * Tests the frames whose bits are set in among, and returns the bits of those
 * that match. wire_lens holds the frames' original lengths, which `len`, `less`
 * and `greater` compare; NULL says that the frames are whole. Every frame up to
 * the last one in among must be filled in.
 */
uint64_t weir_match_burst(const struct weir_match *match, const struct weir_frame *frames,
			  const uint32_t *wire_lens, uint64_t among);

bool weir_match_frame(const struct weir_match *match, const uint8_t *data, uint32_t len,
		      uint32_t wire_len);
