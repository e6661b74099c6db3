/* SPDX-License-Identifier: BSD-3-Clause */
/* Users' words: checking one, quoting it, and guessing at a misspelt one. */
#pragma once

#include "core/base/error.h"

#include <stdbool.h>
#include <stdio.h>

#define WEIR_QUOTE_HINT "an expression of several words goes in quotes"

/* Bytes in the printable UTF-8 character at text, or 0 if there is none. */
size_t weir_text_step(const char *text);

/* Bytes of white space at text. Editors add byte-order marks, and web pages no-break spaces. */
size_t weir_blank_length(const char *text);

/* Names are 1 to 63 bytes of UTF-8, with no spaces or control characters. */
int weir_name_check(const char *name, struct weir_err *err);

/* Writes a word so that it splits back to itself. */
void weir_word_print(const char *word, bool always_quote, FILE *out);

/* Bytes that hold any name, escaped. */
#define WEIR_ESCAPED_NAME_SIZE (3 * WEIR_NAME_SIZE)

/* For pins and keys: writes each byte but letters, digits, '_' and '-' as =XX. Returns the end. */
char *weir_name_escape(char *out, const char *name);

/* Undoes that, up to a dot or as far as the name fits. Returns what follows. */
const char *weir_name_unescape(const char *text, char name[WEIR_NAME_SIZE]);

/* Looks for the candidate nearest to a word, if any is near enough to be a likely slip. */
struct weir_guess {
	const char *word;
	char best[WEIR_NAME_SIZE];
	unsigned distance;
	char all[320]; /* the candidates, separated by commas, as far as they fit */
};

/* guess is a struct weir_guess, so that this can be a callback. */
void weir_guess_offer(void *guess, const char *candidate);

/* Fails with "unknown WHAT 'word'", and then the nearest candidate, or else all of them. */
int weir_guess_fail(const struct weir_guess *guess, const char *what, struct weir_err *err);

bool weir_text_ends_with(const char *text, const char *ending);
