/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* An object with no program: loading it creates the maps with their BTF. */
#include "bpf/maps.bpf.h"

WEIR_ARRAY(struct weir_meta, 1) meta SEC(".maps");
WEIR_ARRAY(struct weir_shed_word, WEIR_SHED_SLOTS) shed SEC(".maps");
WEIR_ARRAY(struct weir_shed_timer, WEIR_SHED_SLOTS) shed_timers SEC(".maps");
WEIR_ARRAY(struct weir_shed_name, WEIR_SHED_SLOTS) shed_names SEC(".maps");
WEIR_ARRAY(struct weir_shed_fleet, WEIR_SHED_SLOTS) shed_fleet SEC(".maps");
WEIR_ARRAY(struct weir_metric_cell, WEIR_MAP_CELLS) metrics SEC(".maps");
WEIR_ARRAY(struct weir_limit_cell, WEIR_MAP_CELLS) limits SEC(".maps");
WEIR_ARRAY(struct weir_metric_names, WEIR_MAP_WORKERS) metric_names SEC(".maps");
WEIR_ARRAY(struct weir_worker_record, WEIR_MAP_WORKERS) workers SEC(".maps");
