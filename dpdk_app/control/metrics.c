/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/control/metrics.h"

#include "dpdk_app/views/prometheus.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_BYTES_MAX 8192

struct weir_metrics {
	struct evhttp *http;
	struct evconnlistener *listener; /* owned by http */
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

static void scrape(struct evhttp_request *request, void *ctx)
{
	struct weir_app *app = ctx;
	const struct weir_exposition exposition = {
		.config = weir_engine_config(app->engine),
		.stats = weir_app_snapshot(app),
		.wire = app->wire,
		.maps = app->maps,
		.forwarding = weir_engine_forwarding(app->engine),
	};
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out)
		weir_prometheus_print(&exposition, out);
	if (!out || fclose(out) ||
	    evbuffer_add(evhttp_request_get_output_buffer(request), text, length)) {
		evhttp_send_error(request, HTTP_INTERNAL, NULL);
	} else {
		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "text/plain; version=0.0.4; charset=utf-8");
		evhttp_send_reply(request, HTTP_OK, "OK", NULL);
	}
	free(text);
}

static void not_found(struct evhttp_request *request, void *ctx)
{
	evhttp_send_error(request, HTTP_NOTFOUND, "The metrics are at /metrics");
}

/*
 * Scrapers must not use up the descriptors that the control socket needs.
 * libevent 2.1 does not count connections, but each has an event in the loop.
 */
void weir_metrics_tick(struct weir_metrics *metrics)
{
	if (!metrics)
		return;
	if (event_base_get_num_events(evconnlistener_get_base(metrics->listener),
				      EVENT_BASE_COUNT_ADDED) < WEIR_METRICS_CONNECTIONS_MAX)
		evconnlistener_enable(metrics->listener);
	else
		evconnlistener_disable(metrics->listener);
}

static struct bufferevent *on_connection(struct event_base *base, void *metrics)
{
	weir_metrics_tick(metrics);
	return NULL; /* evhttp makes the usual one */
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
	metrics->listener = evconnlistener_new_bind(
		base, NULL, NULL, LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
		SOMAXCONN, (struct sockaddr *)&address, sizeof(address));
	if (!metrics->listener || !evhttp_bind_listener(metrics->http, metrics->listener))
		return weir_fail(err, -EIO, "cannot serve metrics at %s: %m", app->args->metrics);
	evhttp_set_allowed_methods(metrics->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(metrics->http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(metrics->http, 0);
	evhttp_set_timeout(metrics->http, WEIR_METRICS_TIMEOUT_S);
	evhttp_set_bevcb(metrics->http, on_connection, metrics);
	evhttp_set_cb(metrics->http, "/metrics", scrape, app);
	evhttp_set_gencb(metrics->http, not_found, NULL);
	return 0;
}

void weir_metrics_destroy(struct weir_metrics *metrics)
{
	if (metrics && metrics->http)
		evhttp_free(metrics->http);
	free(metrics);
}
