/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hides a pcapng file's idle interfaces from libpcap, which refuses any interface that
 * differs from the first, even one without packets.
 *
 * The headers of a section and its interfaces are held back until a packet follows. They then
 * all get the link type and snap length of the file's first packet. The filter itself ends the
 * stream at a packet that really differs. Parsing the packets is left to libpcap.
 */
#pragma once

#include "dpdk_app/replay/input.h"

/* The type of a section's header, and so the first bytes of a file, in either byte order. */
#define WEIR_PCAPNG_MAGIC 0x0a0d0d0a

enum weir_pcapng_end {
	WEIR_PCAPNG_READING,
	WEIR_PCAPNG_WHOLE,
	WEIR_PCAPNG_CUT,
	WEIR_PCAPNG_DAMAGED,
	WEIR_PCAPNG_NO_MEMORY,
	/* From here on, packets differ. */
	WEIR_PCAPNG_LINK_TYPES,
	WEIR_PCAPNG_SNAP_LENGTHS,
	WEIR_PCAPNG_BYTE_ORDERS,
};

struct weir_pcapng_interface {
	uint32_t id, snap_bytes;
	uint16_t link_type; /* as in the file, not a DLT_ value */
	bool swapped;
	size_t held_at;
};

/* Starts zeroed. */
struct weir_pcapng_filter {
	enum weir_pcapng_end end;
	/* Those of the first packet, and of one that ended the stream by differing from it. */
	struct weir_pcapng_interface first, other;
	/* The start of a later section, as near as possible to that packet; 0 if none was seen. */
	uint64_t section_at;
	bool surveyed; /* the rest was searched too, so `end` is LINK_TYPES if any differ */

	bool started, swapped;
	struct weir_pcapng_interface *interfaces; /* of this section */
	size_t n_interfaces, n_released;
	uint8_t *held;
	size_t held_bytes, released_bytes, written_bytes;
	size_t passing_bytes; /* of the input, which belong to accepted packets */
};

static inline bool weir_pcapng_filter_mixed(const struct weir_pcapng_filter *filter)
{
	return filter->end >= WEIR_PCAPNG_LINK_TYPES;
}

/* As weir_input_read. After a 0, filter->end says why. */
size_t weir_pcapng_filter_read(struct weir_pcapng_filter *filter, struct weir_input *input,
			       void *buffer, size_t size);

void weir_pcapng_filter_free(struct weir_pcapng_filter *filter);
