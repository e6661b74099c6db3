/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An instance's maps, mapped into this process: pinned, or in plain memory with
 * the same layout. Any number of processes may have them open, and any may die at
 * any point. Their contents are input, so every reader checks what it finds.
 *
 * A handle belongs to one thread. Pointers into the maps stay valid until it is
 * closed, and any thread may read through them.
 */
#pragma once

#include "bpf/layout.h"
#include "core/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct weir_maps;

enum weir_map_id {
	WEIR_MAP_ID_META,
	WEIR_MAP_ID_SHED,
	WEIR_MAP_ID_SHED_TIMERS,
	WEIR_MAP_ID_SHED_NAMES,
	WEIR_MAP_ID_SHED_FLEET,
	WEIR_MAP_ID_METRICS,
	WEIR_MAP_ID_LIMITS,
	WEIR_MAP_ID_METRIC_NAMES,
	WEIR_MAP_ID_WORKERS,
	WEIR_MAP_IDS
};

enum weir_maps_mode {
	/* Plain memory, for replay and --check. */
	WEIR_MAPS_PRIVATE,
	/* For weir: creates what is missing. Without BPF rights, a note and plain memory. */
	WEIR_MAPS_SERVE,
	/* For tools: creates what is missing. -EACCES without the rights. */
	WEIR_MAPS_CREATE,
	/* For tools: creates nothing. -ENOENT if a pin is missing, -EACCES without the rights. */
	WEIR_MAPS_EXISTING,
};

/* Pins of another layout give -EPROTO and are left as they are. */
int weir_maps_open(struct weir_maps **maps, const char *instance, enum weir_maps_mode mode,
		   const struct weir_notes *notes, struct weir_err *err);

/* Leaves the pins in place. Accepts NULL. */
void weir_maps_close(struct weir_maps *maps);

/* The directory of the pins, or NULL in plain memory. */
const char *weir_maps_dir(const struct weir_maps *maps);

/* For bpf_map__reuse_fd(); -1 in plain memory. The handle keeps owning it. */
int weir_maps_fd(const struct weir_maps *maps, enum weir_map_id id);

volatile struct weir_meta *weir_maps_meta(const struct weir_maps *maps);

/* Whether a weir process, this one or another, forwards by these maps. */
bool weir_maps_served(const struct weir_maps *maps);

/*
 * For weir, about once a second: pins again what was deleted or replaced, and
 * rewrites the version and the names in use if they were overwritten.
 */
void weir_maps_repair(struct weir_maps *maps, const struct weir_notes *notes);

/* For a tool that keeps running: false once the pins are not these maps, so it should reopen. */
bool weir_maps_current(const struct weir_maps *maps);
