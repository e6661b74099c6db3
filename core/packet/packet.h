/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The parser: finds the outer IP header and what follows it. It never fails.
 * What it cannot make sense of is described by the layers that it did
 * understand, so every frame has a key and is forwarded. Compiles for BPF.
 */
#pragma once

#include "core/packet/tags.h"

/* Headers past these limits are not looked at. */
#define WEIR_HEADER_BYTES_MAX 512
#define WEIR_TAGS_MAX 8
#define WEIR_VLAN_TAGS_MAX 4
#define WEIR_MPLS_LABELS_MAX 16
#define WEIR_IP_EXTENSIONS_MAX 8

#define WEIR_VLAN_ID_BITS 12

/* Ethernet pads a shorter payload to this length. Some captures keep the check sequence. */
#define WEIR_ETHER_PAYLOAD_MIN 46
#define WEIR_ETHER_FCS_BYTES 4

#define WEIR_ETHER_TYPE_MIN 0x0600
#define WEIR_ETHER_ARP 0x0806
#define WEIR_ETHER_SLOW 0x8809
#define WEIR_ETHER_MPLS 0x8847
#define WEIR_ETHER_MPLS_MULTICAST 0x8848
#define WEIR_ETHER_PPPOE_DISCOVERY 0x8863
#define WEIR_ETHER_PPPOE 0x8864
#define WEIR_ETHER_EAPOL 0x888e
#define WEIR_ETHER_LLDP 0x88cc
#define WEIR_ETHER_PTP 0x88f7
#define WEIR_ETHER_CFM 0x8902

/* These values are part of keys, and so of the shed hash. */
enum weir_packet_kind {
	WEIR_PACKET_OPAQUE = 0, /* nothing is known */
	WEIR_PACKET_LINK = 1,   /* has an EtherType, but no usable IP header */
	WEIR_PACKET_IPV4 = 2,
	WEIR_PACKET_IPV6 = 3,
};

/* Offsets count from the start of the frame. A field that does not apply is zero. */
struct weir_packet {
	uint64_t vlan_ids;    /* the innermost in the low bits */
	uint32_t ports;       /* source and destination as on the wire; zero in any fragment */
	uint32_t fragment_id; /* as on the wire */
	uint32_t ip_end;      /* where the datagram or the frame ends, whichever is first */
	uint16_t network;     /* offset of the IP header, or else of what follows the EtherType */
	uint16_t transport;   /* offset of the header of proto; zero in any fragment */
	uint16_t ether_type;  /* the one after the tags */
	uint16_t carried;     /* offset of a fragment's data, or else of what follows MPLS labels */
	uint8_t link;         /* enum weir_link */
	uint8_t kind;         /* enum weir_packet_kind */
	uint8_t proto;        /* after extension headers, but never past a fragment header */
	bool fragment : 1;
	uint8_t n_vlans : 3;
	bool mpls : 1; /* a stack of MPLS labels was followed to its end */
};

_Static_assert(sizeof(struct weir_packet) <= 32, "every mbuf has room for a parsed packet");
_Static_assert(WEIR_HEADER_BYTES_MAX <= UINT16_MAX, "the offsets of headers take 16 bits");

WEIR_INLINE bool weir_packet_is_ip(const struct weir_packet *packet)
{
	return packet->kind >= WEIR_PACKET_IPV4;
}

WEIR_INLINE unsigned weir_ip_dscp(const uint8_t *data, uint32_t offset, bool ipv6)
{
	return weir_load_be16(data, offset) >> (ipv6 ? 6 : 2) & 63;
}

WEIR_INLINE bool weir_proto_has_ports(uint8_t proto)
{
	return proto == WEIR_PROTO_TCP || proto == WEIR_PROTO_UDP || proto == WEIR_PROTO_SCTP ||
	       proto == WEIR_PROTO_DCCP || proto == WEIR_PROTO_UDP_LITE;
}

/*
 * Each step below takes the offset of a header and returns that of the next.
 * One that returns the offset of IP gives WEIR_NO_IP if there is none.
 */
