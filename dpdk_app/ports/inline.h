/* SPDX-License-Identifier: BSD-3-Clause */
/* The start of --inline: finding its two interfaces, choosing a driver and claiming them. */
#pragma once

#include "dpdk_app/ports/driver.h"

/* Fills in ports->ifaces and the two ports. Only reads. */
int weir_inline_find(struct weir_ports *ports, struct weir_err *err);

/* Probes the driver that was asked for, or else the best one that can serve. */
int weir_inline_choose_driver(struct weir_ports *ports, struct weir_err *err);

/* Claims the interfaces and starts the driver, or the next best. -EBUSY if they are in use. */
int weir_inline_start(struct weir_ports *ports, const struct weir_port_wish *wishes,
		      struct weir_err *err);
