/* SPDX-License-Identifier: BSD-3-Clause */
/* The start on kernel interfaces: finding them, choosing a driver and claiming them. */
#pragma once

#include "dpdk_app/ports/driver.h"

int weir_inline_check_options(const struct weir_ports_options *options, struct weir_err *err);

/* Fills in ports->ifaces and the ports. Only reads. */
int weir_inline_find(struct weir_ports *ports, struct weir_err *err);

/* Probes the driver that was asked for, or else the best one that can serve. */
int weir_inline_choose_driver(struct weir_ports *ports, struct weir_err *err);

/* Claims the interfaces and starts the driver, or the next best. -EBUSY if they are in use. */
int weir_inline_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		      struct weir_err *err);

/* Claims an interface that is locked, or for --host shares it. */
int weir_inline_claim(struct weir_ports *ports, struct weir_iface *iface, struct weir_err *err);

/* Has a port's link follow the interface that it now has. */
void weir_inline_link(struct weir_ports *ports, uint16_t port);

/* Whether the packet driver may take the place of one that cannot serve. */
bool weir_inline_may_substitute(const struct weir_ports *ports);
