/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An output capture, as nanosecond pcap. A sink never refuses a record: after a
 * failed write it counts what it could not store, and says so when it is closed.
 * A zeroed sink discards everything.
 */
#pragma once

#include "dpdk_app/replay/record.h"

#include <pcap/pcap.h>
#include <signal.h>

struct weir_sink {
	const char *name; /* for messages */
	const volatile sig_atomic_t *stop;
	int fd;
	int error; /* errno of the write that failed */
	uint64_t lost_pkts;
	uint8_t *buffer;
	size_t used_bytes;
	/* Where the buffer's records start: after the file's header, or at 0. */
	size_t first_record;
};

/*
 * The file takes its link type and snap length from input. "-" is standard output.
 * Once a signal has set *stop, a reader that stalls counts as a failed write.
 */
int weir_sink_open(struct weir_sink *sink, const char *path, pcap_t *input,
		   const volatile sig_atomic_t *stop, struct weir_err *err);

/* record is followed by its bytes. */
void weir_sink_write(struct weir_sink *sink, const struct weir_record *record);

void weir_sink_flush(struct weir_sink *sink);

/* Leaves the sink zeroed. */
int weir_sink_close(struct weir_sink *sink, struct weir_err *err);
