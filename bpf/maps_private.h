/* SPDX-License-Identifier: BSD-3-Clause */
/* The inside of a handle, for the library's own files and its tests. */
#pragma once

#include "bpf/maps.h"

#include <stddef.h>
#include <sys/types.h>

#define WEIR_PIN_PATH_SIZE 160

struct weir_map_shape {
	const char *name;
	uint32_t value_size, entries;
};

extern const struct weir_map_shape weir_map_shapes[WEIR_MAP_IDS];

struct weir_maps {
	union {
		void *memory[WEIR_MAP_IDS];
		struct { /* in the order of enum weir_map_id */
			struct weir_meta *meta;
			struct weir_shed_word *shed;
			struct weir_shed_timer *timers;
			struct weir_shed_name *names;
			struct weir_shed_fleet *fleet;
			struct weir_metric_cell *metrics;
			struct weir_limit_cell *limits;
			struct weir_metric_names *metric_names;
			struct weir_worker_record *workers;
		};
	};
	bool serving; /* this is weir, not a tool */

	char dir[WEIR_PIN_PATH_SIZE]; /* empty in plain memory */
	int dir_fd;                   /* carries the locks */
	int fds[WEIR_MAP_IDS];
	ino_t pin_inodes[WEIR_MAP_IDS];
	bool repair_failed; /* and has been reported */

	/* The variables in use here. The names are a copy that nobody else can overwrite. */
	uint32_t uses[WEIR_SHED_SLOTS];
	struct weir_shed_name used_names[WEIR_SHED_SLOTS];
};

static inline size_t weir_map_bytes(enum weir_map_id id)
{
	return (size_t)weir_map_shapes[id].value_size * weir_map_shapes[id].entries;
}

/* Gives a new, zeroed map its first contents. */
void weir_maps_initialise(struct weir_maps *maps, enum weir_map_id id);

/* Maps the pins in maps->dir. -EACCES stands for every way of lacking BPF. */
int weir_pins_open(struct weir_maps *maps, bool create, const struct weir_notes *notes,
		   struct weir_err *err);
void weir_pins_repair(struct weir_maps *maps, const struct weir_notes *notes);

/*
 * Keeps other processes from changing names and timers. The kernel releases it when
 * its holder dies. A holder that is merely stopped is passed after a short wait,
 * since weir's control thread must not hang on a tool.
 */
void weir_maps_lock(const struct weir_maps *maps);
void weir_maps_unlock(const struct weir_maps *maps);

/* Copies a name out of a map. Anything that is not a valid name gives "" and false. */
bool weir_map_name_read(const char *shared, char name[WEIR_MAP_NAME_SIZE]);

/* Readers see the name appear whole, and after everything that was stored before it. */
void weir_map_name_write(char *shared, const char *name);

/* Whether registering the variable would give it its initial value. */
bool weir_shed_is_new(const struct weir_maps *maps, const char *name);

/* Puts back the names in use; returns whether any had been overwritten. */
bool weir_shed_repair_names(struct weir_maps *maps);
