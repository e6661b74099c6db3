/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the file of a stage type includes. Each is compiled twice: for weir, with
 * WEIR_PACKET_PATH defined, and without it for weirctl and the manual, which
 * need the description but link no DPDK.
 */
#pragma once

#include "config/stage_type.h"

#include <errno.h>

#ifdef WEIR_PACKET_PATH
#include "dpdk_app/engine/graph.h"
#define WEIR_STAGE_OPS(ops) (&(ops))
#else
#define WEIR_STAGE_OPS(ops) NULL
#endif

/* Ties a row of options to a member of the file's `struct options`. */
#define WEIR_OPTION(member) WEIR_MEMBER(struct options, member)

/* The range of an option that is a number of packets. */
#define WEIR_PACKETS .min = 1, .max = WEIR_PACKETS_MAX

/* A type's `options`, from its rows and the initialisers of the defaults that are not zero. */
#define WEIR_STAGE_OPTIONS(rows, ...)                                                              \
	{                                                                                          \
		.fields = (rows), .defaults = &(const struct options){ __VA_ARGS__ },              \
		.size = sizeof(struct {                                                            \
			_Static_assert(sizeof(struct options) <= WEIR_OPTIONS_BYTES,               \
				       "the options are too large");                               \
			struct options options;                                                    \
		})                                                                                 \
	}

#define WEIR_LIST_OPTION(keyword, role, text)                                                      \
	{                                                                                          \
		keyword, "LIST|off", WEIR_FIELD_NAME, WEIR_OPTION(selectors.lists[role]), text,    \
			.zero = "off", .names = "lists"                                            \
	}

/* The rows of a member `struct weir_selectors selectors`. */
#define WEIR_SELECTOR_OPTIONS                                                                                  \
	{ "match",                                                                                             \
	  "\"EXPR\"|off",                                                                                      \
	  WEIR_FIELD_EXPR,                                                                                     \
	  WEIR_OPTION(selectors.match),                                                                        \
	  "Only the frames that match.",                                                                       \
	  .zero = "off" },                                                                                     \
		{ "match-ip",                                                                                  \
		  "\"EXPR\"|off",                                                                              \
		  WEIR_FIELD_EXPR,                                                                             \
		  WEIR_OPTION(selectors.match_ip),                                                             \
		  "Only the IP packets that match, whatever they are wrapped in. Fragments follow the first.", \
		  .zero = "off" },                                                                             \
		WEIR_LIST_OPTION("from", WEIR_FROM,                                                            \
				 "Only the packets whose source is in this list."),                            \
		WEIR_LIST_OPTION("to", WEIR_TO, "Only those whose destination is."),                           \
		WEIR_LIST_OPTION("not-from", WEIR_NOT_FROM,                                                    \
				 "Not the packets whose source is in this list."),                             \
		WEIR_LIST_OPTION("not-to", WEIR_NOT_TO, "Not those whose destination is.")

/* The row of `matched`, which all stages with selectors have. */
#define WEIR_MATCHED_COUNTER                                                                            \
	{                                                                                               \
		"matched", "weir_stage_matched_packets_total",                                          \
			"Packets subject to shedding or policing, or sent to a branch's first output.", \
			.subset = true                                                                  \
	}

/* The row of `observed`, which all stages with `observe` have. */
#define WEIR_OBSERVED_COUNTER(phrase)                                                              \
	{                                                                                          \
		"observed", "weir_stage_observed_packets_total",                                   \
			"Packets that would have been dropped without observe.", phrase            \
	}
