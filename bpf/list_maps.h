/* SPDX-License-Identifier: BSD-3-Clause */
/* The two maps of a list (see layout.h). XDP reads them, and their pins outlive weir. */
#pragma once

#include "bpf/layout.h"
#include "core/prefix/prefix.h"

enum {
	WEIR_LIST_ADDRESSES,
	WEIR_LIST_PREFIXES,
	WEIR_LIST_MAPS
};

struct weir_list_maps {
	bool open;
	int fds[WEIR_LIST_MAPS];
};

struct weir_list_entry {
	struct weir_prefix prefix;
	uint64_t deadline_ns;
	uint8_t origin;
};

/* All of these that can fail return a negative errno. `dir` is the instance's. */

/* Makes maps with what next() gives, which is n entries at most. They are not pinned yet. */
int weir_list_maps_create(struct weir_list_maps *maps, size_t n,
			  bool (*next)(void *ctx, struct weir_list_entry *entry), void *ctx);

int weir_list_maps_open(struct weir_list_maps *maps, const char *dir, const char *name);

/* They need not be open. */
void weir_list_maps_close(struct weir_list_maps *maps);

/*
 * Puts them in the place of any others of this name. Pins that are theirs already are left alone.
 */
int weir_list_maps_pin(const struct weir_list_maps *maps, const char *dir, const char *name);
void weir_list_maps_unpin(const char *dir, const char *name);

int weir_list_maps_put(const struct weir_list_maps *maps, const struct weir_list_entry *entry);
void weir_list_maps_remove(const struct weir_list_maps *maps, const struct weir_prefix *prefix);

/* Calls take() with each entry, until that fails. */
int weir_list_maps_read(const struct weir_list_maps *maps,
			int (*take)(void *ctx, const struct weir_list_entry *entry), void *ctx);

/* Calls found() with the name of each list that has pins. */
void weir_list_maps_find(const char *dir, void (*found)(void *ctx, const char *name), void *ctx);

/* The kernel's number for a map, or 0. */
uint32_t weir_map_id_of(int fd);
