/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/help.h"

#include "cli/command_table.h"
#include "cli/table.h"
#include "config/text.h"

#include <errno.h>
#include <string.h>

#define WIDTH 79
#define BODY 4
#define OPTION_HELP 26

struct weir_help_text weir_help_syntax(const struct weir_command_form *form)
{
	struct weir_help_text syntax = { "" };
	FILE *out = fmemopen(syntax.text, sizeof(syntax.text) - 1, "w");

	if (!out)
		return syntax;
	fputs(form->syntax, out);
	if (form->options)
		for (const struct weir_field *field = form->options->fields; field->keyword;
		     field++)
			fprintf(out, field->required ? " %s %s" : " [%s %s]", field->keyword,
				field->value);
	fclose(out);
	return syntax;
}

struct weir_help_text weir_help_option(const struct weir_options *options,
				       const struct weir_field *field)
{
	struct weir_help_text help = { "" };
	FILE *out = fmemopen(help.text, sizeof(help.text) - 1, "w");

	if (!out)
		return help;
	fputs(field->help, out);
	if (options->defaults && field->size && !field->required) {
		fputs(" Default: ", out);
		weir_field_print(field, options->defaults, out);
		fputc('.', out);
	}
	fclose(out);
	return help;
}

/* Its value may have brackets too. */
static size_t option_length(const char *text)
{
	const char *end = strstr(text, "] ");

	return end ? (size_t)(end + 1 - text) : strlen(text);
}

/* Breaks lines between options, not inside them. */
static void print_syntax(const struct weir_command_form *form, int indent, FILE *out)
{
	const struct weir_help_text syntax = weir_help_syntax(form);
	int column = fprintf(out, "%*s", indent, "");

	for (const char *c = syntax.text; *c;) {
		const int length = *c == '[' ? option_length(c) : strcspn(c, " ");

		if (column + 1 + length > WIDTH)
			column = fprintf(out, "\n%*s", indent + 2 * BODY - 1, "") - 1;
		column += fprintf(out, "%s%.*s", c == syntax.text ? "" : " ", length, c);
		c += length + (c[length] == ' ');
	}
	fputc('\n', out);
}

/* Prints a form with its other spellings, its help and its options. */
static void print_form(const struct weir_command_form *form, FILE *out)
{
	print_syntax(form, 0, out);
	for (const struct weir_command_form *other = form + 1; other->syntax && !other->help;
	     other++)
		print_syntax(other, 0, out);
	weir_print_wrapped(form->help, fprintf(out, "%*s", BODY, ""), BODY, WIDTH, out);
	if (!form->options)
		return;
	for (const struct weir_field *field = form->options->fields; field->keyword; field++) {
		int column = fprintf(out, "%*s%s %s", BODY, "", field->keyword, field->value);

		column += fprintf(out, "%*s", WEIR_MAX(OPTION_HELP - column, 1), "");
		weir_print_wrapped(weir_help_option(form->options, field).text, column, OPTION_HELP,
				   WIDTH, out);
	}
}

static void print_topic(const struct weir_topic *topic, FILE *out)
{
	fprintf(out, "%s\n", topic->title);
	for (const struct weir_command_form *form = topic->forms; form && form->syntax; form++)
		if (form->help) {
			fputc('\n', out);
			print_form(form, out);
		}
	for (const char *const *paragraph = topic->text; paragraph && *paragraph; paragraph++) {
		fputc('\n', out);
		weir_print_wrapped(*paragraph, 0, 0, WIDTH, out);
	}
}

static void each_keyword(const struct weir_command_form *form, struct weir_guess *guess)
{
	struct weir_token token = { .rest = form->syntax };

	while (weir_token_next(form, &token))
		if (!token.field)
			weir_guess_offer(guess, token.text);
	if (form->options)
		for (const struct weir_field *field = form->options->fields; field->keyword;
		     field++)
			weir_guess_offer(guess, field->keyword);
}

static bool has_keywords(const struct weir_command_form *form, const struct weir_command *command)
{
	for (unsigned i = 0; i < command->n_list; i++) {
		struct weir_guess guess = { .word = command->list[i] };

		each_keyword(form, &guess);
		if (!*guess.best || guess.distance)
			return false;
	}
	return true;
}

static int print_matches(const struct weir_command *command, FILE *out, struct weir_err *err)
{
	const struct weir_command_form *form = NULL, *first = NULL, *printed = NULL;
	struct weir_guess guess = { .word = command->list[command->n_list - 1] };
	const struct weir_topic *topic = NULL;

	while ((form = weir_form_next(&topic, form))) {
		if (form->help)
			first = form;
		if (first != printed && has_keywords(form, command)) {
			fputs(printed ? "\n" : "", out);
			print_form(printed = first, out);
		}
		each_keyword(form, &guess);
	}
	if (printed)
		return 0;
	for (topic = weir_topics(); topic->name; topic++)
		weir_guess_offer(&guess, topic->name);
	if (*guess.best && guess.distance)
		return weir_guess_fail(&guess, "topic", err);
	return weir_fail(err, -EINVAL, "no command has the word '%.80s'%s; try 'help'", guess.word,
			 command->n_list > 1 ? " with those before it" : "");
}

int weir_help(const struct weir_command *command, FILE *out, struct weir_err *err)
{
	if (!command->n_list) {
		fputs("Tab completes a command. 'help WORD' explains those that have the word, as\n"
		      "'help valve' or 'help set shed'. The topics are:\n\n",
		      out);
		for (const struct weir_topic *topic = weir_topics(); topic->name; topic++)
			fprintf(out, "  help %-11s %s\n", topic->name, topic->title);
		fprintf(out, "  help %-11s %s\n", "all", "Every command, in brief");
		return 0;
	}
	if (strcasecmp(command->list[0], "all") == 0) {
		weir_help_summary(out);
		return 0;
	}
	for (const struct weir_topic *topic = weir_topics(); topic->name; topic++)
		if (strcasecmp(command->list[0], topic->name) == 0) {
			print_topic(topic, out);
			return 0;
		}
	return print_matches(command, out, err);
}

void weir_help_summary(FILE *out)
{
	const struct weir_command_form *form = NULL;
	const struct weir_topic *topic = NULL;

	while ((form = weir_form_next(&topic, form))) {
		if (form == topic->forms)
			fprintf(out, "%s%s:\n", topic == weir_topics() ? "" : "\n", topic->title);
		if (form->help)
			print_syntax(form, 2, out);
	}
}
