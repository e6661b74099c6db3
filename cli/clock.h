/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "core/base/util.h"

#include <stdint.h>
#include <time.h>

/* The clock of the control plane, and of every time in the pinned maps. Lcores use the TSC. */
static inline uint64_t weir_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * WEIR_NS_PER_S + now.tv_nsec;
}
