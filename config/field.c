/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/field.h"

#include "config/text.h"
#include "core/prefix/prefix.h"

#include <assert.h>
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

static bool is_text(const struct weir_field *field)
{
	return field->type == WEIR_FIELD_NAME || field->type == WEIR_FIELD_EXPR ||
	       field->type == WEIR_FIELD_WORD;
}

static bool has_right_size(const struct weir_field *field)
{
	const size_t size = field->size;

	switch (field->type) {
	case WEIR_FIELD_NUMBER:
	case WEIR_FIELD_CHOICE:
		return size == 1 || size == 2 || size == 4 || size == 8;
	case WEIR_FIELD_SIGNED:
	case WEIR_FIELD_SET:
	case WEIR_FIELD_FRACTION:
	case WEIR_FIELD_THRESHOLD:
	case WEIR_FIELD_PORTS:
	case WEIR_FIELD_READING:
		return size == sizeof(uint32_t);
	case WEIR_FIELD_SIZE:
	case WEIR_FIELD_TIME:
		return size == sizeof(uint64_t);
	case WEIR_FIELD_RATE:
		return size == sizeof(struct weir_rate);
	case WEIR_FIELD_RATE_PAIR:
		return size == 2 * sizeof(struct weir_rate);
	case WEIR_FIELD_PREFIX:
		return !size;
	case WEIR_FIELD_KEY:
		return size == (field->zero ? sizeof(struct weir_optional_key)
					    : sizeof(struct weir_key_spec));
	case WEIR_FIELD_NAME:
	case WEIR_FIELD_EXPR:
	case WEIR_FIELD_WORD:
		return !field->by_pointer || size == sizeof(const char *);
	}
	return false;
}

const char *weir_field_fault(const struct weir_field *field)
{
	if (!has_right_size(field))
		return "its member has the wrong size for its type";
	if (field->by_pointer && !is_text(field))
		return "only text can be pointed to";
	if (field->type == WEIR_FIELD_CHOICE && (!field->value || !field->zero))
		return "a choice needs its words in `value`, and one of them in `zero`";
	return NULL;
}

int weir_options_check(const struct weir_options *options, struct weir_err *err)
{
	for (const struct weir_field *field = options->fields; field->keyword; field++) {
		const char *fault = weir_field_fault(field);

		if (field - options->fields == WEIR_OPTIONS_MAX)
			fault = "there are too many options";
		else if (weir_options_find(options, field->keyword) != field)
			fault = "it is declared twice";
		else if (options->defaults && field->offset + field->size > options->size)
			fault = "its member is outside the struct";
		else if (options->defaults && field->by_pointer)
			fault = "it outlives its command, so it cannot point into it";
		if (fault)
			return weir_fail(err, -EINVAL, "option '%s': %s", field->keyword, fault);
	}
	return 0;
}

/* Copying through this suits a member of any integer type, also an enum or a bool. */
union integer {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
};

static void store_integer(void *value, size_t size, uint64_t number)
{
	union integer integer = { .u64 = number };

	if (size == sizeof(uint8_t))
		integer.u8 = number;
	else if (size == sizeof(uint16_t))
		integer.u16 = number;
	else if (size == sizeof(uint32_t))
		integer.u32 = number;
	memcpy(value, &integer, size);
}

static uint64_t load_integer(const void *value, size_t size)
{
	union integer integer = { .u64 = 0 };

	memcpy(&integer, value, size);
	if (size == sizeof(uint8_t))
		return integer.u8;
	if (size == sizeof(uint16_t))
		return integer.u16;
	return size == sizeof(uint32_t) ? integer.u32 : integer.u64;
}

/* A search through the words of a choice for the one that stands for a number. */
struct choice {
	const char *zero;
	uint64_t number, n_seen;
	char word[WEIR_NAME_SIZE];
};

static void offer_choice(void *ctx, const char *word)
{
	struct choice *choice = ctx;

	if (strcmp(word, choice->zero) != 0 && ++choice->n_seen == choice->number)
		snprintf(choice->word, sizeof(choice->word), "%s", word);
}

/* The number is at least 1. The word is empty if it is past the last. */
static struct choice find_choice(const struct weir_field *field, uint64_t number)
{
	struct choice choice = { field->zero, number };

	weir_literals_each(field->value, offer_choice, &choice);
	return choice;
}

static int parse_choice(const struct weir_field *field, const char *word, void *value,
			struct weir_err *err)
{
	struct weir_guess guess = { .word = word };

