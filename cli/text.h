/* SPDX-License-Identifier: BSD-3-Clause */
/* The words of a command: splitting a line, quoting a word, and guessing at a misspelt one. */
#pragma once

#include "cli/command.h"

#define WEIR_QUOTE_HINT "an expression of several words goes in quotes"

/* Bytes in the printable UTF-8 character at text, or 0 if there is none. */
size_t weir_text_step(const char *text);

/*
 * Fills the command's words, and its length: that of the line without its comment. A word may be
 * in single or double quotes; in the latter, \" and \\ stand for " and \. Any other backslash is
 * itself, as tcpdump's `proto \tcp` needs.
 */
int weir_words_split(const char *line, struct weir_command *command, struct weir_err *err);

/* Writes a word so that it splits back to itself. */
void weir_word_print(const char *word, bool always_quote, FILE *out);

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
