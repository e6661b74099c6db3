/* SPDX-License-Identifier: BSD-3-Clause */
/* The help command, made from the command table. */
#pragma once

#include "cli/command.h"

/* Prints the answer to `help`. Fails on an unknown topic. */
int weir_help(const struct weir_command *command, FILE *out, struct weir_err *err);

/* Prints the syntax of every command, for a program's --help. */
void weir_help_summary(FILE *out);

/* The pieces that the manual shares with help. */

struct weir_command_form;
struct weir_field;
struct weir_options;

struct weir_help_text {
	char text[2048];
};

/* A form's syntax, with its options. */
struct weir_help_text weir_help_syntax(const struct weir_command_form *form);

/* What an option does, and its default. */
struct weir_help_text weir_help_option(const struct weir_options *options,
				       const struct weir_field *field);
