/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * Protected traffic: the protocols that keep a link and its neighbours alive.
 * Anyone can dress a flood as one of them, so each has an allowance of its own,
 * past which its packets are ordinary. Compiles for BPF.
 */
#pragma once

#include "core/packet/packet.h"

enum weir_protect {
	WEIR_PROTECT_NONE = 0,
	WEIR_PROTECT_ARP,
	WEIR_PROTECT_ND,
	WEIR_PROTECT_TOO_BIG,
	WEIR_PROTECT_STP,
	WEIR_PROTECT_LACP,
	WEIR_PROTECT_LLDP,
	WEIR_PROTECT_ISIS,
	WEIR_PROTECT_OSPF,
	WEIR_PROTECT_VRRP,
	WEIR_PROTECT_BFD,
	WEIR_PROTECT_BGP,
	/* A shed with a `match` protects only those above, unless it says `protect on`. */
	WEIR_PROTECT_PPPOE,
	WEIR_PROTECT_PPP,
	WEIR_PROTECT_EAPOL,
	WEIR_PROTECT_DHCP,
	WEIR_PROTECT_DHCPV6,
	WEIR_PROTECT_IGMP,
	WEIR_PROTECT_MLD,
	WEIR_PROTECT_PIM,
	WEIR_PROTECT_LDP,
	WEIR_PROTECT_RSVP,
	WEIR_PROTECT_EIGRP,
	WEIR_PROTECT_HSRP,
	WEIR_PROTECT_RIP,
	WEIR_PROTECT_BABEL,
	WEIR_PROTECT_CFM,
	WEIR_PROTECT_OAM,
	WEIR_PROTECT_UDLD,
	WEIR_PROTECT_PTP,
	WEIR_PROTECT_EXPR, /* matched the user's expression, which is the caller's to test */
	WEIR_PROTECT_COUNT
};

/* From WEIR_PROTECT_ARP on. A set of protocols has a bit for each name. */
#define WEIR_PROTECT_NAMES                                                                         \
	"arp", "nd", "too-big", "stp", "lacp", "lldp", "isis", "ospf", "vrrp", "bfd", "bgp",       \
		"pppoe", "ppp", "eapol", "dhcp", "dhcpv6", "igmp", "mld", "pim", "ldp", "rsvp",    \
		"eigrp", "hsrp", "rip", "babel", "cfm", "oam", "udld", "ptp"

WEIR_INLINE bool weir_protect_set_has(uint32_t set, enum weir_protect protocol)
{
	return (uint64_t)set << 1 >> protocol & 1;
}

WEIR_INLINE bool weir_protect_yields_to_match(enum weir_protect protocol)
{
	return protocol > WEIR_PROTECT_BGP && protocol < WEIR_PROTECT_EXPR;
}

#define WEIR_PORT_DHCP_SERVER 67
#define WEIR_PORT_DHCP_CLIENT 68
#define WEIR_PORT_BGP 179
#define WEIR_PORT_PTP_EVENT 319
#define WEIR_PORT_PTP_GENERAL 320
#define WEIR_PORT_RIP 520
#define WEIR_PORT_RIPNG 521
#define WEIR_PORT_DHCPV6_CLIENT 546
#define WEIR_PORT_DHCPV6_SERVER 547
#define WEIR_PORT_LDP 646
#define WEIR_PORT_HSRP 1985
#define WEIR_PORT_HSRP6 2029
#define WEIR_PORT_BFD 3784
#define WEIR_PORT_BFD_ECHO 3785
#define WEIR_PORT_BFD_MULTIHOP 4784
#define WEIR_PORT_BABEL 6696
#define WEIR_PORT_BFD_LAG 6784
#define WEIR_PORT_BFD_SEAMLESS 7784