	for (struct choice choice = find_choice(field, 1); *choice.word;
	     choice = find_choice(field, choice.number + 1))
		if (strcasecmp(word, choice.word) == 0) {
			store_integer(value, field->size, choice.number);
			return 0;
		}
	weir_literals_each(field->value, weir_guess_offer, &guess);
	return weir_guess_fail(&guess, "value", err);
}

static int parse_number(const struct weir_field *field, const char *word, void *value,
			struct weir_err *err)
{
	/* The other types that come here are signed, and give their negative values a meaning. */
	const uint64_t holds =
		field->type == WEIR_FIELD_NUMBER ? UINT64_MAX >> (64 - 8 * field->size) : INT32_MAX;
	uint64_t number;

	if (weir_number_parse(word, field->min, field->max ? WEIR_MIN(field->max, holds) : holds,
			      &number, err))
		return -EINVAL;
	store_integer(value, field->size, number);
	return 0;
}

static int parse_signed(const struct weir_field *field, const char *word, int32_t *value,
			struct weir_err *err)
{
	uint64_t number;

	if (weir_number_parse(word + (*word == '-'), 0, field->max, &number, err))
		return weir_fail(err, -EINVAL,
				 "'%.80s' is not a whole number from -%" PRIu64 " to %" PRIu64,
				 word, field->max, field->max);
	*value = *word == '-' ? -(int32_t)number : (int32_t)number;
	return 0;
}

static uint32_t whole_set(const struct weir_field *field)
{
	uint32_t set = 0;

	for (unsigned i = 0; field->members[i]; i++)
		set |= 1U << i;
	return set;
}

static int parse_set(const struct weir_field *field, const char *word, uint32_t *set,
		     struct weir_err *err)
{
	for (int length = -1; length < 0 || word[length];) {
		char name[WEIR_NAME_SIZE];
		struct weir_guess guess = { .word = name };
		unsigned i = 0;

		word += length + 1;
		length = strcspn(word, ",");
		snprintf(name, sizeof(name), "%.*s", length, word);
		for (; field->members[i] && strcasecmp(name, field->members[i]) != 0; i++)
			weir_guess_offer(&guess, field->members[i]);
		if (!field->members[i] && strcasecmp(name, "all") != 0)
			return weir_guess_fail(&guess, "name", err);
		*set |= field->members[i] ? 1U << i : whole_set(field);
	}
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
	if (field->by_pointer)
		*(const char **)value = word;
	else if (field->size && (size_t)snprintf(value, field->size, "%s", word) >= field->size)
		return weir_fail(err, -EINVAL, "'%.80s' is too long: the limit is %zu bytes", word,
				 field->size - 1);
	return 0;
}

static int parse_time(const struct weir_field *field, const char *word, uint64_t *ns,
		      struct weir_err *err)
{
	if (weir_time_parse(word, ns, err))
		return -EINVAL;
	if (!field->max && *ns < field->min)
		return weir_fail(err, -EINVAL, "'%.80s' is not a time of at least %s", word,
				 weir_time_format(field->min).text);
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

static int parse_rate_pair(const char *word, struct weir_rate pair[2], struct weir_err *err)
{
	const int length = strcspn(word, "/");
	char first[WEIR_NAME_SIZE];

	snprintf(first, sizeof(first), "%.*s", length, word);

	const char *const texts[] = { first, word[length] ? word + length + 1 : first };

	for (unsigned i = 0; i < 2; i++)
		if (strcasecmp(texts[i], "off") != 0 && weir_rate_parse(texts[i], &pair[i], err))
			return -EINVAL;
	return 0;
}

static int check_prefix(const char *word, struct weir_err *err)
{
	struct weir_prefix prefixes[WEIR_RANGE_PREFIXES_MAX];

	return weir_prefix_parse(word, prefixes, err) < 0 ? -EINVAL : 0;
}

static int parse_value(const struct weir_field *field, const char *word, void *value,
		       struct weir_err *err)
{
	struct weir_optional_key *optional = value;

