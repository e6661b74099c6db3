/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The quick engine for expressions. libpcap compiles protocols, ports and
 * prefixes to comparisons of fields at fixed offsets. Those are lifted out of
 * its program and each is applied to a whole burst at once, with no branch that
 * depends on a packet. Working from the program rather than from the text
 * keeps libpcap's meaning. A frame that reaches anything else, such as
 * arithmetic or an IPv4 header with options, is left undecided.
 */
#pragma once

#include "core/packet/frame.h"

#include <pcap/pcap.h>

#define WEIR_FIELD_TESTS_MAX 256
#define WEIR_FIELDS_MAX 32

/* Where a test leads: one of these, or an earlier test, numbered from WEIR_FIELD_FIRST_TEST. */
enum {
	WEIR_FIELD_REJECT,
	WEIR_FIELD_ACCEPT,
	WEIR_FIELD_UNDECIDED,
	WEIR_FIELD_FIRST_TEST
};

/* Asks if (field & mask) lies between low and low + span. */
struct weir_field_test {
	uint32_t mask, low, span;
	uint16_t field;
	uint16_t inside, outside;
};

struct weir_field_tests {
	bool avx2;
	uint16_t start;
	uint32_t min_len;                  /* shorter frames are left undecided */
	uint32_t offsets[WEIR_FIELDS_MAX]; /* a field is four bytes, read big-endian */
	struct weir_field_test tests[WEIR_FIELD_TESTS_MAX];
};

void weir_field_tests_lift(struct weir_field_tests *tests, const struct bpf_program *program);

/* Of the frames whose bits are set in among: returns those that match, and stores the undecided. */
uint64_t weir_field_tests_run(const struct weir_field_tests *tests, const struct weir_frame *frames,
			      uint64_t among, uint64_t *undecided);
