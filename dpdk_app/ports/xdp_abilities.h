/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whether a kernel driver's own XDP can do what weir needs. That a program attaches proves little.
 */
#pragma once

#include "dpdk_app/ports/iface.h"

/*
 * Why native XDP would not work on an interface, as in "cannot redirect frames", or NULL. Many
 * drivers take redirected frames only while they have a program, so that is asked once `attached`.
 */
const char *weir_xdp_native_fault(const struct weir_iface *iface, bool attached);
