/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/packet/protect.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it starts with a designator */
#define PORT(number) [(number)&0xff] = ((number)&0xff) << 8 | (number) >> 8

const uint16_t weir_protect_ports[256] = {
	[0] = UINT16_MAX, /* or port 0 would find itself here */
	PORT(WEIR_PORT_BGP),
	PORT(WEIR_PORT_BFD),
	PORT(WEIR_PORT_BFD_ECHO),
	PORT(WEIR_PORT_BFD_MULTIHOP),
	PORT(WEIR_PORT_BFD_LAG),
	PORT(WEIR_PORT_BFD_SEAMLESS),
	PORT(WEIR_PORT_DHCP_SERVER),
	PORT(WEIR_PORT_DHCP_CLIENT),
	PORT(WEIR_PORT_PTP_EVENT),
	PORT(WEIR_PORT_PTP_GENERAL),
	PORT(WEIR_PORT_RIP),
	PORT(WEIR_PORT_RIPNG),
	PORT(WEIR_PORT_DHCPV6_CLIENT),
	PORT(WEIR_PORT_DHCPV6_SERVER),
	PORT(WEIR_PORT_LDP),
	PORT(WEIR_PORT_HSRP),
	PORT(WEIR_PORT_HSRP6),
	PORT(WEIR_PORT_BABEL),
};

_Static_assert(WEIR_LENGTH(((const char *[]){ WEIR_PROTECT_NAMES })) == WEIR_PROTECT_EXPR - 1,
	       "each protocol has a name");

enum weir_protect weir_protect_of_parsed(const struct weir_packet *packet, const uint8_t *data,
					 uint32_t len)
{
	return weir_protect_of_packet(packet, data, len);
}
