/* SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0 */
/*
 * The value of a KEY for one packet, as tables store and compare it. Only the
 * first n_words words are defined. Common keys are short: an untagged IPv4 flow
 * takes two words, and so does any key made of IPv4 addresses and ports.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WEIR_KEY_MIN_WORDS 2
#define WEIR_KEY_MAX_WORDS 11

struct weir_key {
	uint64_t hash; /* keyed with a secret chosen at start-up; all 64 bits are well mixed */
	uint32_t n_words;
	uint64_t words[WEIR_KEY_MAX_WORDS];
};

/* A key in a fixed size: a short key as it is, and of a longer one a secret hash of 128 bits. */
struct weir_key_digest {
	uint64_t words[WEIR_KEY_MIN_WORDS];
	uint64_t hash;
};

/* Takes the words, which is all that a record need keep of a digest. */
static inline bool weir_key_digest_equal(const uint64_t words[WEIR_KEY_MIN_WORDS],
					 const struct weir_key_digest *digest)
{
	return !((words[0] ^ digest->words[0]) | (words[1] ^ digest->words[1]));
}

static inline bool weir_key_equal(const struct weir_key *a, const struct weir_key *b)
{
	if (a->n_words != b->n_words)
		return false;
	for (uint32_t i = 0; i < a->n_words; i++)
		if (a->words[i] != b->words[i])
			return false;
	return true;
}
