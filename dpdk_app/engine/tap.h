/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tap is shown the packets that pass some point, for as long as somebody asks: for a capture, or
 * to measure flows. With no tap, each point costs one test for a whole burst.
 *
 * A device takes only a prefix of a burst, and those packets are then gone. So a tap first looks at
 * the whole burst, and is told afterwards how much of it to keep.
 */
#pragma once

#include "core/base/drop.h"
#include "dpdk_app/engine/packet.h"
#include "dpdk_app/engine/rcu.h"

#define WEIR_TAPS_MAX 16

struct weir_datapath;
struct weir_graph;
struct weir_lcore;
struct weir_tap;

enum weir_tap_point {
	WEIR_TAP_RECEIVED,
	WEIR_TAP_DROPPED,
	WEIR_TAP_SENT,
};

/* What is happening to a burst. */
struct weir_passage {
	enum weir_tap_point point;
	uint64_t stage;        /* its id */
	bool inner;            /* between two stages, and not into or out of weir */
	enum weir_drop reason; /* of a drop */
};

struct weir_tap_type {
	/* On any lcore, which must touch only its own part of the tap. */
	void (*look)(struct weir_tap *tap, const struct weir_lcore *lcore,
		     const struct weir_passage *passage, struct rte_mbuf *const *pkts, unsigned n);
	void (*keep)(struct weir_tap *tap, const struct weir_lcore *lcore, unsigned n);

	void (*destroy)(struct weir_rcu_head *head);
};

struct weir_tap {
	struct weir_rcu_head rcu;
	struct weir_tap *_Atomic next;
	const struct weir_tap_type *type;
	enum weir_tap_point point;
	uint64_t stage; /* its id, or 0 for weir as a whole */
};

/* For lcores that have taps. The second follows the first, with the same passage. */
void weir_taps_look(const struct weir_lcore *lcore, const struct weir_passage *passage,
		    struct rte_mbuf *const *pkts, unsigned n);
void weir_taps_keep(const struct weir_lcore *lcore, const struct weir_passage *passage, unsigned n);

/* Both at once. */
void weir_taps_show(const struct weir_lcore *lcore, const struct weir_passage *passage,
		    struct rte_mbuf *const *pkts, unsigned n);

/* The rest is for the control thread. `stage` is an index in the graph, or WEIR_NONE. */
void weir_tap_init(struct weir_tap *tap, const struct weir_tap_type *type,
		   const struct weir_graph *graph, enum weir_tap_point point, int stage);

/* Lcores follow in their next round. */
int weir_tap_add(struct weir_datapath *datapath, struct weir_tap *tap, struct weir_err *err);

/* Does nothing to a tap that is not in use. Retire it afterwards, to have it freed. */
void weir_tap_remove(struct weir_datapath *datapath, struct weir_tap *tap);
