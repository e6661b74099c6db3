/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The prompt of `weir -i` and weirctl: editing, history, Tab completion and
 * quit. It uses no thread. A program that has an event loop runs it inside the
 * wait hook, which is called whenever the prompt needs another byte.
 */
#pragma once

#include "cli/command.h"
#include "cli/complete.h"

struct weir_prompt {
	const char *name; /* shown as "NAME> " */
	void *ctx;

	/* Runs any command but quit, and prints its result. The prompt reports errors. */
	int (*run)(void *ctx, const char *line, const struct weir_command *command,
		   struct weir_err *err);
	weir_names_fn *names;

	/*
	 * Returns true once fd is readable, or false to end the prompt. Not called when input is a
	 * regular file or /dev/null, which epoll refuses. If it is NULL the prompt blocks, and
	 * Ctrl-C drops the line being typed.
	 */
	bool (*wait)(void *ctx, int fd);
};

/*
 * Reads standard input until quit or its end, and returns 0. Input that is not a terminal is a
 * script: the first command to fail is reported and ends it, and its status is returned.
 */
int weir_prompt_run(const struct weir_prompt *prompt);
