/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses and prefixes of both families, as numbers and as text. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEIR_PREFIX_TEXT_SIZE 52

/* The most prefixes that one range can need. */
#define WEIR_RANGE_PREFIXES_MAX 254

/* An IPv4 address is the top 32 bits of `high`. Bits past the length are zero. */
struct weir_prefix {
	uint64_t high, low;
	uint8_t length;
	bool ipv6;
};

static inline unsigned weir_address_bits(bool ipv6)
{
	return ipv6 ? 128 : 32;
}

static inline bool weir_prefix_is_address(const struct weir_prefix *prefix)
{
	return prefix->length == weir_address_bits(prefix->ipv6);
}

/* The first `length` bits of a prefix. */
WEIR_INLINE struct weir_prefix weir_prefix_cut(struct weir_prefix prefix, unsigned length)
{
	prefix.high &= length < 64 ? ~(~0ULL >> length) : ~0ULL;
	prefix.low &= length > 64 ? ~0ULL << (128 - length) : 0;
	prefix.length = length;
	return prefix;
}

/* These two convert from and to the 4 or 16 bytes of an address on the wire. */
struct weir_prefix weir_prefix_of_bytes(const uint8_t *bytes, bool ipv6, unsigned length);
void weir_prefix_to_bytes(const struct weir_prefix *prefix, uint8_t *bytes);

/*
 * Reads an address, ADDRESS/LENGTH or FIRST-LAST, and returns how many prefixes that is, or
 * -EINVAL. Bits past LENGTH are ignored.
 */
int weir_prefix_parse(const char *text, struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX],
		      struct weir_err *err);

struct weir_prefix_text {
	char text[WEIR_PREFIX_TEXT_SIZE];
};

/* A single address is written without its length. */
struct weir_prefix_text weir_prefix_format(const struct weir_prefix *prefix);

/* For qsort: IPv4 first, then by address, then the shortest first. */
int weir_prefix_compare(const void *a, const void *b);

/* An array that grows. Starts zeroed; free `items` afterwards. */
struct weir_prefixes {
	struct weir_prefix *items;
	size_t n, capacity;
};

/* Appends what weir_prefix_parse makes of a text. */
int weir_prefixes_add(struct weir_prefixes *prefixes, const char *text, struct weir_err *err);
