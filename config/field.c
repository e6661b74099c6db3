/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/field.h"

#include "config/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

void weir_literals_each(const char *value, void (*offer)(void *ctx, const char *word), void *ctx)
{
	while (*value) {
		const int length = strcspn(value, "|");
		char word[WEIR_NAME_SIZE];

		snprintf(word, sizeof(word), "%.*s", length, value);
		if (islower((unsigned char)*word))
			offer(ctx, word);
		value += length + (value[length] == '|');
	}
}

static void store_integer(void *value, size_t size, uint64_t number)
{
	if (size == sizeof(bool))
		*(bool *)value = number;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)value = number;
	else
		*(uint64_t *)value = number;
}

static int parse_choice(const struct weir_field *field, const char *word, void *value,
			struct weir_err *err)
{
	struct weir_guess guess = { .word = word };

	weir_literals_each(field->value, weir_guess_offer, &guess);
	if (strcasecmp(word, guess.best) != 0 || !*word)
		return weir_guess_fail(&guess, "value", err);
	store_integer(value, field->size, 1);
	return 0;
}

static int parse_number(const struct weir_field *field, const char *word, void *value,
			struct weir_err *err)
{
	uint64_t number;

	if (weir_number_parse(word, field->min, field->max, &number, err))
		return -EINVAL;
	store_integer(value, field->size, number);
	return 0;
}

static int parse_text(const struct weir_field *field, const char *word, void *value,
		      struct weir_err *err)
{
	if (field->type == WEIR_FIELD_NAME && weir_name_check(word, err))
		return -EINVAL;
	if (field->type == WEIR_FIELD_EXPR && strlen(word) >= WEIR_EXPR_SIZE)
		return weir_fail(err, -EINVAL, "the expression is too long: the limit is %d bytes",
				 WEIR_EXPR_SIZE - 1);
	if (field->type == WEIR_FIELD_EXPR && !word[strspn(word, " ")])
		return weir_fail(err, -EINVAL, "the expression is empty");
	if (field->size == sizeof(const char *))
		*(const char **)value = word;
	else if (field->size)
		snprintf(value, field->size, "%s", word);
	return 0;
}

static int parse_time(const struct weir_field *field, const char *word, uint64_t *ns,
		      struct weir_err *err)
{
	if (weir_time_parse(word, ns, err))
		return -EINVAL;
	if (field->max && (*ns < field->min || *ns > field->max))
		return weir_fail(err, -EINVAL, "'%.80s' is not a time from %s to %s", word,
				 weir_time_format(field->min).text,
				 weir_time_format(field->max).text);
	return 0;
}

static int parse_reading(const char *word, int32_t *hundredths, struct weir_err *err)
{
	if (weir_hundredths_parse(word, hundredths, err))
		return -EINVAL;
	if (*hundredths != -100 && (*hundredths < 0 || *hundredths > 10000))
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a reading from 0 to 100, or -1 for a failed one",
				 word);
	return 0;
}

static int parse_value(const struct weir_field *field, const char *word, void *value,
		       struct weir_err *err)
{
	struct weir_optional_key *optional = value;

	switch (field->type) {
	case WEIR_FIELD_CHOICE:
		return parse_choice(field, word, value, err);
	case WEIR_FIELD_FRACTION:
		if (weir_fraction_parse(word, value, err))
			return -EINVAL;
		if (*(uint32_t *)value < field->min)
			return weir_fail(err, -EINVAL, "'%.80s' is not a fraction above 0", word);
		return 0;
	case WEIR_FIELD_TIME:
		return parse_time(field, word, value, err);
	case WEIR_FIELD_RATE:
		return weir_rate_parse(word, value, err);
	case WEIR_FIELD_KEY:
		if (field->zero)
			optional->on = true;
		return weir_key_spec_parse(word, field->zero ? &optional->spec : value, err);
	case WEIR_FIELD_THRESHOLD:
		if (strcasecmp(word, "auto") == 0)
			*(int32_t *)value = WEIR_THRESHOLD_AUTO;
		else if (strcasecmp(word, "off") == 0 || strcmp(word, "-1") == 0)
			*(int32_t *)value = WEIR_THRESHOLD_OFF;
		else
			return parse_number(field, word, value, err);
		return 0;
	case WEIR_FIELD_PORTS:
		*(int *)value = WEIR_PORT_ALL;
		return strcasecmp(word, "all") == 0 ? 0 : parse_number(field, word, value, err);
	case WEIR_FIELD_NUMBER:
		return parse_number(field, word, value, err);
	case WEIR_FIELD_READING:
		return parse_reading(word, value, err);
	default:
		return parse_text(field, word, value, err);
	}
}

int weir_field_parse(const struct weir_field *field, const char *word, void *target,
		     struct weir_err *err)
{
	void *value = (char *)target + field->offset;
	struct weir_guess guess = { .word = word };
	struct weir_err cause;

