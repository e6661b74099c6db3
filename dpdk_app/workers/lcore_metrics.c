/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/workers/lcore_metrics.h"

#include "bpf/worker_cells.h"

#include <math.h>

#define UNKNOWN_SPEED_MBIT 10000

struct name {
	char text[WEIR_NAME_SIZE];
};

static struct name name_of(const struct weir_lcore_stats *lcore)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "lcore%u", lcore->lcore);
	return name;
}

/* One scale for all lcores, since `network` is there to compare them. */
static double full_bytes_per_ns(const struct weir_stats *stats)
{
	return (stats->fastest_link_mbit ? stats->fastest_link_mbit : UNKNOWN_SPEED_MBIT) / 8e3;
}

static void report(struct weir_maps *maps, const struct weir_lcore_stats *lcore, const char *metric,
		   double part, double whole)
{
	struct weir_err ignored; /* the registry says when the maps are full */
	const int cell = weir_cell_register(maps, name_of(lcore).text, metric, &ignored);
	const double share = whole > 0 ? fmin(part / whole, 1) : 0;

	if (cell >= 0)
		weir_cell_report(maps, cell,
				 lcore->stalled ? WEIR_METRIC_FAILED
						: lround(share * WEIR_METRIC_FULL));
}

void weir_lcore_metrics_report(struct weir_lcore_metrics *lcores, struct weir_engine *engine,
			       struct weir_maps *maps)
{
	const struct weir_stats *stats = weir_engine_stats(engine);
	const double bytes_per_ns = weir_engine_forwarding(engine) ? full_bytes_per_ns(stats) : 0;

	lcores->n_lcores = stats->n_lcores;
	for (unsigned i = 0; i < stats->n_lcores; i++) {
		const struct weir_lcore_stats *now = &stats->lcores[i], *last = &lcores->last[i];
		const double elapsed_ns = now->total_ns - last->total_ns;

		report(maps, now, "cpu", now->busy_ns - last->busy_ns, elapsed_ns);
		report(maps, now, "memory", now->held_pkts, now->capacity_pkts);
		report(maps, now, "network", now->in_bytes - last->in_bytes,
		       elapsed_ns * bytes_per_ns);
		lcores->last[i] = *now;
	}
}

void weir_lcore_metrics_register(const struct weir_lcore_metrics *lcores,
				 struct weir_registry *registry)
{
	for (unsigned i = 0; i < lcores->n_lcores; i++) {
		struct weir_registry_entry *entry =
			weir_registry_add(registry, name_of(&lcores->last[i]).text);

		if (entry)
			entry->is_lcore = true;
	}
}
