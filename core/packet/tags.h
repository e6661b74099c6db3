/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/* The tags that may stand between an Ethernet header and what it carries. Compiles for BPF. */
#pragma once

#include "core/packet/frame.h"

/* An 802.3 frame has a length where the EtherType would be, and then an LLC header. */
#define WEIR_ETHER_LLC 0x0004
#define WEIR_ETHER_JUMBO_LLC 0x8870
#define WEIR_ETHER_VLAN 0x8100
#define WEIR_ETHER_QINQ 0x88a8

enum weir_tag_kind {
	WEIR_TAG_PLAIN,
	WEIR_TAG_VLAN, /* begins with a VLAN id */
	WEIR_TAG_SNAP, /* is one only if its LLC header announces an EtherType */
};

struct weir_tag {
	uint16_t ether_type;
	uint8_t bytes; /* from after that EtherType to the next */
	uint8_t kind;
};

/* NULL if the EtherType is no tag's. */
WEIR_INLINE const struct weir_tag *weir_tag_of(uint16_t ether_type)
{
	static const struct weir_tag tags[] = {
		{ WEIR_ETHER_VLAN, 2, WEIR_TAG_VLAN },
		{ WEIR_ETHER_QINQ, 2, WEIR_TAG_VLAN },
		{ 0x9100, 2, WEIR_TAG_VLAN }, /* vendors' outer tags from before 802.1ad */
		{ 0x9200, 2, WEIR_TAG_VLAN },
		{ 0x8200, 2, WEIR_TAG_VLAN },
		{ 0x8926, 4 },  /* VN-Tag */
		{ 0x893f, 6 },  /* 802.1BR */
		{ 0x8909, 6 },  /* Cisco's security group tag */
		{ 0x88e7, 16 }, /* 802.1ah, with the customer's addresses */
		{ 0x8903, 14 }, /* FabricPath, likewise */
		{ WEIR_ETHER_LLC, 6, WEIR_TAG_SNAP },
		{ WEIR_ETHER_JUMBO_LLC, 6, WEIR_TAG_SNAP },
	};

	if (ether_type == WEIR_ETHER_IPV4 || ether_type == WEIR_ETHER_IPV6)
		return 0;
	for (unsigned i = 0; i < WEIR_LENGTH(tags); i++)
		if (tags[i].ether_type == ether_type)
			return &tags[i];
	return 0;
}

/* With the OUI of RFC 1042, or that of 802.1H. */
WEIR_INLINE bool weir_llc_is_snap(const uint8_t *data, uint32_t offset)
{
	const uint16_t oui_end = weir_load_be16(data, offset + 4);

	return weir_load32(data, offset) == __builtin_bswap32(0xaaaa0300) &&
	       (!oui_end || oui_end == 0xf8);
}
