/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes the manual pages, the command reference and the bash completion. It copies a
 * template to standard output, and replaces each marker line with text from the tables
 * that the programs themselves run on.
 */
#include "cli/command_table.h"
#include "cli/help.h"
#include "dpdk_app/options/table.h"

#include <string.h>

static void roff_text(const char *text)
{
	fputs("\\&", stdout);
	for (; *text; text++)
		if (*text == '-' || *text == '\\' || *text == '"')
			fputs(*text == '-' ? "\\-" : *text == '"' ? "\\(dq" : "\\e", stdout);
		else
			putchar(*text);
}

static void roff_line(const char *before, const char *text, const char *after)
{
	fputs(before, stdout);
	roff_text(text);
	fputs(after, stdout);
}

static void roff_form(const struct weir_command_form *form)
{
	roff_line(form->help ? ".TP\n\\fB" : ".TQ\n\\fB", weir_help_syntax(form).text, "\\fR\n");
}

static void roff_command(const struct weir_command_form *form)
{
	roff_form(form);
	for (const struct weir_command_form *other = form + 1; other->syntax && !other->help;
	     other++)
		roff_form(other);
	roff_line("", form->help, "\n");
	if (!form->options)
		return;
	puts(".RS");
	for (const struct weir_field *field = form->options->fields; field->keyword; field++) {
		roff_line(".TP\n\\fB", field->keyword, "\\fR ");
		roff_line("", field->value, "\n");
		roff_line("", weir_help_option(form->options, field).text, "\n");
	}
	puts(".RE");
}

static void roff_topics(bool tools)
{
	for (const struct weir_topic *topic = weir_topics(); topic->name; topic++) {
		if (tools != (strcmp(topic->name, "tools") == 0))
			continue;
		roff_line(".SS ", topic->title, "\n");
		for (const struct weir_command_form *form = topic->forms; form && form->syntax;
		     form++)
			if (form->help)
				roff_command(form);
		for (const char *const *text = topic->text; text && *text; text++)
			roff_line(text == topic->text ? "" : ".PP\n", *text, "\n");
	}
}

static void roff_commands(void)
{
	roff_topics(false);
}

static void roff_tools(void)
{
	roff_topics(true);
}

static void roff_options(void)
{
	for (const struct weir_flag *option = weir_flags; option->name; option++) {
		if (option == weir_flags || option->group != option[-1].group)
			roff_line(".SS ", option->group, "\n");
		puts(".TP");
		if (option->letter)
			printf("\\fB\\-%c\\fR, ", option->letter);
		roff_line("\\fB\\-\\-", option->name, "\\fR");
		if (option->arg)
			roff_line(" \\fI", option->arg, "\\fR");
		roff_line("\n", option->help, "\n");
	}
}

static void markdown_command(const struct weir_command_form *form)
{
	printf("\n```text\n%s\n", weir_help_syntax(form).text);
	for (const struct weir_command_form *other = form + 1; other->syntax && !other->help;
	     other++)
		puts(other->syntax);
	printf("```\n\n%s\n", form->help);
	if (!form->options)
		return;
	putchar('\n');
	for (const struct weir_field *field = form->options->fields; field->keyword; field++)
		printf("- `%s %s`: %s\n", field->keyword, field->value,
		       weir_help_option(form->options, field).text);
}

static void markdown_commands(void)
{
	for (const struct weir_topic *topic = weir_topics(); topic->name; topic++) {
		printf("%s## %s\n", topic == weir_topics() ? "" : "\n", topic->title);
		for (const struct weir_command_form *form = topic->forms; form && form->syntax;
		     form++)
			if (form->help)
				markdown_command(form);
		for (const char *const *text = topic->text; text && *text; text++)
			printf("\n%s\n", *text);
	}
}

/* The members of an associative array, from each option to what follows it. */
static void bash_options(void)
{
	for (const struct weir_flag *option = weir_flags; option->name; option++) {
		printf("\t\t[--%s]='%s'\n", option->name, option->arg ? option->arg : "");
		if (option->letter)
			printf("\t\t[-%c]='%s'\n", option->letter, option->arg ? option->arg : "");
	}
}

static const struct {
	const char *line;
	void (*print)(void);
} markers[] = {
	{ "@ROFF_OPTIONS@\n", roff_options },   { "@ROFF_COMMANDS@\n", roff_commands },
	{ "@ROFF_TOOLS@\n", roff_tools },       { "@MARKDOWN_COMMANDS@\n", markdown_commands },
	{ "# @BASH_OPTIONS@\n", bash_options },
};

int main(void)
{
	char line[1024];

	while (fgets(line, sizeof(line), stdin)) {
		size_t i = 0;

		while (i < WEIR_LENGTH(markers) && strcmp(line, markers[i].line) != 0)
			i++;
		if (i < WEIR_LENGTH(markers))
			markers[i].print();
		else
			fputs(line, stdout);
	}
	return ferror(stdin) || fflush(stdout) != 0;
}
