/* SPDX-License-Identifier: BSD-3-Clause */
/* The input capture: pcap or pcapng, from a file or a pipe, one record at a time. */
#pragma once

#include "dpdk_app/replay/record.h"

#include <pcap/pcap.h>

struct weir_source {
	const char *name; /* for messages */
	pcap_t *pcap;
	uint64_t records, read_bytes;
	uint64_t size_bytes; /* 0 for a pipe */

	/*
	 * Optional. Called before each large read, and ten times a second while a
	 * pipe is silent. Returning false ends the input without an error.
	 */
	bool (*keep_reading)(void *ctx, bool waiting);
	void *ctx;

	int fd;
	bool abandoned;
	struct pcap_file_header header; /* the first bytes, whatever the format */
	bool direct;                    /* libpcap read only the header */
	char *buffer;                   /* libpcap's, unless direct */
	size_t offset, unread_bytes;
};

/* source starts zeroed and must not move. "-" is standard input. */
int weir_source_open(struct weir_source *source, const char *path, struct weir_err *err);

/* Returns 1, or 0 at the end, or a negative errno. *data is valid until the next call. */
int weir_source_next(struct weir_source *source, struct weir_record *record, const uint8_t **data,
		     struct weir_err *err);

void weir_source_close(struct weir_source *source);
