/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/server.h"

#include "cli/protocol.h"
#include "dpdk_app/control/capture_stream.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct client {
	struct weir_server *server;
	struct bufferevent *link; /* NULL while the place is free */
	struct evbuffer *partial; /* the request so far, set aside so that it is searched once */
	struct event *deadline;
	uint64_t last_turn; /* when its deadline was last set */
	/* While it has one of these two, its deadline is the time for weir's next step. */
	struct weir_later *later;
	struct weir_capture_stream *capture;
};

struct weir_server {
	struct weir_app *app;
	struct event *listener;
	uint64_t turn;
	struct client clients[WEIR_CLIENTS_MAX];
	struct weir_request request;
};

static size_t pending_bytes(const struct client *client)
{
	return client->link ? evbuffer_get_length(client->partial) : 0;
}

static void close_client(struct client *client)
{
	if (client->later)
		json_decref(client->later->finish(client->later));
	weir_capture_stream_close(client->capture);
	if (client->link)
		bufferevent_free(client->link);
	if (client->partial)
		evbuffer_free(client->partial);
	if (client->deadline)
		event_free(client->deadline);
	*client = (struct client){ 0 };
}

/* Says why, if that can be done at once and not in the middle of another reply. */
static void close_with_error(struct client *client, const struct weir_err *why)
{
	char *reply = weir_reply_encode(-ECONNABORTED, why, NULL, NULL);

	if (reply && !client->capture && !evbuffer_get_length(bufferevent_get_output(client->link)))
		dprintf(bufferevent_getfd(client->link), "%s\n", reply);
	free(reply);
	close_client(client);
}

/*
 * A client has a fixed time for each step: to begin a request, to finish it, and to read the
 * reply. Single bytes do not extend it, or a slow client could hold its memory for ever.
 */
static void begin_step(struct client *client)
{
	const uint64_t ns = client->later     ? client->later->wait_ns
			    : client->capture ? WEIR_CAPTURE_PUMP_NS
					      : WEIR_CLIENT_TIMEOUT_S * WEIR_NS_PER_S;

	client->last_turn = ++client->server->turn;
	event_add(client->deadline,
		  &(struct timeval){ ns / WEIR_NS_PER_S, ns % WEIR_NS_PER_S / WEIR_NS_PER_US });
}

/* Takes over the reply, which is NULL for lack of memory. */
static void send_reply(struct client *client, char *reply)
{
	begin_step(client);
	if (!reply || evbuffer_add_printf(bufferevent_get_output(client->link), "%s\n", reply) < 0)
		close_client(client);
	free(reply);
}

static void finish_later(struct client *client)
{
	json_t *result = client->later->finish(client->later);

	client->later = NULL;
	send_reply(client, result ? weir_reply_encode(0, NULL, NULL, result) : NULL);
}

static void on_last_piece_sent(struct bufferevent *link, void *client)
{
	close_client(client);
}

/*
 * A request that lacks its newline when the client goes is never run. A client that only shuts down
 * its side still gets the rest of its capture.
 */
static void on_disconnect(struct bufferevent *link, short events, void *ctx)
{
	struct client *client = ctx;

	if (client->capture && events == (BEV_EVENT_READING | BEV_EVENT_EOF))
		weir_capture_stream_end(client->capture);
	else
		close_client(client);
}

static void pump_capture(struct client *client)
{
	if (!weir_capture_stream_pump(client->capture, bufferevent_get_output(client->link))) {
		weir_capture_stream_close(client->capture);
		client->capture = NULL;
		bufferevent_disable(client->link, EV_READ);
		bufferevent_setcb(client->link, NULL, on_last_piece_sent, on_disconnect, client);
	}
	begin_step(client);
}

static void on_deadline(evutil_socket_t fd, short events, void *ctx)
{
	struct client *client = ctx;
	struct weir_err why;

	if (pending_bytes(client))
		weir_err_set(&why, "the request was not finished within %d s",
			     WEIR_CLIENT_TIMEOUT_S);
	else
		weir_err_set(&why, "closed after %d s of silence", WEIR_CLIENT_TIMEOUT_S);
	if (client->later)
		finish_later(client);
	else if (client->capture)
		pump_capture(client);
	else
		close_with_error(client, &why);
}

static int perform(struct client *client, struct weir_call *call)
{
	const struct weir_request *request = &client->server->request;
	struct weir_app *app = client->server->app;

	switch (request->kind) {
	case WEIR_REQUEST_COMMAND:
		return weir_app_run(app, call);
	case WEIR_REQUEST_LOAD:
		return weir_app_load(app, &request->script, call->notes, call->err);
	case WEIR_REQUEST_CAPTURE:
		return weir_capture_stream_open(app, call->command, &client->capture, call->err);
	case WEIR_REQUEST_NAMES:
		call->result = weir_app_names(app);
	}
	return 0;
}

