/* SPDX-License-Identifier: BSD-3-Clause */
#include "dpdk_app/engine/list.h"

#include "config/text.h"

#include <string.h>

struct weir_list *weir_list_find(struct weir_list lists[WEIR_LISTS_MAX], const char *name)
{
	for (unsigned i = 0; i < WEIR_LISTS_MAX; i++)
		if (!strcmp(lists[i].name, name))
			return &lists[i];
	return NULL;
}

struct weir_list *weir_list_from(struct weir_list lists[WEIR_LISTS_MAX], struct weir_list *place)
{
	for (; place < lists + WEIR_LISTS_MAX; place++)
		if (*place->name)
			return place;
	return NULL;
}

struct weir_list *weir_list_need(struct weir_list lists[WEIR_LISTS_MAX], const char *name,
				 struct weir_err *err)
{
	struct weir_list *found = weir_list_find(lists, name);
	struct weir_guess guess = { .word = name };

	if (found)
		return found;
	WEIR_FOREACH_LIST(list, lists)
		weir_guess_offer(&guess, list->name);
	if (*guess.best)
		weir_guess_fail(&guess, "list", err);
	else
		weir_err_set(err, "unknown list '%s'; `list add` makes one", name);
	return NULL;
}