	memset(value, 0, field->size);
	if (field->zero && strcasecmp(word, field->zero) == 0)
		return 0;
	if (!parse_value(field, word, value, err))
		return 0;
	if (field->type == WEIR_FIELD_CHOICE || !field->value)
		return -EINVAL;
	weir_literals_each(field->value, weir_guess_offer, &guess);
	cause = *err;
	if (*guess.best)
		return weir_guess_fail(&guess, "value", err);
	if (*guess.all)
		weir_err_set(err, "%s (also allowed: %s)", cause.text, guess.all);
	return -EINVAL;
}

static bool is_zero(const char *bytes, size_t size)
{
	return !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void print_choice(const struct weir_field *field, FILE *out)
{
	const int first = strcspn(field->value, "|");

	if (strncmp(field->value, field->zero, first) == 0)
		fputs(field->value + first + 1, out);
	else
		fprintf(out, "%.*s", first, field->value);
}

static void print_threshold(int32_t threshold, FILE *out)
{
	if (threshold < 0)
		fputs(threshold == WEIR_THRESHOLD_AUTO ? "auto" : "off", out);
	else
		fprintf(out, "%d", threshold);
}

void weir_field_print(const struct weir_field *field, const void *source, FILE *out)
{
	const void *value = (const char *)source + field->offset;
	const struct weir_optional_key *optional = value;
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	if (field->zero && is_zero(value, field->size))
		fputs(field->zero, out);
	else if (field->type == WEIR_FIELD_CHOICE && field->zero)
		print_choice(field, out);
	else if (field->type == WEIR_FIELD_NUMBER)
		fprintf(out, "%" PRIu64,
			field->size == sizeof(uint32_t) ? *(const uint32_t *)value
							: *(const uint64_t *)value);
	else if (field->type == WEIR_FIELD_FRACTION)
		fputs(weir_fraction_format(*(const uint32_t *)value).text, out);
	else if (field->type == WEIR_FIELD_TIME)
		fputs(weir_time_format(*(const uint64_t *)value).text, out);
	else if (field->type == WEIR_FIELD_RATE)
		fputs(weir_rate_format(*(const struct weir_rate *)value).text, out);
	else if (field->type == WEIR_FIELD_KEY)
		fputs(weir_key_spec_format(field->zero ? &optional->spec : value, key), out);
	else if (field->type == WEIR_FIELD_THRESHOLD)
		print_threshold(*(const int32_t *)value, out);
	else
		weir_word_print(value, field->type == WEIR_FIELD_EXPR, out);
}

/* Parsing clears a field before it sets it, so equal values have equal bytes. */
bool weir_field_equal(const struct weir_field *field, const void *a, const void *b)
{
	return memcmp((const char *)a + field->offset, (const char *)b + field->offset,
		      field->size) == 0;
}

const struct weir_field *weir_options_find(const struct weir_options *options, const char *keyword)
{
	for (const struct weir_field *field = options->fields; field->keyword; field++)
		if (strcasecmp(field->keyword, keyword) == 0)
			return field;
	return NULL;
}

static int fail_option(const struct weir_options *options, const char *word,
		       const struct weir_field *previous, struct weir_err *err)
{
	struct weir_guess guess = { .word = word };

	for (const struct weir_field *field = options->fields; field->keyword; field++)
		weir_guess_offer(&guess, field->keyword);
	if (!*guess.best && previous && previous->type == WEIR_FIELD_EXPR)
		return weir_fail(err, -EINVAL, "unknown option '%.80s'; " WEIR_QUOTE_HINT, word);
	return weir_guess_fail(&guess, "option", err);
}

int weir_options_parse(const struct weir_options *options, const char *const *words, unsigned n,
		       void *target, uint32_t *given, struct weir_err *err)
{
	const struct weir_field *previous = NULL;

	*given = 0;
	for (unsigned i = 0; i < n; i += 2) {
		const struct weir_field *field = weir_options_find(options, words[i]);

		if (!field)
			return fail_option(options, words[i], previous, err);
		if (i + 1 == n)
			return weir_fail(err, -EINVAL, "'%s' needs a value: %s %s", words[i],
					 field->keyword, field->value);
		if (*given & 1U << (field - options->fields))
			return weir_fail(err, -EINVAL, "'%s' is given twice", words[i]);
		if (weir_field_parse(field, words[i + 1], target, err)) {
			weir_err_prefix(err, "%s: ", field->keyword);
			return -EINVAL;
		}
		*given |= 1U << (field - options->fields);
		previous = field;
	}
	return 0;
}

void weir_options_print(const struct weir_options *options, const void *source, FILE *out)
{
	for (const struct weir_field *field = options->fields; field->keyword; field++)
		if (field->required || field->shown ||
		    !weir_field_equal(field, source, options->defaults)) {
			fprintf(out, " %s ", field->keyword);
			weir_field_print(field, source, out);
		}
}
