/* SPDX-License-Identifier: BSD-3-Clause */
/* The owners of automatic shed variables. Each stops when someone else writes its variable. */
#pragma once

#include "dpdk_app/workers/registry.h"
#include "dpdk_app/workers/workers.h"

struct weir_controller {
	bool active, stale, at_max;
	struct weir_auto_rule rule;
	struct weir_shed_word word; /* as it wrote it last */
	uint64_t started_ns;
	uint64_t n_taken; /* of its metric, at the last step */
};

struct weir_controllers {
	struct weir_registry *registry;
	struct weir_controller slots[WEIR_SHED_SLOTS];
	struct weir_log_limit log;
};

int weir_controllers_start(struct weir_controllers *controllers, const struct weir_auto_rule *rule,
			   const struct weir_notes *notes, struct weir_err *err);

void weir_controllers_stop(struct weir_controllers *controllers, unsigned slot);

/* Whether the slot has a controller, which nobody has overruled. */
bool weir_controllers_is_active(struct weir_controllers *controllers, unsigned slot);

/* Takes one step for each controller whose metric has a new sample. */
void weir_controllers_step(struct weir_controllers *controllers, uint64_t now_ns);
