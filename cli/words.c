/* SPDX-License-Identifier: BSD-3-Clause */
/* Splits a line into the words of a command, and joins a program's arguments into a line. */
#include "cli/command.h"
#include "config/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool ends_word(const char *text)
{
	return !*text || *text == '#' || weir_blank_length(text);
}

/* Copies the word at *line to *out, and moves both past it. */
static int take_word(const char **line, char **out, struct weir_err *err)
{
	const char *const start = *line;
	const char quote = *start == '"' || *start == '\'' ? *start : 0;
	const char *c = start + !!quote;

	while (quote ? *c && *c != quote : !ends_word(c)) {
		size_t length;

		if (weir_blank_length(c)) {
			c += weir_blank_length(c);
			*(*out)++ = ' ';
			continue;
		}
		if (quote == '"' && c[0] == '\\' && (c[1] == '"' || c[1] == '\\'))
			c++;
		length = weir_text_step(c);
		if (!length)
			return weir_fail(err, -EINVAL, "byte 0x%02x is not printable UTF-8 text",
					 (unsigned char)*c);
		*out = mempcpy(*out, c, length);
		c += length;
	}
	if (quote && !*c++)
		return weir_fail(err, -EINVAL, "no closing quote after %.80s", start);
	if (!ends_word(c))
		return weir_fail(err, -EINVAL, "a space must follow %.*s",
				 (int)WEIR_MIN(c - start, 80), start);
	*(*out)++ = '\0';
	*line = c;
	return 0;
}

int weir_words_split(const char *line, struct weir_command *command, struct weir_err *err)
{
	char *out = command->text;

	command->n_words = 0;
	command->length = 0;
	if (strnlen(line, WEIR_LINE_MAX + 1) > WEIR_LINE_MAX)
		return weir_fail(err, -EINVAL, "the line is too long: the limit is %d bytes",
				 WEIR_LINE_MAX);
	for (const char *c = line;; command->length = c - line) {
		while (weir_blank_length(c))
			c += weir_blank_length(c);
		if (ends_word(c))
			return 0;
		if (command->n_words == WEIR_WORDS_MAX)
			return weir_fail(err, -EINVAL, "too many words: the limit is %d",
					 WEIR_WORDS_MAX);
		command->words[command->n_words++] = out;
		if (take_word(&c, &out, err))
			return -EINVAL;
	}
}

char *weir_command_join(int argc, char *const *argv)
{
	char *line = NULL;
	size_t size;
	FILE *out;

	if (argc == 1)
		return strdup(argv[0]);
	out = open_memstream(&line, &size);
	if (!out)
		return NULL;
	for (int i = 0; i < argc; i++) {
		const size_t length = strlen(argv[i]);

		fputs(i ? " " : "", out);
		/* The user may have protected the quotes from the shell already. */
		if (length > 1 && argv[i][0] == '"' && argv[i][length - 1] == '"')
			fputs(argv[i], out);
		else
			weir_word_print(argv[i], false, out);
	}
	fclose(out);
	return line;
}
