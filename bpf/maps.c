/* SPDX-License-Identifier: BSD-3-Clause */
#include "bpf/maps_private.h"

#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/command.h"
#include "cli/protocol.h"

#include <assert.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static_assert(WEIR_MAP_NAME_SIZE == WEIR_NAME_SIZE, "every name must fit the maps");
static_assert(WEIR_SHED_ALL_PPM == WEIR_PPM, "the maps use weir's unit for fractions");

const struct weir_map_shape weir_map_shapes[WEIR_MAP_IDS] = {
	[WEIR_MAP_ID_META] = { "meta", sizeof(struct weir_meta), 1 },
	[WEIR_MAP_ID_SHED] = { "shed", sizeof(struct weir_shed_word), WEIR_SHED_SLOTS },
	[WEIR_MAP_ID_SHED_TIMERS] = { "shed_timers", sizeof(struct weir_shed_timer),
				      WEIR_SHED_SLOTS },
	[WEIR_MAP_ID_SHED_NAMES] = { "shed_names", sizeof(struct weir_shed_name), WEIR_SHED_SLOTS },
	[WEIR_MAP_ID_SHED_FLEET] = { "shed_fleet", sizeof(struct weir_shed_fleet),
				     WEIR_SHED_SLOTS },
	[WEIR_MAP_ID_METRICS] = { "metrics", sizeof(struct weir_metric_cell), WEIR_MAP_CELLS },
	[WEIR_MAP_ID_LIMITS] = { "limits", sizeof(struct weir_limit_cell), WEIR_MAP_CELLS },
	[WEIR_MAP_ID_METRIC_NAMES] = { "metric_names", sizeof(struct weir_metric_names),
				       WEIR_MAP_WORKERS },
	[WEIR_MAP_ID_WORKERS] = { "workers", sizeof(struct weir_worker_record), WEIR_MAP_WORKERS },
};

void weir_maps_initialise(struct weir_maps *maps, enum weir_map_id id)
{
	if (id == WEIR_MAP_ID_META)
		maps->meta->version = WEIR_LAYOUT_VERSION;
	if (id == WEIR_MAP_ID_SHED_NAMES)
		maps->names[0] = maps->used_names[0];
	if (id == WEIR_MAP_ID_METRICS)
		for (unsigned cell = 0; cell < WEIR_MAP_CELLS; cell++)
			maps->metrics[cell].stamp = WEIR_STAMP_EMPTY;
}

static void release_maps(struct weir_maps *maps)
{
	for (int id = 0; id < WEIR_MAP_IDS; id++) {
		if (maps->memory[id])
			munmap(maps->memory[id], weir_map_bytes(id));
		if (maps->fds[id] >= 0)
			close(maps->fds[id]);
		maps->memory[id] = NULL;
		maps->fds[id] = -1;
	}
	if (maps->dir_fd >= 0)
		close(maps->dir_fd);
	maps->dir_fd = -1;
	maps->dir[0] = '\0';
}

static int open_plain(struct weir_maps *maps, struct weir_err *err)
{
	for (int id = 0; id < WEIR_MAP_IDS; id++) {
		void *memory = mmap(NULL, weir_map_bytes(id), PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory == MAP_FAILED)
			return weir_fail(err, -ENOMEM, "out of memory");
		maps->memory[id] = memory;
		weir_maps_initialise(maps, id);
	}
	return 0;
}

/* Clears away what only made sense while the previous weir ran. */
static void take_over(struct weir_maps *maps)
{
	for (unsigned i = 0; i < WEIR_MAP_WORKERS; i++)
		weir_worker_record_write(maps, i, NULL);
	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++) {
		struct weir_shed_word word = weir_shed_load(maps, slot);

		if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_AUTO)
			weir_shed_swap(maps, slot, &word, (struct weir_shed_word){ word.ppm, 0 });
	}
}