/* Whether its destination is multicast, broadcast or link-local, or no router has passed it on. */
WEIR_INLINE bool weir_packet_is_local(const struct weir_packet *packet, const uint8_t *data)
{
	const uint32_t ip = packet->network;

	if (packet->kind == WEIR_PACKET_IPV6)
		return weir_load8(data, ip + 7) == 255 || weir_load8(data, ip + 24) == 0xff ||
		       (weir_load_be16(data, ip + 24) & 0xffc0) == 0xfe80;
	return weir_load8(data, ip + 8) == 255 || weir_load8(data, ip + 16) >> 4 == 0xe ||
	       weir_load_be16(data, ip + 16) == 0xa9fe || weir_load32(data, ip + 16) == UINT32_MAX;
}

/* Those that count only within a link. */
WEIR_INLINE enum weir_protect weir_protect_of_local_port(uint16_t dst)
{
	switch (dst) {
	case WEIR_PORT_LDP:
		return WEIR_PROTECT_LDP;
	case WEIR_PORT_HSRP:
	case WEIR_PORT_HSRP6:
		return WEIR_PROTECT_HSRP;
	case WEIR_PORT_RIP:
	case WEIR_PORT_RIPNG:
		return WEIR_PROTECT_RIP;
	case WEIR_PORT_BABEL:
		return WEIR_PROTECT_BABEL;
	case WEIR_PORT_PTP_EVENT:
	case WEIR_PORT_PTP_GENERAL:
		return WEIR_PROTECT_PTP;
	default:
		return WEIR_PROTECT_NONE;
	}
}

/* Between a client and a server, or a relay and a server. */
WEIR_INLINE bool weir_ports_are_dhcp(uint16_t src, uint16_t dst, uint16_t client, uint16_t server)
{
	return dst == server ? src == client || src == server : dst == client && src == server;
}

