/* SPDX-License-Identifier: BSD-3-Clause */
/* `show flows`. */
#include "core/key/key.h"
#include "dpdk_app/engine/flow_tap.h"
#include "dpdk_app/views/views.h"

#include <math.h>
#include <stdlib.h>

static json_t *rate_of(uint64_t count, uint64_t span_ns)
{
	return span_ns ? json_real(round((double)count * WEIR_NS_PER_S * 1000 / span_ns) / 1000)
		       : json_null();
}

static json_t *flow_list(struct weir_engine *engine, const struct weir_flows_view *view,
			 const struct weir_key_spec *key, enum weir_flow_order order)
{
	struct weir_flow_stats *flows = calloc(view->top, sizeof(*flows));
	struct weir_flow_tap *tap = view->taps[order];
	char text[WEIR_KEY_TEXT_SIZE];
	json_t *list;
	unsigned n;

	if (!flows)
		return NULL;
	n = tap ? weir_flow_tap_read(tap, flows, view->top)
		: weir_engine_flows(engine, order, flows, view->top);
	list = json_array();
	for (const struct weir_flow_stats *flow = flows; flow < flows + n; flow++)
		json_array_append_new(
			list, json_pack("{ss sI sI so* so*}", "flow",
					weir_key_format(key, &flow->key, text), "packets",
					(json_int_t)flow->pkts, "bytes", (json_int_t)flow->bytes,
					"rate_pps", tap ? rate_of(flow->pkts, view->span_ns) : NULL,
					"rate_bps",
					tap ? rate_of(8 * flow->bytes, view->span_ns) : NULL));
	free(flows);
	return list;
}

json_t *weir_view_flows(struct weir_engine *engine, const struct weir_flows_view *view)
{
	const bool measured = view->taps[WEIR_FLOWS_RECEIVED];
	const struct weir_key_spec *key = measured ? &view->key : weir_engine_flow_key(engine);
	json_t *heaviest = flow_list(engine, view, key, WEIR_FLOWS_RECEIVED);
	char text[WEIR_KEY_SPEC_TEXT_SIZE];

	return json_pack("{ss ss* so* sb so so}", "key", weir_key_spec_format(key, text), "stage",
			 *view->stage ? view->stage : NULL, "seconds",
			 measured ? json_real((double)view->span_ns / WEIR_NS_PER_S) : NULL,
			 "sampled", view->sampled, "heaviest", heaviest, "most_dropped",
			 flow_list(engine, view, key, WEIR_FLOWS_DROPPED));
}