static int open_pinned(struct weir_maps *maps, const char *instance, enum weir_maps_mode mode,
		       const struct weir_notes *notes, struct weir_err *err)
{
	char socket[WEIR_SOCKET_PATH_SIZE];
	int status = weir_socket_path(instance, socket, err); /* which checks the name */

	if (status)
		return status;
	snprintf(maps->dir, sizeof(maps->dir), WEIR_PIN_ROOT "/%s", instance);
	for (char *dot = maps->dir; (dot = strchr(dot, '.'));) /* bpffs allows no dots */
		*dot = ':';

	status = weir_pins_open(maps, mode != WEIR_MAPS_EXISTING, notes, err);
	if (status == -EACCES && maps->serving) {
		weir_note(
			notes,
			"no BPF maps (%s); using plain memory, which bpftool cannot reach and a restart forgets",
			err->text);
		release_maps(maps);
		return open_plain(maps, err);
	}
	if (status)
		return status;
	weir_shed_repair_names(maps);
	if (maps->serving)
		take_over(maps);
	return 0;
}

int weir_maps_open(struct weir_maps **result, const char *instance, enum weir_maps_mode mode,
		   const struct weir_notes *notes, struct weir_err *err)
{
	struct weir_maps *maps = calloc(1, sizeof(*maps));

	/* libbpf would add pages of advice to the one line that weir reports. */
	libbpf_set_print(NULL);
	*result = NULL;
	if (!maps)
		return weir_fail(err, -ENOMEM, "out of memory");
	maps->serving = mode == WEIR_MAPS_PRIVATE || mode == WEIR_MAPS_SERVE;
	maps->dir_fd = -1;
	for (int id = 0; id < WEIR_MAP_IDS; id++)
		maps->fds[id] = -1;
	maps->uses[0] = 1;
	maps->used_names[0] = (struct weir_shed_name){ "default" };

	int status = mode == WEIR_MAPS_PRIVATE ? open_plain(maps, err)
					       : open_pinned(maps, instance, mode, notes, err);
	if (status)
		weir_maps_close(maps);
	else
		*result = maps;
	return status;
}

void weir_maps_close(struct weir_maps *maps)
{
	if (!maps)
		return;
	release_maps(maps);
	free(maps);
}

const char *weir_maps_dir(const struct weir_maps *maps)
{
	return maps->dir[0] ? maps->dir : NULL;
}

int weir_maps_fd(const struct weir_maps *maps, enum weir_map_id id)
{
	return maps->fds[id];
}

volatile struct weir_meta *weir_maps_meta(const struct weir_maps *maps)
{
	return maps->meta;
}

void weir_maps_repair(struct weir_maps *maps, const struct weir_notes *notes)
{
	if (weir_maps_dir(maps))
		weir_pins_repair(maps, notes);
	if (weir_maps_meta(maps)->version != WEIR_LAYOUT_VERSION) {
		weir_maps_meta(maps)->version = WEIR_LAYOUT_VERSION;
		weir_note(notes,
			  "the layout version in the map `meta` was overwritten; put it back");
	}
	if (weir_shed_repair_names(maps))
		weir_note(notes, "names in the map `shed_names` were overwritten; put them back");
}

bool weir_map_name_read(const char *shared, char name[WEIR_MAP_NAME_SIZE])
{
	struct weir_err ignored;

	/* Pairs with the release in weir_map_name_write(). */
	if (__atomic_load_n(shared, __ATOMIC_ACQUIRE)) {
		memcpy(name, shared, WEIR_MAP_NAME_SIZE);
		if (memchr(name, '\0', WEIR_MAP_NAME_SIZE) && !weir_name_check(name, &ignored))
			return true;
	}
	name[0] = '\0';
	return false;
}

void weir_map_name_write(char *shared, const char *name)
{
	char padded[WEIR_MAP_NAME_SIZE] = { 0 };

	snprintf(padded, sizeof(padded), "%s", name);
	__atomic_store_n(shared, '\0', __ATOMIC_SEQ_CST);
	memcpy(shared + 1, padded + 1, sizeof(padded) - 1);
	__atomic_store_n(shared, padded[0], __ATOMIC_RELEASE);
}
