/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/columns.h"

const uint8_t weir_no_header[WEIR_IPV6_BYTES];

/* Where a trait lies in a header: some bits of the 16 at an offset. */
static const struct field {
	uint8_t trait, header, offset, shift;
	uint16_t mask;
} fields[] = {
	{ WEIR_TRAIT_VERSION, WEIR_HEADER_IPV4, 0, 12, 0xf },
	{ WEIR_TRAIT_PROTO, WEIR_HEADER_IPV4, 8, 0, 0xff },
	{ WEIR_TRAIT_FRAGMENT, WEIR_HEADER_IPV4, 6, 14, WEIR_FRAGMENT_FORBIDDEN },
	{ WEIR_TRAIT_TTL, WEIR_HEADER_IPV4, 8, 8, 0xff },
	{ WEIR_TRAIT_DSCP, WEIR_HEADER_IPV4, 0, 2, 0x3f },
	{ WEIR_TRAIT_SRC_HIGH, WEIR_HEADER_IPV4, 12, 0, 0xffff },
	{ WEIR_TRAIT_SRC_LOW, WEIR_HEADER_IPV4, 14, 0, 0xffff },
	{ WEIR_TRAIT_DST_NET, WEIR_HEADER_IPV4, 17, 0, 0xffff },
	{ WEIR_TRAIT_DST_HOST, WEIR_HEADER_IPV4, 18, 0, 0xffff },

	{ WEIR_TRAIT_VERSION, WEIR_HEADER_IPV6, 0, 12, 0xf },
	{ WEIR_TRAIT_PROTO, WEIR_HEADER_IPV6, 6, 8, 0xff },
	{ WEIR_TRAIT_TTL, WEIR_HEADER_IPV6, 6, 0, 0xff },
	{ WEIR_TRAIT_DSCP, WEIR_HEADER_IPV6, 0, 6, 0x3f },
	{ WEIR_TRAIT_SRC_HIGH, WEIR_HEADER_IPV6, 8, 0, 0xffff },
	{ WEIR_TRAIT_SRC_LOW, WEIR_HEADER_IPV6, 10, 0, 0xffff },
	{ WEIR_TRAIT_DST_NET, WEIR_HEADER_IPV6, 30, 0, 0xffff },
	{ WEIR_TRAIT_DST_HOST, WEIR_HEADER_IPV6, 38, 0, 0xffff },

	{ WEIR_TRAIT_SRC_PORT, WEIR_HEADER_PORTS, 0, 0, 0xffff },
	{ WEIR_TRAIT_DST_PORT, WEIR_HEADER_PORTS, 2, 0, 0xffff },
	{ WEIR_TRAIT_TCP_WORDS, WEIR_HEADER_TCP, 12, 12, 0xf },
	{ WEIR_TRAIT_FLAGS, WEIR_HEADER_TCP, 12, 0, 0xff },
	{ WEIR_TRAIT_WINDOW, WEIR_HEADER_TCP, 14, 0, 0xffff },
};

static void read_field(struct weir_columns *restrict columns, struct field field)
{
	const uint8_t *const *const headers = columns->headers[field.header];
	uint16_t *const values = columns->traits[field.trait];

	for (size_t first = 0; first < columns->n; first += WEIR_COLUMNS_STEP) {
		uint16_t words[WEIR_COLUMNS_STEP];

		for (size_t i = 0; i < WEIR_COLUMNS_STEP; i++)
			words[i] = weir_load16(headers[first + i], field.offset);
		for (size_t i = 0; i < WEIR_COLUMNS_STEP; i++)
			values[first + i] |=
				(uint16_t)(words[i] << 8 | words[i] >> 8) >> (field.shift & 15) &
				field.mask;
	}
}

void weir_columns_read(struct weir_columns *columns, uint32_t wanted)
{
	const bool has[WEIR_HEADERS] = { columns->has_ipv4, columns->has_ipv6, true, true };

	for (unsigned i = columns->n; i < weir_columns_lanes(columns); i++)
		weir_columns_add_other(columns, i);
	for (uint32_t left = wanted & ~(1U << WEIR_TRAIT_LENGTH); left; left &= left - 1)
		memset(columns->traits[__builtin_ctz(left)], 0, sizeof(*columns->traits));
	for (const struct field *field = fields; field < fields + WEIR_LENGTH(fields); field++)
		if ((wanted >> field->trait & 1) && has[field->header])
			read_field(columns, *field);
}

void weir_columns_put(struct weir_columns *columns, unsigned i, const struct weir_sample *sample)
{
	for (unsigned trait = 0; trait < WEIR_TREE_TRAITS; trait++)
		columns->traits[trait][i] = sample->traits[trait];
	columns->sources[i] = sample->source;
}
