/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Input: a byte of tunnels, one that picks the KEY, and then frames, each after a byte of length.
 * Keys must stay within each frame, and a datagram must have one key.
 */
#include "core/fragment/follow.h"
#include "core/key/key.h"
#include "tests/unit/frames.h"

#include <stdlib.h>
#include <string.h>

#define FRAMES_MAX 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct seen {
	uint64_t datagram;
	struct weir_key key;
};

static struct seen follow(struct weir_follower *follower,
			  const struct weir_parser_settings *settings,
			  const struct weir_keyer *keyer, struct weir_view view, uint64_t now_ns)
{
	struct seen seen = { 0 };
	char text[WEIR_KEY_TEXT_SIZE];

	weir_follow(follower, settings, view, now_ns);
	if ((*view.form & WEIR_FORM_INNER) &&
	    weir_follow_can_skip(view.data, view.len, settings->tunnels))
		abort();
	weir_key_of_view(keyer, view, &seen.key);
	weir_key_format(&keyer->spec, &seen.key, text);
	weir_key_reply_fingerprint(keyer, view);
	if (weir_view_piece(view) && !(*view.form & WEIR_FORM_TUNNEL) &&
	    weir_view_inner(view).packet->kind == WEIR_PACKET_IPV4 &&
	    !(keyer->spec.parts & WEIR_KEY_DETAILS))
		seen.datagram = weir_view_piece(view)->datagram;
	return seen;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct weir_follower *follower;
	static uint64_t now_ns;
	struct seen seen[FRAMES_MAX];
	struct weir_key_spec spec;
	struct weir_keyer keyer;
	struct weir_err err;

	if (size < 2 ||
	    weir_key_spec_parse(sample_keys[data[1] % WEIR_LENGTH(sample_keys)], &spec, &err))
		return 0;

	const struct weir_parser_settings settings = { data[0] & WEIR_TUNNELS_ALL, data[0] >> 7 };

	follower = follower ?: weir_follower_create(NULL, 1);
	now_ns += 61 * WEIR_NS_PER_S; /* so that earlier inputs are forgotten */
	weir_keyer_init(&keyer, &spec, WEIR_LINK_ETHERNET, 1);
	for (size_t n = 0, at = 2; n < FRAMES_MAX && at < size; n++) {
		const size_t len = WEIR_MIN(data[at], size - at - 1);
		uint8_t *copy = malloc(len + 1);

		memcpy(copy + 1, data + at + 1, len);
		seen[n] = follow(follower, &settings, &keyer,
				 WEIR_VIEW(WEIR_LINK_ETHERNET, copy + 1, len), now_ns);
		for (size_t i = 0; seen[n].datagram && i < n; i++)
			if (seen[i].datagram == seen[n].datagram &&
			    !weir_key_equal(&seen[i].key, &seen[n].key))
				abort();
		free(copy);
		at += len + 1;
	}
	return 0;
}
