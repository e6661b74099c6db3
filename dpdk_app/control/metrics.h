/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The HTTP server of --metrics. It only reads: GET /metrics is all there is. A connection carries
 * one request, so a client can make weir hold no more than that request and its reply.
 */
#pragma once

#include "dpdk_app/commands/app.h"

#include <sys/socket.h>

/* One more is accepted by closing the oldest. */
#define WEIR_METRICS_CONNECTIONS_MAX 256

/* For the whole of a connection, however busy it is. */
#define WEIR_METRICS_TIMEOUT_S 10

struct event_base;
struct weir_metrics;

/* Reads PORT, :PORT, IPV4:PORT, [IPV6]:PORT or localhost:PORT. Looks up no name. */
int weir_metrics_address(const char *text, struct sockaddr_storage *address, struct weir_err *err);

int weir_metrics_create(struct event_base *base, struct weir_app *app,
			struct weir_metrics **metrics, struct weir_err *err);

/* Accepts NULL. */
void weir_metrics_destroy(struct weir_metrics *metrics);
