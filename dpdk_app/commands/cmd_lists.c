/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands for lists. */
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/lists/lists.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>

static int parse_arguments(const struct weir_call *call, struct weir_prefixes *prefixes)
{
	int status = 0;

	for (unsigned i = 0; !status && i < call->command->n_list; i++)
		status = weir_prefixes_add(prefixes, call->command->list[i], call->err);
	return status;
}

static int parse_loaded(const struct weir_call *call, struct weir_prefixes *prefixes)
{
	const char *rest = call->command->prefixes;
	int status = 0;

	if (!rest)
		return weir_fail(
			call->err, -EINVAL,
			"weir does not open files for a client: send the file's entries as \"prefixes\"");
	while (!status && *(rest += strspn(rest, " "))) {
		const size_t length = strcspn(rest, " ");
		char word[2 * WEIR_PREFIX_TEXT_SIZE];

		*(char *)mempcpy(word, rest, WEIR_MIN(length, sizeof(word) - 1)) = '\0';
		rest += length;
		status = weir_prefixes_add(prefixes, word, call->err);
		/* Repeats count too, or ranges could take any amount of memory. */
		if (prefixes->n > 2 * (size_t)WEIR_LIST_ENTRIES_MAX)
			status =
				weir_fail(call->err, -EINVAL,
					  "too many entries: the limit is %u in all lists together",
					  WEIR_LIST_ENTRIES_MAX);
	}
	return status;
}

/*
 * The list may have new maps, or have lost them, which XDP has to know. A file tells it at its end.
 */
static int finish(const struct weir_app *app, struct weir_prefixes *prefixes, int status)
{
	if (!app->in_file)
		weir_app_configure_ports(app);
	free(prefixes->items);
	return status;
}

int weir_cmd_list_add(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct weir_prefixes prefixes = { 0 };
	int status = parse_arguments(call, &prefixes);

	if (!status && command->duration_ns && !prefixes.n)
		status = weir_fail(call->err, -EINVAL,
				   "'for' needs a PREFIX: a list itself does not end");
	if (!status)
		status = weir_lists_add(app->lists, command->name, &prefixes, command->duration_ns,
					call->err);
	return finish(app, &prefixes, status);
}

int weir_cmd_list_del(struct weir_app *app, struct weir_call *call)
{
	struct weir_prefixes prefixes = { 0 };
	int status = parse_arguments(call, &prefixes);

	if (!status && prefixes.n)
		status = weir_lists_remove(app->lists, call->command->name, &prefixes, call->notes,
					   call->err);
	else if (!status)
		status = weir_lists_delete(app->lists, call->command->name, call->err);
	return finish(app, &prefixes, status);
}

int weir_cmd_list_load(struct weir_app *app, struct weir_call *call)
{
	struct weir_prefixes prefixes = { 0 };
	int status = parse_loaded(call, &prefixes);

	if (!status)
		status = weir_lists_load(app->lists, call->command->name, &prefixes, call->err);
	if (!status && !prefixes.n)
		weir_note(call->notes, "%s has no entries", call->command->file);
	return finish(app, &prefixes, status);
}

int weir_cmd_show_list(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct weir_prefix address[WEIR_RANGE_PREFIXES_MAX];
	const struct weir_list *list;

	weir_lists_sweep(app->lists);
	if (!command->name)
		return weir_call_return(call, weir_view_lists(app->engine));
	if (!(list = weir_list_need(weir_engine_lists(app->engine), command->name, call->err)))
		return -EINVAL;
	if (!command->n_list)
		return weir_call_return(call, weir_view_list(app->engine, list, call->notes));
	if (weir_prefix_parse(command->list[0], address, call->err) != 1)
		return weir_fail(call->err, -EINVAL, "'%.80s' is a range; ask for one address",
				 command->list[0]);
	return weir_call_return(call, weir_view_listed(app->engine, list, address));
}
