/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/addresses.h"

WEIR_INLINE void read_ipv4(struct weir_addresses *addresses, unsigned i, const uint8_t *data,
			   uint32_t offset)
{
	addresses->high[i] = __builtin_bswap64(weir_load32(data, offset));
}

static void read_other(struct weir_addresses *addresses, unsigned i, struct weir_view view,
		       bool destination)
{
	const struct weir_packet plain6 = { .kind = WEIR_PACKET_IPV6, .network = WEIR_ETHER_BYTES };
	const struct weir_packet *packet =
		*view.form & WEIR_FORM_PLAIN6 ? &plain6 : weir_view_headers(view);

	if (packet->kind == WEIR_PACKET_IPV4)
		read_ipv4(addresses, i, view.data, packet->network + 12 + 4 * destination);
	else
		addresses->ipv4 &= ~(1ULL << i);
	if (packet->kind == WEIR_PACKET_IPV6) {
		const uint32_t offset = packet->network + 8 + 16 * destination;

		addresses->ipv6 |= 1ULL << i;
		addresses->high[i] = __builtin_bswap64(weir_load64(view.data, offset));
		addresses->low[i] = __builtin_bswap64(weir_load64(view.data, offset + 8));
	}
}

void weir_addresses_read(struct weir_addresses *restrict addresses, struct rte_mbuf *const *pkts,
			 unsigned n, enum weir_link link, bool destination)
{
	addresses->ipv4 = weir_burst_mask(n);
	addresses->ipv6 = 0;
	for (unsigned i = 0; i < n; i++) {
		const struct weir_view view = weir_pkt_view(pkts[i], link);

		if (weir_likely(weir_view_form(view) & WEIR_FORM_PLAIN4))
			read_ipv4(addresses, i, view.data, WEIR_PLAIN4_ADDRS + 4 * destination);
		else
			read_other(addresses, i, view, destination);
	}
}
