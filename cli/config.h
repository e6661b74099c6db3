/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What weir should be doing, as a plain value with no pointers. Commands edit a
 * copy (weir_config_edit, in command.h), and the engine applies it as a
 * difference, matching stages by name: indices change when a stage is deleted.
 *
 * A configuration is always sound: names are unique, indices are valid, options
 * fit together, every output leads to a stage that takes input, and there is no
 * cycle. It may have loose ends, which weir_config_check_ends finds.
 *
 * Shed fractions, metrics and ranges are not here: the maps hold their only copy.
 */
#pragma once

#include "core/balancer_settings.h"
#include "core/error.h"
#include "core/key_spec.h"
#include "core/units.h"

#include <stdio.h>

#define WEIR_STAGES_MAX 1024
#define WEIR_OUTPUTS_MAX 64 /* of a balance */
#define WEIR_WIDTH_MAX 64
#define WEIR_REGIONS_MAX 256
#define WEIR_RULES_MAX 4096
#define WEIR_CONFIG_TAGS_MAX 4096 /* uses of a tag on stages, and as many on lcores */
#define WEIR_OWN_TAGS_MAX 100     /* on one stage or lcore */
#define WEIR_CONFIG_PORT_MAX 1023
#define WEIR_CONFIG_LCORE_MAX 1023
#define WEIR_EXPR_SIZE 2048
#define WEIR_PACKETS_MAX (1U << 22) /* in a count, budget, threshold or queue */

/* A stage index that names no stage, or a region index that names no region. */
#define WEIR_NONE (-1)

enum weir_stage_type {
	WEIR_STAGE_RX,
	WEIR_STAGE_SHED,
	WEIR_STAGE_RELIEVE,
	WEIR_STAGE_VALVE,
	WEIR_STAGE_TX,
	WEIR_STAGE_BRANCH,
	WEIR_STAGE_BALANCE,
	WEIR_STAGE_TYPES
};

/* A KEY that may be absent. spec is all zero when it is. */
struct weir_optional_key {
	bool on;
	struct weir_key_spec spec;
};

/* Every option holds its effective value: defaults are filled in when the stage is added. */

struct weir_rx_options {
	uint32_t port; /* no two rx stages share one */
};

struct weir_shed_options {
	char control[WEIR_NAME_SIZE];
	uint32_t initial_ppm;
	struct weir_optional_key by; /* absent: by packet */
	uint64_t salt;
	bool observe;
	char match[WEIR_EXPR_SIZE]; /* empty: every packet */
};

struct weir_relieve_options {
	uint32_t count, budget;
	struct weir_key_spec key;
	struct weir_optional_key fair;
	uint64_t max_age_ns; /* 0 is off */
	bool codel;
	uint32_t newcomers_ppm; /* 0 is off */
};

#define WEIR_THRESHOLD_OFF (-1)
#define WEIR_THRESHOLD_AUTO (-2)

struct weir_valve_options {
	int32_t threshold; /* positive, or one of the two above */
	struct weir_key_spec key;
	uint32_t per_key;    /* 0 is off */
	bool reply;          /* complete reply, not complete tx */
	uint64_t timeout_ns; /* read only with reply */
};

struct weir_tx_options {
	uint32_t port; /* several tx stages may share one */
	struct weir_rate rate;
	uint32_t overhead_bytes, queue;
};

struct weir_branch_options {
	char match[WEIR_EXPR_SIZE];
};

struct weir_balance_options {
	struct weir_key_spec key;
	bool sticky;
};

struct weir_stage_config {
	char name[WEIR_NAME_SIZE];
	enum weir_stage_type type;
	int region;
	/*
	 * Stage indices, in the order they were connected. A disconnected one is WEIR_NONE until
	 * the next connect fills it, so that the others keep their places. The last is never that.
	 */
	unsigned n_outputs;
	int16_t outputs[WEIR_OUTPUTS_MAX];
	union {
		struct weir_rx_options rx;
		struct weir_shed_options shed;
		struct weir_relieve_options relieve;
		struct weir_valve_options valve;
		struct weir_tx_options tx;
		struct weir_branch_options branch;
		struct weir_balance_options balance;
	};
};

