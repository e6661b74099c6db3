/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Steers a shed fraction so that a worker's metric stays just under its limit.
 *
 * A worker's load is roughly proportional to the share of traffic that passes,
 * so each sample scales that share by a power of target / sample. The loop then
 * behaves alike whatever the size of the overload. The power is well below 1
 * because a sample describes a second or two ago.
 */
#pragma once

#include <stdint.h>

/* The next fraction, given the present one and a new sample. A failed sample changes nothing. */
uint32_t weir_auto_shed_step(uint32_t ppm, uint32_t max_ppm, double sample, int limit);
