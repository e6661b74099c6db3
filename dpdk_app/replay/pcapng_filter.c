/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/pcapng_filter.h"

#include <byteswap.h>
#include <pcap/dlt.h>
#include <stdlib.h>
#include <string.h>

enum {
	INTERFACE = 1,
	OLD_PACKET = 2,
	SIMPLE_PACKET = 3,
	PACKET = 6,
	SECTION = WEIR_PCAPNG_MAGIC
};

/* Offsets in a block, which ends with its length again. */
#define LENGTH_AT 4
#define BODY_AT 8
#define SNAP_LENGTH_AT 12
#define BLOCK_MIN_BYTES 12
#define INTERFACE_MIN_BYTES 20

#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define LINKTYPE_RAW 101
#define SNAP_MAX_BYTES (256 * 1024)       /* what libpcap takes 0 for */
#define HELD_MAX_BYTES (16 * 1024 * 1024) /* libpcap's limit for a block */

static uint32_t get32(const struct weir_pcapng_filter *filter, const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return filter->swapped ? bswap_32(value) : value;
}

static uint16_t get16(const struct weir_pcapng_filter *filter, const uint8_t *at)
{
	uint16_t value;

	memcpy(&value, at, sizeof(value));
	return filter->swapped ? bswap_16(value) : value;
}

static bool is_length(uint32_t length)
{
	return length >= BLOCK_MIN_BYTES && length % 4 == 0;
}

/* False if the block is no packet. */
static inline bool interface_of(const struct weir_pcapng_filter *filter, const uint8_t *block,
				uint32_t *id)
{
	const uint32_t type = get32(filter, block);

	if (weir_likely(type == PACKET))
		*id = get32(filter, block + BODY_AT);
	else
		*id = type == OLD_PACKET ? get16(filter, block + BODY_AT) : 0;
	return type == PACKET || type == OLD_PACKET || type == SIMPLE_PACKET;
}

static enum weir_pcapng_end compare(const struct weir_pcapng_interface *a,
				    const struct weir_pcapng_interface *b)
{
	if (a->link_type != b->link_type)
		return WEIR_PCAPNG_LINK_TYPES;
	if (a->snap_bytes != b->snap_bytes)
		return WEIR_PCAPNG_SNAP_LENGTHS;
	return a->swapped == b->swapped ? WEIR_PCAPNG_READING : WEIR_PCAPNG_BYTE_ORDERS;
}

/* Lets libpcap have the held blocks, with every interface made like the first packet's. */
static void release(struct weir_pcapng_filter *filter)
{
	/* libpcap 1.10.3 compares later interfaces with the first one's DLT_ value. */
	uint16_t link_type =
		filter->first.link_type == LINKTYPE_RAW ? DLT_RAW : filter->first.link_type;
	uint32_t snap_bytes = filter->first.snap_bytes;

	if (filter->swapped) {
		link_type = bswap_16(link_type);
		snap_bytes = bswap_32(snap_bytes);
	}
	for (; filter->n_released < filter->n_interfaces; filter->n_released++) {
		uint8_t *block = filter->held + filter->interfaces[filter->n_released].held_at;

		memcpy(block + BODY_AT, &link_type, sizeof(link_type));
		memcpy(block + SNAP_LENGTH_AT, &snap_bytes, sizeof(snap_bytes));
	}
	filter->released_bytes = filter->held_bytes;
	filter->started = true;
}

static enum weir_pcapng_end accept_packet(struct weir_pcapng_filter *filter, uint32_t id,
					  uint32_t length)
{
	if (id >= filter->n_interfaces)
		return WEIR_PCAPNG_DAMAGED;
	if (!filter->started)
		filter->first = filter->interfaces[id];
	filter->other = filter->interfaces[id];

	const enum weir_pcapng_end end = compare(&filter->first, &filter->other);

	if (!end) {
		release(filter);
		filter->passing_bytes = length;
	}
	return end;
}

/* Takes a whole block from the input, into copy unless that is NULL. */
static enum weir_pcapng_end take(const struct weir_pcapng_filter *filter, struct weir_input *input,
				 uint32_t length, uint8_t *copy)
{
	for (size_t left = length, n; left; left -= n) {
		const bool trailer = left == sizeof(length);

		if (!weir_input_need(input, trailer ? left : 1))
			return WEIR_PCAPNG_CUT;
		if (trailer && get32(filter, input->next) != length)
			return WEIR_PCAPNG_DAMAGED;
		n = trailer ? left : WEIR_MIN(left - sizeof(length), input->unread_bytes);
		if (copy)
			copy = mempcpy(copy, input->next, n);
		weir_input_skip(input, n);
	}
	return WEIR_PCAPNG_READING;
}

static enum weir_pcapng_end hold(struct weir_pcapng_filter *filter, struct weir_input *input,
				 uint32_t length)
{
	if (filter->held_bytes + length > HELD_MAX_BYTES)
		return WEIR_PCAPNG_DAMAGED;

	uint8_t *held = realloc(filter->held, filter->held_bytes + length);

	if (!held)
		return WEIR_PCAPNG_NO_MEMORY;
	filter->held = held;

	const enum weir_pcapng_end end = take(filter, input, length, held + filter->held_bytes);

	if (!end)
		filter->held_bytes += length;
	return end;
}

