/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A script is a list of commands, each with the place it came from. Reading one
 * accepts files as editors save them (CRLF, a byte-order mark, no last newline),
 * leaves out blank lines and comments, and replaces each `load` with the lines of
 * its file, which is found relative to the file that names it. Every line kept
 * has been parsed, and every file of a `list load` read, so a syntax error stops
 * a script before any of it has run.
 */
#pragma once

#include "cli/command.h"
#include "cli/files.h"

#define WEIR_SCRIPT_DEPTH_MAX 16     /* files within files */
#define WEIR_SCRIPT_LINES_MAX 500000 /* lines read, over all files */
#define WEIR_SCRIPT_PLACE_MAX 255    /* bytes of a file's name that messages show */

struct weir_script_line {
	char *file;
	unsigned number;
	char *text;
	bool edits_table; /* it is of WEIR_CLASS_TABLE */
	char *prefixes;   /* for its command */
};

/* Starts zeroed. */
struct weir_script {
	struct weir_script_line *lines;
	unsigned n_lines;
	bool declares_stages; /* if not, it is meant to run on top of the default pipeline */
	bool refuse_load;     /* set by the caller, for lines that came from someone else */
	size_t capacity, lines_read, bytes_read;
};

/* Appends a file. Errors start with "FILE:LINE: ". */
int weir_script_read(struct weir_script *script, const char *path, struct weir_err *err);

/* Appends one line, such as the Nth -e: weir_script_add(script, "-e", n, text, err). */
int weir_script_add(struct weir_script *script, const char *file, unsigned number, const char *text,
		    struct weir_err *err);

typedef int weir_script_fn(void *ctx, const struct weir_command *command,
			   const struct weir_notes *notes, struct weir_err *err);

/*
 * Calls run for each line until one fails. Its notes and its error get "FILE:LINE: " in front.
 * The lines that edit tables, which may be very many, are left to the next function.
 */
int weir_script_run(const struct weir_script *script, weir_script_fn *run, void *ctx,
		    const struct weir_notes *notes, struct weir_err *err);

int weir_script_run_tables(const struct weir_script *script, weir_script_fn *run, void *ctx,
			   const struct weir_notes *notes, struct weir_err *err);

/* Releases the lines, and leaves the script empty. */
void weir_script_free(struct weir_script *script);
