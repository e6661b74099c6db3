/* SPDX-License-Identifier: BSD-3-Clause */
/* The HTTP server of --metrics. It only reads: GET /metrics is all there is. */
#pragma once

#include "dpdk_app/commands/app.h"

#include <sys/socket.h>

/* Past about this many connections, new ones wait until some have closed or timed out. */
#define WEIR_METRICS_CONNECTIONS_MAX 512
#define WEIR_METRICS_TIMEOUT_S 10

struct event_base;
struct weir_metrics;

/* Reads PORT, :PORT, IPV4:PORT, [IPV6]:PORT or localhost:PORT. Looks up no name. */
int weir_metrics_address(const char *text, struct sockaddr_storage *address, struct weir_err *err);

int weir_metrics_create(struct event_base *base, struct weir_app *app,
			struct weir_metrics **metrics, struct weir_err *err);

/* Call now and then, to accept connections again after too many. Both accept NULL. */
void weir_metrics_tick(struct weir_metrics *metrics);
void weir_metrics_destroy(struct weir_metrics *metrics);
