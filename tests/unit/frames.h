/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames for tests: written out in hexadecimal, or drawn at random from all that the parser knows.
 */
#pragma once

#include "core/base/rng.h"
#include "core/packet/packet.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MACS "020000000002 020000000001 "
#define ADDRS4 " 0a000001 0a000002 "
#define ADDRS6 " 20010db8000000000000000000000001 20010db8000000000000000000000002 "
/* A stated length of zero, as before segmentation, suits any payload. */
#define IP4(proto) " 45000000 12340000 40" proto "0000" ADDRS4
#define IP6(next) " 60000000 0000" next "40" ADDRS6
#define UDP " 03e8 0035 00080000 " /* from port 1000 to 53 */
/* With the true lengths and checksum, which IP needs under MPLS. */
#define EXACT_UDP4 " 4500001c 12340000 4011549b" ADDRS4 UDP
#define EXACT_UDP6 " 60000000 00081140" ADDRS6 UDP
#define TCP " 03e8 0050 00000000 00000000 50020000 00000000 "

struct frame {
	uint32_t len;
	uint8_t data[WEIR_FRAME_WINDOW + 64];
};

/* Appends hexadecimal digits, with spaces between bytes if wished. */
WEIR_PRINTF(2, 3) static inline void frame_add(struct frame *frame, const char *format, ...)
{
	char hex[4 * sizeof(frame->data)];
	va_list args;

	va_start(args, format);
	vsnprintf(hex, sizeof(hex), format, args);
	va_end(args);
	for (const char *at = hex; *at; at += *at == ' ' ? 1 : 2)
		if (*at != ' ')
			frame->data[frame->len++] = strtoul((char[]){ at[0], at[1], 0 }, NULL, 16);
}

static inline struct frame frame_of(const char *hex)
{
	struct frame frame = { 0 };

	frame_add(&frame, "%s", hex);
	return frame;
}

#define PICK(rng, ...)                                                                             \
	((const unsigned[]){ __VA_ARGS__ })[weir_rng_below(                                        \
		rng, WEIR_LENGTH(((const unsigned[]){ __VA_ARGS__ })))]

static inline void frame_add_random_transport(struct frame *frame, struct weir_rng *rng)
{
	for (int i = 0; i < 2; i++) /* the last two look like ICMP's type and code */
		frame_add(frame, "%04x",
			  PICK(rng, 0, 53, 53, 80, 80, 179, 435, 1000, 1000, 3784, 3785, 4784, 6784,
			       7784, 65535, 0x0304, 0x8700));
	frame_add(frame, "00000000 00000000 %02x%02x0000 00000000",
		  PICK(rng, 0x50, 0x50, 0x80, 0x10), PICK(rng, 2, 0x10, 0x12));
	for (unsigned n = PICK(rng, 0, 6, 6, 40, 40, 1480); n > 0; n--)
		frame->data[frame->len++] = weir_rng_below(rng, 3);
}

static inline void frame_add_random_ip(struct frame *frame, struct weir_rng *rng, bool ipv6)
{
	unsigned proto = PICK(rng, 6, 6, 6, 17, 17, 17, 17, 0, 1, 43, 44, 51, 58, 60, 89, 112, 132);
	const unsigned stated = PICK(rng, 0, 0, 30, 46, 1500);

	if (ipv6) {
		frame_add(frame, "6%x000000 %04x%02x40", PICK(rng, 0, 0xb), stated, proto);
		for (int i = 0; i < 2; i++) {
			frame_add(frame, "20010db8 0000%04x", PICK(rng, 0, 0, 1));
			frame_add(frame, "00000000 0000%04x", PICK(rng, 1, 2, 0x100));
		}
	} else {
		const unsigned words = PICK(rng, 5, 5, 5, 5, 5, 6, 15);

		frame_add(frame, "4%x00%04x %04x", words, stated, weir_rng_below(rng, 1 << 16));
		frame_add(frame, "%04x 40%02x0000", PICK(rng, 0, 0, 0, 0x4000, 0x4000, 0x2000, 9),
			  proto);
		for (unsigned i = 3; i < words; i++)
			frame_add(frame, "%08x",
				  PICK(rng, 0x0a000001, 0x0a000002, 0x0a000101, ~0U));
	}
	while (proto == 51 || (ipv6 && (proto == 0 || proto == 43 || proto == 44 || proto == 60))) {
		proto = PICK(rng, 6, 17, 58, 44, 51, 60);
		frame_add(frame, "%02x00 %04x 00000007", proto, PICK(rng, 0, 0, 1, 8));
	}
	frame_add_random_transport(frame, rng);
}

