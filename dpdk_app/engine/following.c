/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/following.h"

#include "config/config.h"
#include "dpdk_app/engine/graph.h"

#define BUSY_BURSTS 32
#define LATELY_NS (10 * WEIR_NS_PER_S)

/* It makes keys, or asks about fragments, without a scan. */
static bool reads_unscanned(const struct weir_stage *stage)
{
	const struct weir_stage_traits *traits = &stage->traits;

	return traits->lease_key || traits->limit_key || traits->follows_datagrams ||
	       (traits->selectors && *traits->selectors->match_ip);
}

void weir_following_update(struct weir_following *following, const struct weir_vertex *rx)
{
	const struct weir_graph *graph = rx->stage->graph;
	bool reached[WEIR_STAGES_MAX];

	weir_config_reach(graph->config, (int)(rx->stage - graph->stages), true, reached);
	following->may_leave_it = graph->params->mode == WEIR_ENGINE_LIVE;
	/* Only the rx's own lcore has its table of datagrams. */
	for (const struct weir_stage *stage = graph->stages;
	     stage < graph->stages + graph->n_stages; stage++)
		if (reached[stage - graph->stages] &&
		    (reads_unscanned(stage) || stage->n_channels > 1 ||
		     stage->place->lcore[0] != rx->stage->place->lcore[0]))
			following->may_leave_it = false;
}

static void follow(struct weir_lcore *lcore, struct rte_mbuf *pkt)
{
	weir_follow(lcore->follower, &lcore->globals->parser,
		    weir_pkt_view(pkt, lcore->datapath->link), lcore->now_ns);
	if (weir_pkt_piece(pkt))
		lcore->fragments_until_ns = lcore->now_ns + LATELY_NS;
}

WEIR_INLINE void follow_all(struct weir_lcore *lcore, const struct weir_burst *burst, bool tunnels)
{
	uint64_t odd = lcore->datapath->link == WEIR_LINK_ETHERNET ? 0 : weir_burst_mask(burst->n);

#pragma GCC unroll 4
	for (size_t i = 0; i < burst->n; i++) {
		const struct weir_frame frame = weir_pkt_frame(burst->pkts[i]);

		if (weir_unlikely(!weir_follow_can_skip(frame.data, frame.len, tunnels)))
			odd |= 1ULL << i;
	}
	for (; odd; odd &= odd - 1)
		follow(lcore, burst->pkts[__builtin_ctzll(odd)]);
}

void weir_following_receive(struct weir_following *following, struct weir_lcore *lcore,
			    const struct weir_burst *burst, bool full)
{
	const struct weir_globals *globals = lcore->globals;

	following->n_full_bursts = full ? WEIR_MIN(following->n_full_bursts + 1, BUSY_BURSTS) : 0;
	if (globals->parser.tunnels)
		follow_all(lcore, burst, true);
	else if (!globals->parser.fragments_apart &&
		 (!following->may_leave_it || following->n_full_bursts < BUSY_BURSTS ||
		  globals->n_listeners || lcore->now_ns < lcore->fragments_until_ns))
		follow_all(lcore, burst, false);
}

void weir_following_catch_up(struct weir_lcore *lcore, struct rte_mbuf *const *pkts, uint64_t among)
{
	for (among &= lcore->globals->parser.fragments_apart ? 0 : UINT64_MAX; among;
	     among &= among - 1) {
		struct rte_mbuf *pkt = pkts[__builtin_ctzll(among)];

		if (!(weir_pkt_meta(pkt)->form & WEIR_FORM_PIECE) &&
		    weir_view_is_fragment(weir_pkt_view(pkt, lcore->datapath->link)))
			follow(lcore, pkt);
	}
}
