/* SPDX-License-Identifier: BSD-3-Clause */
/* The options by which a stage picks packets. All that are given must hold. */
#pragma once

#include "config/field.h"

#define WEIR_LISTS_MAX 64
#define WEIR_LIST_ENTRIES_MAX (1U << 22) /* in all lists together */

enum weir_list_role {
	WEIR_FROM,
	WEIR_TO,
	WEIR_NOT_FROM,
	WEIR_NOT_TO,
	WEIR_LIST_ROLES
};

/* An empty text is not given. */
struct weir_selectors {
	char match[WEIR_EXPR_SIZE], match_ip[WEIR_EXPR_SIZE];
	char lists[WEIR_LIST_ROLES][WEIR_NAME_SIZE];
};

static inline bool weir_selectors_have_expression(const struct weir_selectors *selectors)
{
	return *selectors->match || *selectors->match_ip;
}

/* NULL if none is given, so that every packet is picked. */
static inline const struct weir_selectors *
weir_selectors_if_any(const struct weir_selectors *selectors)
{
	bool any = weir_selectors_have_expression(selectors);

	for (unsigned role = 0; role < WEIR_LIST_ROLES; role++)
		any |= *selectors->lists[role];
	return any ? selectors : NULL;
}
