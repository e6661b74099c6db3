/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/packet/packet.h"

void weir_packet_parse(struct weir_packet *packet, enum weir_link link, const uint8_t *data,
		       uint32_t len, uint32_t whole_len)
{
	weir_parse_ip(packet, data, len, whole_len, weir_parse_link(packet, link, data, len));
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