	switch (field->type) {
	case WEIR_FIELD_CHOICE:
		return parse_choice(field, word, value, err);
	case WEIR_FIELD_SIGNED:
		return parse_signed(field, word, value, err);
	case WEIR_FIELD_SIZE:
		return weir_size_parse(word, field->max, value, err);
	case WEIR_FIELD_SET:
		return parse_set(field, word, value, err);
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
	case WEIR_FIELD_RATE_PAIR:
		return parse_rate_pair(word, value, err);
	case WEIR_FIELD_PREFIX:
		return check_prefix(word, err);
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

	assert(!weir_field_fault(field));
	memset(value, 0, field->size);
	if (field->zero && strcasecmp(word, field->zero) == 0)
		return 0;
	if (!parse_value(field, word, value, err))
		return 0;
	if (field->type == WEIR_FIELD_CHOICE || field->type == WEIR_FIELD_SET || !field->value)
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

static void print_threshold(int32_t threshold, FILE *out)
{
	if (threshold < 0)
		fputs(threshold == WEIR_THRESHOLD_AUTO ? "auto" : "off", out);
	else
		fprintf(out, "%d", threshold);
}

static void print_set(const struct weir_field *field, uint32_t set, FILE *out)
{
	if (set == whole_set(field))
		fputs("all", out);
	else
		for (; set; set &= set - 1)
			fprintf(out, "%s%s", field->members[__builtin_ctz(set)],
				set & (set - 1) ? "," : "");
}

void weir_rate_pair_print(const struct weir_rate pair[2], FILE *out)
{
	fputs(pair[0].per_s ? weir_rate_format(pair[0]).text : "off", out);
	if (pair[0].per_s != pair[1].per_s || pair[0].packets != pair[1].packets)
		fprintf(out, "/%s", pair[1].per_s ? weir_rate_format(pair[1]).text : "off");
}

static void print_text(const struct weir_field *field, const char *text, FILE *out)
{
	const size_t length = strlen(text);
	/* The first word of a value such as dscp|"EXPR" is no expression. */
	const bool literal =
		field->value && !strncmp(field->value, text, length) && field->value[length] == '|';

	weir_word_print(text, field->type == WEIR_FIELD_EXPR && !literal, out);
}

static void print_value(const struct weir_field *field, const void *value, FILE *out)
{
	const struct weir_optional_key *optional = value;
	char key[WEIR_KEY_SPEC_TEXT_SIZE];

	switch (field->type) {
	case WEIR_FIELD_NUMBER:
		fprintf(out, "%" PRIu64, load_integer(value, field->size));
		break;
	case WEIR_FIELD_CHOICE:
		fputs(find_choice(field, load_integer(value, field->size)).word, out);
		break;
	case WEIR_FIELD_SIGNED:
		fprintf(out, "%d", *(const int32_t *)value);
		break;
	case WEIR_FIELD_SIZE:
		fputs(weir_size_format(*(const uint64_t *)value).text, out);
		break;
	case WEIR_FIELD_SET:
		print_set(field, *(const uint32_t *)value, out);
		break;
	case WEIR_FIELD_FRACTION:
		fputs(weir_fraction_format(*(const uint32_t *)value).text, out);
		break;
	case WEIR_FIELD_TIME:
		fputs(weir_time_format(*(const uint64_t *)value).text, out);
		break;
	case WEIR_FIELD_RATE:
		fputs(weir_rate_format(*(const struct weir_rate *)value).text, out);
		break;
	case WEIR_FIELD_RATE_PAIR:
		weir_rate_pair_print(value, out);
		break;
	case WEIR_FIELD_PREFIX:
		break;
	case WEIR_FIELD_KEY:
		fputs(weir_key_spec_format(field->zero ? &optional->spec : value, key), out);
		break;
	case WEIR_FIELD_THRESHOLD:
		print_threshold(*(const int32_t *)value, out);
		break;
	case WEIR_FIELD_PORTS:
		if (*(const int *)value == WEIR_PORT_ALL)
			fputs("all", out);
		else
			fprintf(out, "%d", *(const int *)value);
		break;
	case WEIR_FIELD_READING:
		fprintf(out, "%g", *(const int32_t *)value / 100.0);
		break;
	case WEIR_FIELD_NAME:
	case WEIR_FIELD_EXPR:
	case WEIR_FIELD_WORD:
		print_text(field, field->by_pointer ? *(const char *const *)value : value, out);
		break;
	}
}

void weir_field_print(const struct weir_field *field, const void *source, FILE *out)
{
	const void *value = (const char *)source + field->offset;

	assert(field->size && !weir_field_fault(field));
	if (field->zero && is_zero(value, field->size))
		fputs(field->zero, out);
	else
		print_value(field, value, out);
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
		assert(field - options->fields < WEIR_OPTIONS_MAX);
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
