/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of commands, for the code that parses, completes and documents them.
 *
 * To add a command, give it a row in command_table.c, and write its handler and declare that in
 * handlers.h. Every program has all the rows, but can link only some of the handlers, so the table
 * is compiled once for each kind of program: see meson.build.
 */
#pragma once

#include "cli/command.h"
#include "config/field.h"

struct weir_topic {
	const char *name, *title;
	/* Ends with a NULL syntax. NULL for a page of text. */
	const struct weir_command_form *forms;
	const char *const *text; /* its paragraphs, and NULL */
};

/* Ends with a NULL name. */
const struct weir_topic *weir_topics(void);

/* The first form if form is NULL; NULL after the last. *topic follows along. */
const struct weir_command_form *weir_form_next(const struct weir_topic **topic,
					       const struct weir_command_form *form);

/* One word of a syntax. Start with { .rest = form->syntax }. */
struct weir_token {
	char text[32];                  /* without brackets and dots */
	const struct weir_field *field; /* NULL for a keyword */
	bool optional, repeats;
	const char *rest;
	unsigned n_args;
};

/* Moves to the next word of the syntax; false after the last. */
bool weir_token_next(const struct weir_command_form *form, struct weir_token *token);

/* Whether a word fits the token. An argument is stored in command, or else explained in err. */
bool weir_token_take(const struct weir_token *token, const char *word, struct weir_command *command,
		     struct weir_err *err);