WEIR_INLINE enum weir_protect weir_protect_of_udp(const struct weir_packet *packet,
						  const uint8_t *data)
{
	const uint16_t src = weir_be16(packet->ports), dst = weir_be16(packet->ports >> 16);
	const enum weir_protect local = weir_protect_of_local_port(dst);

	if (dst == WEIR_PORT_BFD || dst == WEIR_PORT_BFD_ECHO || dst == WEIR_PORT_BFD_MULTIHOP ||
	    dst == WEIR_PORT_BFD_LAG || dst == WEIR_PORT_BFD_SEAMLESS ||
	    src == WEIR_PORT_BFD_SEAMLESS)
		return WEIR_PROTECT_BFD;
	if (local)
		return weir_packet_is_local(packet, data) ? local : WEIR_PROTECT_NONE;
	if (packet->kind == WEIR_PACKET_IPV4)
		return weir_ports_are_dhcp(src, dst, WEIR_PORT_DHCP_CLIENT, WEIR_PORT_DHCP_SERVER)
			       ? WEIR_PROTECT_DHCP
			       : WEIR_PROTECT_NONE;
	return weir_ports_are_dhcp(src, dst, WEIR_PORT_DHCPV6_CLIENT, WEIR_PORT_DHCPV6_SERVER)
		       ? WEIR_PROTECT_DHCPV6
		       : WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_tcp(uint32_t ports)
{
	const uint16_t src = weir_be16(ports), dst = weir_be16(ports >> 16);

	if (src == WEIR_PORT_BGP || dst == WEIR_PORT_BGP)
		return WEIR_PROTECT_BGP;
	return src == WEIR_PORT_LDP || dst == WEIR_PORT_LDP ? WEIR_PROTECT_LDP : WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_icmpv6(uint8_t type)
{
	if (type >= 133 && type <= 137) /* router solicitation to redirect */
		return WEIR_PROTECT_ND;
	if ((type >= 130 && type <= 132) || type == 143)
		return WEIR_PROTECT_MLD;
	return type == 2 ? WEIR_PROTECT_TOO_BIG : WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_ip(const struct weir_packet *packet,
						 const uint8_t *data)
{
	const bool ipv6 = packet->kind == WEIR_PACKET_IPV6;
	const uint32_t at = packet->transport;

	switch (packet->proto) {
	case WEIR_PROTO_TCP:
		return weir_protect_of_tcp(packet->ports);
	case WEIR_PROTO_UDP:
		return weir_protect_of_udp(packet, data);
	case WEIR_PROTO_ICMP: /* destination unreachable, fragmentation needed */
		return at && !ipv6 && weir_load_be16(data, at) == 0x0304 ? WEIR_PROTECT_TOO_BIG
									 : WEIR_PROTECT_NONE;
	case WEIR_PROTO_ICMPV6:
		return at && ipv6 ? weir_protect_of_icmpv6(weir_load8(data, at))
				  : WEIR_PROTECT_NONE;
	case WEIR_PROTO_IGMP:
		return ipv6 ? WEIR_PROTECT_NONE : WEIR_PROTECT_IGMP;
	case WEIR_PROTO_OSPF:
		return WEIR_PROTECT_OSPF;
	case WEIR_PROTO_VRRP:
		return WEIR_PROTECT_VRRP;
	case WEIR_PROTO_PIM:
		return WEIR_PROTECT_PIM;
	case WEIR_PROTO_RSVP:
		return WEIR_PROTECT_RSVP;
	case WEIR_PROTO_EIGRP:
		return WEIR_PROTECT_EIGRP;
	default:
		return WEIR_PROTECT_NONE;
	}
}

WEIR_INLINE enum weir_protect weir_protect_of_llc(const uint8_t *data, uint32_t len,
						  uint32_t offset)
{
	/* SNAP with Cisco's OUI: spanning tree for each VLAN, and UDLD. */
	const uint64_t pvst = __builtin_bswap64(0xaaaa0300000c010bULL),
		       udld = __builtin_bswap64(0xaaaa0300000c0111ULL);

	if (offset + 8 > len)
		return WEIR_PROTECT_NONE;
	if (weir_load16(data, offset) == 0x4242 || weir_load64(data, offset) == pvst)
		return WEIR_PROTECT_STP;
	if (weir_load32(data, offset) == __builtin_bswap32(0xfefe0383))
		return WEIR_PROTECT_ISIS;
	return weir_load64(data, offset) == udld ? WEIR_PROTECT_UDLD : WEIR_PROTECT_NONE;
}

/* Subtypes 1 and 2 are LACP and its markers. */
WEIR_INLINE enum weir_protect weir_protect_of_slow(uint8_t subtype)
{
	if (subtype == 1 || subtype == 2)
		return WEIR_PROTECT_LACP;
	return subtype == 3 ? WEIR_PROTECT_OAM : WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_packet(const struct weir_packet *packet,
						     const uint8_t *data, uint32_t len)
{
	const uint32_t at = packet->network;

	if (weir_packet_is_ip(packet))
		return weir_protect_of_ip(packet, data);
	switch (packet->ether_type) {
	case WEIR_ETHER_ARP:
		return WEIR_PROTECT_ARP;
	case WEIR_ETHER_LLDP:
		return WEIR_PROTECT_LLDP;
	case WEIR_ETHER_PPPOE_DISCOVERY:
		return WEIR_PROTECT_PPPOE;
	case WEIR_ETHER_PPPOE: /* control protocols are 0x8000 and up, and never compressed */
		return at + 8 <= len && (weir_load8(data, at + 6) & 0x81) == 0x80
			       ? WEIR_PROTECT_PPP
			       : WEIR_PROTECT_NONE;
	case WEIR_ETHER_EAPOL:
		return WEIR_PROTECT_EAPOL;
	case WEIR_ETHER_CFM:
		return WEIR_PROTECT_CFM;
	case WEIR_ETHER_PTP:
		return WEIR_PROTECT_PTP;
	case WEIR_ETHER_SLOW:
		return at < len ? weir_protect_of_slow(weir_load8(data, at)) : WEIR_PROTECT_NONE;
	case WEIR_ETHER_LLC:
	case WEIR_ETHER_JUMBO_LLC:
		return weir_protect_of_llc(data, len, at);
	default:
		return WEIR_PROTECT_NONE;
	}
}

#ifndef __bpf__
/* weir_protect_of_packet, out of line. */
enum weir_protect weir_protect_of_parsed(const struct weir_packet *packet, const uint8_t *data,
					 uint32_t len);

/* The protected ports as on the wire, indexed by their low bytes, which all differ. */
extern const uint16_t weir_protect_ports[256];

WEIR_INLINE bool weir_protect_ports_are_ordinary(const uint8_t *data, uint32_t offset)
{
	const uint16_t src = weir_load16(data, offset), dst = weir_load16(data, offset + 2);

	return weir_likely(src != weir_be16(WEIR_PORT_BGP)) &&
	       weir_likely(src != weir_be16(WEIR_PORT_BFD_SEAMLESS)) &&
	       weir_likely(src != weir_be16(WEIR_PORT_LDP)) &&
	       weir_likely(weir_protect_ports[dst >> 8] != dst);
}

/* These two are true only for an Ethernet frame that is neither protected nor a fragment. */
WEIR_INLINE bool weir_protect_is_plain4_and_ordinary(const uint8_t *data, uint32_t len)
{
	return weir_frame_is_plain4(data, len) &&
	       weir_protect_ports_are_ordinary(data, WEIR_PLAIN4_PORTS);
}

WEIR_INLINE bool weir_protect_is_plain6_and_ordinary(const uint8_t *data, uint32_t len)
{
	return weir_frame_is_plain6(data, len) &&
	       weir_protect_ports_are_ordinary(data, WEIR_PLAIN6_PORTS);
}

#endif

struct weir_protect_limit {
	uint64_t per_second; /* packets, or bits */
	bool in_bits;
};

/* What one protocol has used. Zero is a full allowance. Lcores and XDP may share one. */
struct weir_allowance {
	uint64_t repaid_ns; /* when all that was taken will have been earned back */
	uint64_t clock_ns;  /* the latest time that a caller has given */
};

/* How far a time is ahead of now_ns. Nothing is set a minute ahead, so such a time is past. */
WEIR_INLINE uint64_t weir_allowance_ahead_ns(uint64_t time_ns, uint64_t now_ns)
{
	return time_ns - now_ns > 60 * WEIR_NS_PER_S ? 0 : time_ns - now_ns;
}

/* Charges a packet of this many bytes, unless that would run more than a second ahead. */
WEIR_INLINE bool weir_allowance_take(struct weir_allowance *allowance,
				     const struct weir_protect_limit *limit, uint32_t bytes,
				     uint64_t now_ns)
{
	const uint64_t rate = limit->per_second;

	if (!rate)
		return false;
	const uint64_t units = limit->in_bits ? bytes * 8ULL : 1;
	const uint64_t cost_ns = (units * WEIR_NS_PER_S + rate - 1) / rate;

	/* The verifier wants a bound, and only a flood can lose the race this often. */
	for (int attempt = 0; attempt < 8; attempt++) {
		const uint64_t seen = *(volatile uint64_t *)&allowance->repaid_ns;
		volatile uint64_t *clock_ns = &allowance->clock_ns;

		/*
		 * A caller that lost its CPU after it read the clock would take the delay for debt.
		 */
		now_ns += weir_allowance_ahead_ns(*clock_ns, now_ns);

		const uint64_t debt_ns = weir_allowance_ahead_ns(seen, now_ns);

		if (debt_ns + cost_ns > WEIR_NS_PER_S)
			return false;
		*clock_ns = now_ns;
		if (__sync_val_compare_and_swap(&allowance->repaid_ns, seen,
						now_ns + debt_ns + cost_ns) == seen)
			return true;
	}
	return false;
}
