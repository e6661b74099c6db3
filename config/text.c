/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

size_t weir_text_step(const char *text)
{
	static const uint32_t lowest[] = { 0, 0, 0xa0, 0x800, 0x10000 }; /* skips C1 controls too */
	const unsigned char *bytes = (const unsigned char *)text;
	const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & (0x7f >> length);

	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return bytes[0] >= ' ' && bytes[0] < 0x7f;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return 0;
	return length;
}

size_t weir_blank_length(const char *text)
{
	if (strncmp(text, "\xc2\xa0", 2) == 0)
		return 2;
	if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
		return 3;
	return *text && strchr(BLANKS, *text);
}

int weir_name_check(const char *name, struct weir_err *err)
{
	if (!*name)
		return weir_fail(err, -EINVAL, "a name cannot be empty");
	for (const char *c = name; *c; c += weir_text_step(c))
		if (!weir_text_step(c) || weir_blank_length(c))
			return weir_fail(
				err, -EINVAL,
				"the name '%.*s...' has a space or an unprintable character",
				(int)WEIR_MIN(c - name, 80), name);
	if (strlen(name) >= WEIR_NAME_SIZE)
		return weir_fail(err, -EINVAL,
				 "the name '%.40s...' is too long: the limit is %d bytes", name,
				 WEIR_NAME_SIZE - 1);
	return 0;
}

void weir_word_print(const char *word, bool always_quote, FILE *out)
{
	if (!always_quote && *word && !strpbrk(word, BLANKS "#\"'")) {
		fputs(word, out);
		return;
	}
	fputc('"', out);
	for (const char *c = word; *c; c++) {
		if (*c == '"' || (*c == '\\' && (!c[1] || c[1] == '"' || c[1] == '\\')))
			fputc('\\', out);
		fputc(*c, out);
	}
	fputc('"', out);
}

char *weir_name_escape(char *out, const char *name)
{
	for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
		if (*c < 0x80 && (isalnum(*c) || *c == '_' || *c == '-'))
			*out++ = (char)*c;
		else
			out += snprintf(out, sizeof("=XX"), "=%02X", *c);
	}
	*out = '\0';
	return out;
}

const char *weir_name_unescape(const char *text, char name[WEIR_NAME_SIZE])
{
	size_t n = 0;

	for (; *text && *text != '.' && n < WEIR_NAME_SIZE - 1; text++) {
		if (text[0] == '=' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			name[n++] = (char)strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		} else {
			name[n++] = *text;
		}
	}
	name[n] = '\0';
	return text;
}

/* Insertions, deletions, changes and swaps of neighbours between two names, ignoring case. */
static unsigned edit_distance(const char *a, size_t n, const char *b, size_t m)
{
	uint8_t cost[WEIR_NAME_SIZE][WEIR_NAME_SIZE];

	for (size_t i = 0; i <= n; i++)
		for (size_t j = 0; j <= m; j++) {
			unsigned best = i + j;

			if (i && j) {
				best = cost[i - 1][j - 1] +
				       (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0);
				best = WEIR_MIN(best,
						WEIR_MIN(cost[i - 1][j], cost[i][j - 1]) + 1U);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = WEIR_MIN(best, cost[i - 2][j - 2] + 1U);
			cost[i][j] = best;
		}
	return cost[n][m];
}

static void list_candidate(struct weir_guess *guess, const char *candidate)
{
	const size_t used = strlen(guess->all), length = strlen(candidate);

	for (const char *c = guess->all; *c; c += strspn(c, ", ")) {
		const size_t n = strcspn(c, ",");

		if (n == length && strncmp(c, candidate, n) == 0)
			return;
		c += n;
	}
	snprintf(guess->all + used, sizeof(guess->all) - used, "%s%s", used ? ", " : "", candidate);
}

void weir_guess_offer(void *ctx, const char *candidate)
{
	struct weir_guess *guess = ctx;
	const size_t n = strlen(guess->word), m = strlen(candidate);
	unsigned distance;

	list_candidate(guess, candidate);
	if (n >= WEIR_NAME_SIZE || m >= WEIR_NAME_SIZE)
		return;
	distance = edit_distance(guess->word, n, candidate, m);
	if (n >= 3 && strncasecmp(guess->word, candidate, n) == 0)
		distance = WEIR_MIN(distance, 1);
	if (distance <= (n + 1) / 3 && (!*guess->best || distance < guess->distance)) {
		memcpy(guess->best, candidate, m + 1);
		guess->distance = distance;
	}
}

int weir_guess_fail(const struct weir_guess *guess, const char *what, struct weir_err *err)
{
	if (*guess->best)
		return weir_fail(err, -EINVAL, "unknown %s '%.80s'; did you mean '%s'?", what,
				 guess->word, guess->best);
	if (*guess->all && strlen(guess->all) < sizeof(guess->all) - 1)
		return weir_fail(err, -EINVAL, "unknown %s '%.80s'; choose from %s", what,
				 guess->word, guess->all);
	return weir_fail(err, -EINVAL, "unknown %s '%.80s'", what, guess->word);
}

bool weir_text_ends_with(const char *text, const char *ending)
{
	const size_t n = strlen(text), m = strlen(ending);

	return n >= m && !strcmp(text + n - m, ending);
}
