/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "bpf/weirctl/weirctl.h"

/*
 * Checks this machine, for the interfaces and PCI addresses in the command or for
 * all it has. Changes nothing. Fails only for what would stop weir on the named
 * devices; the rest is advice.
 */
weirctl_tool_fn weirctl_doctor;
