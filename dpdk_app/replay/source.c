/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio_ext.h>
#include <sys/stat.h>
#include <unistd.h>

/* Large enough to make system calls rare, small enough to stay in the CPU's cache. */
#define READ_BYTES (128 * 1024)
#define CAPTURED_MAX_BYTES (256 * 1024) /* as in libpcap */
#define BUFFER_BYTES (sizeof(struct weir_record) + CAPTURED_MAX_BYTES + READ_BYTES)
#define SILENCE_MS 100

#define MAGIC_US 0xa1b2c3d4
#define MAGIC_NS 0xa1b23c4d

static ssize_t read_more(struct weir_source *source, char *buffer, size_t size)
{
	struct pollfd input = { .fd = source->fd, .events = POLLIN };
	bool waiting = false;

	do {
		waiting = !source->size_bytes && poll(&input, 1, waiting ? SILENCE_MS : 0) <= 0;
		if (source->keep_reading && !source->keep_reading(source->ctx, waiting)) {
			source->abandoned = true;
			return 0;
		}
	} while (waiting && source->keep_reading);

	const ssize_t n = read(source->fd, buffer, size);

	if (n > 0)
		source->read_bytes += n;
	return n;
}

/* libpcap gets the file's header by itself, so that next_direct can take over after it. */
static ssize_t read_for_libpcap(void *cookie, char *buffer, size_t size)
{
	struct weir_source *source = cookie;
	const uint64_t offset = source->read_bytes;

	if (offset >= sizeof(source->header))
		return read_more(source, buffer, size);

	const ssize_t n = read_more(source, buffer, sizeof(source->header) - offset);

	if (n > 0)
		memcpy((char *)&source->header + offset, buffer, n);
	return n;
}

static int fail_cut(const struct weir_source *source, struct weir_err *err)
{
	return weir_fail(err, -EPROTO, "%s is cut short: packet %" PRIu64 " is truncated",
			 source->name, source->records + 1);
}

static int fail_packet(const struct weir_source *source, const char *cause, struct weir_err *err)
{
	return weir_fail(err, -EPROTO, "cannot read packet %" PRIu64 " of %s: %s",
			 source->records + 1, source->name, cause);
}

/* libpcap reports faults only as text, in words meant for its own developers. */
static int explain(const struct weir_source *source, const char *cause, struct weir_err *err)
{
	const char *name = source->name;

	if (strstr(cause, "no Interface Description Blocks"))
		return weir_fail(err, -ENODATA, "%s has no interface and no packets", name);
	if (strstr(cause, "different from the type of the first interface"))
		return weir_fail(
			err, -EPROTO,
			"%s mixes link types; split it first. For its Ethernet packets: "
			"tshark -r FILE -Y 'frame.encap_type == 1' -w - | editcap -T ether -F nsecpcap - PART.pcap",
			name);
	if (strstr(cause, "different from the snapshot length of the first"))
		return weir_fail(
			err, -EPROTO,
			"%s mixes snap lengths; convert it with: editcap -F nsecpcap FILE NEW.pcap",
			name);
	if (strstr(cause, "unknown file format"))
		return weir_fail(err, -EPROTO, "%s is not a pcap or pcapng capture", name);
	if (strstr(cause, "truncated") && !source->read_bytes)
		return weir_fail(err, -ENODATA, "%s is empty", name);
	if (strstr(cause, "truncated") && !source->pcap)
		return weir_fail(err, -EPROTO, "%s is cut short: its header is truncated", name);
	if (strstr(cause, "truncated"))
		return fail_cut(source, err);
	if (source->pcap)
		return fail_packet(source, cause, err);
	return weir_fail(err, -EPROTO, "cannot read %s: %s", name, cause);
}

