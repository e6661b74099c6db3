/* SPDX-License-Identifier: BSD-3-Clause */
/* A KEY of the command language: which parts of a packet tell its key. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

enum weir_key_part {
	WEIR_KEY_FLOW = 1 << 0,
	WEIR_KEY_CONNECTION = 1 << 1,
	WEIR_KEY_HOSTS = 1 << 2,
	WEIR_KEY_SRC_IP = 1 << 3,
	WEIR_KEY_DST_IP = 1 << 4,
	WEIR_KEY_SRC_PORT = 1 << 5,
	WEIR_KEY_DST_PORT = 1 << 6,
	WEIR_KEY_PROTO = 1 << 7,
	WEIR_KEY_VLAN = 1 << 8,
	WEIR_KEY_DSCP = 1 << 9,
	WEIR_KEY_TCP_FLAGS = 1 << 10,
	WEIR_KEY_LENGTH = 1 << 11,
	WEIR_KEY_TTL = 1 << 12,
};

/* These may differ between the packets of one flow. */
#define WEIR_KEY_DETAILS (WEIR_KEY_DSCP | WEIR_KEY_TCP_FLAGS | WEIR_KEY_LENGTH | WEIR_KEY_TTL)

#define WEIR_KEY_PAYLOADS_MAX 4

/* Bytes that hold the text of any KEY. */
#define WEIR_KEY_SPEC_TEXT_SIZE 192

/* Low bits of an address that the key leaves out, so that zero is the whole address. */
struct weir_key_host_bits {
	uint8_t ipv4, ipv6;
};

/* A plain value. All zero is no key at all, and { .parts = WEIR_KEY_FLOW } is `flow`. */
struct weir_key_spec {
	uint16_t parts; /* enum weir_key_part */
	struct weir_key_host_bits src_host_bits, dst_host_bits;
	uint16_t n_payloads;
	struct weir_key_payload {
		uint16_t offset, length;
	} payloads[WEIR_KEY_PAYLOADS_MAX]; /* by rising offset; they do not overlap */
};

static inline bool weir_key_spec_is_none(const struct weir_key_spec *spec)
{
	return !spec->parts && !spec->n_payloads;
}

/* Whether it needs more of a packet than the names of its flow. */
static inline bool weir_key_spec_splits_flows(const struct weir_key_spec *spec)
{
	return spec->n_payloads || (spec->parts & WEIR_KEY_DETAILS);
}

/* Leaves spec alone on failure. The order and letter case of the parts do not matter. */
int weir_key_spec_parse(const char *text, struct weir_key_spec *spec, struct weir_err *err);

/* Returns text, which parses back to an equal spec. */
const char *weir_key_spec_format(const struct weir_key_spec *spec,
				 char text[WEIR_KEY_SPEC_TEXT_SIZE]);

/* True if both give every packet the same key, as `flow` and `flow+proto` do. */
bool weir_key_spec_equal(const struct weir_key_spec *a, const struct weir_key_spec *b);

/* True only if packets that share a key by `fine` surely share one by `coarse`. */
bool weir_key_spec_implies(const struct weir_key_spec *fine, const struct weir_key_spec *coarse);

/* True if a packet and its reply have the same key. */
bool weir_key_spec_is_symmetric(const struct weir_key_spec *spec);

/* The same key, with `flow` spelled out and without the parts that others imply. */
struct weir_key_spec weir_key_spec_reduce(const struct weir_key_spec *spec);

/* The names of the parts, for completion. Ends with NULL. */
extern const char *const weir_key_part_names[];
