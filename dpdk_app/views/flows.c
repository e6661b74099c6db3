/* SPDX-License-Identifier: BSD-3-Clause */
/* `show flows`. */
#include "core/key/key.h"
#include "dpdk_app/engine/engine.h"
#include "dpdk_app/views/views.h"

static json_t *flow_list(struct weir_engine *engine, enum weir_flow_order order)
{
	struct weir_flow_stats flows[WEIR_FLOWS_SHOWN];
	const unsigned n = weir_engine_flows(engine, order, flows, WEIR_FLOWS_SHOWN);
	json_t *list = json_array();
	char text[WEIR_KEY_TEXT_SIZE];

	for (unsigned i = 0; i < n; i++) {
		weir_key_format(weir_engine_flow_key(engine), &flows[i].key, text);
		json_array_append_new(list, json_pack("{ss sI sI}", "flow", text, "packets",
						      (json_int_t)flows[i].pkts, "bytes",
						      (json_int_t)flows[i].bytes));
	}
	return list;
}

json_t *weir_view_flows(struct weir_engine *engine, bool sampled)
{
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	return json_pack("{ss sb so so}", "key",
			 weir_key_spec_format(weir_engine_flow_key(engine), key), "sampled",
			 sampled, "heaviest", flow_list(engine, WEIR_FLOWS_RECEIVED),
			 "most_dropped", flow_list(engine, WEIR_FLOWS_DROPPED));
}
