/* SPDX-License-Identifier: BSD-3-Clause */
/* `bypass on|off` and `detach`. They work on the pins, so a weir that is stuck cannot refuse. */
#pragma once

#include "bpf/weirctl/weirctl.h"

weirctl_tool_fn weirctl_bypass, weirctl_detach;
