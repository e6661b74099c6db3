/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/source.h"

#include "dpdk_app/replay/pcapng_advice.h"

#include <inttypes.h>
#include <stdio_ext.h>
#include <stdlib.h>

#define BUFFER_BYTES (16 * 1024)        /* small, so that the copy stays in the CPU's first cache */
#define CAPTURED_MAX_BYTES (256 * 1024) /* as in libpcap */

static_assert(sizeof(struct weir_record) + CAPTURED_MAX_BYTES <= WEIR_INPUT_PIECE_BYTES,
	      "a record must fit in one piece");

#define MAGIC_US 0xa1b2c3d4
#define MAGIC_NS 0xa1b23c4d

/* libpcap gets the file's header by itself, so that next_direct can take over after it. */
static ssize_t read_for_libpcap(void *cookie, char *buffer, size_t size)
{
	struct weir_source *source = cookie;
	const size_t missing = sizeof(source->header) - source->header_bytes;

	if (source->is_pcapng)
		return weir_pcapng_filter_read(&source->pcapng, &source->input, buffer, size);
	if (!missing)
		return weir_input_read(&source->input, buffer, size);

	const size_t n = weir_input_read(&source->input, buffer, missing);

	memcpy((char *)&source->header + source->header_bytes, buffer, n);
	source->header_bytes += n;
	return n;
}

static int fail_read(const struct weir_source *source, const char *cause, struct weir_err *err)
{
	if (!source->pcap)
		return weir_fail(err, -EPROTO, "cannot read %s: %s", source->input.name, cause);
	return weir_fail(err, -EPROTO, "cannot read packet %" PRIu64 " of %s: %s",
			 source->records + 1, source->input.name, cause);
}

/* There are no more bytes. Returns as weir_source_next does. */
static int end(const struct weir_source *source, bool cut, struct weir_err *err)
{
	if (weir_pcapng_filter_mixed(&source->pcapng))
		return weir_pcapng_advise(&source->pcapng, &source->input, err);
	if (source->input.abandoned)
		return 0;
	if (source->input.failure)
		return fail_read(source, source->input.failure, err);
	if (source->pcapng.end == WEIR_PCAPNG_DAMAGED)
		return fail_read(source, "a pcapng block is damaged", err);
	if (source->pcapng.end == WEIR_PCAPNG_NO_MEMORY)
		return weir_fail(err, -ENOMEM, "out of memory");
	if (!source->pcap)
		return weir_fail(err, -EPROTO, "%s is cut short: its header is truncated",
				 source->input.name);
	if (cut || source->pcapng.end == WEIR_PCAPNG_CUT)
		return weir_fail(err, -EPROTO, "%s is cut short: packet %" PRIu64 " is truncated",
				 source->input.name, source->records + 1);
	return 0;
}

/* libpcap reports faults only as text, in words meant for its own developers. */
static int explain(const struct weir_source *source, const char *cause, struct weir_err *err)
{
	const char *name = source->input.name;

	if (source->input.abandoned || source->input.failure ||
	    source->pcapng.end > WEIR_PCAPNG_WHOLE || strstr(cause, "truncated"))
		return end(source, true, err);
	if (strstr(cause, "no Interface Description Blocks"))
		return weir_fail(err, -ENODATA, "%s has no interface and no packets", name);
	if (strstr(cause, "unknown file format"))
		return weir_fail(err, -EPROTO, "%s is not a pcap or pcapng capture", name);
	return fail_read(source, cause, err);
}

int weir_source_open(struct weir_source *source, const char *path, struct weir_err *err)
{
	const uint32_t pcapng_magic = WEIR_PCAPNG_MAGIC;
	char cause[PCAP_ERRBUF_SIZE];
	const int rc = weir_input_open(&source->input, path, err);

	if (rc)
		return rc;
	source->is_pcapng = weir_input_need(&source->input, sizeof(pcapng_magic)) &&
			    !memcmp(source->input.next, &pcapng_magic, sizeof(pcapng_magic));
	source->buffer = malloc(BUFFER_BYTES);
	FILE *file = source->buffer
			     ? fopencookie(source, "r",
					   (cookie_io_functions_t){ .read = read_for_libpcap })
			     : NULL;
	if (!file)
		return weir_fail(err, -ENOMEM, "out of memory");
	setvbuf(file, source->buffer, _IOFBF, BUFFER_BYTES);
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

/*
 * Takes the records of an ordinary pcap file where they lie. Through libpcap they
 * would be copied once more, and cut if longer than the file's snap length.
 */
static int next_direct(struct weir_source *source, struct weir_record *record, const uint8_t **data,
		       struct weir_err *err)
{
	struct weir_input *input = &source->input;

	if (!weir_input_need(input, sizeof(*record)))
		return end(source, input->unread_bytes, err);
	memcpy(record, input->next, sizeof(*record));
	if (record->captured_bytes > CAPTURED_MAX_BYTES)
		return fail_read(source, "its length is impossible, so the file is damaged", err);
	if (source->header.magic == MAGIC_US)
		record->nanoseconds *= WEIR_NS_PER_US;

	const size_t size = sizeof(*record) + record->captured_bytes;

	if (!weir_input_need(input, size))
		return end(source, true, err);
	*data = input->next + sizeof(*record);
	weir_input_skip(input, size);
	return 1;
}

static int next_from_libpcap(struct weir_source *source, struct weir_record *record,
			     const uint8_t **data, struct weir_err *err)
{
	struct pcap_pkthdr *header;
	const int rc = pcap_next_ex(source->pcap, &header, data);

	if (rc == PCAP_ERROR)
		return explain(source, pcap_geterr(source->pcap), err);
	if (rc != 1)
		return end(source, false, err);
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
	weir_pcapng_filter_free(&source->pcapng);
	weir_input_close(&source->input);
	free(source->buffer);
}
