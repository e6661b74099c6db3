/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The samples of a whole burst, with an array for each trait. A flood has to be judged packet by
 * packet, and this way only the traits that the tree tests are read, and vectors do the testing.
 *
 * Give each frame to one of the two `add` functions, call weir_columns_read, and then put in the
 * samples of the frames that are not plain.
 */
#pragma once

#include "core/triage/sample.h"

enum weir_header {
	WEIR_HEADER_IPV4,
	WEIR_HEADER_IPV6,
	WEIR_HEADER_PORTS,
	WEIR_HEADER_TCP,
	WEIR_HEADERS
};

/* Loops over whole vectors go up to a multiple of this. */
#define WEIR_COLUMNS_STEP 16

struct weir_columns {
	unsigned n;
	bool has_ipv4, has_ipv6;
	const uint8_t *headers[WEIR_HEADERS][WEIR_BURST_MAX]; /* zeros for one that a frame lacks */
	uint64_t sources[WEIR_BURST_MAX];
	_Alignas(32) uint16_t traits[WEIR_TREE_TRAITS][WEIR_BURST_MAX];
};

extern const uint8_t weir_no_header[WEIR_IPV6_BYTES];

WEIR_INLINE unsigned weir_columns_lanes(const struct weir_columns *columns)
{
	return (columns->n + WEIR_COLUMNS_STEP - 1) & -WEIR_COLUMNS_STEP;
}

WEIR_INLINE void weir_columns_begin(struct weir_columns *columns, unsigned n, bool has_ipv4,
				    bool has_ipv6)
{
	columns->n = n;
	columns->has_ipv4 = has_ipv4;
	columns->has_ipv6 = has_ipv6;
	memset(columns->traits[WEIR_TRAIT_LENGTH], 0, sizeof(*columns->traits));
}

WEIR_INLINE void weir_columns_add_plain(struct weir_columns *restrict columns, unsigned i,
					const struct weir_sample_secret *secret,
					struct weir_view view, bool ipv6)
{
	const uint8_t *const ip = view.data + WEIR_ETHER_BYTES;
	const uint32_t ports = ipv6 ? WEIR_PLAIN6_PORTS : WEIR_PLAIN4_PORTS;
	const bool tcp =
		(ip[ipv6 ? 6 : 9] == WEIR_PROTO_TCP) & (view.len >= ports + WEIR_TCP_TRAIT_BYTES);

	columns->headers[WEIR_HEADER_IPV4][i] = ipv6 ? weir_no_header : ip;
	columns->headers[WEIR_HEADER_IPV6][i] = ipv6 ? ip : weir_no_header;
	columns->headers[WEIR_HEADER_PORTS][i] = view.data + ports;
	columns->headers[WEIR_HEADER_TCP][i] = tcp ? view.data + ports : weir_no_header;
	columns->sources[i] = weir_sample_source(secret, ip, ipv6);
	columns->traits[WEIR_TRAIT_LENGTH][i] = WEIR_MIN(view.whole_len, UINT16_MAX);
}

WEIR_INLINE void weir_columns_add_other(struct weir_columns *columns, unsigned i)
{
	for (unsigned header = 0; header < WEIR_HEADERS; header++)
		columns->headers[header][i] = weir_no_header;
	columns->sources[i] = 0;
}

/* `wanted` has a bit for each trait. Those of the history become zero. */
void weir_columns_read(struct weir_columns *columns, uint32_t wanted);

void weir_columns_put(struct weir_columns *columns, unsigned i, const struct weir_sample *sample);
