/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers in the maps: the cells that others write for weir, and the records that weir writes. */
#pragma once

#include "bpf/maps.h"

/* The cell of this worker's metric in `metrics` and `limits`, or -ENOENT. */
int weir_cell_find(const struct weir_maps *maps, const char *worker, const char *metric);

/*
 * Finds the cell or makes an empty one; returns it or a negative errno. When every
 * row is taken, weir (but no tool) takes over that of a worker it does not publish.
 */
int weir_cell_register(struct weir_maps *maps, const char *worker, const char *metric,
		       struct weir_err *err);

/* The worker's row, or -ENOENT. Its cells start at row * WEIR_MAP_METRICS. */
int weir_cell_find_row(const struct weir_maps *maps, const char *worker);

/* Copies a row's names, with "" for each metric not in use; false if the row is free. */
bool weir_cell_names(const struct weir_maps *maps, unsigned row, struct weir_metric_names *names);

/* For weir: frees these rows, limits included, but for any that has a reading not yet taken. */
void weir_cell_free_rows(struct weir_maps *maps, const unsigned *rows, unsigned n);

/* Stores a new reading: 0..WEIR_METRIC_FULL, or WEIR_METRIC_FAILED. */
void weir_cell_report(struct weir_maps *maps, unsigned cell, int32_t hundredths);

/* The last reading, unchecked, whether or not it has been taken. */
struct weir_metric_cell weir_cell_peek(const struct weir_maps *maps, unsigned cell);

/* For weir: stamps a new reading and hands it over unchecked; false if there is none. */
bool weir_cell_take(struct weir_maps *maps, unsigned cell, uint64_t now_ns, int32_t *hundredths);

/* Unchecked: 1..100 is a limit, 0 is none, and anything else makes no sense. */
int32_t weir_cell_limit(const struct weir_maps *maps, unsigned cell);

void weir_cell_set_limit(struct weir_maps *maps, unsigned cell, int32_t percent);

/*
 * For weir: replaces entry index (below WEIR_MAP_WORKERS) of `workers`, or clears it
 * if record is NULL. record->sequence is ignored. WEIR_MAPS_SERVE starts with all clear.
 */
void weir_worker_record_write(struct weir_maps *maps, unsigned index,
			      const struct weir_worker_record *record);

/* Takes a consistent copy with printable text and counts in range; false if there is none. */
bool weir_worker_record_read(const struct weir_maps *maps, unsigned index,
			     struct weir_worker_record *record);
