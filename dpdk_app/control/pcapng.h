/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Writes the blocks of a pcapng file with one interface. libpcap only reads the format, and DPDK's
 * writer needs an ethdev and has no comments.
 */
#pragma once

#include <event2/buffer.h>
#include <stdint.h>

struct weir_pcapng_packet {
	uint64_t time_ns; /* since 1970 */
	const uint8_t *data;
	uint32_t len, whole_len;
	const char *comment;
};

void weir_pcapng_begin(struct evbuffer *out, int link_type, uint32_t snap_bytes);
void weir_pcapng_add(struct evbuffer *out, const struct weir_pcapng_packet *packet);
