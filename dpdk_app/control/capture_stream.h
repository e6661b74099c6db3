/* SPDX-License-Identifier: BSD-3-Clause */
/* weir's side of `weirctl capture`: sends a client the pieces of a pcapng file (cli/protocol.h). */
#pragma once

#include "dpdk_app/commands/app.h"

#include <event2/buffer.h>

/* How often weir_capture_stream_pump should be called. */
#define WEIR_CAPTURE_PUMP_NS (10 * WEIR_NS_PER_MS)

struct weir_capture_stream;

int weir_capture_stream_open(struct weir_app *app, const struct weir_command *command,
			     struct weir_capture_stream **stream, struct weir_err *err);

/* Adds a piece to `out`, unless much is there already. False once the last one has been added. */
bool weir_capture_stream_pump(struct weir_capture_stream *stream, struct evbuffer *out);

/* Makes what has been captured so far the last of it. */
void weir_capture_stream_end(struct weir_capture_stream *stream);

/* Accepts NULL. */
void weir_capture_stream_close(struct weir_capture_stream *stream);
