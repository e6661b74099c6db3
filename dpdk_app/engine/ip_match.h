/* SPDX-License-Identifier: BSD-3-Clause */
/* `match-ip`: an expression on the IP packet that the parser found, whatever lay before it. */
#pragma once

#include "dpdk_app/engine/node.h"

/* A bit for each of `among` that matches. The expression is compiled for DLT_RAW. */
uint64_t weir_ip_match(const struct weir_node *node, const struct weir_match *match,
		       const struct weir_burst *burst, uint64_t among);

/*
 * Gives a hint if the same expression came to `matches` on frames only because of their wrapping.
 */
void weir_ip_match_compare(const struct weir_node *node, const struct weir_match *match,
			   const struct weir_burst *burst, uint64_t matches);
