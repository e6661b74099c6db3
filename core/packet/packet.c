/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/packet/packet.h"

void weir_packet_parse_typed(struct weir_packet *packet, uint16_t ether_type, const uint8_t *data,
			     uint32_t len, uint32_t whole_len, uint32_t offset)
{
	weir_parse_ether_type(packet, ether_type, offset);
	for (int i = 0; i < WEIR_TAGS_MAX && weir_parse_tag(packet, data, len);)
		i++;
	weir_parse_ip(packet, data, len, whole_len, weir_parse_carrier(packet, data, len));
}

void weir_packet_parse(struct weir_packet *packet, enum weir_link link, const uint8_t *data,
		       uint32_t len, uint32_t whole_len)
{
	/* Systems number and order loopback's address family differently; IP's version will do. */
	static const struct {
		uint8_t bytes;
		int8_t type_offset;
	} headers[WEIR_LINK_OTHER] = {
		[WEIR_LINK_ETHERNET] = { WEIR_ETHER_BYTES, 12 },
		[WEIR_LINK_RAW_IP] = { 0, -1 },
		[WEIR_LINK_COOKED_V1] = { 16, 14 },
		[WEIR_LINK_COOKED_V2] = { 20, 0 },
		[WEIR_LINK_LOOPBACK] = { 4, -1 },
	};

	*packet = (struct weir_packet){ .link = link };
	if (link == WEIR_LINK_OTHER || len < headers[link].bytes)
		return;
	if (headers[link].type_offset < 0)
		weir_parse_ip(packet, data, len, whole_len, headers[link].bytes);
	else
		weir_packet_parse_typed(packet, weir_load_be16(data, headers[link].type_offset),
					data, len, whole_len, headers[link].bytes);
}

struct weir_fragment_span weir_packet_span(const struct weir_packet *fragment, const uint8_t *data)
{
	const bool ipv6 = fragment->kind == WEIR_PACKET_IPV6;
	const uint32_t ip = fragment->network;
	const uint32_t word = weir_load_be16(data, ipv6 ? fragment->carried - 6U : ip + 6);
	const uint32_t end = ipv6 ? ip + WEIR_IPV6_BYTES + weir_load_be16(data, ip + 4)
				  : ip + weir_load_be16(data, ip + 2);

	return (struct weir_fragment_span){ ipv6 ? word & ~7U : word % 0x2000 * 8,
					    end - WEIR_MIN(end, fragment->carried),
					    !(word & (ipv6 ? 1 : 0x2000)) };
}

void weir_packet_open(struct weir_packet *fragment, const uint8_t *data)
{
	fragment->fragment = false;
	weir_parse_transport(fragment, data, WEIR_MIN(fragment->ip_end, WEIR_HEADER_BYTES_MAX),
			     fragment->carried, fragment->proto,
			     fragment->kind == WEIR_PACKET_IPV6);
}

bool weir_packet_parse_quote(struct weir_packet *quoted, const struct weir_packet *packet,
			     const uint8_t *data)
{
	const uint32_t offset = weir_packet_quote(packet, data);

	if (!offset)
		return false;
	*quoted = (struct weir_packet){ .vlan_ids = packet->vlan_ids };
	weir_parse_ip(quoted, data, packet->ip_end, packet->ip_end, offset);
	if (quoted->fragment && !weir_packet_span(quoted, data).start)
		weir_packet_open(quoted, data);
	return weir_packet_is_ip(quoted);
}

enum weir_link weir_link_of_dlt(int dlt)
{
	switch (dlt) {
	case 1: /* DLT_EN10MB */
		return WEIR_LINK_ETHERNET;
	case 12:  /* DLT_RAW */
	case 14:  /* DLT_RAW in a file from OpenBSD */
	case 228: /* DLT_IPV4 */
	case 229: /* DLT_IPV6 */
		return WEIR_LINK_RAW_IP;
	case 113: /* DLT_LINUX_SLL */
		return WEIR_LINK_COOKED_V1;
	case 276: /* DLT_LINUX_SLL2 */
		return WEIR_LINK_COOKED_V2;
	case 0:   /* DLT_NULL */
	case 108: /* DLT_LOOP */
		return WEIR_LINK_LOOPBACK;
	default:
		return WEIR_LINK_OTHER;
	}
}
