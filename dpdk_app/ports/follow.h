/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps weir working while its kernel interfaces change. A port stays with its interface when that
 * is renamed. When the interface goes, the port's link is down until another appears under its
 * last name or the one on the command line. A larger MTU may need a pool of larger mbufs, and
 * the packet driver in place of the xdp driver.
 */
#pragma once

#include <stdbool.h>

struct weir_ports;

/* For the monitor thread. `query` says that an interface may have changed. */
void weir_follow_interfaces(struct weir_ports *ports, bool query);
