/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* Tunnels: which one a packet may be, and the packet inside. The first part compiles for BPF. */
#pragma once

#include "core/packet/packet.h"

/* A set of tunnels has a bit for each. */
enum weir_tunnel {
	WEIR_TUNNEL_VXLAN = 1 << 0,
	WEIR_TUNNEL_GENEVE = 1 << 1,
	WEIR_TUNNEL_GRE = 1 << 2,
	WEIR_TUNNEL_ERSPAN = 1 << 3,
	WEIR_TUNNEL_GTP_U = 1 << 4,
	WEIR_TUNNEL_IP_IN_IP = 1 << 5,
	WEIR_TUNNEL_PSEUDOWIRE = 1 << 6,
	WEIR_TUNNELS_ALL = (1 << 7) - 1,
};

#define WEIR_TUNNEL_NAMES "vxlan", "geneve", "gre", "erspan", "gtp-u", "ip-in-ip", "pseudowire"
#define WEIR_TUNNEL_DEPTH_MAX 2

#define WEIR_PORT_GTP_U 2152
#define WEIR_PORT_VXLAN 4789
#define WEIR_PORT_VXLAN_GPE 4790
#define WEIR_PORT_GENEVE 6081
#define WEIR_PORT_VXLAN_LINUX 8472

/* `set parser`. All zero is the default. */
struct weir_parser_settings {
	uint32_t tunnels;
	bool fragments_apart;
};

WEIR_INLINE unsigned weir_tunnel_of_port(uint16_t udp_dst_port)
{
	switch (udp_dst_port) {
	case WEIR_PORT_VXLAN:
	case WEIR_PORT_VXLAN_GPE:
	case WEIR_PORT_VXLAN_LINUX:
		return WEIR_TUNNEL_VXLAN;
	case WEIR_PORT_GENEVE:
		return WEIR_TUNNEL_GENEVE;
	case WEIR_PORT_GTP_U:
		return WEIR_TUNNEL_GTP_U;
	default:
		return 0;
	}
}

/* The tunnels that a whole packet may be, going by its protocol and port. */
WEIR_INLINE unsigned weir_tunnel_candidates(const struct weir_packet *packet)
{
	if (!weir_packet_is_ip(packet))
		return packet->mpls ? WEIR_TUNNEL_PSEUDOWIRE : 0;
	switch (packet->proto) {
	case WEIR_PROTO_UDP:
		return weir_tunnel_of_port(weir_be16(packet->ports >> 16));
	case WEIR_PROTO_GRE:
		return WEIR_TUNNEL_GRE | WEIR_TUNNEL_ERSPAN;
	case WEIR_PROTO_IPV4:
	case WEIR_PROTO_IPV6:
		return WEIR_TUNNEL_IP_IN_IP;
	default:
		return 0;
	}
}

#ifndef __bpf__
struct weir_tunnelled {
	struct weir_packet packet;
	uint32_t macs; /* the offset of its Ethernet header, or 0 if it has none */
};

/* Parses the packet in one of these tunnels. False if there is none, or it makes no sense. */
bool weir_tunnel_open(struct weir_tunnelled *inner, unsigned tunnels,
		      const struct weir_packet *packet, const uint8_t *data, uint32_t len,
		      uint32_t whole_len);
#endif
