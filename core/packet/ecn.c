/* SPDX-License-Identifier: BSD-3-Clause */
#include "core/packet/ecn.h"

/* The ECN field within the second byte of each header. All ones is Congestion Experienced. */
#define IPV4_ECN_BITS 0x03
#define IPV6_ECN_BITS 0x30

/* RFC 1624, equation 3, for a 16-bit word of the header that grew by added. */
static void adjust_ipv4_checksum(uint8_t *header, unsigned added)
{
	uint32_t sum = (uint16_t)~weir_load_be16(header, 10) + added;

	sum = ~(sum + (sum >> 16));
	header[10] = sum >> 8;
	header[11] = sum;
}

bool weir_ecn_mark(const struct weir_packet *packet, uint8_t *data)
{
	if (!weir_packet_is_ip(packet))
		return false;

	uint8_t *header = data + packet->network;
	const uint8_t bits = packet->kind == WEIR_PACKET_IPV4 ? IPV4_ECN_BITS : IPV6_ECN_BITS;
	const uint8_t added = ~header[1] & bits;

	if (added == bits)
		return false;
	header[1] |= added;
	if (packet->kind == WEIR_PACKET_IPV4)
		adjust_ipv4_checksum(header, added);
	return true;
}
