/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What weir should be doing, as a plain value that owns no memory. Commands edit a
 * copy (weir_config_edit, in command.h), and the engine applies it as a
 * difference, matching stages by name: indices change when a stage is deleted.
 *
 * A configuration is always sound: names are unique, indices are valid, options
 * fit together, every output leads to a stage that takes input, and there is no
 * cycle. It may have loose ends, which weir_config_check_ends finds.
 *
 * Shed fractions, metrics and ranges are not here: the maps hold their only copy.
 * Nor are lists and classes, which are too large to copy.
 */
#pragma once

#include "config/stage_type.h"
#include "core/balance/balancer_settings.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/key/key_spec.h"
#include "core/packet/tunnel.h"

#include <stdio.h>

#define WEIR_STAGES_MAX 1024
#define WEIR_WIDTH_MAX 64
#define WEIR_REGIONS_MAX 256
#define WEIR_RULES_MAX 4096
#define WEIR_CONFIG_TAGS_MAX 4096 /* uses of a tag on stages, and as many on lcores */
#define WEIR_OWN_TAGS_MAX 100     /* on one stage or lcore */
#define WEIR_CONFIG_LCORE_MAX 1023

/* A stage index that names no stage, or a region index that names no region. */
#define WEIR_NONE (-1)

struct weir_stage_config {
	char name[WEIR_NAME_SIZE];
	const struct weir_stage_type *type;
	int region;
	/*
	 * Stage indices, in the order they were connected. A disconnected one is WEIR_NONE until
	 * the next connect fills it, so that the others keep their places. The last is never that.
	 */
	unsigned n_outputs;
	int16_t outputs[WEIR_OUTPUTS_MAX];
	/* The type's own structure. Defaults are filled in when the stage is added. */
	uint64_t options[WEIR_OPTIONS_BYTES / sizeof(uint64_t)];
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
	uint32_t except;           /* a set of protocols */
	struct weir_rate limit;    /* each protocol's allowance */
	char expr[WEIR_EXPR_SIZE]; /* protected as well as the default protocols; may be empty */
};

extern const struct weir_options weir_balancer_options, weir_parser_options;

/* The members of `except`. It ends with NULL. */
extern const char *const weir_protect_names[];

/* About 5 MB, of which only the part in use is ever touched. Keep it off the stack. */
struct weir_config {
	struct weir_protect_config protect;
	struct weir_parser_settings parser;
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

unsigned weir_stage_n_connected(const struct weir_stage_config *stage);

/* Valid for as long as the stage stays where it is, unchanged. */
struct weir_stage_traits weir_stage_traits(const struct weir_stage_config *stage);

/* The shed variable that steers a stage, or NULL. */
static inline const char *weir_stage_variable(const struct weir_stage_config *stage)
{
	return weir_stage_traits(stage).variable;
}

/* The port of a source or a sink, or WEIR_NONE. */
int weir_stage_port(const struct weir_stage_config *stage);

/* Whether all packets of a key have the same class, as they do if there are no classes. */
bool weir_key_implies_class(const struct weir_key_spec *key, enum weir_class_side side);

bool weir_stage_uses_list(const struct weir_stage_config *stage, const char *list);

/* Whether two stages have the same type and options. Names, outputs and regions may differ. */
bool weir_stage_options_equal(const struct weir_stage_config *a, const struct weir_stage_config *b);

/* Fills order[0..n_stages) with stage indices, each before all the stages that it feeds. */
void weir_config_order(const struct weir_config *config, int *order);

/* Marks the stages that `from` feeds, directly or not, and itself. */
void weir_config_reach(const struct weir_config *config, int from, bool past_relievers,
		       bool reached[WEIR_STAGES_MAX]);

/* Lists the index of every stage that lacks an input or an output, and returns how many. */
unsigned weir_config_loose_ends(const struct weir_config *config, int stages[WEIR_STAGES_MAX]);

/*
 * Fails, naming the stage, if one lacks an output or an input. That is an error in a whole
 * configuration. One command under traffic may leave a loose end, whose sender then waits.
 */
int weir_config_check_ends(const struct weir_config *config, struct weir_err *err);

/* The side of the first stage with classes in a region. Such a region's channels follow classes. */
enum weir_class_side weir_config_region_classes(const struct weir_config *config, int region);

/* Fails if a region would spread over its channels what one of its stages has to see whole. */
int weir_config_check_regions(const struct weir_config *config, struct weir_err *err);

/* Notes what is allowed but rarely meant, such as a branch that one full output would stall. */
void weir_config_warn(const struct weir_config *config, const struct weir_notes *notes);

/*
 * Whether anything makes packets queue when drivers never push back: a rate, a class or a reply
 * valve.
 */
bool weir_config_has_limit(const struct weir_config *config);

/* The stage that receives from a port, or WEIR_NONE. */
int weir_config_find_source(const struct weir_config *config, unsigned port);

/* Writes the commands that turn an empty configuration into this one. */
void weir_config_print(const struct weir_config *config, FILE *out);
