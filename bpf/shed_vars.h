/* SPDX-License-Identifier: BSD-3-Clause */
/* Shed variables: names, owners and timers. Lcores need only weir_shed_read_ppm(). */
#pragma once

#include "bpf/maps.h"

#include <stddef.h>

/* The variable's slot, or -ENOENT. */
int weir_shed_find(const struct weir_maps *maps, const char *name);

/* Copies the slot's name; false if the slot is free. */
bool weir_shed_name(const struct weir_maps *maps, unsigned slot, char name[WEIR_MAP_NAME_SIZE]);

/*
 * Returns the variable's slot or a negative errno. A new variable starts at
 * initial_ppm; an old one keeps its value. The slot is in use until each call has
 * been matched by weir_shed_release(). When no slot is free, weir (but no tool)
 * takes over one that is not in use.
 */
int weir_shed_register(struct weir_maps *maps, const char *name, uint32_t initial_ppm,
		       struct weir_err *err);

/* The variable keeps its name and value for as long as the slot is not needed. */
void weir_shed_release(struct weir_maps *maps, unsigned slot);

/* Changes nothing. After 0, weir can register all these names, which may repeat. */
int weir_shed_check_room(const struct weir_maps *maps, const char *const *names, size_t n,
			 struct weir_err *err);

/* For weir_shed_read_ppm(). */
const volatile struct weir_shed_word *weir_shed_word(const struct weir_maps *maps, unsigned slot);

/* The whole word, unclamped, in one load. */
struct weir_shed_word weir_shed_load(const struct weir_maps *maps, unsigned slot);

/* A person's write: it retires any timer, controller or fleet value. */
void weir_shed_set(struct weir_maps *maps, unsigned slot, uint32_t ppm);

/* An owner that differs from every recent one. */
uint32_t weir_shed_new_owner(struct weir_maps *maps, enum weir_owner_kind kind);

/*
 * Writes next if the word still equals *seen. Either way *seen becomes what the
 * word now holds. An owner starts from weir_shed_load(), and retires on false.
 */
bool weir_shed_swap(struct weir_maps *maps, unsigned slot, struct weir_shed_word *seen,
		    struct weir_shed_word next);

volatile struct weir_shed_fleet *weir_shed_fleet(struct weir_maps *maps, unsigned slot);

/*
 * Sets the fraction until the deadline. On top of another timer it keeps that one's
 * value to restore, so repeating a command cannot make a temporary value permanent.
 */
void weir_shed_set_until(struct weir_maps *maps, unsigned slot, uint32_t ppm, uint64_t deadline_ns);

/* Copies the slot's timer; false if none is running. */
bool weir_shed_timer(const struct weir_maps *maps, unsigned slot, struct weir_shed_timer *timer);

/*
 * Ends the timers that are due, with a note each, and returns the next deadline or
 * WEIR_NEVER. weirctl starts timers unannounced, so weir calls this at start-up and
 * then every few milliseconds. It makes no system call unless a timer is due.
 */
uint64_t weir_shed_expire(struct weir_maps *maps, uint64_t now_ns, const struct weir_notes *notes);
