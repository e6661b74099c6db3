/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keys of frames. A keyer never changes once it is made, so any number of
 * lcores may share it. Plain frames take an inline short path that gives
 * exactly what the general path would.
 */
#pragma once

#include "core/base/rng.h"
#include "core/key/key_layout.h"
#include "core/key/key_spec.h"
#include "core/packet/view.h"

#include <stddef.h>

enum weir_key_path {
	WEIR_KEY_PATH_MASK,    /* plain frames need only masks */
	WEIR_KEY_PATH_SORT,    /* and their endpoints put in order */
	WEIR_KEY_PATH_GENERAL, /* every frame is parsed */
};

/* Where the details lie in their word. */
#define WEIR_KEY_LENGTH_SHIFT 32
#define WEIR_KEY_TTL_SHIFT 16
#define WEIR_KEY_DSCP_SHIFT 8

struct weir_keyer {
	enum weir_key_path path;
	enum weir_link link;
	uint64_t secret[WEIR_KEY_MAX_WORDS + 2];
	struct weir_key_layout layout;
	struct weir_key_spec spec;
};

/* Keyers with equal specs, links and seeds give equal hashes. */
void weir_keyer_init(struct weir_keyer *keyer, const struct weir_key_spec *spec,
		     enum weir_link link, uint64_t seed);

/* The general path, which leaves key->hash alone. */
void weir_key_words_of_layer(const struct weir_keyer *keyer, struct weir_layer layer,
			     uint32_t whole_len, struct weir_key *key);

/* The two words of a frame known to be plain IPv4. False if the key needs more work. */
WEIR_INLINE bool weir_key_words_of_plain4(const struct weir_keyer *keyer, const uint8_t *data,
					  uint64_t words[2])
{
	const struct weir_key_layout *layout = &keyer->layout;

	if (weir_unlikely(keyer->path == WEIR_KEY_PATH_GENERAL))
		return false;
	uint64_t addrs = weir_load64(data, WEIR_PLAIN4_ADDRS);
	uint32_t ports = weir_load32(data, WEIR_PLAIN4_PORTS);

	if (keyer->path == WEIR_KEY_PATH_SORT) {
		/* No branch on the direction, which is as good as random. */
		const uint64_t mirror = weir_swap_halves64(addrs);
		const uint32_t swap = -(uint32_t)(mirror < addrs);

		if (weir_unlikely(mirror == addrs))
			return false;
		ports ^= (ports ^ weir_swap_halves32(ports)) & swap;
		addrs = WEIR_MIN(addrs, mirror);
	}
	words[0] = weir_key_head(layout, WEIR_PACKET_IPV4, data[WEIR_PLAIN4_PROTO], ports);
	words[1] = addrs & layout->keep.ipv4;
	return true;
}

/* The two or five words of a frame known to be plain IPv6. Not for WEIR_KEY_PATH_GENERAL. */
WEIR_INLINE uint32_t weir_key_words_of_plain6(const struct weir_keyer *keyer, const uint8_t *data,
					      uint64_t *words)
{
	return weir_key_ipv6(&keyer->layout, data[WEIR_PLAIN6_PROTO], data + WEIR_PLAIN6_ADDRS,
			     weir_load32(data, WEIR_PLAIN6_PORTS), words);
}

/* All of a key but its hash, which weir_key_lease and weir_key_format do not need. */
WEIR_INLINE void weir_key_words_of_view(const struct weir_keyer *keyer, struct weir_view view,
					struct weir_key *key)
{
	const unsigned form = weir_view_form(view);
	const uint8_t *data = view.data;

	if (weir_likely(form & WEIR_FORM_PLAIN4) &&
	    weir_likely(weir_key_words_of_plain4(keyer, data, key->words)))
		key->n_words = 2;
	else if ((form & WEIR_FORM_PLAIN6) && keyer->path != WEIR_KEY_PATH_GENERAL)
		key->n_words = weir_key_words_of_plain6(keyer, data, key->words);
	else
		weir_key_words_of_layer(keyer, weir_view_inner(view), view.whole_len, key);
}

/*
 * The hash for tables. Each pair of words is hidden under the secret and then
 * multiplied, so which keys collide depends on the secret. A CRC is quicker,
 * but being linear it has the same collisions under every seed.
 */
WEIR_INLINE uint64_t weir_key_hash(const struct weir_keyer *keyer, const uint64_t *words,
				   uint32_t n_words)
{
	const uint64_t *secret = keyer->secret;
	uint64_t sum = 0;

	for (uint32_t i = 0; i < n_words; i += 2)
		sum += weir_multiply_fold(words[i] ^ secret[i],
					  (i + 1 < n_words ? words[i + 1] : 0) ^ secret[i + 1]);
	return weir_multiply_fold(sum ^ secret[WEIR_KEY_MAX_WORDS], secret[WEIR_KEY_MAX_WORDS + 1]);
}

/*
 * A long key is shortened by NH, the hash of UMAC (RFC 4418) on 64-bit words. Whichever two
 * keys are chosen, at most one secret in 2^64 gives them the same digest.
 */
WEIR_INLINE struct weir_key_digest weir_key_digest(const struct weir_keyer *keyer,
						   const uint64_t *words, uint32_t n_words)
{
	const uint64_t *secret = keyer->secret;
	struct weir_key_digest digest = { { words[0], words[1] } };

	if (n_words > WEIR_KEY_MIN_WORDS) {
		unsigned __int128 sum = 0;

		for (uint32_t i = 0; i < n_words; i += 2)
			sum += (unsigned __int128)(words[i] + secret[i]) *
			       ((i + 1 < n_words ? words[i + 1] : 0) + secret[i + 1]);
		digest = (struct weir_key_digest){ { (uint64_t)sum, (uint64_t)(sum >> 64) } };
	}
	digest.hash = weir_key_hash(keyer, digest.words, WEIR_KEY_MIN_WORDS);
	return digest;
}

WEIR_INLINE void weir_key_of_view(const struct weir_keyer *keyer, struct weir_view view,
				  struct weir_key *key)
{
	weir_key_words_of_view(keyer, view, key);
	/* With a constant length, the compiler unrolls the hash. */
	key->hash = weir_likely(key->n_words == 2) ? weir_key_hash(keyer, key->words, 2)
						   : weir_key_hash(keyer, key->words, key->n_words);
}

/* The key's lease, 0 to 255: the same on every machine, and unrelated to the shed hash. */
WEIR_INLINE unsigned weir_key_lease(const struct weir_key *key)
{
	uint64_t hash = 0x243f6a8885a308d3ULL;

	for (uint32_t i = 0; i < key->n_words; i++)
		hash = weir_multiply_fold(hash ^ key->words[i], 0xa4093822299f31d1ULL);
	return weir_multiply_fold(hash, 0x452821e638d01377ULL) >> 56;
}

/*
 * Fingerprints of addresses, protocol and ports, blind to VLAN ids: that of a
 * request equals that of its reply, and not that of another request's. They
 * use the keyer's secret, whatever its spec.
 */
uint64_t weir_key_request_fingerprint(const struct weir_keyer *keyer, struct weir_view view);
uint64_t weir_key_reply_fingerprint(const struct weir_keyer *keyer, struct weir_view view);

/* Bytes that hold the text of any key. */
#define WEIR_KEY_TEXT_SIZE 320

/*
 * Describes a key that was made with spec, as in "udp 10.0.0.1:5000 > 10.0.0.2:53".
 * Returns text, which is printable ASCII whatever the packet held.
 */
const char *weir_key_format(const struct weir_key_spec *spec, const struct weir_key *key,
			    char text[WEIR_KEY_TEXT_SIZE]);
