/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The bytes of the input file or pipe, which libarchive decompresses if it finds them
 * compressed. Plain bytes are used where read() put them, as soon as it has.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most that weir_input_need can put in one piece. */
#define WEIR_INPUT_PIECE_BYTES (260 * 1024)

struct weir_input {
	const char *name; /* for messages */
	const uint8_t *next;
	size_t unread_bytes; /* at next */

	uint64_t read_bytes; /* before decompression */
	uint64_t size_bytes; /* the same; 0 for a pipe */

	/*
	 * Optional. Called before each large read, and ten times a second while a
	 * pipe is silent. Returning false ends the input, and sets abandoned.
	 */
	bool (*keep_reading)(void *ctx, bool waiting);
	void *ctx;
	bool abandoned;
	const char *failure; /* why the input ended early, or NULL */

	int fd, read_errno;
	bool at_file_end, ended;
	struct archive *archive;
	uint8_t *file_buffer, *piece;
	const uint8_t *block; /* what libarchive gave, and next has not reached */
	size_t block_bytes;
	uint64_t block_end;
};

/* input starts zeroed and must not move. "-" is standard input. */
int weir_input_open(struct weir_input *input, const char *path, struct weir_err *err);

/* The slow path of weir_input_need. */
bool weir_input_gather(struct weir_input *input, size_t size);

/* Makes size bytes unread at next, which may move. False if the input ends before that. */
static inline bool weir_input_need(struct weir_input *input, size_t size)
{
	return weir_likely(input->unread_bytes >= size) || weir_input_gather(input, size);
}

/* The bytes stay valid until the next weir_input_need. */
static inline void weir_input_skip(struct weir_input *input, size_t size)
{
	input->next += size;
	input->unread_bytes -= size;
}

/* Where next is, in the decompressed bytes. */
static inline uint64_t weir_input_offset(const struct weir_input *input)
{
	return input->block_end - input->block_bytes - input->unread_bytes;
}

/* As read(), but 0 stands for any end. */
size_t weir_input_read(struct weir_input *input, void *buffer, size_t size);

/* The name of the compression, which is also that of its program, or NULL for none. */
const char *weir_input_compression(const struct weir_input *input);

void weir_input_close(struct weir_input *input);
