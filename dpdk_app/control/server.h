/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves the control socket (cli/protocol.h) without ever waiting for a client.
 * Each has one request in hand at a time: its next is not read until the reply
 * has gone, which takes clients in turn and bounds what they can make us hold.
 */
#pragma once

#include "dpdk_app/commands/app.h"

/* One more is admitted by closing the connection that has been quiet for longest. */
#define WEIR_CLIENTS_MAX 64

/* Of unfinished requests, over all clients. Past it, the largest is refused. */
#define WEIR_PENDING_BYTES_MAX (384U << 20)

struct event_base;
struct weir_server;

/* Takes over the listening socket. NULL when out of memory. */
struct weir_server *weir_server_create(struct event_base *base, int fd, struct weir_app *app);

/* Accepts NULL. */
void weir_server_destroy(struct weir_server *server);
