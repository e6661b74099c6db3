/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * How a parsed packet becomes the words of a key. The shed hash is taken over
 * these words, so machines agree only while they stay as they are. Compiles
 * for BPF.
 *
 *   head       ports (bits 0-31), protocol, kind, flags and EtherType
 *   addresses  one word for IPv4 or for none, four for IPv6, two for MACs
 *   VLAN ids   one word, if the key and the frame have any
 *   payload    one word for every eight bytes that the key asks for
 *   details    one word, if the key has any; key.c makes it, so XDP cannot
 */
#pragma once

#include "core/key/flow_key.h"
#include "core/packet/packet.h"

#define WEIR_KEY_PROTO_SHIFT 32
#define WEIR_KEY_KIND_SHIFT 40
#define WEIR_KEY_KIND_BITS (3ULL << WEIR_KEY_KIND_SHIFT)
#define WEIR_KEY_HAS_VLANS (1ULL << 42)
#define WEIR_KEY_REVERSED (1ULL << 43)
#define WEIR_KEY_TYPE_SHIFT 48

#define WEIR_KEY_PAYLOAD_BYTES_MAX 32
/* The last payload byte that a key may name still lies in the window. */
#define WEIR_KEY_PAYLOAD_END_MAX 1472
_Static_assert(WEIR_HEADER_BYTES_MAX + 60 + WEIR_KEY_PAYLOAD_END_MAX <= WEIR_FRAME_WINDOW,
	       "payload keys lie in the window");

/* Masks over a source and then a destination address, as they lie in the header. */
struct weir_address_masks {
	uint64_t ipv4, ipv6[4];
};

/* A KEY, compiled to masks. */
struct weir_key_layout {
	uint64_t head_mask;
	struct weir_address_masks keep;
	/*
	 * A key such as hosts+src-ip sorts the endpoints, yet tells the directions
	 * apart if the endpoints differ in these bits.
	 */
	struct weir_address_masks directed;
	uint32_t directed_ports;
	bool sort_addresses, sort_ports, sort_macs;
	bool follows_quotes; /* an ICMP error has the key of the packet that it quotes */
	bool vlans;
	bool vlans_only; /* so it means the same for frames that are not IP */
	uint8_t payload_bytes;
	uint16_t payload_offsets[WEIR_KEY_PAYLOAD_BYTES_MAX]; /* of each byte */
};

WEIR_INLINE uint64_t weir_swap_halves64(uint64_t pair)
{
	return pair << 32 | pair >> 32;
}

WEIR_INLINE uint32_t weir_swap_halves32(uint32_t pair)
{
	return pair << 16 | pair >> 16;
}

WEIR_INLINE uint64_t weir_key_head(const struct weir_key_layout *layout, enum weir_packet_kind kind,
				   uint8_t proto, uint32_t ports)
{
	return ((uint64_t)kind << WEIR_KEY_KIND_SHIFT | (uint64_t)proto << WEIR_KEY_PROTO_SHIFT |
		ports) &
	       layout->head_mask;
}

/* The functions for each kind of packet fill the head and the addresses, and count them. */
WEIR_INLINE uint32_t weir_key_ipv4(const struct weir_key_layout *layout, uint8_t proto,
				   uint64_t addrs, uint32_t ports, uint64_t *words)
{
	uint64_t flags = 0;

	if (layout->sort_addresses) {
		const uint64_t mirror_addrs = weir_swap_halves64(addrs);
		const uint32_t mirror_ports =
			layout->sort_ports ? weir_swap_halves32(ports) : ports;

		if (mirror_addrs < addrs || (mirror_addrs == addrs && mirror_ports < ports)) {
			if ((addrs ^ mirror_addrs) & layout->directed.ipv4 ||
			    (ports ^ mirror_ports) & layout->directed_ports)
				flags = WEIR_KEY_REVERSED;
			addrs = mirror_addrs;
			ports = mirror_ports;
		}
	}
	words[0] = weir_key_head(layout, WEIR_PACKET_IPV4, proto, ports) | flags;
	words[1] = addrs & layout->keep.ipv4;
	return 2;
}

