/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/addresses.h"

#include "core/packet/tunnel.h"

WEIR_INLINE void read_ipv4(struct weir_addresses *addresses, unsigned i, const uint8_t *data,
			   uint32_t offset)
{
	addresses->high[i] = __builtin_bswap64(weir_load32(data, offset));
}

static void read_other(struct weir_addresses *addresses, unsigned i, enum weir_packet_kind kind,
		       const uint8_t *ip, bool destination)
{
	if (kind == WEIR_PACKET_IPV4) {
		addresses->ipv4 |= 1ULL << i;
		read_ipv4(addresses, i, ip, 12 + 4 * destination);
	} else if (kind == WEIR_PACKET_IPV6) {
		addresses->ipv6 |= 1ULL << i;
		addresses->high[i] = __builtin_bswap64(weir_load64(ip, 8 + 16 * destination));
		addresses->low[i] = __builtin_bswap64(weir_load64(ip, 16 + 16 * destination));
	}
}

void weir_addresses_read(struct weir_pkt_addresses *restrict addresses,
			 struct rte_mbuf *const *pkts, unsigned n, enum weir_link link,
			 bool destination)
{
	addresses->of.ipv4 = weir_burst_mask(n);
	addresses->of.ipv6 = addresses->tunnels = addresses->depth = 0;
	for (unsigned i = 0; i < n; i++) {
		const struct weir_view view = weir_pkt_view(pkts[i], link);
		const unsigned form = weir_view_form(view);
		const struct weir_packet *outer = &view.headers->outer;

		if (weir_likely(form & WEIR_FORM_PLAIN4)) {
			read_ipv4(&addresses->of, i, view.data,
				  WEIR_PLAIN4_ADDRS + 4 * destination);
			continue;
		}
		addresses->of.ipv4 &= ~(1ULL << i);
		addresses->tunnels |= (uint64_t) !!(form & (WEIR_FORM_TUNNEL | WEIR_FORM_HIDDEN))
				      << i;
		if (form & WEIR_FORM_PLAIN6)
			read_other(&addresses->of, i, WEIR_PACKET_IPV6,
				   view.data + WEIR_ETHER_BYTES, destination);
		else
			read_other(&addresses->of, i, outer->kind, view.data + outer->network,
				   destination);
	}
}

bool weir_addresses_go_inwards(struct weir_pkt_addresses *addresses, struct rte_mbuf *const *pkts,
			       bool destination)
{
	if (weir_likely(!addresses->tunnels) || addresses->depth++ == WEIR_TUNNEL_DEPTH_MAX)
		return false;
	addresses->of.ipv4 = addresses->of.ipv6 = 0;
	for (uint64_t left = addresses->tunnels; left; left &= left - 1) {
		const unsigned i = __builtin_ctzll(left);
		const struct weir_view view = weir_pkt_view(pkts[i], WEIR_LINK_OTHER);
		const struct weir_layer inner = weir_view_inner(view);
		const bool last = addresses->depth == WEIR_TUNNEL_DEPTH_MAX;
		const struct weir_ip_place *place =
			last ? &view.headers->deepest : &view.headers->middle;

		if (last && !(*view.form & WEIR_FORM_HIDDEN))
			read_other(&addresses->of, i, inner.packet->kind,
				   inner.data + inner.packet->network, destination);
		else
			read_other(&addresses->of, i, place->kind, view.data + place->network,
				   destination);
	}
	return true;
}
