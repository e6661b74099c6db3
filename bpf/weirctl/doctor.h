/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "bpf/weirctl/weirctl.h"

/*
 * Checks the instance, and then this machine: for the interfaces and PCI addresses in
 * the command, or for all it has. Changes nothing. Fails if the instance's traffic is cut
 * or bypassed now, or if weir should not be started on the named devices. The rest is advice.
 */
weirctl_tool_fn weirctl_doctor;
