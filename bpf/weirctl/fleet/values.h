/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A job's values as keys and text, which any NATS client can read and write:
 *
 *   shed.VAR              0.3, or 50% for 10s then 0.3
 *   range.WORKER.METRIC   80
 *   metric.WORKER.METRIC  41.5
 *   list.NAME[.PREFIX]    in, in for 1h, or out
 *
 * In a name, a byte other than a letter, a digit, '_' or '-' is written =XX.
 */
#pragma once

#include "cli/command.h"

#define FLEET_KEY_SIZE (2 * 3 * WEIR_NAME_SIZE + 16)
#define FLEET_TEXT_SIZE 160

enum fleet_kind {
	FLEET_SHED,
	FLEET_RANGE,
	FLEET_METRIC,
	FLEET_LIST,
	FLEET_MEMBER, /* member.HOST.INSTANCE, whose text is JSON */
};

struct fleet_value {
	enum fleet_kind kind;
	char name[WEIR_NAME_SIZE],
		metric[WEIR_NAME_SIZE]; /* the second is a list's prefix, or empty */
	uint32_t ppm;                   /* once any timed fraction is over */
	uint32_t timed_ppm;
	/* Of timed_ppm or a prefix, from when it was written; 0 if there is none. */
	uint64_t duration_ns;
	int32_t number; /* what goes in the cell of a range or a metric */
	bool listed;
};

#define FLEET_LIST_KEY_START "list."

/* second is NULL for FLEET_SHED, and for a list itself. */
void fleet_key_format(char key[FLEET_KEY_SIZE], enum fleet_kind kind, const char *first,
		      const char *second);

void fleet_value_format(char text[FLEET_TEXT_SIZE], const struct fleet_value *value);

/* Reads any kind but FLEET_MEMBER. Both strings come from the network. */
int fleet_value_parse(const char *key, const char *text, struct fleet_value *value,
		      struct weir_err *err);
