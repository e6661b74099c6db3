/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/pcapng.h"

#include "core/base/util.h"

#include <string.h>

enum block_type {
	SECTION_HEADER = 0x0a0d0d0a,
	INTERFACE = 1,
	ENHANCED_PACKET = 6,
};

enum option_code {
	COMMENT = 1,
	APPLICATION = 4,     /* of a section */
	TIME_RESOLUTION = 9, /* of an interface */
};

#define BYTE_ORDER_MARK 0x1a2b3c4d
#define NANOSECONDS "\x09"

struct span {
	const void *bytes;
	size_t size;
};

#define SPAN(array) ((struct span){ array, sizeof(array) })

static size_t padded(size_t size)
{
	return (size + 3) & ~3UL;
}

static void add_padded(struct evbuffer *out, struct span span)
{
	evbuffer_add(out, span.bytes, span.size);
	evbuffer_add(out, "\0\0", padded(span.size) - span.size);
}

/* Each block here has fixed fields, perhaps data, and one option, which is text. */
static void add_block(struct evbuffer *out, enum block_type type, struct span fields,
		      struct span data, enum option_code code, const char *text)
{
	const uint16_t option[] = { code, strlen(text) };
	const uint32_t size = 3 * sizeof(uint32_t) + fields.size + padded(data.size) +
			      2 * sizeof(option) + padded(strlen(text));
	const uint32_t head[] = { type, size }, tail[] = { 0 /* no more options */, size };
	const struct span spans[] = {
		SPAN(head), fields, data, SPAN(option), { text, strlen(text) }, SPAN(tail)
	};

	for (size_t i = 0; i < WEIR_LENGTH(spans); i++)
		add_padded(out, spans[i]);
}

void weir_pcapng_begin(struct evbuffer *out, int link_type, uint32_t snap_bytes)
{
	/* Version 1.0, and a length that is not known. */
	const uint32_t section[] = { BYTE_ORDER_MARK, 1, UINT32_MAX, UINT32_MAX };
	const uint32_t interface[] = { link_type, snap_bytes };
	const struct span none = { "", 0 };

	add_block(out, SECTION_HEADER, SPAN(section), none, APPLICATION, "weir " WEIR_VERSION);
	add_block(out, INTERFACE, SPAN(interface), none, TIME_RESOLUTION, NANOSECONDS);
}

void weir_pcapng_add(struct evbuffer *out, const struct weir_pcapng_packet *packet)
{
	const uint32_t fields[] = { 0, packet->time_ns >> 32, packet->time_ns, packet->len,
				    packet->whole_len };

	add_block(out, ENHANCED_PACKET, SPAN(fields), (struct span){ packet->data, packet->len },
		  COMMENT, packet->comment);
}
