/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The thread that follows links and interfaces. Asking the kernel about an interface takes its
 * RTNL lock, which anything on the host can hold for seconds (`ethtool -t` does), so the
 * control thread leaves that to this one. It runs on every link event, and every
 * WEIR_PORTS_POLL_NS for what has no event: DPDK's own links and the number of queues.
 *
 * The thread never writes to the log. It queues its messages for the control thread.
 */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct weir_monitor;
struct weir_ports;

/* One round of the thread's work. `query` says that an interface may have changed. */
typedef void weir_monitor_round(struct weir_ports *ports, bool query);

/* Sets ports->monitor. The thread does not run yet. */
int weir_monitor_create(struct weir_ports *ports, struct weir_err *err);

/* Needs ports->netlink. Until the stop, ports->notes leads to the queue of messages. */
int weir_monitor_start(struct weir_ports *ports, weir_monitor_round *round, struct weir_err *err);

/* Ends the thread, if it runs, and logs its last messages. */
void weir_monitor_destroy(struct weir_ports *ports);

/* For the control thread: readable when there are messages, or after weir_monitor_notify. */
int weir_monitor_event_fd(const struct weir_monitor *monitor);
void weir_monitor_log_messages(struct weir_monitor *monitor);

/* For the monitor thread: has the control thread poll the ports soon. */
void weir_monitor_notify(struct weir_monitor *monitor);

/* For any thread: has the next round query the kernel even without an event. */
void weir_monitor_query_again(struct weir_monitor *monitor);

/*
 * For an lcore whose device has refused frames with this errno. The kernel may announce a lost
 * carrier up to a second late, so this has the link checked now. If the errno says that the
 * interface is down or gone, it also marks the port's link as down.
 */
void weir_monitor_tx_failed(struct weir_ports *ports, uint16_t port, int error, uint64_t now_ns);
