/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/datapath.h"

#include "config/config.h"
#include "dpdk_app/simd.h"

static void destroy(struct weir_rcu_head *head)
{
	weir_globals_destroy((struct weir_globals *)head);
}

/* That of the first stage with queues, or else `flow`. */
static struct weir_key_spec flow_key_of(const struct weir_config *config)
{
	for (unsigned i = 0; i < config->n_stages; i++)
		if (weir_stage_traits(&config->stages[i]).queue_key)
			return *weir_stage_traits(&config->stages[i]).queue_key;
	return (struct weir_key_spec){ .parts = WEIR_KEY_FLOW };
}

int weir_globals_create(struct weir_datapath *datapath, const struct weir_config *config,
			struct weir_issuer *const *listeners, unsigned n_listeners,
			struct weir_globals **result, struct weir_err *err)
{
	const struct weir_protect_config *protect = &config->protect;
	const struct weir_key_spec flow_key = flow_key_of(config);
	struct weir_globals *globals =
		weir_alloc(NULL, sizeof(*globals) + n_listeners * sizeof(*listeners));
	int ret = 0;

	if (!globals)
		return weir_fail(err, -ENOMEM, "out of memory");
	globals->rcu.destroy = destroy;
	globals->protection = (struct weir_protection){
		.none = protect->none,
		.except = protect->except,
		.tunnels = config->parser.tunnels,
		.avx2 = weir_may_use_avx2(),
		.link = datapath->link,
		.limit = { protect->limit.per_s, !protect->limit.packets },
		.allowances = datapath->allowances,
	};
	globals->parser = config->parser;
	weir_keyer_init(&globals->flow_keyer, &flow_key, datapath->link, datapath->params.seed);
	globals->n_listeners = n_listeners;
	memcpy(globals->listeners, listeners, n_listeners * sizeof(*listeners));

	if (*protect->expr)
		ret = weir_match_compile(protect->expr, datapath->params.wire->link_type,
					 &globals->protection.expr, err);
	if (ret) {
		weir_err_prefix(err, "set protect: ");
		weir_globals_destroy(globals);
		return ret;
	}
	*result = globals;
	return 0;
}

void weir_globals_destroy(struct weir_globals *globals)
{
	if (globals)
		weir_match_free(globals->protection.expr);
	weir_free(NULL, globals);
}

void weir_globals_publish(struct weir_datapath *datapath, struct weir_globals *globals)
{
	/* Releases to weir_lcore_refresh. */
	struct weir_globals *old = atomic_exchange(&datapath->globals, globals);

	weir_rcu_retire(&datapath->rcu, old ? &old->rcu : NULL);
}
