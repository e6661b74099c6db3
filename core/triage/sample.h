/* SPDX-License-Identifier: BSD-3-Clause */
/* What triage knows about one packet. */
#pragma once

#include "core/key/key.h"

#include <string.h>

/* A field that does not apply is zero. Saved files hold them in this order. */
enum weir_trait {
	WEIR_TRAIT_VERSION, /* of IP */
	WEIR_TRAIT_PROTO,   /* without IP, the EtherType */
	WEIR_TRAIT_FRAGMENT,
	WEIR_TRAIT_TTL,
	WEIR_TRAIT_LENGTH, /* of the frame */
	WEIR_TRAIT_SRC_PORT,
	WEIR_TRAIT_DST_PORT,
	WEIR_TRAIT_FLAGS, /* TCP's, or the type of ICMP */
	WEIR_TRAIT_WINDOW,
	WEIR_TRAIT_TCP_WORDS,
	WEIR_TRAIT_DSCP,
	WEIR_TRAIT_SRC_HIGH, /* the first and the second 16 bits of the source */
	WEIR_TRAIT_SRC_LOW,
	WEIR_TRAIT_DST_NET, /* the 16 bits that end a /24 or a /64 */
	WEIR_TRAIT_DST_HOST,

	/* The source's history, which is looked up and not read. */
	WEIR_TRAIT_SENIOR,    /* it was seen in calm times */
	WEIR_TRAIT_KNOWN_NET, /* its network was */
	WEIR_TRAIT_SEEN,      /* how often it has sent lately, as a logarithm */
	WEIR_TREE_TRAITS,

	/* These only help to describe a packet. */
	WEIR_TRAIT_WRAPPING = WEIR_TREE_TRAITS,
	WEIR_TRAIT_EXTENSION, /* 256 + the header that stands between IP and the protocol */
	WEIR_TRAITS
};

enum weir_fragment_state {
	WEIR_FRAGMENT_NONE,
	WEIR_FRAGMENT_FORBIDDEN,
	WEIR_FRAGMENT_FIRST,
	WEIR_FRAGMENT_LATER,
};

/* WEIR_TRAIT_WRAPPING counts each kind of header before IP, in these units. */
#define WEIR_WRAP_VLAN 1
#define WEIR_WRAP_PPPOE 8
#define WEIR_WRAP_MPLS 16

struct weir_sample {
	uint16_t traits[WEIR_TRAITS];
	uint64_t source; /* a secret hash of the address and the TTL */
	uint8_t destination[16];
};

struct weir_sample_secret {
	uint64_t words[4];
};

WEIR_INLINE uint64_t weir_sample_hash(const struct weir_sample_secret *secret, uint64_t high,
				      uint64_t low, uint8_t ttl)
{
	const uint64_t *const words = secret->words;

	return weir_multiply_fold(
		weir_multiply_fold(high ^ words[0], low ^ words[1]) ^ words[2] ^ ttl, words[3]);
}

WEIR_INLINE uint64_t weir_sample_source(const struct weir_sample_secret *secret, const uint8_t *ip,
					bool ipv6)
{
	return ipv6 ? weir_sample_hash(secret, weir_load64(ip, 8), weir_load64(ip, 16), ip[7])
		    : weir_sample_hash(secret, 0, weir_load32(ip, 12), ip[8]);
}

/* A TCP header of which less was captured has only its ports read. */
#define WEIR_TCP_TRAIT_BYTES 16

/* Fills in all but the history. */
void weir_sample_read(struct weir_sample *sample, const struct weir_sample_secret *secret,
		      struct weir_view view);

/* What a link spends on packets. The unit is a byte, also where only packets count. */
struct weir_cost {
	uint32_t of_packet, of_byte;
};

/* The size that triage assumes of frames when it knows no better. */
#define WEIR_NOMINAL_FRAME_BYTES 1000

WEIR_INLINE uint64_t weir_cost_of(struct weir_cost cost, uint64_t pkts, uint64_t bytes)
{
	return pkts * cost.of_packet + bytes * cost.of_byte;
}
