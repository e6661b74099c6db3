/* SPDX-License-Identifier: BSD-3-Clause */
/* `show class`. */
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/views/views.h"

#include <math.h>
#include <stdlib.h>

struct view {
	const struct weir_classes *tree;
	struct weir_class_figures *figures;
	double seconds;
};

static json_t *rate_json(struct weir_rate rate)
{
	return rate.per_s ? json_string(weir_rate_format(rate).text) : json_null();
}

static json_t *direction_json(const struct view *view, uint32_t id, enum weir_direction way)
{
	const struct weir_class *class = &view->tree->rows[id];
	const struct weir_class_counts *counts = &view->figures[id].counts[way];
	const struct weir_class_use *use = &view->figures[id].use[way];
	const struct weir_rate rate = class->rate[way];
	const double wire_bps = 8 * (double)use->wire_bytes / view->seconds;

	return json_pack("{sI sI sI so so sf so sf so sI}", "sent", (json_int_t)counts->sent_pkts,
			 "sent_bytes", (json_int_t)counts->sent_bytes, "dropped",
			 (json_int_t)counts->dropped_pkts, "rate", rate_json(rate), "min",
			 rate_json(class->min[way]), "wire_bps", round(wire_bps), "use_fraction",
			 rate.per_s && !rate.packets
				 ? json_real(round(1e4 * wire_bps / (double)rate.per_s) / 1e4)
				 : json_null(),
			 "dropped_pps", round(use->dropped_pkts / view->seconds), "mean_delay_ns",
			 counts->sent_pkts
				 ? json_integer((json_int_t)(counts->delay_ns / counts->sent_pkts))
				 : json_null(),
			 "peak_delay_ns", (json_int_t)use->longest_delay_ns);
}

static json_t *class_json(const struct view *view, uint32_t id)
{
	const struct weir_class *rows = view->tree->rows, *class = &rows[id];
	json_t *nets = json_array();

	for (uint32_t i = 0; i < class->n_nets; i++)
		json_array_append_new(nets, json_string(weir_prefix_format(&class->nets[i]).text));
	return json_pack("{ss ss? si si so so so}", "name", class->name, "parent",
			 class->parent == WEIR_CLASS_ROOT ? NULL : rows[class->parent].name,
			 "depth", weir_classes_depth(view->tree, id), "weight", class->weight,
			 "nets", nets, "down", direction_json(view, id, WEIR_DOWN), "up",
			 direction_json(view, id, WEIR_UP));
}

static int by_traffic(const void *one, const void *other, void *ctx)
{
	const struct weir_class_figures *figures = ctx;
	const uint32_t a = *(const uint32_t *)one, b = *(const uint32_t *)other;
	const uint64_t a_bytes =
		figures[a].use[WEIR_DOWN].wire_bytes + figures[a].use[WEIR_UP].wire_bytes;
	const uint64_t b_bytes =
		figures[b].use[WEIR_DOWN].wire_bytes + figures[b].use[WEIR_UP].wire_bytes;

	return a_bytes != b_bytes ? (a_bytes < b_bytes ? 1 : -1) : (int)(a - b);
}

static json_t *directions_json(const struct weir_config *config)
{
	bool used[WEIR_CLASSES_UP + 1] = { false };

	for (unsigned i = 0; i < config->n_stages; i++)
		used[weir_stage_traits(&config->stages[i]).classes] = true;
	return json_pack("[s*s*]", used[WEIR_CLASSES_DOWN] ? "down" : NULL,
			 used[WEIR_CLASSES_UP] ? "up" : NULL);
}

int weir_view_classes(struct weir_engine *engine, uint32_t first, unsigned top, uint64_t span_ns,
		      json_t **result, struct weir_err *err)
{
	struct weir_class_set *set = weir_engine_classes(engine);
	struct view view = { set->tree, .seconds = (double)WEIR_MAX(span_ns, 1) / WEIR_NS_PER_S };
	const int status = weir_class_set_read(set, first, true, &view.figures, err);
	uint32_t *ids = status ? NULL : calloc(view.tree->n_ids, sizeof(*ids)), n = 0;
	json_t *rows;

	if (!ids) {
		free(view.figures);
		return status ?: weir_fail(err, -ENOMEM, "out of memory");
	}
	for (uint32_t id = first; id; id = weir_classes_next(view.tree, first, id))
		if (id != WEIR_CLASS_ROOT && id != WEIR_CLASS_OTHER)
			ids[n++] = id;
	if (first < WEIR_CLASS_FIRST)
		ids[n++] = WEIR_CLASS_OTHER;
	if (top)
		qsort_r(ids, n, sizeof(*ids), by_traffic, view.figures);
	rows = json_array();
	for (uint32_t i = 0; i < n && (!top || i < top); i++)
		json_array_append_new(rows, class_json(&view, ids[i]));
	*result = json_pack("{so so so*}", "classes", rows, "directions",
			    directions_json(weir_engine_config(engine)), "top",
			    top ? json_integer(top) : NULL);
	free(ids);
	free(view.figures);
	return *result ? 0 : weir_fail(err, -ENOMEM, "out of memory");
}
