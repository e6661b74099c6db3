/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/tap.h"

#include "dpdk_app/engine/graph.h"
#include "dpdk_app/engine/lcore.h"

static bool is_at(const struct weir_tap *tap, const struct weir_passage *passage)
{
	return tap->point == passage->point &&
	       (tap->stage ? tap->stage == passage->stage : !passage->inner);
}

void weir_taps_look(const struct weir_lcore *lcore, const struct weir_passage *passage,
		    struct rte_mbuf *const *pkts, unsigned n)
{
	for (struct weir_tap *tap = lcore->taps; tap; tap = tap->next)
		if (is_at(tap, passage))
			tap->type->look(tap, lcore, passage, pkts, n);
}

/* Taps join the list only at its head, so this meets none that has not looked. */
void weir_taps_keep(const struct weir_lcore *lcore, const struct weir_passage *passage, unsigned n)
{
	for (struct weir_tap *tap = lcore->taps; tap; tap = tap->next)
		if (is_at(tap, passage))
			tap->type->keep(tap, lcore, n);
}

void weir_taps_show(const struct weir_lcore *lcore, const struct weir_passage *passage,
		    struct rte_mbuf *const *pkts, unsigned n)
{
	weir_taps_look(lcore, passage, pkts, n);
	weir_taps_keep(lcore, passage, n);
}

void weir_tap_init(struct weir_tap *tap, const struct weir_tap_type *type,
		   const struct weir_graph *graph, enum weir_tap_point point, int stage)
{
	*tap = (struct weir_tap){ .rcu.destroy = type->destroy,
				  .type = type,
				  .point = point,
				  .stage = stage == WEIR_NONE ? 0 : graph->stages[stage].id };
}

int weir_tap_add(struct weir_datapath *datapath, struct weir_tap *tap, struct weir_err *err)
{
	unsigned n = 0;

	for (const struct weir_tap *other = datapath->taps; other; other = other->next)
		n++;
	if (n >= WEIR_TAPS_MAX)
		return weir_fail(err, -EBUSY,
				 "too many captures and measurements of flows are running at once");
	tap->next = datapath->taps;
	datapath->taps = tap;
	return 0;
}

void weir_tap_remove(struct weir_datapath *datapath, struct weir_tap *tap)
{
	struct weir_tap *_Atomic *link = &datapath->taps;

	while (*link && *link != tap)
		link = &(*link)->next;
	if (*link)
		*link = tap->next;
}
