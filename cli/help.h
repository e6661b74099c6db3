/* SPDX-License-Identifier: BSD-3-Clause */
/* The help command, made from the command table. */
#pragma once

#include "cli/command.h"

/* Prints the answer to a WEIR_CMD_HELP. Fails on an unknown topic. */
int weir_help(const struct weir_command *command, FILE *out, struct weir_err *err);

/* Prints the syntax of every command, for a program's --help. */
void weir_help_summary(FILE *out);
