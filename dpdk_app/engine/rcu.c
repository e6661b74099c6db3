/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/rcu.h"

#include "core/base/allocator.h"

#include <errno.h>

int weir_rcu_init(struct weir_rcu *rcu)
{
	rcu->qsbr = weir_alloc(NULL, rte_rcu_qsbr_get_memsize(RTE_MAX_LCORE));
	if (!rcu->qsbr)
		return -ENOMEM;
	rte_rcu_qsbr_init(rcu->qsbr, RTE_MAX_LCORE);
	return 0;
}

void weir_rcu_release(struct weir_rcu *rcu)
{
	weir_rcu_reclaim(rcu);
	weir_free(NULL, rcu->qsbr);
}

void weir_rcu_retire(struct weir_rcu *rcu, struct weir_rcu_head *head)
{
	if (!head)
		return;
	head->token = rte_rcu_qsbr_start(rcu->qsbr);
	head->next = rcu->retired;
	rcu->retired = head;
}

void weir_rcu_reclaim(struct weir_rcu *rcu)
{
	for (struct weir_rcu_head **link = &rcu->retired, *head; (head = *link);) {
		if (rte_rcu_qsbr_check(rcu->qsbr, head->token, false)) {
			*link = head->next;
			head->destroy(head);
		} else {
			link = &head->next;
		}
	}
}
