/* SPDX-License-Identifier: BSD-3-Clause */
/* What the program in front of weir makes of the heartbeat. Safe in a forked child. */
#pragma once

#include "bpf/layout.h"
#include "cli/clock.h"

#include <stdbool.h>

static inline bool weir_xdp_heartbeat_is_late(const volatile struct weir_meta *meta)
{
	const uint64_t heartbeat_ns = meta->heartbeat_ns;

	return (int64_t)(weir_clock_ns() - heartbeat_ns) > (int64_t)meta->heartbeat_timeout_ns;
}

/* Whether it bypasses weir for want of one. */
static inline bool weir_xdp_is_stalled(const volatile struct weir_meta *meta)
{
	return (meta->ifindex[0] || meta->ifindex[1]) && meta->bypass_on_failure &&
	       weir_xdp_heartbeat_is_late(meta);
}
