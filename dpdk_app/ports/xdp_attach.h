/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts the xdp driver's program on its interfaces, in the best mode that all of them allow. */
#pragma once

#include "dpdk_app/ports/driver.h"

/* Whether an earlier weir of this instance left its program on just these interfaces. */
bool weir_xdp_finds_own(const struct weir_ports *ports);

/*
 * Takes over that program's links, or makes new ones. If native mode was chosen and fails, an
 * inherited bypass goes on in the generic hook.
 */
int weir_xdp_attach_all(struct weir_ports *ports, struct weir_err *err);

/* For a port with a new interface. If that cannot be native, the others follow it. */
int weir_xdp_attach_successor(struct weir_ports *ports, uint16_t port, struct weir_err *err);
