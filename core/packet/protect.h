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
	WEIR_PROTECT_EXPR, /* matched the user's expression, which is the caller's to test */
	WEIR_PROTECT_COUNT
};

#define WEIR_PORT_BGP 179
#define WEIR_PORT_BFD 3784
#define WEIR_PORT_BFD_ECHO 3785
#define WEIR_PORT_BFD_MULTIHOP 4784
#define WEIR_PORT_BFD_LAG 6784
#define WEIR_PORT_BFD_SEAMLESS 7784

WEIR_INLINE enum weir_protect weir_protect_of_ports(uint8_t proto, uint32_t ports)
{
	const uint16_t src = weir_be16(ports), dst = weir_be16(ports >> 16);

	if (proto == WEIR_PROTO_TCP && (src == WEIR_PORT_BGP || dst == WEIR_PORT_BGP))
		return WEIR_PROTECT_BGP;
	if (proto == WEIR_PROTO_UDP &&
	    (dst == WEIR_PORT_BFD || dst == WEIR_PORT_BFD_ECHO || dst == WEIR_PORT_BFD_MULTIHOP ||
	     dst == WEIR_PORT_BFD_LAG || dst == WEIR_PORT_BFD_SEAMLESS ||
	     src == WEIR_PORT_BFD_SEAMLESS))
		return WEIR_PROTECT_BFD;
	return WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_ip(const struct weir_packet *packet,
						 const uint8_t *data)
{
	if (packet->proto == WEIR_PROTO_OSPF)
		return WEIR_PROTECT_OSPF;
	if (packet->proto == WEIR_PROTO_VRRP)
		return WEIR_PROTECT_VRRP;
	if (!packet->transport)
		return WEIR_PROTECT_NONE;

	const uint8_t type = weir_load8(data, packet->transport);
	const uint8_t code = weir_load8(data, packet->transport + 1);

	if (packet->kind == WEIR_PACKET_IPV4 && packet->proto == WEIR_PROTO_ICMP)
		/* Destination unreachable, fragmentation needed. */
		return type == 3 && code == 4 ? WEIR_PROTECT_TOO_BIG : WEIR_PROTECT_NONE;
	if (packet->kind == WEIR_PACKET_IPV6 && packet->proto == WEIR_PROTO_ICMPV6) {
		if (type >= 133 && type <= 137) /* router solicitation to redirect */
			return WEIR_PROTECT_ND;
		return type == 2 ? WEIR_PROTECT_TOO_BIG : WEIR_PROTECT_NONE;
	}
	return weir_protect_of_ports(packet->proto, packet->ports);
}

WEIR_INLINE enum weir_protect weir_protect_of_llc(const uint8_t *data, uint32_t len,
						  uint32_t offset)
{
	/* SNAP, Cisco's OUI and protocol 0x010b: spanning tree for each VLAN. */
	const uint64_t pvst = __builtin_bswap64(0xaaaa0300000c010bULL);

	if (offset + 8 > len)
		return WEIR_PROTECT_NONE;
	if (weir_load16(data, offset) == 0x4242 || weir_load64(data, offset) == pvst)
		return WEIR_PROTECT_STP;
	if (weir_load32(data, offset) == __builtin_bswap32(0xfefe0383))
		return WEIR_PROTECT_ISIS;
	return WEIR_PROTECT_NONE;
}

WEIR_INLINE enum weir_protect weir_protect_of_packet(const struct weir_packet *packet,
						     const uint8_t *data, uint32_t len)
{
	if (weir_packet_is_ip(packet))
		return weir_protect_of_ip(packet, data);
	switch (packet->ether_type) {
	case WEIR_ETHER_ARP:
		return WEIR_PROTECT_ARP;
	case WEIR_ETHER_LLDP:
		return WEIR_PROTECT_LLDP;
	case WEIR_ETHER_SLOW: {
		/* Subtypes 1 and 2 are LACP and its markers. */
		const uint8_t subtype =
			packet->network < len ? weir_load8(data, packet->network) : 0;

		return subtype == 1 || subtype == 2 ? WEIR_PROTECT_LACP : WEIR_PROTECT_NONE;
	}
	case WEIR_ETHER_LLC:
	case WEIR_ETHER_JUMBO_LLC:
		return weir_protect_of_llc(data, len, packet->network);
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

		/* A caller that lost its CPU after it read the clock would take the delay for debt.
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
