/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "bpf/maps.h"
#include "config/config.h"
#include "dpdk_app/engine/engine.h"

struct weir_exposition {
	const struct weir_config *config;
	const struct weir_stats *stats; /* as the engine counts, so `clear stats` is not seen */
	const struct weir_wire *wire;
	const struct weir_maps *maps;
	struct weir_engine *engine; /* for its lists and classes */
	bool forwarding;
	bool all_classes; /* and not only those with children */
};

/* Writes Prometheus' text format, version 0.0.4. */
void weir_prometheus_print(const struct weir_exposition *from, FILE *out);
