/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/rcu.h"

#include "dpdk_app/engine/memory.h"

#include <errno.h>

/* What weir_rcu's allocator puts before its memory. */
struct block {
	_Alignas(WEIR_CACHE_LINE_BYTES) struct weir_rcu_head head;
};

static const struct weir_allocator *block_allocator(void)
{
	return weir_lcore_allocator(rte_get_main_lcore());
}

static void destroy_block(struct weir_rcu_head *head)
{
	weir_free(block_allocator(), head);
}

static void *alloc_block(const struct weir_allocator *allocator, size_t bytes)
{
	struct block *block = weir_alloc(block_allocator(), sizeof(*block) + bytes);

	return block ? block + 1 : NULL;
}

static void retire_block(const struct weir_allocator *allocator, void *memory)
{
	struct weir_rcu *rcu = (struct weir_rcu *)allocator;
	struct block *block = (struct block *)memory - 1;

	block->head.destroy = destroy_block;
	weir_rcu_retire(rcu, &block->head);
	weir_rcu_reclaim(rcu);
}

int weir_rcu_init(struct weir_rcu *rcu)
{
	rcu->allocator = (struct weir_allocator){ alloc_block, retire_block };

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
