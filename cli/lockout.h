/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * --inline takes every frame that arrives on an interface, so the host's own
 * stack gets none. That locks out an operator who reaches the host through it.
 */
#pragma once

#include "core/base/error.h"

#define WEIR_LOCKOUT_TEXT_SIZE 208

/*
 * Looks for a default route, in any table, and for an address that is not link-local. Either
 * may be on the interface or on one stacked on it, such as a VLAN, a bridge or a bond.
 *
 * Writes a clause such as "eth0 carries this host's address 192.0.2.1 (on br0)", or an
 * empty string if there is neither or no such interface. Fails only if netlink does.
 */
int weir_lockout_find(const char *interface, char text[WEIR_LOCKOUT_TEXT_SIZE],
		      struct weir_err *err);