static enum weir_pcapng_end hold_interface(struct weir_pcapng_filter *filter,
					   struct weir_input *input, uint32_t length)
{
	const size_t id = filter->n_interfaces, at = filter->held_bytes;
	const enum weir_pcapng_end end =
		length < INTERFACE_MIN_BYTES ? WEIR_PCAPNG_DAMAGED : hold(filter, input, length);

	if (end)
		return end;

	struct weir_pcapng_interface *all = reallocarray(filter->interfaces, id + 1, sizeof(*all));

	if (!all)
		return WEIR_PCAPNG_NO_MEMORY;
	filter->interfaces = all;
	all[filter->n_interfaces++] = (struct weir_pcapng_interface){
		.id = id,
		.snap_bytes = get32(filter, filter->held + at + SNAP_LENGTH_AT) ?: SNAP_MAX_BYTES,
		.link_type = get16(filter, filter->held + at + BODY_AT),
		.swapped = filter->swapped,
		.held_at = at,
	};
	return WEIR_PCAPNG_READING;
}

static enum weir_pcapng_end survey_packet(struct weir_pcapng_filter *filter,
					  struct weir_input *input, uint32_t id, uint32_t length)
{
	if (filter->end != WEIR_PCAPNG_LINK_TYPES && id < filter->n_interfaces &&
	    filter->interfaces[id].link_type != filter->first.link_type) {
		filter->end = WEIR_PCAPNG_LINK_TYPES;
		filter->other = filter->interfaces[id];
	}
	return take(filter, input, length, NULL);
}

static enum weir_pcapng_end next_block(struct weir_pcapng_filter *filter, struct weir_input *input)
{
	uint32_t id;

	if (!weir_input_need(input, BLOCK_MIN_BYTES))
		return input->unread_bytes ? WEIR_PCAPNG_CUT : WEIR_PCAPNG_WHOLE;

	const uint32_t type = get32(filter, input->next);

	if (type == SECTION) {
		const uint32_t magic = get32(filter, input->next + BODY_AT);

		if (magic != BYTE_ORDER_MAGIC && magic != bswap_32(BYTE_ORDER_MAGIC))
			return WEIR_PCAPNG_DAMAGED;
		filter->swapped ^= magic != BYTE_ORDER_MAGIC;
		if (!filter->surveyed || !filter->section_at)
			filter->section_at = weir_input_offset(input);
		/* What is still held describes no packet. */
		filter->held_bytes = filter->n_interfaces = filter->n_released = 0;
	}

	const uint32_t length = get32(filter, input->next + LENGTH_AT);

	if (!is_length(length))
		return WEIR_PCAPNG_DAMAGED;
	if (interface_of(filter, input->next, &id))
		return filter->surveyed ? survey_packet(filter, input, id, length)
					: accept_packet(filter, id, length);
	if (type == INTERFACE)
		return hold_interface(filter, input, length);
	return type == SECTION ? hold(filter, input, length) : take(filter, input, length, NULL);
}

/* Accepts the run of like packets that has already been read, so that one copy moves them all. */
static void extend(struct weir_pcapng_filter *filter, const struct weir_input *input, size_t size)
{
	size_t at = filter->passing_bytes;
	uint32_t id, length;

	size = WEIR_MIN(size, input->unread_bytes);
	for (; at + BLOCK_MIN_BYTES <= size; at += length) {
		length = get32(filter, input->next + at + LENGTH_AT);
		if (!is_length(length) || !interface_of(filter, input->next + at, &id) ||
		    id >= filter->n_interfaces ||
		    (id != filter->other.id && compare(&filter->first, &filter->interfaces[id])))
			break;
	}
	filter->passing_bytes = at;
}

/* Which command helps depends on the whole file. A pipe may never end, so it is left alone. */
static void survey(struct weir_pcapng_filter *filter, struct weir_input *input)
{
	filter->surveyed = input->size_bytes;
	while (filter->surveyed && !next_block(filter, input))
		continue;
}

static size_t read_released(struct weir_pcapng_filter *filter, void *buffer, size_t size)
{
	size = WEIR_MIN(size, filter->released_bytes - filter->written_bytes);
	memcpy(buffer, filter->held + filter->written_bytes, size);
	filter->written_bytes += size;
	if (filter->written_bytes == filter->released_bytes)
		filter->held_bytes = filter->released_bytes = filter->written_bytes = 0;
	return size;
}

size_t weir_pcapng_filter_read(struct weir_pcapng_filter *filter, struct weir_input *input,
			       void *buffer, size_t size)
{
	while (!filter->end && !filter->passing_bytes) {
		filter->end = next_block(filter, input);
		if (weir_pcapng_filter_mixed(filter))
			survey(filter, input);
	}
	if (!filter->started) {
		/* No packet came, so the first interface stands for the file. */
		if (filter->n_interfaces)
			filter->first = filter->interfaces[0];
		release(filter);
	}
	if (filter->released_bytes)
		return read_released(filter, buffer, size);
	if (filter->end)
		return 0;
	if (weir_input_need(input, 1))
		extend(filter, input, size);
	size = weir_input_read(input, buffer, WEIR_MIN(size, filter->passing_bytes));
	filter->passing_bytes -= size;
	if (!size)
		filter->end = WEIR_PCAPNG_CUT;
	return size;
}

void weir_pcapng_filter_free(struct weir_pcapng_filter *filter)
{
	free(filter->interfaces);
	free(filter->held);
}