static inline void frame_put16(struct frame *frame, uint32_t offset, uint16_t value)
{
	frame->data[offset] = value >> 8;
	frame->data[offset + 1] = value;
}

static inline void frame_set_ipv4_checksum(struct frame *frame, uint32_t offset)
{
	uint32_t sum = 0;

	frame_put16(frame, offset + 10, 0);
	for (uint32_t i = 0; i < (frame->data[offset] & 0xfU) * 4; i += 2)
		sum += weir_load_be16(frame->data, offset + i);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	frame_put16(frame, offset + 10, ~sum);
}

/* Gives the IP header at offset the length and checksum of a datagram that ends the frame. */
static inline void frame_finish_ip(struct frame *frame, uint32_t offset)
{
	if (frame->data[offset] >> 4 == 6) {
		frame_put16(frame, offset + 4, frame->len - offset - WEIR_IPV6_BYTES);
	} else {
		frame_put16(frame, offset + 2, frame->len - offset);
		frame_set_ipv4_checksum(frame, offset);
	}
}

/* An Ethernet frame. Fields take few values, so that keys repeat. Some are damaged or cut. */
static inline void frame_random(struct frame *frame, struct weir_rng *rng)
{
	const bool ipv6 = PICK(rng, 0, 0, 1);
	const unsigned wrapping = weir_rng_below(rng, 16);

	frame->len = 0;
	for (int i = 0; i < 2; i++)
		frame_add(frame, "%02x0000000001", PICK(rng, 1, 2, 4));
	for (unsigned tags = PICK(rng, 0, 0, 0, 0, 0, 0, 1, 1, 2, 5); tags > 0; tags--)
		frame_add(frame, "%04x 000%x", tags == 2 ? 0x88a8 : 0x8100, PICK(rng, 0, 5, 6));
	if (wrapping == 0)
		frame_add(frame, "8847 00010040 00020140");
	else if (wrapping == 1)
		frame_add(frame, "8864 1100 0001 0000 %04x", ipv6 ? 0x57 : 0x21);
	else if (wrapping == 2)
		frame_add(frame, "%012llx",
			  (unsigned long long[]){ 0x080600010800, 0x880901010114, 0x002642420300,
						  0x05d0fefe0383 }[weir_rng_below(rng, 4)]);
	else
		frame_add(frame, ipv6 ? "86dd" : "0800");
	const uint32_t network = frame->len;

	frame_add_random_ip(frame, rng, ipv6);
	if (wrapping == 0 && PICK(rng, 0, 1, 1))
		frame_finish_ip(frame, network);

	if (weir_rng_below(rng, 8) == 0) {
		const uint32_t at = weir_rng_below(rng, WEIR_MIN(frame->len, 70));

		frame->data[at] = weir_rng_u64(rng);
	}
	if (weir_rng_below(rng, 8) == 0)
		frame->len = weir_rng_below(rng, WEIR_MIN(frame->len, 100));
}

/* Between them these use every part of a KEY and every path through the keyer. */
static const char *const sample_keys[] = {
	"flow",
	"connection",
	"hosts",
	"src-ip",
	"dst-ip/24/64",
	"src-ip/23+dst-port",
	"src-port+proto",
	"vlan",
	"connection+vlan",
	"hosts+proto",
	"hosts+dst-port",
	"hosts+src-ip/24/64",
	"connection+src-port",
	"payload:2:3",
	"length",
	"flow+dscp+tcp-flags+length+ttl+payload:0:32",
	"flow+payload:0:20+payload:1460:12",
};
