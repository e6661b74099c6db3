/* SPDX-License-Identifier: BSD-3-Clause */
/* The input capture: pcap or pcapng, from a file or a pipe, one record at a time. */
#pragma once

#include "dpdk_app/replay/pcapng_filter.h"
#include "dpdk_app/replay/record.h"

#include <pcap/pcap.h>

struct weir_source {
	struct weir_input input;
	pcap_t *pcap;
	uint64_t records;

	bool is_pcapng;
	struct weir_pcapng_filter pcapng;
	struct pcap_file_header header; /* the first bytes of any other format */
	size_t header_bytes;
	bool direct;  /* libpcap read only the header */
	char *buffer; /* libpcap's */
};

/* source starts zeroed and must not move. "-" is standard input. */
int weir_source_open(struct weir_source *source, const char *path, struct weir_err *err);

/* Returns 1, or 0 at the end, or a negative errno. *data is valid until the next call. */
int weir_source_next(struct weir_source *source, struct weir_record *record, const uint8_t **data,
		     struct weir_err *err);

void weir_source_close(struct weir_source *source);