WEIR_INLINE uint32_t weir_key_ipv6(const struct weir_key_layout *layout, uint8_t proto,
				   const uint8_t *addrs, uint32_t ports, uint64_t *words)
{
	uint64_t flags = 0;
	uint32_t first = 0; /* offset of the address that goes first */

	if (layout->sort_addresses) {
		const uint64_t src_high = weir_load64(addrs, 0), dst_high = weir_load64(addrs, 16);
		const uint64_t src_low = weir_load64(addrs, 8), dst_low = weir_load64(addrs, 24);
		const uint32_t mirror_ports =
			layout->sort_ports ? weir_swap_halves32(ports) : ports;
		const uint64_t *directed = layout->directed.ipv6;

		/* No branch on the direction, which is as good as random. */
		const bool low_first =
			src_low == dst_low ? mirror_ports < ports : src_low < dst_low;
		const uint64_t swap =
			-(uint64_t)(src_high == dst_high ? low_first : src_high < dst_high);

		if ((src_high ^ dst_high) & (directed[0] | directed[2]) ||
		    (src_low ^ dst_low) & (directed[1] | directed[3]) ||
		    (ports ^ mirror_ports) & layout->directed_ports)
			flags = WEIR_KEY_REVERSED & swap;
		first = 16 & swap;
		ports ^= (ports ^ mirror_ports) & swap;
	}
	words[0] = weir_key_head(layout, WEIR_PACKET_IPV6, proto, ports) | flags;
	if (!(layout->head_mask & WEIR_KEY_KIND_BITS)) {
		words[1] = 0; /* a key without addresses is the same in both families */
		return 2;
	}
	words[1] = weir_load64(addrs + first, 0) & layout->keep.ipv6[0];
	words[2] = weir_load64(addrs + first, 8) & layout->keep.ipv6[1];
	words[3] = weir_load64(addrs + (16 - first), 0) & layout->keep.ipv6[2];
	words[4] = weir_load64(addrs + (16 - first), 8) & layout->keep.ipv6[3];
	return 5;
}

WEIR_INLINE uint64_t weir_load_mac(const uint8_t *data, uint32_t offset)
{
	return weir_load32(data, offset) | (uint64_t)weir_load16(data, offset + 4) << 32;
}

WEIR_INLINE uint32_t weir_key_link(const struct weir_key_layout *layout,
				   const struct weir_packet *packet, const uint8_t *data,
				   uint64_t *words)
{
	uint64_t src, dst = 0; /* a cooked header has no destination */

	if (packet->link == WEIR_LINK_ETHERNET) {
		dst = weir_load_mac(data, 0);
		src = weir_load_mac(data, 6);
	} else {
		src = weir_load_mac(data, packet->link == WEIR_LINK_COOKED_V1 ? 6 : 12);
	}
	const bool swap = layout->sort_macs && src < dst;

	words[0] = (uint64_t)WEIR_PACKET_LINK << WEIR_KEY_KIND_SHIFT |
		   (uint64_t)packet->ether_type << WEIR_KEY_TYPE_SHIFT;
	words[1] = swap ? dst : src;
	words[2] = swap ? src : dst;
	return 3;
}

/* The index-th eight of the bytes that the key asks for. Those that the packet lacks are zero. */
WEIR_INLINE uint64_t weir_key_payload_word(const struct weir_key_layout *layout,
					   const struct weir_packet *packet, const uint8_t *data,
					   uint32_t index)
{
	const uint32_t payload = weir_packet_payload(packet, data);
	uint64_t word = 0;

	for (uint32_t i = 0; i < 8 && index * 8 + i < layout->payload_bytes; i++) {
		const uint32_t offset = payload + layout->payload_offsets[index * 8 + i];

		if (offset < packet->ip_end)
			word |= (uint64_t)weir_load8(data, offset) << (8 * i);
	}
	return word;
}

/* Fills all the words that come before the payload, and counts them. */
WEIR_INLINE uint32_t weir_key_header_words(const struct weir_key_layout *layout,
					   const struct weir_packet *packet, const uint8_t *data,
					   uint64_t *words)
{
	uint32_t n = 2;

	if (packet->kind == WEIR_PACKET_IPV4)
		n = weir_key_ipv4(layout, packet->proto, weir_load64(data, packet->network + 12),
				  packet->ports, words);
	else if (packet->kind == WEIR_PACKET_IPV6)
		n = weir_key_ipv6(layout, packet->proto, weir_frame_at(data, packet->network + 8),
				  packet->ports, words);
	else if (packet->kind == WEIR_PACKET_LINK && !layout->vlans_only)
		n = weir_key_link(layout, packet, data, words);
	else
		words[0] = words[1] = 0;

	if (layout->vlans && packet->vlan_ids) {
		words[0] |= WEIR_KEY_HAS_VLANS;
		words[n++] = packet->vlan_ids;
	}
	return n;
}

WEIR_INLINE uint32_t weir_key_payload_words(const struct weir_key_layout *layout)
{
	return (layout->payload_bytes + 7) / 8;
}
