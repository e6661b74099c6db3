/* SPDX-License-Identifier: BSD-3-Clause */
/* A stage's selectors, compiled. It never changes, though the contents of its lists do. */
#pragma once

#include "dpdk_app/engine/node.h"

struct weir_selector {
	struct weir_match *match, *match_ip;
	struct weir_match *match_as_ip; /* for a hint; NULL if `match` is about the link */
	const struct weir_list *lists[WEIR_LIST_ROLES];
};

/* Control thread. The selector starts zeroed, and must be released also after a failure. */
int weir_selector_compile(struct weir_selector *selector, const struct weir_selectors *selectors,
			  struct weir_datapath *datapath, struct weir_err *err);
void weir_selector_release(struct weir_selector *selector);

/* For weir_node_select. */
uint64_t weir_selector_run(const struct weir_node *node, const struct weir_burst *burst);

/* A bit for each packet that the node's selectors pick. Without any, that is all. */
static inline uint64_t weir_node_select(const struct weir_node *node,
					const struct weir_burst *burst)
{
	return node->selector ? weir_selector_run(node, burst) : weir_burst_mask(burst->n);
}
