/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands for classes. */
#include "cli/handlers.h"
#include "dpdk_app/commands/app.h"
#include "dpdk_app/engine/class_set.h"
#include "dpdk_app/views/views.h"

#include <stdlib.h>

/* The bits of `given`, as in struct weir_class_options. */
#define RATE_GIVEN (1U << 1)
#define MIN_GIVEN (1U << 2)

/* With less of the budget than this for each class, busy ones would leave light ones no room. */
#define PKTS_PER_CLASS 4

static struct weir_classes *tree_of(struct weir_app *app)
{
	return app->class_draft ?: weir_engine_classes(app->engine)->tree;
}

static struct weir_class_edit edit_of(const struct weir_command *command)
{
	const struct weir_class_options *options = &command->class;

	return (struct weir_class_edit){
		.name = command->name,
		.parent = options->parent,
		.nets = options->nets,
		.rate = command->given & RATE_GIVEN ? options->rate : NULL,
		.min = command->given & MIN_GIVEN ? options->min : NULL,
		.weight = options->weight,
	};
}

int weir_cmd_class_add(struct weir_app *app, struct weir_call *call)
{
	const struct weir_class_edit edit = edit_of(call->command);

	return weir_classes_add(tree_of(app), &edit, call->err);
}

int weir_cmd_set_class(struct weir_app *app, struct weir_call *call)
{
	const struct weir_class_edit edit = edit_of(call->command);

	if (!call->command->given)
		return weir_fail(call->err, -EINVAL,
				 "an option must follow '%s'; try 'help set class'", edit.name);
	return weir_classes_set(tree_of(app), &edit, call->err);
}

int weir_cmd_class_del(struct weir_app *app, struct weir_call *call)
{
	return weir_classes_delete(tree_of(app), call->command->name, call->err);
}

struct showing {
	struct weir_later later;
	struct weir_app *app;
	char name[WEIR_NAME_SIZE]; /* or empty */
	unsigned top;
};

static int show(const struct showing *showing, json_t **result, struct weir_err *err)
{
	struct weir_app *app = showing->app;
	const int id = *showing->name ? weir_classes_need(tree_of(app), showing->name, err)
				      : WEIR_CLASS_ROOT;
	/* A replay is one span. */
	const uint64_t span_ns = app->args->way == WEIR_WAY_REPLAY
					 ? weir_app_snapshot(app)->forwarding_ns
					 : 1ULL << WEIR_SHAPER_SPAN_BITS;

	return id < 0 ? id : weir_view_classes(app->engine, id, showing->top, span_ns, result, err);
}

static json_t *finish_showing(struct weir_later *later)
{
	json_t *result = NULL;
	struct weir_err deleted_since;

	show((struct showing *)later, &result, &deleted_since);
	free(later);
	return result;
}

int weir_cmd_show_class(struct weir_app *app, struct weir_call *call)
{
	const struct weir_command *command = call->command;
	struct showing showing = { { finish_showing, command->form->layout },
				   app,
				   .top = command->number };
	struct showing *kept;

	snprintf(showing.name, sizeof(showing.name), "%s", command->name ?: "");
	if (!weir_app_is_before_replay(app))
		return show(&showing, &call->result, call->err);
	if (command->name && weir_classes_need(tree_of(app), command->name, call->err) < 0)
		return -EINVAL;
	if (!(kept = malloc(sizeof(*kept))))
		return weir_fail(call->err, -ENOMEM, "out of memory");
	*kept = showing;
	call->later = (struct weir_later *)kept;
	return 0;
}

void weir_app_warn_of_classes(struct weir_app *app, const struct weir_notes *notes)
{
	const struct weir_config *config = weir_engine_config(app->engine);
	const uint32_t n_classes = tree_of(app)->n_classes;
	bool used = false;

	for (unsigned i = 0; n_classes && i < config->n_stages; i++) {
		const struct weir_stage_traits traits = weir_stage_traits(&config->stages[i]);

		used |= traits.classes;
		if (traits.classes && traits.total < PKTS_PER_CLASS * n_classes)
			weir_note(
				notes,
				"warning: the budget of '%s' is %u packets for %u classes; give it %d or more for each that may be busy",
				config->stages[i].name, traits.total, n_classes, PKTS_PER_CLASS);
	}
	if (n_classes && !used)
		weir_note(
			notes,
			"warning: no stage uses the classes; give a reliever `classes down` or `classes up`");
}