/* Its members are the stages whose region is this one's index; it has at least one. */
struct weir_region_config {
	char name[WEIR_NAME_SIZE];
	uint32_t width;
	struct weir_key_spec key;
};

/* Rules are pairs of different stages: colocate A B C is stored as A B and A C. */
struct weir_rule_config {
	bool isolate; /* otherwise colocate */
	int a, b;
};

struct weir_tag_config {
	int owner; /* a stage index or an lcore id */
	char name[WEIR_NAME_SIZE];
};

struct weir_tag_list {
	unsigned n;
	struct weir_tag_config items[WEIR_CONFIG_TAGS_MAX];
};

#define WEIR_PROTECT_LIMIT_PPS 10000 /* by default */

struct weir_protect_config {
	bool none;                 /* nothing is protected */
	struct weir_rate limit;    /* each protocol's allowance */
	char expr[WEIR_EXPR_SIZE]; /* protected as well as the default protocols; may be empty */
};

/* About 3 MB, of which only the part in use is ever touched. Keep it off the stack. */
struct weir_config {
	struct weir_protect_config protect;
	struct weir_balancer_settings balancer;
	unsigned n_stages, n_regions, n_rules;
	struct weir_stage_config stages[WEIR_STAGES_MAX];
	struct weir_region_config regions[WEIR_REGIONS_MAX];
	struct weir_rule_config rules[WEIR_RULES_MAX];
	struct weir_tag_list stage_tags, lcore_tags;
};

/* Both return NULL when out of memory. Release with free(). */
struct weir_config *weir_config_new(void);
struct weir_config *weir_config_clone(const struct weir_config *config);

/* The index of the stage or region with this name, or WEIR_NONE. */
int weir_config_find_stage(const struct weir_config *config, const char *name);
int weir_config_find_region(const struct weir_config *config, const char *name);

/* "rx", "shed" and so on. */
const char *weir_stage_type_name(enum weir_stage_type type);

/* How many outputs a stage of this type can have. */
unsigned weir_stage_max_outputs(enum weir_stage_type type);

/* Whether two stages have the same type and options. Names, outputs and regions may differ. */
bool weir_stage_options_equal(const struct weir_stage_config *a, const struct weir_stage_config *b);

/* Fills order[0..n_stages) with stage indices, each before all the stages that it feeds. */
void weir_config_order(const struct weir_config *config, int *order);

/*
 * Fails, naming the stage, if one lacks an output or an input. That is an error in a whole
 * configuration. One command under traffic may leave a loose end, whose sender then waits.
 */
int weir_config_check_ends(const struct weir_config *config, struct weir_err *err);

/* Notes what is allowed but rarely meant, such as a branch that one full output would stall. */
void weir_config_warn(const struct weir_config *config, const struct weir_notes *notes);

/* Whether anything makes packets queue when drivers never push back: a rate or a reply valve. */
bool weir_config_has_limit(const struct weir_config *config);

/* Writes the commands that turn an empty configuration into this one. */
void weir_config_print(const struct weir_config *config, FILE *out);

/* The command line's shortcuts, as typed; NULL or 0 when not given. */
struct weir_shortcuts {
	const char *shed; /* becomes `initial`; writing the variable is the caller's job */
	const char *shed_by, *rate, *keep, *key, *max_age;
	unsigned nb_cores;
	bool one_way; /* replay: ports[0] is the only input, and feeds the last port */
};

/*
 * Adds the default pipeline to a configuration without stages. Ports are paired in the order
 * given, and an odd one loops. Input P gets rxP > shedP > relieveP > valveP > txP, whose tx sends
 * on P's partner. With nb_cores above 1, shedP to valveP form the region channelsP. A bad shortcut
 * is reported by its flag.
 */
int weir_config_add_default(struct weir_config *config, const uint16_t *ports, unsigned n_ports,
			    const struct weir_shortcuts *shortcuts, struct weir_err *err);