#define WEIR_NO_IP WEIR_HEADER_BYTES_MAX

/* The IP header at offset, if it has the version that the layer below announced. */
WEIR_INLINE uint32_t weir_parse_expect_ip(const uint8_t *data, uint32_t len, uint32_t offset,
					  uint8_t version)
{
	return offset < len && weir_load8(data, offset) >> 4 == version ? offset : WEIR_NO_IP;
}

/* Notes an EtherType, and where what it announces begins. */
WEIR_INLINE void weir_parse_ether_type(struct weir_packet *packet, uint16_t type, uint32_t offset)
{
	packet->kind = WEIR_PACKET_LINK;
	packet->ether_type = type < WEIR_ETHER_TYPE_MIN ? WEIR_ETHER_LLC : type;
	packet->network = offset;
}

/* Steps over a tag, if one is next. */
WEIR_INLINE bool weir_parse_tag(struct weir_packet *packet, const uint8_t *data, uint32_t len)
{
	const struct weir_tag *tag = weir_tag_of(packet->ether_type);
	const uint32_t offset = packet->network;

	if (!tag || offset + tag->bytes + 2 > WEIR_MIN(len, WEIR_HEADER_BYTES_MAX) ||
	    (tag->kind == WEIR_TAG_SNAP && !weir_llc_is_snap(data, offset)))
		return false;
	if (tag->kind == WEIR_TAG_VLAN) {
		if (packet->n_vlans == WEIR_VLAN_TAGS_MAX)
			return false;
		packet->n_vlans++;
		packet->vlan_ids = packet->vlan_ids << WEIR_VLAN_ID_BITS |
				   (weir_load_be16(data, offset) & 0xfff);
	}
	weir_parse_ether_type(packet, weir_load_be16(data, offset + tag->bytes),
			      offset + tag->bytes + 2);
	return true;
}

/* MPLS does not say what it carries, so weir_parse_ip checks whether IP follows. */
WEIR_INLINE uint32_t weir_parse_mpls(struct weir_packet *packet, const uint8_t *data, uint32_t len,
				     uint32_t offset)
{
	for (int i = 0; i < WEIR_MPLS_LABELS_MAX && offset + 4 <= len; i++) {
		const bool bottom = weir_load8(data, offset + 2) & 1;

		offset += 4;
		if (bottom) {
			packet->mpls = true;
			packet->carried = offset;
			return offset;
		}
	}
	return WEIR_NO_IP;
}

/* Stores the EtherType that corresponds to the PPP protocol. */
WEIR_INLINE uint32_t weir_parse_pppoe(const uint8_t *data, uint32_t len, uint32_t offset,
				      uint16_t *type)
{
	if (offset + 8 > len)
		return WEIR_NO_IP;
	uint16_t protocol = weir_load_be16(data, offset + 6);

	offset += 8;
	if (protocol & 0x100) { /* compressed to one byte (RFC 1661, 6.5) */
		protocol >>= 8;
		offset--;
	}
	if (protocol == 0x0021)
		*type = WEIR_ETHER_IPV4;
	else if (protocol == 0x0057)
		*type = WEIR_ETHER_IPV6;
	else if (protocol == 0x0281)
		*type = WEIR_ETHER_MPLS;
	return offset;
}

/* What follows the tags. */
WEIR_INLINE uint32_t weir_parse_carrier(struct weir_packet *packet, const uint8_t *data,
					uint32_t len)
{
	uint32_t offset = packet->network;
	uint16_t type = packet->ether_type;

	if (type == WEIR_ETHER_PPPOE)
		offset = weir_parse_pppoe(data, len, offset, &type);
	if (type == WEIR_ETHER_IPV4)
		return weir_parse_expect_ip(data, len, offset, 4);
	if (type == WEIR_ETHER_IPV6)
		return weir_parse_expect_ip(data, len, offset, 6);
	if (type == WEIR_ETHER_MPLS || type == WEIR_ETHER_MPLS_MULTICAST)
		return weir_parse_mpls(packet, data, len, offset);
	return WEIR_NO_IP;
}

