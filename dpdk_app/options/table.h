/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * weir's command line, declared once. A row gives an option its parsing, its
 * --help line, its manual entry and its completion. Needs no DPDK.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Where packets come from. An option lists the ways in that it applies to. */
enum weir_way {
	WEIR_WAY_REPLAY = 1 << 0,
	WEIR_WAY_INLINE = 1 << 1,
	WEIR_WAY_EAL = 1 << 2,
	WEIR_WAY_NONE = 1 << 3, /* --check of a configuration by itself */
	WEIR_WAY_PORTS = 1 << 4,
	WEIR_WAY_HOST = 1 << 5,
};

#define WEIR_WAYS_KERNEL (WEIR_WAY_INLINE | WEIR_WAY_PORTS | WEIR_WAY_HOST)

/* What follows an option, and so the type of its field in struct weir_args. */
enum weir_flag_type {
	WEIR_OPTION_FLAG,    /* bool */
	WEIR_OPTION_TEXT,    /* const char * */
	WEIR_OPTION_CHOICE,  /* const char *: one of the words in `arg`, between bars */
	WEIR_OPTION_LIST,    /* struct weir_arg_list: the option may be repeated */
	WEIR_OPTION_PAIR,    /* struct weir_arg_list, of two words */
	WEIR_OPTION_COUNT,   /* unsigned, from 1 to `max` */
	WEIR_OPTION_SEED,    /* uint64_t */
	WEIR_OPTION_MASK,    /* uint64_t, in hexadecimal */
	WEIR_OPTION_TIME,    /* uint64_t ns */
	WEIR_OPTION_SECONDS, /* the same, but the unit may be left out */
	WEIR_OPTION_SLEEP,   /* the same, or `off`, or nothing for the default */
};

struct weir_flag {
	const char *group; /* its heading in --help */
	const char *name;  /* without the dashes */
	char letter;       /* of the short form, or 0 */
	const char *arg;   /* NULL if it takes none */
	const char *help;
	enum weir_flag_type type;
	size_t offset; /* in struct weir_args */
	unsigned ways; /* 0 for all */
	unsigned max;
};

/* Ends with a row that has no name. */
extern const struct weir_flag weir_flags[];

/* Prints --help. */
void weir_flags_help(FILE *out);
