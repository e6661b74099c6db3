/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/metrics.h"

#include "dpdk_app/views/prometheus.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_BYTES_MAX 8192

/* evhttp limits the headers, but buffers a chunked body's lines however long they are. */
#define INPUT_BYTES_MAX ((size_t)2 * HEADER_BYTES_MAX)

struct client {
	struct evhttp_connection *connection; /* NULL while the place is free */
	struct event deadline;
	uint64_t serial; /* in the order of arrival */
};

struct weir_metrics {
	struct evhttp *http;
	struct evconnlistener *listener; /* owned by http */
	struct bufferevent *accepted;    /* the newest connection, until it has a place */
	struct event registration;
	uint64_t n_accepted;
	struct client clients[WEIR_METRICS_CONNECTIONS_MAX];
};

int weir_metrics_address(const char *text, struct sockaddr_storage *address, struct weir_err *err)
{
	const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
	const bool loopback = !colon || colon == text || !strncmp(text, "localhost:", 10);
	int size = sizeof(*address);
	uint64_t number;
	char full[80];

	snprintf(full, sizeof(full), "%s%s", loopback ? "127.0.0.1:" : "", loopback ? port : text);
	if (weir_number_parse(port, 1, UINT16_MAX, &number, err) ||
	    (!loopback && text[0] != '[' && strchr(text, ':') != colon) ||
	    evutil_parse_sockaddr_port(full, (struct sockaddr *)address, &size))
		return weir_fail(err, -EINVAL,
				 "--metrics: '%s' is not PORT, IPV4:PORT or [IPV6]:PORT", text);
	return 0;
}

/* Whatever a client sends after its first request stays in the kernel. */
static void stop_reading(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	bufferevent_disable(evhttp_connection_get_bufferevent(connection), EV_READ);
}

static bool asks_for_all_classes(struct evhttp_request *request)
{
	struct evkeyvalq query;
	bool all;

	evhttp_parse_query_str(evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)),
			       &query);
	all = !strcmp(evhttp_find_header(&query, "classes") ?: "", "all");
	evhttp_clear_headers(&query);
	return all;
}

static void scrape(struct evhttp_request *request, void *ctx)
{
	struct weir_app *app = ctx;
	const struct weir_exposition exposition = {
		.config = weir_engine_config(app->engine),
		.stats = weir_app_snapshot(app),
		.wire = app->wire,
		.maps = app->maps,
		.engine = app->engine,
		.all_classes = asks_for_all_classes(request),
		.forwarding = weir_engine_forwarding(app->engine),
	};
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	stop_reading(request);
	if (out)
		weir_prometheus_print(&exposition, out);
	if (!out || fclose(out) ||
	    evbuffer_add(evhttp_request_get_output_buffer(request), text, length)) {
		evhttp_send_error(request, HTTP_INTERNAL, NULL);
	} else {
		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evhttp_add_header(evhttp_request_get_output_headers(request), "Connection",
				  "close");
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
	free(text);
}

static void not_found(struct evhttp_request *request, void *ctx)
{
	stop_reading(request);
	evhttp_send_error(request, HTTP_NOTFOUND, "The metrics are at /metrics");
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *info, void *ctx)
{
	struct client *client = ctx;

	if (evbuffer_get_length(input) > INPUT_BYTES_MAX)
		event_active(&client->deadline, EV_TIMEOUT, 0);
}

/* evhttp calls this however a connection ends. */
static void on_close(struct evhttp_connection *connection, void *ctx)
{
	struct client *client = ctx;

	evbuffer_remove_cb(bufferevent_get_input(evhttp_connection_get_bufferevent(connection)),
			   on_input, client);
	event_del(&client->deadline);
	client->connection = NULL;
}

static void on_deadline(evutil_socket_t fd, short events, void *ctx)
{
	const struct client *client = ctx;

	evhttp_connection_free(client->connection);
}

static struct client *make_room(struct weir_metrics *metrics)
{
	struct client *oldest = metrics->clients;

	for (unsigned i = 0; i < WEIR_METRICS_CONNECTIONS_MAX; i++) {
		if (!metrics->clients[i].connection)
			return &metrics->clients[i];
		if (metrics->clients[i].serial < oldest->serial)
			oldest = &metrics->clients[i];
	}
	evhttp_connection_free(oldest->connection);
	return oldest;
}

/*
 * libevent 2.1 does not announce a new connection. It only asks on_accept() for a bufferevent,
 * and then makes the connection the argument of that bufferevent's callbacks. This runs next.
 */
static void register_client(evutil_socket_t fd, short events, void *ctx)
{
	static const struct timeval timeout = { .tv_sec = WEIR_METRICS_TIMEOUT_S };
	struct weir_metrics *metrics = ctx;
	void *connection; /* NULL if evhttp has closed it already */

	bufferevent_getcb(metrics->accepted, NULL, NULL, NULL, &connection);
	if (connection) {
		struct client *client = make_room(metrics);

		client->connection = connection;
		client->serial = metrics->n_accepted++;
		evtimer_assign(&client->deadline, event_get_base(&metrics->registration),
			       on_deadline, client);
		event_add(&client->deadline, &timeout);
		evhttp_connection_set_closecb(connection, on_close, client);
		evbuffer_add_cb(bufferevent_get_input(metrics->accepted), on_input, client);
	}
	bufferevent_decref(metrics->accepted);
	metrics->accepted = NULL;
	evconnlistener_enable(metrics->listener);
}

/* Accepts one at a time, so that each client's request is read before others can displace it. */
static struct bufferevent *on_accept(struct event_base *base, void *ctx)
{
	struct weir_metrics *metrics = ctx;

	metrics->accepted = bufferevent_socket_new(base, -1, 0);
	if (metrics->accepted) {
		bufferevent_incref(metrics->accepted);
		evconnlistener_disable(metrics->listener);
		event_active(&metrics->registration, EV_TIMEOUT, 0);
	}
	return metrics->accepted;
}

int weir_metrics_create(struct event_base *base, struct weir_app *app, struct weir_metrics **result,
			struct weir_err *err)
{
	struct sockaddr_storage address;
	struct weir_metrics *metrics;

	if (weir_metrics_address(app->args->metrics, &address, err))
		return -EINVAL;
	*result = metrics = calloc(1, sizeof(*metrics));
	if (!metrics || !(metrics->http = evhttp_new(base)))
		return weir_fail(err, -ENOMEM, "out of memory");
	evtimer_assign(&metrics->registration, base, register_client, metrics);
	/* With a deferred accept, a scraper takes a place only once its request has come. */
	metrics->listener =
		evconnlistener_new_bind(base, NULL, NULL,
					LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE |
						LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_DEFERRED_ACCEPT,
					SOMAXCONN, (struct sockaddr *)&address, sizeof(address));
	if (!metrics->listener || !evhttp_bind_listener(metrics->http, metrics->listener))
		return weir_fail(err, -EIO, "cannot serve metrics at %s: %m", app->args->metrics);
	evhttp_set_allowed_methods(metrics->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(metrics->http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(metrics->http, 0);
	evhttp_set_bevcb(metrics->http, on_accept, metrics);
	evhttp_set_cb(metrics->http, "/metrics", scrape, app);
	evhttp_set_gencb(metrics->http, not_found, NULL);
	return 0;
}

void weir_metrics_destroy(struct weir_metrics *metrics)
{
	if (metrics && metrics->accepted) {
		event_del(&metrics->registration);
		bufferevent_decref(metrics->accepted);
	}
	if (metrics && metrics->http)
		evhttp_free(metrics->http);
	free(metrics);
}
