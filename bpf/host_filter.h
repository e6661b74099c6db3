/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the program of --host stays on its interface without a process: as a tc filter, which the
 * next weir replaces in one step. The program is pinned as `host`, so that the filter's instance
 * can be found. The pinnable links of tcx would be simpler, but they need Linux 6.6.
 *
 * Interfaces are those of the caller's network namespace. Failures are negative errnos.
 */
#pragma once

#include <stdbool.h>

#define WEIR_HOST_PIN "host"

/* Puts a program at an interface's ingress. Sets *made_qdisc if that took a new qdisc. */
int weir_host_filter_add(unsigned ifindex, int program_fd, bool *made_qdisc);

/* With `and_qdisc`, that goes too, unless somebody else has added filters to it or replaced it. */
int weir_host_filter_remove(unsigned ifindex, bool and_qdisc);

/* Whether a program, or the one that is pinned at a path, is in the interface's filter. */
bool weir_host_filter_runs(unsigned ifindex, int program_fd);
bool weir_host_filter_has(unsigned ifindex, const char *pin);

/* Whether the interface has tcx programs, which run first and may keep frames from any filter. */
bool weir_host_filter_is_preceded(unsigned ifindex);
