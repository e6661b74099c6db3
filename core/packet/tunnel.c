/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/packet/tunnel.h"

#define UDP_BYTES 8
#define GTP_EXTENSIONS_MAX 8

#define ETHER_BRIDGED 0x6558
#define ETHER_ERSPAN_1_2 0x88be
#define ETHER_ERSPAN_3 0x22eb

/* What a tunnel's header announces: an EtherType, or one of these. */
enum {
	NOTHING = 0,
	ANY_IP = 1,
};

struct cargo {
	uint16_t type;
	uint32_t offset;
};

/* Each of these reads a header at `at`, of which at least eight bytes lie before `end`. */

/* RFC 7348, and its generic protocol extension. */
static struct cargo read_vxlan(const uint8_t *data, uint32_t at, bool extended)
{
	static const uint16_t types[] = { NOTHING, WEIR_ETHER_IPV4, WEIR_ETHER_IPV6,
					  ETHER_BRIDGED };
	const uint8_t flags = data[at], next = data[at + 3];

	if (extended && (flags & 0x04))
		return (struct cargo){ next < WEIR_LENGTH(types) ? types[next] : NOTHING, at + 8 };
	return (struct cargo){ flags & 0x08 ? ETHER_BRIDGED : NOTHING, at + 8 };
}

/* RFC 8926. */
static struct cargo read_geneve(const uint8_t *data, uint32_t at)
{
	return (struct cargo){ data[at] >> 6 ? NOTHING : weir_load_be16(data, at + 2),
			       at + 8 + data[at] % 64 * 4 };
}

/* 3GPP TS 29.281. Only a G-PDU of version 1 carries a packet. */
static struct cargo read_gtp(const uint8_t *data, uint32_t at, uint32_t end)
{
	const uint8_t flags = data[at];

	if (flags >> 4 != 3 || data[at + 1] != 255)
		return (struct cargo){ NOTHING };
	at += flags & 0x07 ? 12 : 8;
	/* The last byte of each header gives the type of the next, whose first gives its length. */
	for (unsigned left = GTP_EXTENSIONS_MAX; (flags & 0x04) && at < end && data[at - 1];
	     left--) {
		if (!left || !data[at])
			return (struct cargo){ NOTHING };
		at += data[at] * 4;
	}
	return (struct cargo){ ANY_IP, at };
}

/* Its frame type is 0 for Ethernet and 2 for IP. The last bit announces a subheader. */
static struct cargo read_erspan_3(const uint8_t *data, uint32_t at, uint32_t end)
{
	if (at + 12 > end)
		return (struct cargo){ NOTHING };

	const unsigned word = weir_load_be16(data, at + 10), frame_type = word >> 10 & 31;

	return (struct cargo){ !frame_type       ? ETHER_BRIDGED
			       : frame_type == 2 ? ANY_IP
						 : NOTHING,
			       at + 12 + word % 2 * 8 };
}

/* RFC 2784 and 2890. A checksum, a key and a sequence number take four bytes each. */
static struct cargo read_gre(const uint8_t *data, uint32_t at, uint32_t end, unsigned tunnels)
{
	const uint16_t flags = weir_load_be16(data, at), type = weir_load_be16(data, at + 2);
	const bool erspan = type == ETHER_ERSPAN_1_2 || type == ETHER_ERSPAN_3,
		   has_sequence = flags & 0x1000;

	if ((flags & 0x4007) || !(tunnels & (erspan ? WEIR_TUNNEL_ERSPAN : WEIR_TUNNEL_GRE)))
		return (struct cargo){ NOTHING };
	at += 4 + 4 * __builtin_popcount(flags & 0xb000);
	if (type == ETHER_ERSPAN_3)
		return read_erspan_3(data, at, end);
	/* Type I has no sequence number, and no header of its own. */
	return erspan ? (struct cargo){ ETHER_BRIDGED, at + 8 * has_sequence }
		      : (struct cargo){ type, at };
}

static struct cargo read_header(const struct weir_packet *packet, const uint8_t *data,
				unsigned tunnels)
{
	const uint32_t end = WEIR_MIN(packet->ip_end, WEIR_HEADER_BYTES_MAX);
	const uint32_t at = packet->transport + (packet->proto == WEIR_PROTO_UDP ? UDP_BYTES : 0);

	if (!packet->transport || at + 8 > end)
		return (struct cargo){ NOTHING };
	switch (tunnels) {
	case WEIR_TUNNEL_VXLAN:
		return read_vxlan(data, at, weir_be16(packet->ports >> 16) == WEIR_PORT_VXLAN_GPE);
	case WEIR_TUNNEL_GENEVE:
		return read_geneve(data, at);
	case WEIR_TUNNEL_GTP_U:
		return read_gtp(data, at, end);
	case WEIR_TUNNEL_IP_IN_IP:
		return (struct cargo){ ANY_IP, at };
	default:
		return read_gre(data, at, end, tunnels);
	}
}

/* A `doubtful` packet is IP only if its lengths and checksum are right, as under MPLS. */
static bool parse_cargo(struct weir_tunnelled *inner, struct cargo cargo, const uint8_t *data,
			uint32_t len, uint32_t whole_len, bool doubtful)
{
	struct weir_packet *packet = &inner->packet;
	const uint32_t at = cargo.offset;

	*inner = (struct weir_tunnelled){ .packet.mpls = doubtful };
	if (at + WEIR_ETHER_BYTES > WEIR_MIN(len, WEIR_HEADER_BYTES_MAX))
		return false;
	if (cargo.type == ETHER_BRIDGED) {
		inner->macs = at;
		weir_packet_parse_typed(packet, weir_load_be16(data, at + 12), data, len, whole_len,
					at + WEIR_ETHER_BYTES);
		return true;
	}
	if (cargo.type == ANY_IP)
		weir_parse_ip(packet, data, len, whole_len, at);
	else if (cargo.type >= WEIR_ETHER_TYPE_MIN)
		weir_packet_parse_typed(packet, cargo.type, data, len, whole_len, at);
	return weir_packet_is_ip(packet) || packet->mpls;
}

/*
 * RFC 4448. Nothing says whether there is a control word: it begins with four zero bits, but so do
 * most addresses. So both are tried, first for sound IP, and then for anything like IP or ARP.
 */
static bool open_pseudowire(struct weir_tunnelled *inner, uint32_t at, const uint8_t *data,
			    uint32_t len, uint32_t whole_len)
{
	for (int doubtful = 1; doubtful >= 0 && at < len; doubtful--) {
		for (int word_bytes = data[at] >> 4 ? 0 : 4; word_bytes >= 0; word_bytes -= 4) {
			if (parse_cargo(inner, (struct cargo){ ETHER_BRIDGED, at + word_bytes },
					data, len, whole_len, doubtful) &&
			    (weir_packet_is_ip(&inner->packet) ||
			     (!doubtful && inner->packet.ether_type == WEIR_ETHER_ARP)))
				return true;
		}
	}
	return false;
}

bool weir_tunnel_open(struct weir_tunnelled *inner, unsigned tunnels,
		      const struct weir_packet *packet, const uint8_t *data, uint32_t len,
		      uint32_t whole_len)
{
	tunnels &= weir_tunnel_candidates(packet);
	if (tunnels == WEIR_TUNNEL_PSEUDOWIRE)
		return open_pseudowire(inner, packet->carried, data, len, whole_len);
	return tunnels && parse_cargo(inner, read_header(packet, data, tunnels), data,
				      packet->ip_end, whole_len, false);
}
