/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "dpdk_app/engine/packet.h"
#include "dpdk_app/match/match.h"

/* Tests a burst against an expression: a bit for each packet that matches. */
uint64_t weir_burst_match(const struct weir_match *match, const struct weir_burst *burst);
