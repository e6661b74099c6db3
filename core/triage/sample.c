/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/triage/sample.h"

static bool is_vlan_to_tcpdump(uint16_t ether_type)
{
	return ether_type == WEIR_ETHER_VLAN || ether_type == WEIR_ETHER_QINQ ||
	       ether_type == 0x9100;
}

static uint16_t wrapping_of(const struct weir_packet *packet, const uint8_t *data)
{
	const bool pppoe = weir_packet_is_ip(packet) && packet->ether_type == WEIR_ETHER_PPPOE;
	uint32_t offset = WEIR_ETHER_BYTES, vlans = 0, labels = 0;

	if (packet->link != WEIR_LINK_ETHERNET)
		return 0;
	for (; offset + 4 <= packet->network; offset += 4, vlans++)
		if (!is_vlan_to_tcpdump(weir_load_be16(data, offset - 2)))
			break;
	if (packet->mpls && weir_packet_is_ip(packet))
		labels = WEIR_MIN((packet->network - offset - (pppoe ? 7 : 0)) / 4,
				  WEIR_MPLS_LABELS_MAX);
	return vlans * WEIR_WRAP_VLAN + pppoe * WEIR_WRAP_PPPOE + labels * WEIR_WRAP_MPLS;
}

static void read_ipv4(struct weir_sample *sample, const uint8_t *ip)
{
	uint16_t *const traits = sample->traits;

	traits[WEIR_TRAIT_VERSION] = 4;
	traits[WEIR_TRAIT_FRAGMENT] = ip[6] >> 6 & WEIR_FRAGMENT_FORBIDDEN;
	traits[WEIR_TRAIT_TTL] = ip[8];
	traits[WEIR_TRAIT_DSCP] = weir_ip_dscp(ip, 0, false);
	traits[WEIR_TRAIT_SRC_HIGH] = weir_load_be16(ip, 12);
	traits[WEIR_TRAIT_SRC_LOW] = weir_load_be16(ip, 14);
	traits[WEIR_TRAIT_DST_NET] = weir_load_be16(ip, 17);
	traits[WEIR_TRAIT_DST_HOST] = weir_load_be16(ip, 18);
	memcpy(sample->destination, ip + 16, 4);
}

static void read_ipv6(struct weir_sample *sample, const uint8_t *ip)
{
	uint16_t *const traits = sample->traits;

	traits[WEIR_TRAIT_VERSION] = 6;
	traits[WEIR_TRAIT_TTL] = ip[7];
	traits[WEIR_TRAIT_DSCP] = weir_ip_dscp(ip, 0, true);
	traits[WEIR_TRAIT_SRC_HIGH] = weir_load_be16(ip, 8);
	traits[WEIR_TRAIT_SRC_LOW] = weir_load_be16(ip, 10);
	traits[WEIR_TRAIT_DST_NET] = weir_load_be16(ip, 30);
	traits[WEIR_TRAIT_DST_HOST] = weir_load_be16(ip, 38);
	memcpy(sample->destination, ip + 24, 16);
}

/* len bytes of the header can be read, and at least one. */
static void read_transport(uint16_t *traits, const uint8_t *header, uint32_t len)
{
	const uint8_t proto = traits[WEIR_TRAIT_PROTO];

	if (proto == (traits[WEIR_TRAIT_VERSION] == 6 ? WEIR_PROTO_ICMPV6 : WEIR_PROTO_ICMP))
		traits[WEIR_TRAIT_FLAGS] = header[0];
	if (weir_proto_has_ports(proto) && len >= 4) {
		traits[WEIR_TRAIT_SRC_PORT] = weir_load_be16(header, 0);
		traits[WEIR_TRAIT_DST_PORT] = weir_load_be16(header, 2);
	}
	if (proto == WEIR_PROTO_TCP && len >= WEIR_TCP_TRAIT_BYTES) {
		traits[WEIR_TRAIT_TCP_WORDS] = header[12] >> 4;
		traits[WEIR_TRAIT_FLAGS] = header[13];
		traits[WEIR_TRAIT_WINDOW] = weir_load_be16(header, 14);
	}
}

void weir_sample_read(struct weir_sample *sample, const struct weir_sample_secret *secret,
		      struct weir_view view)
{
	const struct weir_packet *const packet = weir_view_headers(view);
	const uint8_t *const data = view.data, *const ip = data + packet->network;
	const bool ipv6 = packet->kind == WEIR_PACKET_IPV6;
	uint16_t *const traits = sample->traits;
	uint32_t transport = packet->transport;

	*sample = (struct weir_sample){ 0 };
	traits[WEIR_TRAIT_LENGTH] = WEIR_MIN(view.whole_len, UINT16_MAX);
	traits[WEIR_TRAIT_WRAPPING] = wrapping_of(packet, data);
	if (!weir_packet_is_ip(packet)) {
		traits[WEIR_TRAIT_PROTO] = packet->ether_type;
		if (packet->kind == WEIR_PACKET_LINK && packet->link == WEIR_LINK_ETHERNET)
			sample->source = weir_sample_hash(secret, 1, weir_load_mac(data, 6), 0);
		return;
	}
	(ipv6 ? read_ipv6 : read_ipv4)(sample, ip);
	sample->source = weir_sample_source(secret, ip, ipv6);
	traits[WEIR_TRAIT_PROTO] = packet->proto;
	if (ip[ipv6 ? 6 : 9] != packet->proto)
		traits[WEIR_TRAIT_EXTENSION] = 256 + ip[ipv6 ? 6 : 9];
	if (packet->fragment) {
		transport = weir_packet_span(packet, data).start ? 0 : packet->carried;
		traits[WEIR_TRAIT_FRAGMENT] = transport ? WEIR_FRAGMENT_FIRST : WEIR_FRAGMENT_LATER;
	}
	if (transport && transport < view.len)
		read_transport(traits, data + transport, view.len - transport);
}
