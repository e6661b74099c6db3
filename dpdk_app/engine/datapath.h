/* SPDX-License-Identifier: BSD-3-Clause */
/* What all lcores share, whichever graph they run. */
#pragma once

#include "core/base/allocator.h"
#include "core/packet/tunnel.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/engine/list.h"
#include "dpdk_app/engine/pacing.h"
#include "dpdk_app/engine/protection.h"
#include "dpdk_app/engine/rcu.h"
#include "dpdk_app/engine/triages.h"

#define WEIR_ISSUER_ID_BITS 12
#define WEIR_ISSUER_IDS (1U << WEIR_ISSUER_ID_BITS)

struct weir_issuer;

/* What the traffic may show to be wrong with a configuration; see hints.h. */
enum weir_hint {
	WEIR_HINT_TUNNELS,
	WEIR_HINT_TAGS,
	WEIR_HINTS
};

/* The settings that belong to no one stage. They never change: a new set takes their place. */
struct weir_globals {
	struct weir_rcu_head rcu;
	struct weir_protection protection;
	struct weir_parser_settings parser;
	struct weir_keyer flow_keyer; /* for `show flows`, and for the fingerprints of replies */
	unsigned n_listeners;
	struct weir_issuer *listeners[]; /* those that wait for replies */
};

struct weir_datapath {
	struct weir_engine_params params;
	enum weir_link link;
	struct weir_globals *_Atomic globals;
	struct weir_tap *_Atomic taps; /* see tap.h */
	struct weir_rcu rcu;
	struct weir_triages triages;
	struct weir_class_set classes;
	struct weir_list lists[WEIR_LISTS_MAX];
	_Atomic uint64_t hinted[WEIR_HINTS]; /* the id of the stage that gave cause, or 0 */
	bool hint_told[WEIR_HINTS];
	struct weir_issuer *_Atomic issuers[WEIR_ISSUER_IDS]; /* by the id in a ticket */
	struct weir_paced_wire links[WEIR_PORTS_MAX];
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_allowance allowances[WEIR_PROTECT_COUNT];
};

int weir_globals_create(struct weir_datapath *datapath, const struct weir_config *config,
			struct weir_issuer *const *listeners, unsigned n_listeners,
			struct weir_globals **globals, struct weir_err *err);

/* For globals that were never published. Accepts NULL. */
void weir_globals_destroy(struct weir_globals *globals);

/* Lcores use them from their next round on. NULL only retires the present ones. */
void weir_globals_publish(struct weir_datapath *datapath, struct weir_globals *globals);
