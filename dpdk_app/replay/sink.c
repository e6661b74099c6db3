/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/sink.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define BUFFER_BYTES (128 * 1024)

/* How long a stalled reader may keep weir alive after a signal. */
#define PATIENCE_MS 1000

/* Only libpcap knows which number stands for a link type in a file. */
static int buffer_file_header(struct weir_sink *sink, pcap_t *input, struct weir_err *err)
{
	FILE *file = fmemopen(sink->buffer, BUFFER_BYTES, "w");

	if (!file)
		return weir_fail(err, -ENOMEM, "out of memory");

	pcap_dumper_t *dumper = pcap_dump_fopen(input, file);

	if (!dumper) {
		fclose(file);
		return weir_fail(err, -EPROTO, "cannot write %s: %s", sink->name,
				 pcap_geterr(input));
	}
	pcap_dump_close(dumper);
	sink->used_bytes = sink->first_record = sizeof(struct pcap_file_header);
	return 0;
}

int weir_sink_open(struct weir_sink *sink, const char *path, pcap_t *input,
		   const volatile sig_atomic_t *stop, struct weir_err *err)
{
	const bool piped = strcmp(path, "-") == 0;

	sink->stop = stop;
	sink->name = piped ? "standard output" : path;
	sink->fd = piped ? dup(STDOUT_FILENO)
			 : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (sink->fd < 0)
		return weir_fail(err, -EIO, "cannot write %s: %m", sink->name);
	sink->buffer = malloc(BUFFER_BYTES);
	if (!sink->buffer) {
		close(sink->fd);
		return weir_fail(err, -ENOMEM, "out of memory");
	}
	return buffer_file_header(sink, input, err);
}

/* Returns how many bytes were written. */
static size_t write_fully(struct weir_sink *sink, const void *bytes, size_t size)
{
	size_t done = 0;

	while (done < size && !sink->error) {
		struct pollfd output = { .fd = sink->fd, .events = POLLOUT };
		const bool stopping = *sink->stop;

		if (stopping && poll(&output, 1, PATIENCE_MS) == 0) {
			sink->error = EINTR;
			break;
		}

		/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
		const ssize_t n = write(sink->fd, (const char *)bytes + done,
					stopping ? WEIR_MIN(size - done, PIPE_BUF) : size - done);

		if (n >= 0)
			done += n;
		else if (errno != EINTR)
			sink->error = errno;
	}
	return done;
}

void weir_sink_flush(struct weir_sink *sink)
{
	const size_t written = write_fully(sink, sink->buffer, sink->used_bytes);

	for (size_t end = sink->first_record; sink->error && end < sink->used_bytes;) {
		struct weir_record record;

		memcpy(&record, sink->buffer + end, sizeof(record));
		end += sizeof(record) + record.captured_bytes;
		sink->lost_pkts += end > written;
	}
	sink->used_bytes = sink->first_record = 0;
}

void weir_sink_write(struct weir_sink *sink, const struct weir_record *record)
{
	const size_t size = sizeof(*record) + record->captured_bytes;

	if (!sink->buffer)
		return;
	if (size > BUFFER_BYTES - sink->used_bytes)
		weir_sink_flush(sink);
	if (size > BUFFER_BYTES) {
		sink->lost_pkts += write_fully(sink, record, size) < size;
		return;
	}
	memcpy(sink->buffer + sink->used_bytes, record, size);
	sink->used_bytes += size;
}

int weir_sink_close(struct weir_sink *sink, struct weir_err *err)
{
	int rc = 0;

	if (!sink->buffer)
		return 0;
	weir_sink_flush(sink);
	if (close(sink->fd) < 0 && !sink->error)
		rc = weir_fail(err, -EIO, "cannot write %s: %m", sink->name);
	if (sink->error)
		rc = weir_fail(err, -EIO,
			       "cannot write %s: %s (it lacks the last %" PRIu64 " of its packets)",
			       sink->name, strerror(sink->error), sink->lost_pkts);
	free(sink->buffer);
	*sink = (struct weir_sink){ 0 };
	return rc;
}
