/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared by the files that edit a configuration. Each edit checks first and then changes. */
#pragma once

#include "cli/handlers.h"

struct weir_edit {
	struct weir_config *config;
	const struct weir_command *command;
	weir_expr_check_fn *check_expr;
	const struct weir_notes *notes;
	struct weir_err *err;
};

/* The index of a stage, or -EINVAL. */
int weir_edit_find_stage(const struct weir_edit *edit, const char *name);

/* The indices of the stages in the command's list; there is room for WEIR_WORDS_MAX. */
int weir_edit_find_stages(const struct weir_edit *edit, int *stages);

/* The command's name, or the first free one of NAME_2, NAME_3 and so on, with a note. */
int weir_edit_unique_name(const struct weir_edit *edit, char name[WEIR_NAME_SIZE]);

/* Completes "a TYPE ...", if this type of stage cannot be added with `after`; otherwise NULL. */
const char *weir_edit_why_not_between(const struct weir_stage_type *type);

/* Removes a stage's rules, tags and membership, and renumbers the stages after it in the rest. */
void weir_edit_unplace_stage(struct weir_config *config, int stage);
