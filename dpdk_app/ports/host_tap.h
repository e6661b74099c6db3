/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tap device through which --host gets its frames and returns them. It has no offloads, so the
 * kernel splits merged frames and finishes checksums on the way to it. It ends with the process.
 */
#pragma once

#include "dpdk_app/ports/iface.h"

/*
 * Makes one, with a program at its ingress, and brings it up. Returns the descriptor that keeps it
 * and takes its frames, or a negative errno. Nothing can be read from that: use a packet ring.
 */
int weir_host_tap_create(int program_fd, struct weir_iface *tap, struct weir_err *err);

/* Whether it is still there, with its program. If somebody has taken it down, this raises it. */
bool weir_host_tap_keep_up(const struct weir_iface *tap, int program_fd);
