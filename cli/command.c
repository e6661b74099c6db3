/* SPDX-License-Identifier: BSD-3-Clause */
/* Matches a line against every form in the table. A mistake is blamed where the best ones fail. */
#include "cli/command_table.h"
#include "config/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define AUTO_SHED_MAX_PPM 900000

static const struct weir_command_form blank_line = { "", "", .class = WEIR_CLASS_LOCAL };

const struct weir_command_form *weir_form_next(const struct weir_topic **topic,
					       const struct weir_command_form *form)
{
	if (form && form[1].syntax)
		return form + 1;
	*topic = form ? *topic + 1 : weir_topics();
	return (*topic)->forms;
}

bool weir_token_next(const struct weir_command_form *form, struct weir_token *token)
{
	const char *start = token->rest + strspn(token->rest, " ");
	size_t length;

	if (!*start)
		return false;
	token->rest = start + strcspn(start, " ");
	token->optional = *start == '[';
	start += token->optional;
	length = strcspn(start, " .]");
	token->repeats = start[length] == '.';
	*(char *)mempcpy(token->text, start, length) = '\0';
	token->field = isupper((unsigned char)*start) || strchr(token->text, '|')
			       ? form->args[token->n_args++]
			       : NULL;
	return true;
}

bool weir_token_take(const struct weir_token *token, const char *word, struct weir_command *command,
		     struct weir_err *err)
{
	if (token->field)
		return weir_field_parse(token->field, word, command, err) == 0;
	return strcasecmp(word, token->text) == 0;
}

int weir_call_return(struct weir_call *call, json_t *result)
{
	call->result = result;
	return result ? 0 : weir_fail(call->err, -ENOMEM, "out of memory");
}

const char *weir_command_after(const struct weir_command *command)
{
	for (unsigned i = 0; command->form->stage_type && i + 1 < command->n_list; i += 2)
		if (strcasecmp(command->list[i], WEIR_AFTER) == 0)
			return command->list[i + 1];
	return NULL;
}

/* Clears all but the words. */
static void reset(struct weir_command *command, const struct weir_command_form *form)
{
	memset(command, 0, offsetof(struct weir_command, length));
	memset(&command->flow_ctrl, -1, sizeof(command->flow_ctrl));
	command->syntax = form->syntax;
	while (!form->help)
		form--;
	command->form = form;
	command->ppm = AUTO_SHED_MAX_PPM;
	command->rate = (struct weir_rate){ WEIR_PROTECT_LIMIT_PPS, .packets = true };
}

/* How a form failed. */
struct miss {
	unsigned at;       /* the index of the word to blame; n_words if one is missing */
	char expected[32]; /* the token there, or empty */
	bool keyword;      /* if not, and a word is to blame, the reason is in err */
	struct weir_err err;
};

static void add_to_list(struct weir_command *command, unsigned word)
{
	if (!command->n_list++)
		command->list = &command->words[word];
}

static bool match_options(const struct weir_command_form *form, struct weir_command *command,
			  struct miss *miss)
{
	if (!form->options) {
		weir_err_set(&miss->err, "unexpected '%.80s'; usage: %s", command->words[miss->at],
			     form->syntax);
		return false;
	}
	if (form->options->defaults) {
		while (miss->at < command->n_words)
			add_to_list(command, miss->at++);
		return true;
	}
	if (command->expr && command->n_words - miss->at > 1 &&
	    !weir_options_find(form->options, command->words[miss->at])) {
		weir_err_set(
			&miss->err,
			"unexpected '%.80s'; only 'except NAMES' and 'limit R' may follow, and " WEIR_QUOTE_HINT,
			command->words[miss->at]);
		return false;
	}
	return !weir_options_parse(form->options, &command->words[miss->at],
				   command->n_words - miss->at, command, &command->given,
				   &miss->err);
}

static bool match_form(const struct weir_command_form *form, struct weir_command *command,
		       struct miss *miss)
{
	struct weir_token token = { .rest = form->syntax };

	reset(command, form);
	miss->at = 0;
	while (weir_token_next(form, &token)) {
		memcpy(miss->expected, token.text, sizeof(miss->expected));
		miss->keyword = !token.field;
		if (miss->at == command->n_words)
			return token.optional;
		do {
			if (token.repeats && form->options &&
			    weir_options_find(form->options, command->words[miss->at]))
				break;
			if (!weir_token_take(&token, command->words[miss->at], command, &miss->err))
				return false;
			if (token.field && !token.field->size)
				add_to_list(command, miss->at);
		} while (++miss->at < command->n_words && token.repeats);
	}
	miss->keyword = false;
	return miss->at == command->n_words || match_options(form, command, miss);
}

static int fail_incomplete(const struct weir_command *command, const struct weir_guess *expected,
			   const struct weir_command_form *only, struct weir_err *err)
{
	const char *last = command->words[command->n_words - 1];

	if (only)
		return weir_fail(err, -EINVAL, "%s must follow '%.80s'; usage: %s", expected->all,
				 last, only->syntax);
	return weir_fail(err, -EINVAL, "%s%s must follow '%.80s'; try 'help %s'",
			 strchr(expected->all, ',') ? "one of " : "", expected->all, last,
			 command->words[0]);
}

/* Explains why no form matches, given how far the best ones get. */
static int fail(struct weir_command *command, unsigned furthest, struct weir_err *err)
{
	const bool incomplete = furthest == command->n_words;
	struct weir_guess guess = { .word = incomplete ? "" : command->words[furthest] };
	const struct weir_command_form *form = NULL, *last = NULL;
	const struct weir_topic *topic = NULL;
	unsigned n_forms = 0;
	bool explained = false;

	while ((form = weir_form_next(&topic, form))) {
		struct miss miss;

		match_form(form, command, &miss);
		if (miss.at != furthest)
			continue;
		last = form;
		n_forms++;
		if (miss.keyword || incomplete) {
			weir_guess_offer(&guess, miss.expected);
		} else if (!explained) {
			*err = miss.err;
			explained = true;
		}
	}
	if (incomplete)
		return fail_incomplete(command, &guess, n_forms == 1 ? last : NULL, err);
	if (explained && !*guess.best)
		return -EINVAL;
	if (!furthest && !*guess.best)
		return weir_fail(err, -EINVAL, "unknown command '%.80s'; try 'help'", guess.word);
	return weir_guess_fail(&guess, furthest ? "word" : "command", err);
}

int weir_command_parse(const char *line, struct weir_command *command, struct weir_err *err)
{
	const struct weir_command_form *form = NULL;
	const struct weir_topic *topic = NULL;
	unsigned furthest = 0;

	reset(command, &blank_line);
	if (weir_words_split(line, command, err))
		return -EINVAL;
	if (!command->n_words)
		return 0;
	while ((form = weir_form_next(&topic, form))) {
		struct miss miss;

		if (tolower((unsigned char)*command->words[0]) != *form->syntax)
			continue;
		if (match_form(form, command, &miss))
			return 0;
		furthest = WEIR_MAX(furthest, miss.at);
	}
	return fail(command, furthest, err);
}
