/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tree of classes. It is configuration, but far too large to be copied for each change, so it
 * is kept apart from struct weir_config and edited in place. Each edit checks first and then
 * changes.
 */
#pragma once

#include "core/prefix/table.h"
#include "core/shaper/class.h"

#include <stdatomic.h>
#include <stdio.h>

/* So that a class can be written on one line. */
#define WEIR_CLASS_NETS_TEXT_MAX 15000

struct weir_class {
	char name[WEIR_NAME_SIZE]; /* empty if the number is free */
	struct weir_rate rate[WEIR_DIRECTIONS], min[WEIR_DIRECTIONS];
	uint32_t weight;
	uint32_t parent, first_child, last_child, previous, next;
	uint32_t next_by_hash;
	uint32_t n_nets;
	struct weir_prefix *nets;
};

/* The part that lcores read. */
struct weir_class_map {
	struct weir_prefix_table *nets; /* to the numbers of classes */
	_Atomic uint8_t
		leases[WEIR_CLASS_IDS]; /* one for each class at the top, and all below it */
};

/*
 * Whoever runs the tree. A class is defined before it has nets, and has none when it is undefined.
 */
struct weir_class_observer {
	void *ctx;
	/* The only one that can refuse. All numbers are below n_ids. */
	int (*prepare)(void *ctx, uint32_t n_ids, struct weir_err *err);
	void (*define)(void *ctx, uint32_t id);
	void (*undefine)(void *ctx, uint32_t id);
};

struct weir_classes {
	struct weir_class *rows; /* by number */
	uint32_t n_ids, n_classes;
	struct weir_class_map *map;
	const struct weir_class_observer *observer; /* or NULL */
	/*
	 * The tree that this one is to replace, or NULL. A class of the same name keeps its number.
	 */
	const struct weir_classes *older;

	const struct weir_allocator *allocator;
	uint32_t capacity, lowest_free;
	uint8_t next_lease;
	uint32_t by_hash[1 << 16];
};

/* What a command gives. NULL or 0 leaves a setting as it is. */
struct weir_class_edit {
	const char *name;
	const char *parent, *nets;          /* either may be "none" */
	const struct weir_rate *rate, *min; /* pairs */
	uint32_t weight;
};

/* The allocator is for `map`. NULL when out of memory. */
struct weir_classes *weir_classes_create(const struct weir_allocator *allocator, uint64_t seed,
					 const struct weir_classes *older);

/* Accepts NULL. */
void weir_classes_destroy(struct weir_classes *classes);

int weir_classes_add(struct weir_classes *classes, const struct weir_class_edit *edit,
		     struct weir_err *err);
int weir_classes_set(struct weir_classes *classes, const struct weir_class_edit *edit,
		     struct weir_err *err);
int weir_classes_delete(struct weir_classes *classes, const char *name, struct weir_err *err);

/* The number of a class, `other` included, or WEIR_CLASS_NONE. */
uint32_t weir_classes_find(const struct weir_classes *classes, const char *name);

/* The same, or -EINVAL with a guess at what was meant. */
int weir_classes_need(const struct weir_classes *classes, const char *name, struct weir_err *err);

static inline bool weir_classes_has(const struct weir_classes *classes, uint32_t id)
{
	return id < classes->n_ids && *classes->rows[id].name;
}

/* 1 at the top. */
unsigned weir_classes_depth(const struct weir_classes *classes, uint32_t id);

/* A walk through all that is below `top`, parents first. It starts at `top` and ends with NONE. */
uint32_t weir_classes_next(const struct weir_classes *classes, uint32_t top, uint32_t id);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `id` */
#define WEIR_FOREACH_CLASS(id, classes, top)                                                       \
	for (uint32_t id = (top); ((id) = weir_classes_next(classes, top, id));)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct weir_class_plan weir_class_plan(const struct weir_class *class,
						     enum weir_direction direction)
{
	return (struct weir_class_plan){ class->parent, class->weight, class->rate[direction],
					 class->min[direction] };
}

/* Writes the commands that make the tree. */
void weir_classes_print(const struct weir_classes *classes, FILE *out);
