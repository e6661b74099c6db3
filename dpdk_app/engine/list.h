/* SPDX-License-Identifier: BSD-3-Clause */
/* A named list of prefixes, as lcores see it. dpdk_app/lists/ keeps them. */
#pragma once

#include "config/selectors.h"
#include "core/prefix/table.h"

#include <stdatomic.h>

/* An entry's value is the microsecond at which it ends, above some bits that are its keeper's. */
#define WEIR_LIST_OWN_BITS 2
#define WEIR_LIST_FOR_EVER_US (WEIR_PREFIX_VALUE_MAX >> WEIR_LIST_OWN_BITS)

struct weir_list {
	char name[WEIR_NAME_SIZE]; /* empty if the place is free */
	struct weir_prefix_table *_Atomic table;
};

/* The entries whose values are above this have not ended. */
static inline uint64_t weir_list_floor(uint64_t now_ns)
{
	return ((now_ns / WEIR_NS_PER_US + 1) << WEIR_LIST_OWN_BITS) - 1;
}

/* NULL if there is none. The empty name finds a free place. */
struct weir_list *weir_list_find(struct weir_list lists[WEIR_LISTS_MAX], const char *name);

/* The same, with a message if there is none. */
struct weir_list *weir_list_need(struct weir_list lists[WEIR_LISTS_MAX], const char *name,
				 struct weir_err *err);

/* The first list from this place on, or NULL. */
struct weir_list *weir_list_from(struct weir_list lists[WEIR_LISTS_MAX], struct weir_list *place);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `list` */
#define WEIR_FOREACH_LIST(list, lists)                                                             \
	for (struct weir_list *list = (lists); (list = weir_list_from(lists, list)); list++)
/* NOLINTEND(bugprone-macro-parentheses) */
