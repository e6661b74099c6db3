/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/replay/input.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Large enough to make system calls rare, small enough to stay in the CPU's cache. */
#define READ_BYTES (128 * 1024)
#define SILENCE_MS 100

static bool keep_reading(struct weir_input *input, bool waiting)
{
	if (input->keep_reading && !input->keep_reading(input->ctx, waiting))
		input->abandoned = true;
	return !input->abandoned;
}

static la_ssize_t read_file(struct archive *archive, void *ctx, const void **bytes)
{
	struct weir_input *input = ctx;
	struct pollfd pipe = { .fd = input->fd, .events = POLLIN };

	if (!input->size_bytes && input->keep_reading)
		for (int wait_ms = 0; poll(&pipe, 1, wait_ms) <= 0; wait_ms = SILENCE_MS)
			if (!keep_reading(input, true))
				return 0;

	const ssize_t n = read(input->fd, input->file_buffer, READ_BYTES);

	if (n < 0)
		input->read_errno = errno;
	else
		input->read_bytes += n;
	input->at_file_end = n == 0;
	*bytes = input->file_buffer;
	return n;
}

/* libarchive's own words differ with the format, and for some faults it has none. */
static const char *cause_of_failure(const struct weir_input *input)
{
	if (input->read_errno)
		return strerror(input->read_errno);
	if (archive_errno(input->archive) == ENOMEM)
		return "its compressed data is damaged, or needs more memory than there is";
	return input->at_file_end ? "its compressed data is cut short"
				  : "its compressed data is damaged";
}

int weir_input_open(struct weir_input *input, const char *path, struct weir_err *err)
{
	const bool piped = strcmp(path, "-") == 0;
	struct archive_entry *entry;
	struct stat status;

	input->name = piped ? "standard input" : path;
	input->fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0 || fstat(input->fd, &status) < 0)
		return weir_fail(err, -EIO, "cannot read %s: %m", input->name);
	if (isatty(input->fd))
		return weir_fail(err, -EINVAL, "%s is a terminal, not a capture", input->name);
	input->size_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;

	input->file_buffer = malloc(READ_BYTES);
	input->piece = malloc(WEIR_INPUT_PIECE_BYTES);
	input->archive = archive_read_new();
	if (!input->file_buffer || !input->piece || !input->archive)
		return weir_fail(err, -ENOMEM, "out of memory");

	/* Not every filter: some run other programs, or hold up a pipe to look far ahead. */
	archive_read_support_filter_bzip2(input->archive);
	archive_read_support_filter_gzip(input->archive);
	archive_read_support_filter_lz4(input->archive);
	archive_read_support_filter_xz(input->archive);
	archive_read_support_filter_zstd(input->archive);
	archive_read_support_format_raw(input->archive);
	archive_read_support_format_empty(input->archive);

	int rc = archive_read_open(input->archive, input, NULL, read_file, NULL);

	if (rc == ARCHIVE_OK)
		rc = archive_read_next_header(input->archive, &entry);
	if (rc == ARCHIVE_EOF)
		return weir_fail(err, -ENODATA, "%s is empty", input->name);
	if (rc != ARCHIVE_OK)
		return weir_fail(err, -EPROTO, "cannot read %s: %s", input->name,
				 cause_of_failure(input));
	return 0;
}

static bool next_block(struct weir_input *input)
{
	const void *block;
	la_int64_t offset;
	size_t size;
	int rc = ARCHIVE_EOF;

	if (!input->ended && keep_reading(input, false))
		rc = archive_read_data_block(input->archive, &block, &size, &offset);
	if (rc != ARCHIVE_OK) {
		if (rc != ARCHIVE_EOF)
			input->failure = cause_of_failure(input);
		input->ended = true;
		return false;
	}
	input->block = block;
	input->block_bytes = size;
	input->block_end += size;
	return true;
}

bool weir_input_gather(struct weir_input *input, size_t size)
{
	while (input->unread_bytes < size) {
		const size_t kept = input->unread_bytes;

		/* Only what straddles two blocks is copied. */
		if (kept)
			input->next = memmove(input->piece, input->next, kept);
		if (!input->block_bytes && !next_block(input))
			return false;

		const size_t n =
			kept ? WEIR_MIN(size - kept, input->block_bytes) : input->block_bytes;

		if (kept)
			memcpy(input->piece + kept, input->block, n);
		else
			input->next = input->block;
		input->unread_bytes += n;
		input->block += n;
		input->block_bytes -= n;
	}
	return true;
}

size_t weir_input_read(struct weir_input *input, void *buffer, size_t size)
{
	if (!weir_input_need(input, 1))
		return 0;
	size = WEIR_MIN(size, input->unread_bytes);
	memcpy(buffer, input->next, size);
	weir_input_skip(input, size);
	return size;
}

const char *weir_input_compression(const struct weir_input *input)
{
	return archive_filter_code(input->archive, 0) == ARCHIVE_FILTER_NONE
		       ? NULL
		       : archive_filter_name(input->archive, 0);
}

void weir_input_close(struct weir_input *input)
{
	archive_read_free(input->archive);
	if (input->name && input->fd >= 0)
		close(input->fd);
	free(input->file_buffer);
	free(input->piece);
}
