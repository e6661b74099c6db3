/* SPDX-License-Identifier: BSD-3-Clause */
/* The file is {"version": 1, "shed_ppm": {VAR: N}, "ranges": {WORKER: {METRIC: N}}}. */
#include "bpf/saved_state.h"

#include "bpf/maps_private.h"
#include "bpf/shed_vars.h"
#include "bpf/worker_cells.h"
#include "cli/files.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define FILE_VERSION 1

struct weir_saved_state {
	struct weir_maps *maps;
	char path[PATH_MAX];
	json_t *on_disk;
	bool failing; /* and it has been reported */
};

/* What should be in force after a reboot, which ends timers and controllers. */
static uint32_t lasting_ppm(const struct weir_saved_state *state, unsigned slot, const char *name)
{
	const struct weir_shed_word word = weir_shed_load(state->maps, slot);

	if (WEIR_OWNER_KIND(word.owner) == WEIR_OWNER_AUTO)
		return json_integer_value(
			json_object_get(json_object_get(state->on_disk, "shed_ppm"), name));
	return weir_shed_timed_ppm(word, &state->maps->timers[slot], WEIR_NEVER);
}

static json_t *current_state(const struct weir_saved_state *state)
{
	json_t *fractions = json_object(), *ranges = json_object();
	char name[WEIR_MAP_NAME_SIZE];
	struct weir_metric_names names;

	for (unsigned slot = 0; slot < WEIR_SHED_SLOTS; slot++)
		if (weir_shed_name(state->maps, slot, name) && !weir_shed_is_new(state->maps, name))
			json_object_set_new(fractions, name,
					    json_integer(lasting_ppm(state, slot, name)));
	for (unsigned row = 0; row < WEIR_MAP_WORKERS; row++) {
		if (!weir_cell_names(state->maps, row, &names))
			continue;

		json_t *limits = json_object();

		for (unsigned i = 0; i < WEIR_MAP_METRICS; i++) {
			const int32_t limit =
				weir_cell_limit(state->maps, row * WEIR_MAP_METRICS + i);

			if (names.metrics[i][0] && limit > 0 && limit <= 100)
				json_object_set_new(limits, names.metrics[i], json_integer(limit));
		}
		if (json_object_size(limits))
			json_object_set(ranges, names.worker, limits);
		json_decref(limits);
	}
	return json_pack("{si so so}", "version", FILE_VERSION, "shed_ppm", fractions, "ranges",
			 ranges);
}

static bool all_within(json_t *object, json_int_t highest)
{
	const char *name;
	json_t *value;

	json_object_foreach(object, name, value)
		if (!json_is_integer(value) || json_integer_value(value) < 0 ||
		    json_integer_value(value) > highest)
			return false;
	return json_is_object(object);
}

static bool is_sound(json_t *file)
{
	json_t *ranges = json_object_get(file, "ranges"), *limits;
	const char *worker;

	json_object_foreach(ranges, worker, limits)
		if (!all_within(limits, 100))
			return false;
	return json_integer_value(json_object_get(file, "version")) == FILE_VERSION &&
	       json_is_object(ranges) && all_within(json_object_get(file, "shed_ppm"), WEIR_PPM);
}

static void restore(struct weir_saved_state *state, const struct weir_notes *notes)
{
	struct weir_maps *maps = state->maps;
	const char *name, *metric;
	json_t *value, *limit;
	struct weir_err err;

	json_object_foreach(json_object_get(state->on_disk, "shed_ppm"), name, value) {
		const int slot = weir_shed_register(maps, name, json_integer_value(value), &err);

		if (slot < 0)
			weir_note(notes, "%s: %s", state->path, err.text);
		else
			weir_shed_release(maps, slot);
	}
	json_object_foreach(json_object_get(state->on_disk, "ranges"), name, value) {
		json_object_foreach(value, metric, limit) {
			const int cell = weir_cell_register(maps, name, metric, &err);

			if (cell < 0)
				weir_note(notes, "%s: %s", state->path, err.text);
			else if (!weir_cell_limit(maps, cell))
				weir_cell_set_limit(maps, cell, json_integer_value(limit));
		}
	}
}

static int read_file(struct weir_saved_state *state, const struct weir_notes *notes,
		     struct weir_err *err)
{
	FILE *file = fopen(state->path, "re");

	if (!file && errno == ENOENT)
		return 0;
	if (!file)
		return weir_fail(err, -EIO, "cannot read %s: %s", state->path, strerror(errno));
	state->on_disk = json_loadf(file, 0, NULL);
	fclose(file);
	if (is_sound(state->on_disk)) {
		restore(state, notes);
		return 0;
	}

	json_decref(state->on_disk);
	state->on_disk = NULL;
	if (weir_file_set_aside(state->path, err))
		return -EIO;
	weir_note(notes, "%s is damaged or of another version; moved it to %s.bad", state->path,
		  state->path);
	return 0;
}

int weir_saved_state_open(struct weir_saved_state **result, struct weir_maps *maps, const char *dir,
			  const char *instance, const struct weir_notes *notes,
			  struct weir_err *err)
{
	*result = NULL;

	struct weir_saved_state *state = calloc(1, sizeof(*state));
	int status;

	if (!state)
		return weir_fail(err, -ENOMEM, "out of memory");
	state->maps = maps;
	status = weir_state_path(dir, instance, "json", state->path, err);
	if (!status)
		status = read_file(state, notes, err);
	if (status)
		weir_saved_state_close(state);
	else
		*result = state;
	return status;
}

void weir_saved_state_sync(struct weir_saved_state *state, const struct weir_notes *notes)
{
	if (!state)
		return;

	json_t *now = current_state(state);
	struct weir_err err;

	if (now && !json_equal(now, state->on_disk)) {
		char *text = json_dumps(now, JSON_INDENT(2));
		const bool failed = text ? weir_file_save(state->path, text, &err)
					 : weir_fail(&err, -ENOMEM, "out of memory");

		if (failed && !state->failing)
			weir_note(notes, "fractions and ranges will not survive a reboot: %s",
				  err.text);
		state->failing = failed;
		if (!failed) {
			json_decref(state->on_disk);
			state->on_disk = json_incref(now);
		}
		free(text);
	}
	json_decref(now);
}

void weir_saved_state_close(struct weir_saved_state *state)
{
	if (!state)
		return;
	json_decref(state->on_disk);
	free(state);
}
