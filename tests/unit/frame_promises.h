/* SPDX-License-Identifier: BSD-3-Clause */
/* What must hold for any bytes at all. A unit test and a fuzzer both check it. */
#pragma once

#include "core/packet/protect_avx2.h"
#include "tests/unit/bare_frames.h"

#include <stdlib.h>
#include <string.h>

static inline const char *broken_key_promise(const struct weir_keyer *keyer, const uint8_t *data,
					     uint32_t len)
{
	struct weir_view window = WEIR_VIEW(keyer->link, data, len);
	struct weir_key key, general;
	char text[WEIR_KEY_TEXT_SIZE];

	key_of_frame(keyer, data, len, &key);
	key_words_by_parser(keyer, WEIR_VIEW(keyer->link, data, len), &general);
	if (key.n_words < WEIR_KEY_MIN_WORDS || key.n_words > WEIR_KEY_MAX_WORDS)
		return "a key has a legal size";
	if (!weir_key_equal(&key, &general) ||
	    key.hash != weir_key_hash(keyer, general.words, general.n_words))
		return "the short path gives the general path's key";
	window.len = WEIR_MIN(len, WEIR_FRAME_WINDOW);
	key_words_by_parser(keyer, window, &general);
	if (!weir_key_equal(&key, &general))
		return "a key depends on the window alone";
	if (strlen(weir_key_format(&keyer->spec, &key, text)) + 1 == sizeof(text) || !*text)
		return "a key's text fits";
	for (const char *at = text; *at; at++)
		if (*at < ' ' || *at > '~')
			return "a key's text is printable";
	return NULL;
}

#ifdef WEIR_AVX2
WEIR_AVX2 static inline bool vector_test_agrees(const uint8_t *data, uint32_t len)
{
	return weir_protect_is_plain4_and_ordinary_avx2(data, len) ==
	       (len >= WEIR_AVX2_END && weir_protect_is_plain4_and_ordinary(data, len));
}
#endif

static inline const char *broken_frame_promise(const struct weir_keyer *keyer, uint8_t *data,
					       uint32_t len)
{
	const enum weir_link link = keyer->link;
	struct weir_packet packet;
	struct weir_key before, after;

	weir_packet_parse(&packet, link, data, len, len);
	if (packet.network > len || packet.transport > len || packet.ip_end > len)
		return "offsets lie in the frame";
	if (packet.fragment && (packet.ports || !weir_view_is_fragment(WEIR_VIEW(link, data, len))))
		return "a fragment has no ports and is never taken for a whole datagram";
	if (protocol_of_frame(link, data, len) != weir_protect_of_packet(&packet, data, len))
		return "the short path gives the general path's protection";
#ifdef WEIR_AVX2
	if (__builtin_cpu_supports("avx2") && !vector_test_agrees(data, len))
		return "the vector test gives what the portable one does";
#endif

	key_of_frame(keyer, data, len, &before);
	const uint64_t fingerprint =
		weir_key_request_fingerprint(keyer, WEIR_VIEW(link, data, len));

	mark_frame(link, data, len);
	key_of_frame(keyer, data, len, &after);
	if (!weir_key_equal(&before, &after) ||
	    fingerprint != weir_key_request_fingerprint(keyer, WEIR_VIEW(link, data, len)))
		return "an ECN mark keeps the key";
	return broken_key_promise(keyer, data, len);
}

/* Works on a copy of the exact size, so that a sanitizer sees any read past the end. */
static inline const char *broken_promise(const struct weir_keyer *keyer, const uint8_t *data,
					 uint32_t len)
{
	uint8_t *copy = malloc(len + 1);

	memcpy(copy + 1, data, len);
	const char *broken = broken_frame_promise(keyer, copy + 1, len);

	free(copy);
	return broken;
}
