/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A field ties one word of a command to one member of a struct. The same row
 * parses the word, prints it back, completes it and documents it.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/key/key_spec.h"
#include "core/pacer/price.h"

#include <stddef.h>
#include <stdio.h>

#define WEIR_CONFIG_PORT_MAX 1023
#define WEIR_EXPR_SIZE 2048

/* A KEY that may be absent. spec is all zero when it is. */
struct weir_optional_key {
	bool on;
	struct weir_key_spec spec;
};

/* The port of a command that says `all`. */
#define WEIR_PORT_ALL (-1)

#define WEIR_THRESHOLD_OFF (-1)
#define WEIR_THRESHOLD_AUTO WEIR_MIN_FRAME_AUTO /* which is read by the same type of field */

enum weir_field_type {
	WEIR_FIELD_NUMBER, /* an unsigned integer of any size, from min to max or as far as it holds
			    */
	WEIR_FIELD_CHOICE, /* the same: 0 for the word in `zero`, and 1, 2... for the others in
			      `value` */
	WEIR_FIELD_SIGNED, /* int32_t, from -max to max */
	WEIR_FIELD_SIZE,   /* uint64_t, in bytes up to max */
	WEIR_FIELD_SET,    /* uint32_t, with a bit for each of `members` */
	WEIR_FIELD_FRACTION,  /* uint32_t, at least min */
	WEIR_FIELD_TIME,      /* uint64_t, from min to max if those are set */
	WEIR_FIELD_RATE,      /* struct weir_rate */
	WEIR_FIELD_RATE_PAIR, /* two of those, written DOWN[/UP]; either may be off */
	WEIR_FIELD_PREFIX,    /* only checked, so of size 0 */
	WEIR_FIELD_KEY,       /* struct weir_key_spec, or with `zero` struct weir_optional_key */
	WEIR_FIELD_THRESHOLD, /* int32_t */
	WEIR_FIELD_PORTS,     /* int: a port or WEIR_PORT_ALL */
	WEIR_FIELD_READING,   /* int32_t, in hundredths */
	WEIR_FIELD_NAME,      /* these three are copied into an array of char, unless by_pointer */
	WEIR_FIELD_EXPR,
	WEIR_FIELD_WORD,
};

struct weir_field {
	const char *keyword; /* of an option; NULL for an argument */
	const char *value;   /* as help shows it, such as N|off; lower-case words are literal */
	enum weir_field_type type;
	size_t offset, size; /* text of size 0 is checked, but not stored */
	const char *help;
	uint64_t min, max;
	const char *zero;  /* the word for a value of all zeros */
	const char *names; /* the member of the live names (complete.h) that completes it */
	const char *const *members; /* of a set; ends with NULL */
	bool required;
	bool shown;      /* printed even when it has its default */
	bool by_pointer; /* the member is a const char *, which will point to the word itself */
};

#define WEIR_MEMBER(type, member)                                                                  \
	.offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

#define WEIR_OPTIONS_MAX 32 /* each has a bit in a uint32_t */

/* Options come as pairs of keyword and value, in any order. */
struct weir_options {
	const struct weir_field *fields; /* ends with a NULL keyword */
	const void *defaults;            /* the struct as it is when none is given, or NULL */
	size_t size;                     /* of that struct */
};

/*
 * What is wrong with the declaration of a field, such as a member that is too small for its type;
 * or NULL. The functions below assert that nothing is.
 */
const char *weir_field_fault(const struct weir_field *field);

/*
 * Fails, naming the option, if one has such a fault or lies outside the struct, or if there are too
 * many.
 */
int weir_options_check(const struct weir_options *options, struct weir_err *err);

/* Sets the field in target. After a failure its value is undefined. */
int weir_field_parse(const struct weir_field *field, const char *word, void *target,
		     struct weir_err *err);
void weir_field_print(const struct weir_field *field, const void *source, FILE *out);
bool weir_field_equal(const struct weir_field *field, const void *a, const void *b);

void weir_rate_pair_print(const struct weir_rate pair[2], FILE *out);

/* Calls offer with each literal word in a text such as N|auto|off. */
void weir_literals_each(const char *value, void (*offer)(void *ctx, const char *word), void *ctx);

const struct weir_field *weir_options_find(const struct weir_options *options, const char *keyword);

/* Parses n words into target, and sets a bit in *given for each field that they name. */
int weir_options_parse(const struct weir_options *options, const char *const *words, unsigned n,
		       void *target, uint32_t *given, struct weir_err *err);

/* Writes " KEYWORD VALUE" for each option that is required, shown or not at its default. */
void weir_options_print(const struct weir_options *options, const void *source, FILE *out);
