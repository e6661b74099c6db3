/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells the XDP program and systemd's watchdog that every lcore is running. Both take silence for
 * failure, so each is served by a thread that does nothing else and shares no lock with the
 * control thread. They are two because a message to systemd can block.
 */
#pragma once

#include "bpf/maps.h"
#include "dpdk_app/engine/engine.h"

#define WEIR_HEARTBEAT_PERIOD_MAX_NS (20 * WEIR_NS_PER_MS)

struct weir_heartbeat;

/*
 * Call it on the control thread once EAL has started: the threads take that thread's CPUs, and so
 * stay off those of pinned lcores. There is no beat before the engine first forwards, since until
 * then an earlier run's XDP program may be carrying the traffic, and a beat would end its bypass.
 */
int weir_heartbeat_create(const struct weir_engine *engine, struct weir_maps *maps,
			  uint64_t period_ns, struct weir_heartbeat **heartbeat,
			  struct weir_err *err);

/* Beats at once, and from then on even if the engine has yet to forward, as before `start`. */
void weir_heartbeat_begin(struct weir_heartbeat *heartbeat);

/* Ends the beats, and tells the XDP program so at once. Accepts NULL. */
void weir_heartbeat_destroy(struct weir_heartbeat *heartbeat);
