/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "bpf/weirctl/weirctl.h"

/*
 * `report WORKER --pid PID`: feeds a process's `cpu` and `memory` to wherever `set metric`
 * would go, until a signal. When the process ends, it reports a failed reading and fails.
 */
weirctl_tool_fn weirctl_report;
