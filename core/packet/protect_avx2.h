/* SPDX-License-Identifier: BSD-3-Clause */
/* The test that most frames pass, in two vector comparisons. Only for callers built for AVX2. */
#pragma once

#include "core/packet/protect.h"

#ifdef WEIR_AVX2
#include <immintrin.h>

/* The vector holds these bytes of the frame. */
#define WEIR_AVX2_FIRST 8
#define WEIR_AVX2_END (WEIR_AVX2_FIRST + 32)

/* Shuffles the two bytes at an offset into a 16-bit lane. They stay in their half of the vector. */
#define WEIR_LANE_OF(offset) ((((offset)-WEIR_AVX2_FIRST) % 16) * 0x101 + 0x100)
#define WEIR_LANE(value) ((short)weir_be16(value))
#define WEIR_PORT(name) WEIR_LANE(WEIR_PORT_##name)

/* As weir_protect_is_plain4_and_ordinary, but false for a frame that ends within the vector. */
WEIR_AVX2 WEIR_INLINE bool weir_protect_is_plain4_and_ordinary_avx2(const uint8_t *data,
								    uint32_t len)
{
	enum {
		PROTO = WEIR_LANE_OF(WEIR_PLAIN4_PROTO - 1),
		TYPE = WEIR_LANE_OF(WEIR_PLAIN_TYPE),
		VERSION = WEIR_LANE_OF(WEIR_ETHER_BYTES),
		FRAGMENT = WEIR_LANE_OF(WEIR_PLAIN4_FRAGMENT),
		DST = WEIR_LANE_OF(WEIR_PLAIN4_PORTS + 2),
		PAIR = WEIR_LANE(0xfffe), /* an even port, or the next */
		/* A bit a lane: one of the protocols, the six lanes after them, and no port. */
		TCP_RESULT = 0xfd,
		UDP_RESULT = 0xfe,
	};
	/* clang-format off */
	const __m256i fields = _mm256_setr_epi16(
		PROTO, PROTO, TYPE, VERSION, FRAGMENT, TYPE, TYPE, TYPE,
		DST, DST, DST, DST, DST, DST, DST, DST);
	const __m256i masks = _mm256_setr_epi16(
		WEIR_LANE(0xff), WEIR_LANE(0xff), -1, WEIR_LANE(0xff00),
		WEIR_LANE(WEIR_IPV4_FRAGMENT_BITS), 0, 0, 0,
		PAIR, PAIR, PAIR, -1, -1, -1, -1, -1);
	const __m256i values = _mm256_setr_epi16(
		WEIR_LANE(WEIR_PROTO_TCP), WEIR_LANE(WEIR_PROTO_UDP), WEIR_LANE(WEIR_ETHER_IPV4),
		WEIR_LANE(0x4500), 0, 0, 0, 0,
		WEIR_PORT(BFD), WEIR_PORT(RIP), WEIR_PORT(DHCPV6_CLIENT), WEIR_PORT(BFD_MULTIHOP),
		WEIR_PORT(BFD_LAG), WEIR_PORT(HSRP), WEIR_PORT(HSRP6), WEIR_PORT(BABEL));
	/* Source ports on the left, and further destination ports on the right. */
	const __m256i more_ports = _mm256_setr_epi16(
		WEIR_PORT(BGP), WEIR_PORT(BGP),
		WEIR_PORT(LDP), WEIR_PORT(LDP),
		WEIR_PORT(BFD_SEAMLESS), WEIR_PORT(BFD_SEAMLESS),
		WEIR_PORT(BGP), WEIR_PORT(DHCP_SERVER),
		WEIR_PORT(BGP), WEIR_PORT(DHCP_CLIENT),
		WEIR_PORT(BGP), WEIR_PORT(PTP_EVENT),
		WEIR_PORT(BGP), WEIR_PORT(PTP_GENERAL),
		WEIR_PORT(BGP), WEIR_PORT(BGP));
	/* clang-format on */

	if (weir_unlikely(len < WEIR_AVX2_END))
		return false;
	const __m256i bytes = _mm256_lddqu_si256((const __m256i *)(data + WEIR_AVX2_FIRST));
	const __m256i lanes = _mm256_and_si256(_mm256_shuffle_epi8(bytes, fields), masks);
	const __m256i ports = _mm256_broadcastd_epi32(_mm_loadu_si32(data + WEIR_PLAIN4_PORTS));
	const uint32_t result = _mm256_movemask_epi8(_mm256_packs_epi16(
		_mm256_cmpeq_epi16(lanes, values), _mm256_cmpeq_epi16(ports, more_ports)));

	return weir_likely(result - TCP_RESULT <= UDP_RESULT - TCP_RESULT);
}
#endif
