/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/shed_vars.h"

#include "bpf/maps_private.h"
#include "cli/command.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define SERIAL_MASK ((1U << WEIR_OWNER_SHIFT) - 1)

const volatile struct weir_shed_word *weir_shed_word(const struct weir_maps *maps, unsigned slot)
{
	return &maps->shed[slot];
}

struct weir_shed_word weir_shed_load(const struct weir_maps *maps, unsigned slot)
{
	struct weir_shed_word word;

	__atomic_load(&maps->shed[slot], &word, __ATOMIC_SEQ_CST);
	return word;
}

static void claim(struct weir_maps *maps, unsigned slot)
{
	if (slot == 0)
		weir_maps_meta(maps)->default_claimed = 1;
}

void weir_shed_set(struct weir_maps *maps, unsigned slot, uint32_t ppm)
{
	struct weir_shed_word word = { .ppm = (int32_t)ppm };

	claim(maps, slot);
	__atomic_store(&maps->shed[slot], &word, __ATOMIC_SEQ_CST);
}

bool weir_shed_swap(struct weir_maps *maps, unsigned slot, struct weir_shed_word *seen,
		    struct weir_shed_word next)
{
	claim(maps, slot);
	if (!__atomic_compare_exchange(&maps->shed[slot], seen, &next, false, __ATOMIC_SEQ_CST,
				       __ATOMIC_SEQ_CST))
		return false;
	*seen = next;
	return true;
}

uint32_t weir_shed_new_owner(struct weir_maps *maps, enum weir_owner_kind kind)
{
	const uint32_t serial = __atomic_add_fetch(&maps->meta->owner_serial, 1, __ATOMIC_RELAXED);

	return (uint32_t)kind << WEIR_OWNER_SHIFT | (serial & SERIAL_MASK);
}

volatile struct weir_shed_fleet *weir_shed_fleet(struct weir_maps *maps, unsigned slot)
{
	return &maps->fleet[slot];
}

static int find_used(const struct weir_maps *maps, const char *name)
{
	for (int slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (maps->uses[slot] && !strcmp(maps->used_names[slot].name, name))
			return slot;
	return -ENOENT;
}

int weir_shed_find(const struct weir_maps *maps, const char *name)
{
	int slot = find_used(maps, name);

	if (slot >= 0)
		return slot;
	for (slot = 0; slot < WEIR_SHED_SLOTS && name[0]; slot++)
		if (!maps->uses[slot] && !strncmp(maps->names[slot].name, name, WEIR_MAP_NAME_SIZE))
			return slot;
	return -ENOENT;
}

bool weir_shed_name(const struct weir_maps *maps, unsigned slot, char name[WEIR_MAP_NAME_SIZE])
{
	const struct weir_shed_name *names = maps->uses[slot] ? maps->used_names : maps->names;

	return weir_map_name_read(names[slot].name, name);
}

bool weir_shed_is_new(const struct weir_maps *maps, const char *name)
{
	const int slot = weir_shed_find(maps, name);

	/* "default" always has its slot, and bpftool may have written it without claiming it. */
	if (slot == 0)
		return !weir_maps_meta(maps)->default_claimed && !weir_shed_load(maps, 0).ppm;
	return slot < 0;
}

/*
 * A free slot if there is one. Weir then takes an unused variable's, best one that sheds nothing.
 */
static int pick_slot(const struct weir_maps *maps)
{
	char name[WEIR_MAP_NAME_SIZE];
	int unused = -ENOSPC;

	for (int slot = 0; slot < WEIR_SHED_SLOTS; slot++) {
		if (!weir_shed_name(maps, slot, name))
			return slot;
		if (maps->serving && !maps->uses[slot] &&
		    (unused < 0 || !weir_shed_read_ppm(&maps->shed[slot])))
			unused = slot;
	}
	return unused;
}

static int fail_full(const char *name, struct weir_err *err)
{
	return weir_fail(err, -ENOSPC, "no room for shed variable '%s': the limit is %d variables",
			 name, WEIR_SHED_SLOTS);
}

int weir_shed_register(struct weir_maps *maps, const char *name, uint32_t initial_ppm,
		       struct weir_err *err)
{
	int slot = weir_name_check(name, err);

	if (slot)
		return slot;
	weir_maps_lock(maps);
	slot = weir_shed_find(maps, name);
	if (slot < 0) {
		slot = pick_slot(maps);
		if (slot >= 0) {
			/* In this order, no name ever stands for another variable's value. */
			weir_map_name_write(maps->names[slot].name, "");
			weir_shed_set(maps, slot, initial_ppm);
			maps->fleet[slot].version = 0;
			weir_map_name_write(maps->names[slot].name, name);
		}
	} else if (weir_shed_is_new(maps, name)) {
		weir_shed_swap(maps, slot, &(struct weir_shed_word){ 0 },
			       (struct weir_shed_word){ .ppm = (int32_t)initial_ppm });
	}
	weir_maps_unlock(maps);
	if (slot < 0)
		return fail_full(name, err);
	claim(maps, slot);
	weir_map_name_write(maps->used_names[slot].name, name);
	maps->uses[slot]++;
	return slot;
}

void weir_shed_release(struct weir_maps *maps, unsigned slot)
{
	assert(maps->uses[slot] > (slot == 0));
	maps->uses[slot]--;
}

int weir_shed_check_room(const struct weir_maps *maps, const char *const *names, size_t n,
			 struct weir_err *err)
{
	unsigned needed = 0;

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		needed += maps->uses[slot] > 0;
	for (size_t i = 0; i < n; i++) {
		const int status = weir_name_check(names[i], err);
		size_t first = 0;

		if (status)
			return status;
		while (strcmp(names[first], names[i]) != 0)
			first++;
		if (first == i && find_used(maps, names[i]) < 0 && ++needed > WEIR_SHED_SLOTS)
			return fail_full(names[i], err);
	}
	return 0;
}

bool weir_shed_repair_names(struct weir_maps *maps)
{
	char name[WEIR_MAP_NAME_SIZE];
	bool repaired = false;

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++) {
		const char *wanted = maps->uses[slot] ? maps->used_names[slot].name : "";

		weir_map_name_read(maps->names[slot].name, name);
		/* A second slot with a name in use would draw tools away from the real one. */
		if (maps->uses[slot] ? strcmp(name, wanted) != 0 : find_used(maps, name) >= 0) {
			weir_map_name_write(maps->names[slot].name, wanted);
			repaired = true;
		}
	}
	return repaired;
}