/* Returns NULL for lack of memory, or if the client has been given a `later`. */
static char *answer(struct client *client, const char *line, size_t length)
{
	struct weir_request *request = &client->server->request;
	json_t *note_list = json_array();
	const struct weir_notes notes = weir_notes_to_array(note_list);
	struct weir_err err;
	struct weir_call call = { &request->command, &notes, &err };
	int status = weir_request_decode(line, length, request, &err);

	if (!status) {
		status = perform(client, &call);
		weir_request_release(request);
	}
	client->later = call.later;
	if (!call.later)
		return weir_reply_encode(status, &err, note_list, call.result);
	json_decref(note_list);
	return NULL;
}

static void limit_pending(struct weir_server *server)
{
	struct client *largest = server->clients;
	struct weir_err why;
	size_t total = 0;

	for (unsigned i = 0; i < WEIR_CLIENTS_MAX; i++) {
		total += pending_bytes(&server->clients[i]);
		if (pending_bytes(&server->clients[i]) > pending_bytes(largest))
			largest = &server->clients[i];
	}
	if (pending_bytes(largest) > WEIR_REQUEST_MAX)
		weir_err_set(&why, "the request is too long: the limit is %u MiB",
			     WEIR_REQUEST_MAX >> 20);
	else if (total > WEIR_PENDING_BYTES_MAX)
		weir_err_set(&why, "too many long requests at once: the limit is %u MiB in all",
			     WEIR_PENDING_BYTES_MAX >> 20);
	else
		return;
	close_with_error(largest, &why);
}

/* Runs when input has come, and when a reply has gone. */
static void serve_client(struct bufferevent *link, void *ctx)
{
	struct client *client = ctx;
	struct evbuffer *input = bufferevent_get_input(link);
	const ev_ssize_t newline = evbuffer_search(input, "\n", 1, NULL).pos;
	const char *line;
	size_t size;
	char *reply;

	if (client->capture) {
		evbuffer_drain(input, evbuffer_get_length(input));
		bufferevent_enable(link, EV_READ);
		return;
	}
	if (newline < 0) {
		if (!pending_bytes(client))
			begin_step(client);
		evbuffer_add_buffer(client->partial, input);
		bufferevent_enable(link, EV_READ);
		limit_pending(client->server);
		return;
	}
	bufferevent_disable(link, EV_READ);
	evbuffer_remove_buffer(input, client->partial, newline + 1);
	size = evbuffer_get_length(client->partial);
	line = (const char *)evbuffer_pullup(client->partial, -1);
	reply = line ? answer(client, line, size - 1) : NULL;
	evbuffer_drain(client->partial, size);
	if (client->later)
		begin_step(client);
	else
		send_reply(client, reply);
}

static struct client *make_room(struct weir_server *server)
{
	struct client *quietest = server->clients;
	struct weir_err why;

	for (unsigned i = 0; i < WEIR_CLIENTS_MAX; i++) {
		if (!server->clients[i].link)
			return &server->clients[i];
		if (server->clients[i].last_turn < quietest->last_turn)
			quietest = &server->clients[i];
	}
	weir_err_set(&why, "too many clients: the limit is %d, and this one was the quietest",
		     WEIR_CLIENTS_MAX);
	close_with_error(quietest, &why);
	return quietest;
}

/* Accepts one at a time, so that each client's request is read before others can displace it. */
static void on_connection(evutil_socket_t listening_fd, short events, void *ctx)
{
	struct weir_server *server = ctx;
	struct event_base *base = event_get_base(server->listener);
	const int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct client *client;

	if (fd < 0)
		return;
	client = make_room(server);
	*client = (struct client){
		.server = server,
		.link = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE),
		.partial = evbuffer_new(),
		.deadline = evtimer_new(base, on_deadline, client),
	};
	if (!client->link)
		close(fd);
	if (!client->link || !client->partial || !client->deadline) {
		close_client(client);
		return;
	}
	bufferevent_setcb(client->link, serve_client, serve_client, on_disconnect, client);
	begin_step(client);
	bufferevent_enable(client->link, EV_READ);
}

struct weir_server *weir_server_create(struct event_base *base, int fd, struct weir_app *app)
{
	struct weir_server *server = calloc(1, sizeof(*server));

	if (server) {
		server->app = app;
		server->listener = event_new(base, fd, EV_READ | EV_PERSIST, on_connection, server);
	}
	if (server && server->listener) {
		event_add(server->listener, NULL);
		return server;
	}
	free(server);
	close(fd);
	return NULL;
}

void weir_server_destroy(struct weir_server *server)
{
	if (!server)
		return;
	for (unsigned i = 0; i < WEIR_CLIENTS_MAX; i++)
		close_client(&server->clients[i]);
	event_del(server->listener);
	close(event_get_fd(server->listener));
	event_free(server->listener);
	free(server);
}
