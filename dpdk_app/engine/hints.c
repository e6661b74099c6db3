/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/hints.h"

/* Tunnels must lead by this many packets. After a span, both counts are halved. */
#define TUNNEL_LEAD 16
#define TUNNEL_SPAN 1024

static bool is_tunnel(struct weir_view view)
{
	struct weir_tunnelled inner;

	return !(view.link == WEIR_LINK_ETHERNET &&
		 weir_follow_can_skip(view.data, view.len, true)) &&
	       weir_tunnel_open(&inner, WEIR_TUNNELS_ALL, weir_view_headers(view), view.data,
				view.len, view.whole_len);
}

void weir_hints_watch_tunnels(const struct weir_node *node, struct weir_tunnel_watch *watch,
			      const struct weir_burst *burst)
{
	if (node->lcore->globals->parser.tunnels || !weir_hint_is_open(node, WEIR_HINT_TUNNELS))
		return;
	for (unsigned i = 0; i < weir_hint_samples(node, burst); i++) {
		watch->n_tunnels += is_tunnel(weir_pkt_view(burst->pkts[i], node->datapath->link));
		if (2 * watch->n_tunnels >= ++watch->n_seen + TUNNEL_LEAD)
			weir_hint_give(node, WEIR_HINT_TUNNELS);
		if (watch->n_seen == TUNNEL_SPAN)
			*watch =
				(struct weir_tunnel_watch){ TUNNEL_SPAN / 2, watch->n_tunnels / 2 };
	}
}

void weir_hint_tell(enum weir_hint hint, const char *stage, const struct weir_notes *notes)
{
	if (hint == WEIR_HINT_TUNNELS)
		weir_note(
			notes,
			"warning: most of what '%s' sees is in tunnels, and is keyed by their outer headers; to go by the packets inside, use 'set parser tunnels all'",
			stage);
	else
		weir_note(
			notes,
			"warning: the 'match' of '%s' cannot see into some frames, which have VLAN tags or other wrapping; 'match-ip' can",
			stage);
}