static bool timer_of(const struct weir_maps *maps, unsigned slot, struct weir_shed_word word,
		     struct weir_shed_timer *timer)
{
	if (WEIR_OWNER_KIND(word.owner) != WEIR_OWNER_TIMER)
		return false;
	*timer = *(const volatile struct weir_shed_timer *)&maps->timers[slot];
	return timer->owner == word.owner;
}

bool weir_shed_timer(const struct weir_maps *maps, unsigned slot, struct weir_shed_timer *timer)
{
	return timer_of(maps, slot, weir_shed_load(maps, slot), timer);
}

/* The timer is in place before the word names it, so a crash cannot leave a value without one. */
void weir_shed_set_until(struct weir_maps *maps, unsigned slot, uint32_t ppm, uint64_t deadline_ns)
{
	volatile struct weir_shed_timer *shared = &maps->timers[slot];
	struct weir_shed_timer timer;

	weir_maps_lock(maps);
	struct weir_shed_word seen = weir_shed_load(maps, slot);
	do {
		if (!timer_of(maps, slot, seen, &timer)) {
			timer.restore_ppm = (int32_t)weir_shed_clamp(seen.ppm);
			timer.owner = weir_shed_new_owner(maps, WEIR_OWNER_TIMER);
		}
		shared->deadline_ns = deadline_ns;
		shared->restore_ppm = timer.restore_ppm;
		shared->owner = timer.owner;
	} while (!weir_shed_swap(maps, slot, &seen,
				 (struct weir_shed_word){ (int32_t)ppm, timer.owner }));
	weir_maps_unlock(maps);
}

/* When the word must be handed back to a person: at once if its timer has been lost. */
static uint64_t deadline_of(const struct weir_maps *maps, unsigned slot, struct weir_shed_word word)
{
	struct weir_shed_timer timer;

	if (WEIR_OWNER_KIND(word.owner) != WEIR_OWNER_TIMER)
		return WEIR_NEVER;
	return timer_of(maps, slot, word, &timer) ? timer.deadline_ns : 0;
}

static void end_timer(struct weir_maps *maps, unsigned slot, uint64_t now_ns,
		      const struct weir_notes *notes)
{
	struct weir_shed_timer timer;
	char name[WEIR_MAP_NAME_SIZE];

	weir_maps_lock(maps); /* or a renewal could be undone */
	struct weir_shed_word seen = weir_shed_load(maps, slot);
	const bool timed = timer_of(maps, slot, seen, &timer);
	const uint32_t ppm = weir_shed_clamp(timed ? timer.restore_ppm : seen.ppm);
	const bool ended =
		WEIR_OWNER_KIND(seen.owner) == WEIR_OWNER_TIMER &&
		deadline_of(maps, slot, seen) <= now_ns &&
		weir_shed_swap(maps, slot, &seen, (struct weir_shed_word){ (int32_t)ppm, 0 });
	weir_maps_unlock(maps);

	if (ended && weir_shed_name(maps, slot, name))
		weir_note(notes, "shed %s %s %g%%", name,
			  timed ? "has run its time, and is back at"
				: "has lost its timer, and stays at",
			  ppm * 100.0 / WEIR_PPM);
}

uint64_t weir_shed_expire(struct weir_maps *maps, uint64_t now_ns, const struct weir_notes *notes)
{
	uint64_t next_ns = WEIR_NEVER;

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++) {
		const uint64_t deadline_ns = deadline_of(maps, slot, weir_shed_load(maps, slot));

		if (deadline_ns > now_ns)
			next_ns = WEIR_MIN(next_ns, deadline_ns);
		else if (deadline_ns != WEIR_NEVER)
			end_timer(maps, slot, now_ns, notes);
	}
	return next_ns;
}
