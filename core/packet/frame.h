/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * Reading the bytes of a frame, and recognising the plain frames that take the
 * short paths. Compiles for BPF.
 */
#pragma once

#include "core/base/util.h"

#include <stdbool.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "keys hold little-endian loads");

/* One of a burst. len counts the bytes that can be read at data. */
struct weir_frame {
	const uint8_t *data;
	uint32_t len;
};

enum weir_link {
	WEIR_LINK_ETHERNET,
	WEIR_LINK_RAW_IP,
	WEIR_LINK_COOKED_V1,
	WEIR_LINK_COOKED_V2,
	WEIR_LINK_LOOPBACK,
	WEIR_LINK_OTHER, /* not parsed: all frames are one key */
};

/* No key or verdict depends on a byte past this window. A power of two. */
#define WEIR_FRAME_WINDOW 2048

#define WEIR_ETHER_BYTES 14
#define WEIR_ETHER_IPV4 0x0800
#define WEIR_ETHER_IPV6 0x86dd
#define WEIR_IPV4_BYTES 20
#define WEIR_IPV4_BYTES_MAX 60 /* with options */
#define WEIR_IPV6_BYTES 40
#define WEIR_IPV4_FRAGMENT_BITS 0x3fff /* more-fragments and the offset */
#define WEIR_IPV6_FRAGMENT_BITS 0xfff9

enum weir_proto {
	WEIR_PROTO_HOP_BY_HOP = 0,
	WEIR_PROTO_ICMP = 1,
	WEIR_PROTO_IGMP = 2,
	WEIR_PROTO_IPV4 = 4,
	WEIR_PROTO_TCP = 6,
	WEIR_PROTO_UDP = 17,
	WEIR_PROTO_DCCP = 33,
	WEIR_PROTO_IPV6 = 41,
	WEIR_PROTO_ROUTING = 43,
	WEIR_PROTO_FRAGMENT = 44,
	WEIR_PROTO_RSVP = 46,
	WEIR_PROTO_GRE = 47,
	WEIR_PROTO_AH = 51,
	WEIR_PROTO_ICMPV6 = 58,
	WEIR_PROTO_DEST_OPTIONS = 60,
	WEIR_PROTO_EIGRP = 88,
	WEIR_PROTO_OSPF = 89,
	WEIR_PROTO_PIM = 103,
	WEIR_PROTO_VRRP = 112,
	WEIR_PROTO_SCTP = 132,
	WEIR_PROTO_UDP_LITE = 136,
};

/*
 * The caller has checked the length. The BPF verifier cannot follow that check,
 * so there data is a copy of the window with some slack, and offsets are masked.
 */
WEIR_INLINE const uint8_t *weir_frame_at(const uint8_t *data, uint32_t offset)
{
#ifdef __bpf__
	__asm__ volatile("" : "+r"(offset));
	offset &= WEIR_FRAME_WINDOW - 1;
#endif
	return data + offset;
}

WEIR_INLINE uint8_t weir_load8(const uint8_t *data, uint32_t offset)
{
	return *weir_frame_at(data, offset);
}

/* These three leave the bytes in the order of the wire. */
WEIR_INLINE uint16_t weir_load16(const uint8_t *data, uint32_t offset)
{
	uint16_t value;

	__builtin_memcpy(&value, weir_frame_at(data, offset), sizeof(value));
	return value;
}

WEIR_INLINE uint32_t weir_load32(const uint8_t *data, uint32_t offset)
{
	uint32_t value;

	__builtin_memcpy(&value, weir_frame_at(data, offset), sizeof(value));
	return value;
}

WEIR_INLINE uint64_t weir_load64(const uint8_t *data, uint32_t offset)
{
	uint64_t value;

	__builtin_memcpy(&value, weir_frame_at(data, offset), sizeof(value));
	return value;
}

/* Converts between a number and its bytes on the wire. */
#define weir_be16(value) __builtin_bswap16(value)

WEIR_INLINE uint16_t weir_load_be16(const uint8_t *data, uint32_t offset)
{
	return weir_be16(weir_load16(data, offset));
}

/*
 * A plain frame is untagged Ethernet, then IP with no options, extension headers
 * or fragmentation, then TCP or UDP. Its fields are at these offsets.
 */
enum {
	WEIR_PLAIN_TYPE = 12,
	WEIR_PLAIN4_FRAGMENT = 20,
	WEIR_PLAIN4_PROTO = 23,
	WEIR_PLAIN4_ADDRS = 26,
	WEIR_PLAIN4_PORTS = 34,
	WEIR_PLAIN6_PROTO = 20,
	WEIR_PLAIN6_ADDRS = 22,
	WEIR_PLAIN6_PORTS = 54,
};

/* A table, since a branch between TCP and UDP would be mispredicted on mixed traffic. */
WEIR_INLINE bool weir_proto_is_plain(uint8_t proto)
{
	static const bool plain[256] = { [WEIR_PROTO_TCP] = true, [WEIR_PROTO_UDP] = true };

	return plain[proto];
}

/* Both take an Ethernet frame. */
WEIR_INLINE bool weir_frame_is_plain4(const uint8_t *data, uint32_t len)
{
	const uint32_t type_version_length = weir_be16(WEIR_ETHER_IPV4) | 0x45 << 16;

	/* With a hint on each test, gcc lays the four out as one straight run. */
	return weir_likely(len >= WEIR_PLAIN4_PORTS + 4) &&
	       weir_likely((weir_load32(data, WEIR_PLAIN_TYPE) & 0xffffff) ==
			   type_version_length) &&
	       weir_likely(!(weir_load16(data, WEIR_PLAIN4_FRAGMENT) &
			     weir_be16(WEIR_IPV4_FRAGMENT_BITS))) &&
	       weir_likely(weir_proto_is_plain(data[WEIR_PLAIN4_PROTO]));
}

WEIR_INLINE bool weir_frame_is_plain6(const uint8_t *data, uint32_t len)
{
	const uint32_t type_version = weir_be16(WEIR_ETHER_IPV6) | 0x60 << 16;

	return len >= WEIR_PLAIN6_PORTS + 4 &&
	       (weir_load32(data, WEIR_PLAIN_TYPE) & 0xf0ffff) == type_version &&
	       weir_proto_is_plain(data[WEIR_PLAIN6_PROTO]);
}

/* A mask with a bit for each of n frames, n being 0 to WEIR_BURST_MAX. */
WEIR_INLINE uint64_t weir_burst_mask(unsigned n)
{
	return n < 64 ? (1ULL << n) - 1 : ~0ULL;
}
