/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/capture_stream.h"

#include "dpdk_app/control/pcapng.h"
#include "dpdk_app/engine/capture.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* The most that waits for a client, and so the largest piece. */
#define WAITING_BYTES_MAX (1U << 20)

struct weir_capture_stream {
	struct weir_app *app;
	struct weir_capture *capture;
	struct evbuffer *piece;
	uint64_t clock_offset_ns; /* from the engine's to the time of day */
	uint64_t n_sent, n_wanted;
	bool before_shedding; /* it wants packets that XDP may shed */
	bool ending;
};

int weir_capture_stream_open(struct weir_app *app, const struct weir_command *command,
			     struct weir_capture_stream **result, struct weir_err *err)
{
	struct weir_capture_stream *stream = calloc(1, sizeof(*stream));
	struct timespec now;
	int stage, status = -ENOMEM;

	if (!stream || !(stream->piece = evbuffer_new()))
		weir_err_set(err, "out of memory");
	else if (!(status = weir_app_find_stage(app, command->name, &stage, err)))
		status = weir_capture_create(app->engine, command->point, stage, command->expr,
					     &stream->capture, err);
	if (status) {
		weir_capture_stream_close(stream);
		return status;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	stream->app = app;
	stream->clock_offset_ns =
		now.tv_sec * WEIR_NS_PER_S + now.tv_nsec - weir_engine_now_ns(app->engine);
	stream->n_wanted = command->number ?: UINT64_MAX;
	stream->before_shedding = command->point != WEIR_TAP_SENT;
	if (stream->before_shedding && !app->n_watching++)
		weir_app_configure_ports(app);
	weir_pcapng_begin(stream->piece, app->wire->link_type, WEIR_CAPTURE_SNAP_BYTES);
	*result = stream;
	return 0;
}

static void add_packet(struct weir_capture_stream *stream, const struct weir_captured *packet)
{
	const struct weir_passage *passage = &packet->passage;
	const bool dropped = passage->point == WEIR_TAP_DROPPED;
	char comment[2 * WEIR_NAME_SIZE];

	snprintf(comment, sizeof(comment), "stage=%s%s%s",
		 weir_engine_stage_name(stream->app->engine, passage->stage) ?: "(deleted)",
		 dropped ? " reason=" : "", dropped ? weir_drop_name(passage->reason) : "");
	weir_pcapng_add(stream->piece,
			&(struct weir_pcapng_packet){ packet->time_ns + stream->clock_offset_ns,
						      packet->data, packet->len, packet->whole_len,
						      comment });
	stream->n_sent++;
}

bool weir_capture_stream_pump(struct weir_capture_stream *stream, struct evbuffer *out)
{
	const struct weir_captured *packet;
	bool last = false;

	while (!last &&
	       evbuffer_get_length(out) + evbuffer_get_length(stream->piece) < WAITING_BYTES_MAX) {
		packet = weir_capture_next(stream->capture);
		if (!packet && !stream->ending)
			break;
		if (packet)
			add_packet(stream, packet);
		last = !packet || stream->n_sent == stream->n_wanted;
	}
	if (last || evbuffer_get_length(stream->piece))
		evbuffer_add_printf(out,
				    "{\"bytes\":%zu,\"packets\":%" PRIu64 ",\"skipped\":%" PRIu64
				    ",\"last\":%s}\n",
				    evbuffer_get_length(stream->piece), stream->n_sent,
				    weir_capture_skipped(stream->capture), last ? "true" : "false");
	evbuffer_add_buffer(out, stream->piece);
	return !last;
}

void weir_capture_stream_end(struct weir_capture_stream *stream)
{
	weir_capture_stop(stream->capture);
	stream->ending = true;
}

void weir_capture_stream_close(struct weir_capture_stream *stream)
{
	if (!stream)
		return;
	weir_capture_destroy(stream->capture);
	if (stream->before_shedding && !--stream->app->n_watching)
		weir_app_configure_ports(stream->app);
	if (stream->piece)
		evbuffer_free(stream->piece);
	free(stream);
}
