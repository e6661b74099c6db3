/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Brings up the interfaces that --link-follow holds down, once weir can no longer do so. The
 * kernel keeps an interface down after the process that set it so has died, and bypass would
 * stay cut. So a small child process waits for weir to end or to stall.
 */
#pragma once

#include "bpf/layout.h"
#include "core/base/error.h"

#include <stdint.h>

struct weir_link_guard;

/* Forks, so call it before the pool and the sockets exist. */
int weir_link_guard_start(struct weir_link_guard **guard, const volatile struct weir_meta *meta,
			  struct weir_err *err);

/* Says which interface is held down for a port, or 0 for none. Accepts NULL. */
void weir_link_guard_set(struct weir_link_guard *guard, uint16_t port, unsigned ifindex);

/* Accepts NULL. */
void weir_link_guard_stop(struct weir_link_guard *guard);
