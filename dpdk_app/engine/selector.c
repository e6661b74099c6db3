/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/selector.h"

#include "dpdk_app/engine/addresses.h"
#include "dpdk_app/engine/burst_match.h"

int weir_selector_compile(struct weir_selector *selector, const struct weir_selectors *selectors,
			  struct weir_datapath *datapath, struct weir_err *err)
{
	for (unsigned role = 0; role < WEIR_LIST_ROLES; role++) {
		const char *name = selectors->lists[role];

		if (*name && !(selector->lists[role] = weir_list_need(datapath->lists, name, err)))
			return -EINVAL;
	}
	return *selectors->match
		       ? weir_match_compile(selectors->match, datapath->params.wire->link_type,
					    &selector->match, err)
		       : 0;
}

void weir_selector_release(struct weir_selector *selector)
{
	weir_match_free(selector->match);
}

static uint64_t find_listed(const struct weir_node *node, const struct weir_list *list,
			    const struct weir_addresses *addresses, uint64_t among)
{
	uint64_t values[WEIR_BURST_MAX];

	return weir_prefix_table_find_burst(list->table, addresses, among,
					    weir_list_floor(node->lcore->now_ns), values);
}

uint64_t weir_selector_run(const struct weir_node *node, const struct weir_burst *burst)
{
	const struct weir_selector *selector = node->selector;
	uint64_t picked = selector->match ? weir_burst_match(selector->match, burst)
					  : weir_burst_mask(burst->n);

	for (unsigned destination = 0; destination < 2; destination++) {
		const struct weir_list *wanted = selector->lists[WEIR_FROM + destination];
		const struct weir_list *exempt = selector->lists[WEIR_NOT_FROM + destination];
		struct weir_addresses addresses;

		if (!picked || (!wanted && !exempt))
			continue;
		weir_addresses_read(&addresses, burst->pkts, burst->n, node->datapath->link,
				    destination);
		if (wanted)
			picked = find_listed(node, wanted, &addresses, picked);
		if (exempt)
			picked &= ~find_listed(node, exempt, &addresses, picked);
	}
	return picked;
}