/* Skips extension headers (for IPv4, only AH) and reads the ports. */
WEIR_INLINE void weir_parse_transport(struct weir_packet *packet, const uint8_t *data, uint32_t len,
				      uint32_t offset, uint8_t proto, bool ipv6)
{
	for (int i = 0; i < WEIR_IP_EXTENSIONS_MAX && offset + 8 <= len; i++) {
		uint32_t bytes = 8;

		if (proto == WEIR_PROTO_AH) {
			bytes += weir_load8(data, offset + 1) * 4;
		} else if (ipv6 && (proto == WEIR_PROTO_HOP_BY_HOP || proto == WEIR_PROTO_ROUTING ||
				    proto == WEIR_PROTO_DEST_OPTIONS)) {
			bytes += weir_load8(data, offset + 1) * 8;
		} else if (!ipv6 || proto != WEIR_PROTO_FRAGMENT) {
			break;
		} else if (weir_load_be16(data, offset + 2) & WEIR_IPV6_FRAGMENT_BITS) {
			packet->fragment = true;
			packet->fragment_id = weir_load32(data, offset + 4);
			packet->proto = weir_load8(data, offset);
			packet->carried = offset + 8;
			return;
		}
		proto = weir_load8(data, offset);
		offset += bytes;
	}
	packet->proto = proto;
	if (offset + 4 > len)
		return;
	packet->transport = offset;
	if (weir_proto_has_ports(proto))
		packet->ports = weir_load32(data, offset);
}

WEIR_INLINE bool weir_ipv4_checksum_is_right(const uint8_t *data, uint32_t offset,
					     uint32_t header_bytes)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < WEIR_IPV4_BYTES_MAX && i < header_bytes; i += 4)
		sum += weir_load32(data, offset + i);
	/* The ones' complement sum is all ones just when the plain sum is a multiple of that. */
	return sum % 0xffff == 0;
}

/*
 * Whether a datagram that runs from offset to end accounts for a frame of
 * whole_len bytes. Only padding may follow it, or else a check sequence. That is
 * not allowed after IPv6, whose length is the only evidence that it is IP.
 */
WEIR_INLINE bool weir_datagram_fills_frame(uint32_t offset, uint32_t end, uint32_t whole_len,
					   bool ipv6)
{
	const uint32_t padded_end = WEIR_MAX(end, offset + WEIR_ETHER_PAYLOAD_MIN);

	if (end == padded_end)
		return whole_len == end || (!ipv6 && whole_len == end + WEIR_ETHER_FCS_BYTES);
	return whole_len >= end && whole_len <= padded_end + WEIR_ETHER_FCS_BYTES;
}

/* The last step. frame_len bytes can be read, of a frame of whole_len. */
WEIR_INLINE void weir_parse_ip(struct weir_packet *packet, const uint8_t *data, uint32_t frame_len,
			       uint32_t whole_len, uint32_t offset)
{
	const uint32_t len = WEIR_MIN(frame_len, WEIR_HEADER_BYTES_MAX);

	if (offset + WEIR_IPV4_BYTES > len)
		return;
	const uint8_t first = weir_load8(data, offset);
	const bool ipv6 = first >> 4 == 6;
	const uint32_t header_bytes = ipv6 ? WEIR_IPV6_BYTES : (first & 0xf) * 4;

	if (ipv6 ? offset + WEIR_IPV6_BYTES > len : first < 0x45 || first > 0x4f)
		return;
	/* A length of zero marks a jumbogram, or a packet captured before segmentation. */
	const uint32_t stated = weir_load_be16(data, offset + (ipv6 ? 4 : 2));
	const uint32_t end = offset + stated + (ipv6 ? WEIR_IPV6_BYTES : 0);
	const uint8_t proto = weir_load8(data, offset + (ipv6 ? 6 : 9));

	/*
	 * Under MPLS this may be an Ethernet frame whose address starts with 4 or 6. Its
	 * "lengths" and "checksum" are then parts of addresses, and will not agree. A
	 * checksum over options that were cut off cannot be tested.
	 */
	if (packet->mpls) {
		if (end < offset + header_bytes ||
		    !weir_datagram_fills_frame(offset, end, whole_len, ipv6))
			return;
		if (!ipv6 && offset + header_bytes <= len &&
		    !weir_ipv4_checksum_is_right(data, offset, header_bytes))
			return;
	}
	packet->kind = ipv6 ? WEIR_PACKET_IPV6 : WEIR_PACKET_IPV4;
	packet->network = offset;
	packet->ip_end = stated ? WEIR_MIN(end, frame_len) : frame_len;
	if (!ipv6 && weir_load_be16(data, offset + 6) & WEIR_IPV4_FRAGMENT_BITS) {
		packet->fragment = true;
		packet->fragment_id = weir_load16(data, offset + 4);
		packet->proto = proto;
		packet->carried = offset + header_bytes;
		return;
	}
	weir_parse_transport(packet, data, len, offset + header_bytes, proto, ipv6);
}

