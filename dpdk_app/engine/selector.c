/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/selector.h"

#include "dpdk_app/engine/addresses.h"
#include "dpdk_app/engine/burst_match.h"
#include "dpdk_app/engine/hints.h"
#include "dpdk_app/engine/ip_match.h"

int weir_selector_compile(struct weir_selector *selector, const struct weir_selectors *selectors,
			  struct weir_datapath *datapath, struct weir_err *err)
{
	int status;

	for (unsigned role = 0; role < WEIR_LIST_ROLES; role++) {
		const char *name = selectors->lists[role];

		if (*name && !(selector->lists[role] = weir_list_need(datapath->lists, name, err)))
			return -EINVAL;
	}
	if (*selectors->match_ip &&
	    (status = weir_match_compile_ip(selectors->match_ip, &selector->match_ip, err)))
		return status;
	if (!*selectors->match)
		return 0;
	weir_match_compile_ip(selectors->match, &selector->match_as_ip, &(struct weir_err){ "" });
	return weir_match_compile(selectors->match, datapath->params.wire->link_type,
				  &selector->match, err);
}

void weir_selector_release(struct weir_selector *selector)
{
	weir_match_free(selector->match);
	weir_match_free(selector->match_ip);
	weir_match_free(selector->match_as_ip);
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

	if (selector->match_as_ip && weir_hint_is_open(node, WEIR_HINT_TAGS))
		weir_ip_match_compare(node, selector->match_as_ip, burst, picked);
	if (selector->match_ip && picked)
		picked = weir_ip_match(node, selector->match_ip, burst, picked);
	for (unsigned destination = 0; destination < 2; destination++) {
		const struct weir_list *wanted = selector->lists[WEIR_FROM + destination];
		const struct weir_list *exempt = selector->lists[WEIR_NOT_FROM + destination];
		struct weir_pkt_addresses addresses;

		if (!picked || (!wanted && !exempt))
			continue;
		weir_addresses_read(&addresses, burst->pkts, burst->n, node->datapath->link,
				    destination);
		if (exempt)
			picked &= ~find_listed(node, exempt, &addresses.of, picked);
		if (!wanted)
			continue;

		uint64_t listed = find_listed(node, wanted, &addresses.of, picked);

		while (weir_addresses_go_inwards(&addresses, burst->pkts, destination))
			listed |= find_listed(node, wanted, &addresses.of, picked & ~listed);
		picked = listed;
	}
	return picked;
}
