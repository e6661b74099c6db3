/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How near a local UDP server is to all that it can do, in per cent: the share
 * of the time that datagrams wait in its socket.
 *
 * The length of the queue would not do for automatic shedding. It is near zero
 * at any load that the server can bear and at the limit beyond that, so it says
 * nothing of how far to step. The share of the time that there is a queue rises
 * steadily with the load, reaches 100 when the server stops keeping up, and does
 * not depend on the size of the buffer.
 *
 * The kernel does not keep that figure, so it is estimated from probes through
 * sock_diag, in the caller's network namespace.
 */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

struct weir_udp_backlog;

/*
 * Follows the sockets that receive for an endpoint, written [ADDR:]PORT, as they come and go.
 * Fails with -EINVAL for a bad endpoint, and with -ENOENT if it has no socket now.
 */
int weir_udp_backlog_new(struct weir_udp_backlog **backlog, const char *endpoint,
			 struct weir_err *err);

/* How long to wait before the next probe. It varies, so as not to keep step with the traffic. */
uint64_t weir_udp_backlog_interval_ns(struct weir_udp_backlog *backlog);

/* Notes which sockets have a queue, or have dropped a datagram since the last probe. */
int weir_udp_backlog_probe(struct weir_udp_backlog *backlog, struct weir_err *err);

/* The highest share of any socket since the last call, or -1 if no probe found a socket. */
double weir_udp_backlog_take(struct weir_udp_backlog *backlog);

void weir_udp_backlog_free(struct weir_udp_backlog *backlog);