int weir_source_open(struct weir_source *source, const char *path, struct weir_err *err)
{
	const bool piped = strcmp(path, "-") == 0;
	char cause[PCAP_ERRBUF_SIZE];
	struct stat status;

	source->name = piped ? "standard input" : path;
	source->fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (source->fd < 0 || fstat(source->fd, &status) < 0)
		return weir_fail(err, -EIO, "cannot read %s: %m", source->name);
	if (isatty(source->fd))
		return weir_fail(err, -EINVAL, "%s is a terminal, not a capture", source->name);
	source->size_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;

	source->buffer = malloc(BUFFER_BYTES);
	FILE *file = source->buffer
			     ? fopencookie(source, "r",
					   (cookie_io_functions_t){ .read = read_for_libpcap })
			     : NULL;
	if (!file)
		return weir_fail(err, -ENOMEM, "out of memory");
	setvbuf(file, source->buffer, _IOFBF, READ_BYTES);
	__fsetlocking(file, FSETLOCKING_BYCALLER);

	source->pcap =
		pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, cause);
	if (!source->pcap) {
		fclose(file);
		return explain(source, cause, err);
	}
	source->direct = (source->header.magic == MAGIC_US || source->header.magic == MAGIC_NS) &&
			 source->header.version_major == PCAP_VERSION_MAJOR &&
			 source->header.version_minor == PCAP_VERSION_MINOR &&
			 pcap_snapshot(source->pcap) <= CAPTURED_MAX_BYTES;
	return 0;
}

/* Reads until size bytes are unread in the buffer. Returns as weir_source_next does. */
static int refill(struct weir_source *source, size_t size, struct weir_err *err)
{
	memmove(source->buffer, source->buffer + source->offset, source->unread_bytes);
	source->offset = 0;
	while (source->unread_bytes < size) {
		const ssize_t n =
			read_more(source, source->buffer + source->unread_bytes, READ_BYTES);

		if (n < 0)
			return fail_packet(source, strerror(errno), err);
		if (n == 0)
			return source->unread_bytes && !source->abandoned ? fail_cut(source, err)
									  : 0;
		source->unread_bytes += n;
	}
	return 1;
}

static int need(struct weir_source *source, size_t size, struct weir_err *err)
{
	return weir_likely(source->unread_bytes >= size) ? 1 : refill(source, size, err);
}

/*
 * Takes the records of an ordinary pcap file where they lie. Through libpcap they
 * would be copied once more, and cut if longer than the file's snap length.
 */
static int next_direct(struct weir_source *source, struct weir_record *record, const uint8_t **data,
		       struct weir_err *err)
{
	int rc = need(source, sizeof(*record), err);

	if (rc <= 0)
		return rc;
	memcpy(record, source->buffer + source->offset, sizeof(*record));
	if (record->captured_bytes > CAPTURED_MAX_BYTES)
		return fail_packet(source, "its length is impossible, so the file is damaged", err);
	if (source->header.magic == MAGIC_US)
		record->nanoseconds *= WEIR_NS_PER_US;

	const size_t size = sizeof(*record) + record->captured_bytes;

	rc = need(source, size, err);
	if (rc <= 0)
		return rc;
	*data = (const uint8_t *)source->buffer + source->offset + sizeof(*record);
	source->offset += size;
	source->unread_bytes -= size;
	return 1;
}

static int next_from_libpcap(struct weir_source *source, struct weir_record *record,
			     const uint8_t **data, struct weir_err *err)
{
	struct pcap_pkthdr *header;
	const int rc = pcap_next_ex(source->pcap, &header, data);

	if (rc == PCAP_ERROR && !source->abandoned)
		return explain(source, pcap_geterr(source->pcap), err);
	if (rc != 1)
		return 0;
	/* libpcap takes the seconds as signed; the conversion restores dates after 2038. */
	*record = (struct weir_record){
		.seconds = header->ts.tv_sec,
		.nanoseconds = header->ts.tv_usec,
		.captured_bytes = header->caplen,
		.original_bytes = header->len,
	};
	return 1;
}

int weir_source_next(struct weir_source *source, struct weir_record *record, const uint8_t **data,
		     struct weir_err *err)
{
	const int rc = source->direct ? next_direct(source, record, data, err)
				      : next_from_libpcap(source, record, data, err);

	source->records += rc > 0;
	return rc;
}

void weir_source_close(struct weir_source *source)
{
	if (source->pcap)
		pcap_close(source->pcap);
	if (source->name && source->fd >= 0)
		close(source->fd);
	free(source->buffer);
}