/* Offset of the bytes after the TCP or UDP header. They end at ip_end, which may come first. */
WEIR_INLINE uint32_t weir_packet_payload(const struct weir_packet *packet, const uint8_t *data)
{
	const uint32_t offset = packet->transport;

	if (offset && (packet->proto == WEIR_PROTO_UDP || packet->proto == WEIR_PROTO_UDP_LITE))
		return offset + 8;
	if (offset && packet->proto == WEIR_PROTO_TCP && offset + 20 <= packet->ip_end) {
		const uint32_t header_bytes = (weir_load8(data, offset + 12) >> 4) * 4;

		if (header_bytes >= 20)
			return offset + header_bytes;
	}
	return packet->ip_end;
}

/* Where the packet that an ICMP or ICMPv6 error quotes begins, or 0 for any other packet. */
WEIR_INLINE uint32_t weir_packet_quote(const struct weir_packet *packet, const uint8_t *data)
{
	/* Unreachable, quench, redirect, time exceeded and parameter problem; in IPv6, 1 to 4. */
	const uint32_t errors = packet->kind == WEIR_PACKET_IPV6 ? 0x1e : 0x1838;

	if (packet->proto !=
		    (packet->kind == WEIR_PACKET_IPV6 ? WEIR_PROTO_ICMPV6 : WEIR_PROTO_ICMP) ||
	    !packet->transport)
		return 0;

	const uint8_t type = weir_load8(data, packet->transport);

	return type < 32 && errors >> type & 1 ? packet->transport + 8 : 0;
}

#ifndef __bpf__
/* Where a fragment lies in its datagram. */
struct weir_fragment_span {
	uint32_t start, bytes;
	bool last;
};

struct weir_fragment_span weir_packet_span(const struct weir_packet *fragment, const uint8_t *data);

/* Reads on in a first fragment, as if it were the whole datagram. */
void weir_packet_open(struct weir_packet *fragment, const uint8_t *data);

/* The packet that an ICMP error quotes. False if it is none, or the quote is cut too short. */
bool weir_packet_parse_quote(struct weir_packet *quoted, const struct weir_packet *packet,
			     const uint8_t *data);

/* Parses from an EtherType on, whose payload begins at `offset`. The packet starts zeroed. */
void weir_packet_parse_typed(struct weir_packet *packet, uint16_t ether_type, const uint8_t *data,
			     uint32_t len, uint32_t whole_len, uint32_t offset);

/*
 * Parses the first len bytes of a frame that had whole_len on the wire: more than
 * len if a snap length cut it, or if it goes on in further mbufs.
 */
void weir_packet_parse(struct weir_packet *packet, enum weir_link link, const uint8_t *data,
		       uint32_t len, uint32_t whole_len);

/* Takes a DLT_ value as libpcap reports it on Linux. */
enum weir_link weir_link_of_dlt(int dlt);
#endif
