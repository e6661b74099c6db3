/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins outlive weir but not a reboot, so fractions and ranges are also kept in a file. */
#pragma once

#include "bpf/maps.h"

struct weir_saved_state;

/*
 * Reads DIR/INSTANCE.json, if there is one, into the variables and ranges that the
 * maps do not have yet. Call it before the configuration is applied. A damaged file
 * is set aside with a note; a directory that cannot be written is an error.
 */
int weir_saved_state_open(struct weir_saved_state **state, struct weir_maps *maps, const char *dir,
			  const char *instance, const struct weir_notes *notes,
			  struct weir_err *err);

/*
 * Replaces the file atomically if a value has changed. Call it about once a second and
 * before exit. A failure is noted once and tried again. Accepts NULL.
 */
void weir_saved_state_sync(struct weir_saved_state *state, const struct weir_notes *notes);

/* Accepts NULL. */
void weir_saved_state_close(struct weir_saved_state *state);
