/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/stages/stages.h"

const struct weir_stage_kind weir_stage_kinds[WEIR_STAGE_TYPES] = {
	[WEIR_STAGE_RX] = { .ops = &weir_rx_ops, .weight = 2, .buffers = true },
	[WEIR_STAGE_SHED] = { .ops = &weir_shed_ops, .weight = 1 },
	[WEIR_STAGE_RELIEVE] = { .ops = &weir_relieve_ops, .weight = 4, .buffers = true },
	[WEIR_STAGE_VALVE] = { .ops = &weir_valve_ops, .weight = 1 },
	[WEIR_STAGE_TX] = { .ops = &weir_tx_ops, .weight = 2 },
	[WEIR_STAGE_BRANCH] = { .ops = &weir_branch_ops, .weight = 1 },
	[WEIR_STAGE_BALANCE] = { .ops = &weir_balance_ops, .weight = 2 },
};
